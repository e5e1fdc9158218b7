package undo

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/sys/atomicfile"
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
func (l *Log) Note(ctx context.Context, run Run, execution string, deed protocol.Deed, claimant string) (protocol.Deed, bool, error) {
	unlock, err := l.lock(ctx)
	if err != nil {
		return deed, false, err
	}
	defer unlock()
	run.Workspace = "" // a call is tied to none
	rec, err := l.ensure(run)
	if err != nil {
		return deed, false, err
	}
	path := filepath.Join(rec.dir, callPrefix+jsonx.SHA256(fmt.Sprint(run.Started.UnixNano(), run.Step))[:32])
	call, err := readCall(path)
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return deed, false, err
	}
	switch claims := deed.State == plait.UndoRunning; {
	// Once a write has run, only a reset makes it anew. Any other note of it is a paused worker's, and late.
	case claimant == "" && (call.Deed.Call == "" || deed.Doubts > 0 && execution != call.Execution):
		call.Execution = execution
		if call.Seq, err = l.tick(); err != nil {
			return deed, false, err
		}
	case claims && call.Deed.State == plait.UndoPending:
	case claimant != call.Claimant || call.Deed.State != plait.UndoRunning:
		return call.Deed, false, nil
	}
	call.Claimant, call.Deed = claimant, protocol.Deed{Step: run.Step, Tool: deed.Tool, State: deed.State, Code: deed.Code, Call: deed.Call}
	return deed, true, atomicfile.Write(path, jsonx.Must(call), 0o600)
}

func readCall(path string) (call callRecord, err error) {
	data, err := os.ReadFile(path)
	if err == nil && json.Unmarshal(data, &call) != nil {
		err = fmt.Errorf("runs/%s in the undo log %w", filepath.Base(filepath.Dir(path)), errDamaged)
	}
	return call, err
}

// calls lists the records' writes that have not been undone, oldest first, with their
// steps as the top run names them. A sub-agent's call that has an undo stands for its writes.
func calls(records []*record) (deeds []protocol.Deed, err error) {
	var all []callRecord
	whole := map[string]bool{}
	for _, rec := range records {
		entries, err := os.ReadDir(rec.dir)
		if err != nil {
			return nil, err
		}
		for _, entry := range entries {
			if !strings.HasPrefix(entry.Name(), callPrefix) {
				continue
			}
			call, err := readCall(filepath.Join(rec.dir, entry.Name()))
			if err != nil {
				return nil, err
			}
			call.Deed.Root, call.Deed.Step = cmp.Or(rec.Root, rec.ID), protocol.ChildID(rec.ID, call.Deed.Step)
			all, whole[call.Deed.Step] = append(all, call), call.Deed.Call != ""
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
	rec, err := readRecord(l.recordDir(run.resolved()))
	if err == nil {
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
