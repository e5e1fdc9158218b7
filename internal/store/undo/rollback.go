package undo

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/store/object"
	"github.com/plait-run/plait/internal/sys/workspace"
)

// Request asks to undo a run, its sub-agents, and its session's later runs.
type Request struct {
	ID      string
	Firing  string
	Session string
	Started time.Time
	// Apply makes the changes. Without it they are only reported.
	Apply     bool
	Forbidden []string
	// IsOpen reports whether a run is still going. Apply needs it.
	IsOpen func(ctx context.Context, runID string) (bool, error)
}

// Rollback previews or applies a rollback. One that was interrupted is
// finished by repeating it; one that finished is never applied again. The
// report's runs are those that used a writing tool, newest first. Its deeds are
// for the caller to claim and send.
func (l *Log) Rollback(ctx context.Context, r Request) (none protocol.RollbackOutput, _ error) {
	closed := map[string]bool{}
	if r.Apply {
		// Asking about runs is slow, so most of it is done before writers are locked out.
		if _, err := l.prepare(ctx, r, closed); err != nil {
			return none, err
		}
	}
	unlock, err := l.lock(ctx)
	if err != nil {
		return none, err
	}
	defer unlock()
	s, err := l.prepare(ctx, r, closed)
	if err != nil {
		return none, err
	}
	report := protocol.RollbackOutput{Rollback: s.report(l.id), Deeds: s.deeds}
	if s.finished {
		if slices.ContainsFunc(s.deeds, func(d protocol.Deed) bool { return d.State == plait.UndoPending }) {
			report.Applied, report.AlreadyApplied = r.Apply, false
		}
		return report, nil
	}
	p, err := newPlan(ctx, s.writes, append([]string{l.dir}, r.Forbidden...))
	if err != nil {
		return none, err
	}
	defer p.close()
	if r.Apply {
		if err := p.apply(ctx); err != nil {
			return none, fmt.Errorf("the rollback stopped part-way; repeat it to finish: %w", err)
		}
		if err := l.finish(ctx, r, s); err != nil {
			return none, err
		}
	}
	report.Changes, report.Applied = p.changes(), r.Apply
	return report, nil
}

// scope is what a request covers.
type scope struct {
	records  []*record // newest first, leaving out those already rolled back
	writes   []*write  // newest first
	finished bool      // the requested run has been rolled back
	// settled has the records that were rolled back. An undo of theirs may not have been sent.
	settled []*record
	deeds   []protocol.Deed
}

// prepare finds what a request covers and checks that it may be applied.
func (l *Log) prepare(ctx context.Context, r Request, closed map[string]bool) (scope, error) {
	all, err := l.records(ctx, func(damaged *record) bool { return damaged.changedSince(r.Started) })
	if err != nil {
		return scope{}, err
	}
	records := covered(all, r)
	if err := object.Each(ctx, records, func(ctx context.Context, rec *record) error { return rec.fetch(ctx) }); err != nil {
		return scope{}, err
	}
	s, err := newScope(r.ID, records)
	if err == nil {
		s.deeds, err = l.calls(ctx, slices.Concat(s.records, s.settled))
	}
	if err != nil || !r.Apply {
		return s, err
	}
	if r.IsOpen == nil {
		return s, errors.New("applying a rollback needs a way to tell which runs are open")
	}
	if len(s.deeds) > 0 && len(s.writes) == 0 { // other runs in the workspace are in nobody's way
		all = s.records
	}
	if err := checkEnded(ctx, r, s.deeds, closed); err != nil {
		return s, err
	}
	return s, checkIdle(ctx, r, s.records, all, closed)
}

func covered(all []*record, r Request) []*record {
	type top struct{ id, firing string }
	tops := map[top]bool{{r.ID, r.Firing}: true}
	for _, rec := range all {
		if r.Session != "" && rec.Session == r.Session && !r.Started.IsZero() && rec.Started.After(r.Started) {
			tops[top{cmp.Or(rec.Root, rec.ID), rec.Firing}] = true
		}
	}
	records := slices.DeleteFunc(slices.Clone(all), func(rec *record) bool {
		return !tops[top{rec.ID, rec.Firing}] && (rec.Root == "" || !tops[top{rec.Root, rec.Firing}])
	})
	slices.SortFunc(records, func(a, b *record) int {
		return cmp.Or(b.Started.Compare(a.Started), cmp.Compare(a.ID, b.ID))
	})
	return records
}

