package undo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/store/object"
)

const callPrefix = "call-"

// callRecord is a write that only a call can undo. It holds no value: those are in the blob store.
type callRecord struct {
	Seq      int64         `json:"seq"`
	Deed     protocol.Deed `json:"deed"`
	Claimant string        `json:"claimant,omitempty"`
	// Execution is the one that made the write.
	Execution string `json:"execution,omitempty"`
}

// Note records how the write of run.Step stands, and reports whether it could. If
// not, it returns what is on record.
//
// A write's own run notes it with no claimant. An undo is claimed by noting it as
// running, which succeeds for one claimant only, and that one alone can end it.
func (l *Log) Note(ctx context.Context, run Run, execution string, deed protocol.Deed, claimant string) (found protocol.Deed, noted bool, err error) {
	run.Workspace = "" // a call is tied to none
	var seq int64
	if claimant == "" {
		if seq, err = l.tickCall(ctx, run); err != nil {
			return deed, false, err
		}
	}
	rec := l.shared.of(run)
	err = l.shared.Update(ctx, rec.folder+callPrefix+jsonx.SHA256(fmt.Sprint(run.Started.UnixNano(), run.Step))[:32], func(old []byte) ([]byte, error) {
		var call callRecord
		if old != nil && json.Unmarshal(old, &call) != nil {
			return nil, rec.damaged()
		}
		switch claims := deed.State == plait.UndoRunning; {
		// Once a write has run, only a reset makes it anew. Any other note of it is a paused worker's, and late.
		case claimant == "" && (call.Deed.Call == "" || deed.Doubts > 0 && execution != call.Execution):
			call.Execution, call.Seq = execution, seq
		case claims && call.Deed.State == plait.UndoPending:
		case claimant != call.Claimant || call.Deed.State != plait.UndoRunning:
			found, noted = call.Deed, false
			return old, nil
		}
		call.Claimant, call.Deed = claimant, protocol.Deed{Step: run.Step, Tool: deed.Tool, State: deed.State, Code: deed.Code, Call: deed.Call}
		found, noted = deed, true
		return jsonx.Must(call), nil
	})
	return found, noted && err == nil, err
}

// tickCall sees to a run's record, and returns a number above all earlier ones
// under its top run, though hosts' clocks may differ. Between runs it goes by the time.
func (l *Log) tickCall(ctx context.Context, run Run) (int64, error) {
	if run.Root != "" {
		if _, err := l.shared.ensure(ctx, run, asItIs); err != nil {
			return 0, err
		}
		run.ID, run.Root = run.Root, ""
	}
	top, err := l.shared.ensure(ctx, run, func(rec *record) { rec.Clock = max(rec.Clock+1, time.Now().UnixMicro()) })
	if err != nil {
		return 0, err
	}
	return top.Clock, nil
}

// calls lists the records' writes that have not been undone, oldest first, with their
// steps as the top run names them. A sub-agent's call that has an undo stands for its writes.
func (l *Log) calls(ctx context.Context, records []*record) (deeds []protocol.Deed, _ error) {
	var mu sync.Mutex
	var all []callRecord
	whole := map[string]bool{}
	for _, rec := range records {
		if err := object.Each(ctx, rec.entries, func(ctx context.Context, entry object.Entry) error {
			if rec.side != l.shared || !strings.HasPrefix(path.Base(entry.Key), callPrefix) {
				return nil
			}
			var call callRecord
			if data, err := l.shared.Get(ctx, entry.Key); err != nil {
				return err
			} else if json.Unmarshal(data, &call) != nil {
				return rec.damaged()
			}
			call.Deed.Root, call.Deed.Step = cmp.Or(rec.Root, rec.ID), protocol.ChildID(rec.ID, call.Deed.Step)
			mu.Lock()
			defer mu.Unlock()
			all, whole[call.Deed.Step] = append(all, call), call.Deed.Call != ""
			return nil
		}); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(all, func(a, b callRecord) int { return cmp.Compare(a.Seq, b.Seq) })
	for _, call := range all {
		d, below := call.Deed, false
		for i := len(d.Root) + 1; i < len(d.Step); i++ {
			below = below || d.Step[i] == '/' && whole[d.Step[:i]]
		}
		if d.Step = strings.TrimPrefix(d.Step, d.Root+"/"); !below && d.State != "" && d.State != plait.UndoDone {
			deeds = append(deeds, d)
		}
	}
	return deeds, nil
}

// checkEnded refuses while a run whose calls would be undone is open.
func checkEnded(ctx context.Context, r Request, deeds []protocol.Deed, closed map[string]bool) error {
	for _, d := range deeds {
		if err := checkClosed(ctx, r, d.Root, "is still open", closed); err != nil {
			return err
		}
	}
	return nil
}

// Revert takes back the file change that run.Step made. Repeating it changes nothing.
func (l *Log) Revert(ctx context.Context, run Run, forbidden []string) error {
	unlock, err := l.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	var made []*write
	rec := l.local.of(run.resolved())
	if err = rec.read(ctx); err == nil {
		made, _, err = rec.history()
	}
	if made = slices.DeleteFunc(made, func(w *write) bool { return w.Step != run.Step }); len(made) == 0 {
		return errors.Join(errors.New("the change is not in the undo log"), err)
	}
	p, err := newPlan(ctx, made[len(made)-1:], append([]string{l.dir}, forbidden...))
	if err != nil {
		return err
	}
	defer p.close()
	if err := p.apply(ctx); err != nil {
		return err
	}
	for _, change := range p.changes() {
		if change.Action == plait.FileConflict {
			return fmt.Errorf("%s was left alone: %s", change.Path, change.Reason)
		}
	}
	return nil
}
