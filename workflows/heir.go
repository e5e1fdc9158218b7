package workflows

import (
	"cmp"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/fork"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/schedule"
	"github.com/plait-run/plait/internal/engine/spec"
)

// toldWrites bounds what a model is told of the writes that a fork has not inherited.
const toldWrites = 40

// inherit takes a fork through its source's rounds, up to where it goes its own way.
func (r *run) inherit(ctx workflow.Context, from *protocol.Inheritance) {
	r.tasks.bookkeeper.inherit(from)
	for _, tally := range workflow.DeterministicKeys(from.Totals) {
		r.dispatcher.scales.Totals[tally] = from.Totals[tally]
	}
	r.tasks.bequest = from.Tasks
	defer func() { r.tasks.bequest = nil }()
	for i, round := range from.Rounds {
		if r.planner.accept(ctx, round.Plan); r.ending != nil || i == len(from.Rounds)-1 && !from.Plans {
			return
		}
		r.rounds.Judged(len(r.tasks.Graph.Tasks), r.Admission.Conversation, round.Reason)
		r.planner.beginRound()
	}
}

func (k *bookkeeper) inherit(from *protocol.Inheritance) {
	if k.Ledger.Precedents = from.Precedents; from.Page != "" {
		k.Book.Earlier = protocol.Earlier{Pages: []string{from.Page}, Forked: true}
	}
}

// standing is what a model must know of the source's writes, beyond what the tasks show.
func (k *bookkeeper) standing() (told []plait.TurnCall, more int) {
	left := k.Ledger.Left()
	for _, p := range left[:min(len(left), toldWrites)] {
		told = append(told, p.Told)
	}
	return told, len(left) - len(told)
}

// place adds a task to the graph. In a fork it may have ended already, or keep something of the source's as it runs again.
func (ts *tasks) place(t *task, node schedule.Node) {
	was := ts.bequest[t.ID]
	if t.Remarks, t.Kept = was.Remarks, was.Elements; was.State == "" {
		ts.Graph.Add(node)
	} else {
		t.Inherited, t.Undone, t.Output, t.Code, t.Message, t.Counts = true, was.Undone, was.Output, was.Code, was.Message, was.Loop
		ts.budget.Hold(len(t.Output.JSON))
		ts.Graph.Restore(node, schedule.Ending{
			State: was.State, Lost: was.Loop != nil && len(was.Loop.Failures) > 0, Gaps: was.Gaps, Unsure: was.Unsure, Excused: was.Excused,
			Unneeded: was.State == plait.TaskSkipped && was.Message.Text() == protocol.ConditionFalse,
		})
	}
	if was.Amended {
		ts.Graph.Amend(t.ID)
	}
}

// policy is that of a task's tool, unless its calls may be changed forms of what the source sent.
func (ts *tasks) policy(t *task) spec.Policy {
	policy := ts.Admission.Tools[t.Tool]
	if len(t.Cautions) > 0 && policy.Approval != plait.ApprovalDeny {
		policy.Approval = plait.ApprovalAlways
	}
	return policy
}

// explained adds to a refusal why a call needed a person.
func (t *task) explained(refusal *plait.Error, item int) *plait.Error {
	if caution := t.Cautions[item]; caution != "" && refusal.Code == plait.CodeApprovalRequired {
		return &plait.Error{Code: refusal.Code, Message: "not sent, as it needs a person and the run is headless. " + caution}
	}
	return refusal
}

// asksAlone keeps a write out of a review, which could not show how it differs from the source's.
func (ts *tasks) asksAlone(t *task) bool {
	return ts.Admission.ForkedFrom != "" && (len(t.Cautions)+len(t.Remarks) > 0 || ts.bookkeeper.Ledger.Expects(t.ID))
}

// inherits reports whether a task must be resolved in detail, for [dispatcher.inherit].
func (ts *tasks) inherits(t *task) bool {
	return ts.Admission.ForkedFrom != "" && (len(t.Kept)+len(t.Remarks) > 0 || ts.compares(t))
}

// compares reports whether a task's calls must be compared with the source's writes.
func (ts *tasks) compares(t *task) bool {
	return len(ts.bookkeeper.Ledger.Precedents) > 0 && ts.Admission.Tools[t.Tool].Effect != plait.EffectRead
}

// inherit gives a task that is being prepared the results that it need not call for. It
// reports whether the task is still to be expanded.
func (d *dispatcher) inherit(ctx workflow.Context, t *task, resolved protocol.Resolved) bool {
	if resolved.Error != nil {
		return true
	}
	for i := range resolved.Units {
		if edit := t.Remarks[resolved.Items[i]].Arguments; !edit.IsZero() {
			edited, ok := d.tasks.resolve(ctx, t, protocol.ResolveInput{Only: &resolved.Items[i], Detail: true, Binding: protocol.Binding{Override: edit}})
			if !ok {
				return false
			}
			resolved.Units[i] = edited.Units[0]
		}
	}
	if d.tasks.compares(t) {
		d.compare(t, resolved)
	}
	kept := t.Kept
	if t.Kept = nil; len(kept) == 0 {
		return true
	}
	t.Inherited = len(kept) == len(resolved.Items)
	if !t.Loop {
		t.Output = kept[0]
		d.budget.Hold(len(t.Output.JSON))
		d.tasks.Graph.Expand(t.ID, resolved.Items, false, false)
		d.tasks.Graph.Done(schedule.Key{ID: t.ID}, true)
		return false
	}
	t.Counts = new(plait.Loop)
	for _, item := range workflow.DeterministicKeys(kept) {
		t.keepElement(item, kept[item])
		d.budget.Hold(len(kept[item].JSON))
		t.Counts.Inherited = append(t.Counts.Inherited, item-1)
	}
	return true
}

// compare has the ledger say which of a write's calls the source has made, and which need a person.
func (d *dispatcher) compare(t *task, resolved protocol.Resolved) {
	calls := make([]fork.Call, len(resolved.Units))
	for i, unit := range resolved.Units {
		calls[i] = fork.Call{Print: unit.Identity, Edited: !t.Remarks[resolved.Items[i]].Arguments.IsZero()}
	}
	t.Kept, t.Cautions = map[int]protocol.Value{}, map[int]string{}
	for i, match := range d.tasks.bookkeeper.Ledger.Match(t.ID, calls, d.way(t.Tool).delegates) {
		item, p := resolved.Items[i], match.Inherits
		if match.Caution != "" && !d.Run.Simulate {
			t.Cautions[item] = match.Caution
		}
		if p == nil {
			continue
		}
		if t.Kept[item] = p.Output; p.Print != calls[i].Print {
			if t.Remarks == nil {
				t.Remarks = map[int]protocol.Remark{}
			}
			t.Remarks[item] = protocol.Remark{Arguments: p.Edit}
			d.tasks.Graph.Amend(t.ID)
		}
		// A fork of this fork learns from the record which write the step stands for.
		step := protocol.TaskStep(t.ID, item)
		d.calls.Ended = append(d.calls.Ended, plait.Call{
			Step: step, Round: t.Round, Status: plait.CallSucceeded, InheritedFrom: p.Name, StartedAt: workflow.Now(d.root), Attempts: []plait.Attempt{},
		})
		d.record(journal.Event{Kind: journal.Call, Step: step, State: string(plait.CallSucceeded)})
	}
}

// inheritedItems numbers, from 1, the elements of a loop that are not to be called.
func (t *task) inheritedItems() []int {
	items := slices.Clone(cmp.Or(t.Counts, new(plait.Loop)).Inherited)
	for i := range items {
		items[i]++
	}
	return items
}