func newScope(id string, records []*record) (scope, error) {
	var s scope
	ownSettled, ownPending := false, false
	for _, rec := range records {
		writes, rolledBack, err := rec.history()
		if err != nil {
			return scope{}, err
		}
		if rolledBack && len(writes) == 0 {
			ownSettled, s.settled = ownSettled || rec.ID == id, append(s.settled, rec)
			continue
		}
		ownPending = ownPending || rec.ID == id || rec.Root == id
		s.records, s.writes = append(s.records, rec), append(s.writes, writes...)
	}
	if ownSettled && !ownPending {
		return scope{finished: true, settled: s.settled}, nil
	}
	slices.SortFunc(s.writes, func(a, b *write) int { return cmp.Compare(b.Seq, a.Seq) })
	return s, nil
}

// report is that of the worker whose state directory has the id.
func (s scope) report(id string) plait.Rollback {
	report := plait.Rollback{Runs: []string{}, Changes: []plait.FileChange{}, Untracked: []string{}, AlreadyApplied: s.finished}
	for _, rec := range s.records {
		if !slices.Contains(report.Runs, rec.ID) {
			report.Runs = append(report.Runs, rec.ID)
		}
		report.Untracked = append(report.Untracked, rec.Untracked...)
		for other, tool := range rec.Journals {
			if other != id {
				report.Untracked = append(report.Untracked, tool+" (on a worker with another state directory)")
			}
		}
	}
	slices.Sort(report.Untracked)
	report.Untracked = slices.Compact(report.Untracked)
	return report
}

// checkIdle refuses while a run that wrote in a covered workspace is open.
func checkIdle(ctx context.Context, r Request, covered, all []*record, closed map[string]bool) error {
	for _, id := range writersIn(covered, all) {
		if err := checkClosed(ctx, r, id, "wrote in this workspace and is still open", closed); err != nil {
			return err
		}
	}
	return nil
}

func checkClosed(ctx context.Context, r Request, id, complaint string, closed map[string]bool) error {
	if closed[id] {
		return nil
	}
	open, err := r.IsOpen(ctx, id)
	if err != nil {
		return fmt.Errorf("cannot tell whether run %q is open: %w", id, err)
	} else if open {
		return &plait.Error{Code: plait.CodeWorkspaceLocked, Message: fmt.Sprintf("run %q %s; wait for it or cancel it", id, complaint)}
	}
	closed[id] = true
	return nil
}

// writersIn names the runs that wrote in or around the workspaces of covered,
// themselves or through a sub-agent.
func writersIn(covered, all []*record) []string {
	var ids []string
	shared := map[string]bool{"": false}
	for _, rec := range all {
		if _, known := shared[rec.Workspace]; !known {
			shared[rec.Workspace] = slices.ContainsFunc(covered, func(other *record) bool {
				return other.Workspace != "" && workspace.Overlap(other.Workspace, rec.Workspace)
			})
		}
		if shared[rec.Workspace] {
			ids = append(ids, cmp.Or(rec.Root, rec.ID), rec.ID)
		}
	}
	return ids
}

// finish marks the covered runs as rolled back. The requested run comes last,
// since its mark is what stops a repeat, and gets a record if it had none.
func (l *Log) finish(ctx context.Context, r Request, s scope) error {
	var others, own []*record
	for _, rec := range s.records {
		if rec.ID == r.ID {
			own = append(own, rec)
		} else {
			others = append(others, rec)
		}
	}
	if len(own) == 0 {
		rec, err := l.shared.ensure(ctx, Run{ID: r.ID, Firing: r.Firing, Started: r.Started}, asItIs)
		if err != nil {
			return err
		}
		own = append(own, rec)
	}
	for _, rec := range append(others, own...) {
		if err := rec.settle(ctx); err != nil {
			return err
		}
	}
	return nil
}
