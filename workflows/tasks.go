package workflows

import (
	"cmp"
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/rounds"
	"github.com/plait-run/plait/internal/engine/schedule"
)

// task is a line of a plan and what came of it. Its state is in the graph.
type task struct {
	protocol.Step
	Round     int            `json:"round,omitempty"`
	OverLimit bool           `json:"over_limit,omitempty"`
	Output    protocol.Value `json:"output,omitzero"`
	Code      plait.Code     `json:"code,omitempty"`
	Message   protocol.Value `json:"message,omitzero"`

	// Length, Counts and Elements follow a loop until it is gathered.
	Length   int                    `json:"length,omitempty"`
	Counts   *plait.Loop            `json:"counts,omitempty"`
	Elements map[int]protocol.Value `json:"elements,omitempty"`

	// Awaited lists the steps that its review showed as references. Remarks are by element.
	Awaited []int                   `json:"awaited,omitempty"`
	Remarks map[int]protocol.Remark `json:"remarks,omitempty"`

	// Sent is kept only in a session.
	Sent map[int]protocol.Sent `json:"sent,omitempty"`

	// Simulated has the writes that were listed, by element.
	Simulated map[int][]protocol.Simulated `json:"simulated,omitempty"`

	// The rest are a fork's. Undone says that the source took an inherited task back. Kept has the
	// results that it will not call for, and Cautions why a call needs a person, both by element.
	Inherited bool                   `json:"inherited,omitempty"`
	Undone    bool                   `json:"undone,omitempty"`
	Kept      map[int]protocol.Value `json:"kept,omitempty"`
	Cautions  map[int]string         `json:"cautions,omitempty"`

	binding, earlyBinding *protocol.Binding
	line                  string
}

func (t *task) name() string { return protocol.TaskStep(t.ID, 0) }

// text is the line without its number.
func (t *task) text() string {
	return strings.TrimPrefix(t.Source.Text(), fmt.Sprintf("%d. ", t.ID))
}

// message says why the task has no result.
func (t *task) message(node *schedule.Task) protocol.Value {
	var format string
	switch node.Why {
	case "":
		return t.Message
	case schedule.ConditionFalse:
		return protocol.Inline(protocol.ConditionFalse)
	case schedule.DependencyFailed:
		format = "step %d, which it needs, failed"
	case schedule.DependencySkipped:
		format = "step %d, which it needs, was skipped"
	case schedule.WriteFailed:
		format = "step %d, an earlier write to the same source, did not succeed"
	case schedule.RoundFell:
		format = "step %d did not succeed, and this plan's changes stand or fall together"
	case schedule.OutcomeUnknown:
		format = "step %d, or a write that it needs, may have taken effect, so no write runs on its failure"
	case schedule.ListIncomplete:
		format = "it would write the list from step %d, in which some elements failed"
	}
	return protocol.Inline(fmt.Sprintf(format, node.Culprit))
}

// tasks keeps the tasks of every round, and tells the graph how their calls end.
type tasks struct {
	*scope
	chores     *chores
	calls      *calls
	bookkeeper *bookkeeper

	Graph        schedule.Graph `json:"graph"`
	ByID         map[int]*task  `json:"tasks"`
	FirstFailure string         `json:"first_failure,omitempty"`

	// bequest is set while a fork takes over its source's plans.
	bequest map[int]protocol.InheritedTask
}

func newTasks(s *scope, chores *chores, calls *calls) *tasks {
	ts := &tasks{scope: s, chores: chores, calls: calls, bookkeeper: &bookkeeper{scope: s, chores: chores}, ByID: map[int]*task{}}
	ts.Graph.OnState = func(id int, state plait.TaskState) {
		if t := ts.ByID[id]; ts.Graph.Task(id).Pipe != nil && (state == plait.TaskSkipped || state == plait.TaskFailed) {
			t.Counts, t.Elements = nil, nil // its head start came to nothing
		}
		s.record(ts.event(id, state))
	}
	return ts
}

func (ts *tasks) event(id int, state plait.TaskState) journal.Event {
	return journal.Event{
		Kind: journal.Task, Round: ts.rounds.TaskRound(), Step: protocol.TaskStep(id, 0), State: string(state), TaskID: id, Tool: ts.ByID[id].Tool,
		Simulated: ts.ByID[id].Simulated != nil,
	}
}

// add plans the steps that the round lacks. The first has position from.
func (ts *tasks) add(steps []protocol.Step, from int) {
	have := len(ts.Graph.Current())
	if from > have {
		return // a signal was lost, so the rest waits for the whole plan
	}
	// With fail_fast, a head start could end a run in the middle of its feeder.
	ts.Graph.Pipes = ts.version >= protocol.VersionRounds && !ts.Admission.Controls.FailFast && !ts.Admission.Controls.Atomic
	ts.Graph.Atomic = ts.Admission.Controls.Atomic
	for _, step := range steps[min(have-from, len(steps)):] {
		policy := ts.Admission.Tools[step.Tool]
		ts.ByID[step.ID] = &task{Step: step, Round: ts.rounds.TaskRound(), OverLimit: !step.Loop && !ts.budget.Reserve(1)}
		ts.place(ts.ByID[step.ID], schedule.Node{
			ID: step.ID, Deps: step.Deps, Whole: step.Whole, Watches: step.Watches, Over: step.Over, Tool: step.Tool, Loop: step.Loop,
			Source: policy.Source, Read: policy.Effect == plait.EffectRead, Parallel: policy.Parallel,
			Early: policy.Early() && rounds.Speculates(&ts.Admission), Cap: policy.MaxConcurrent,
		})
		ts.watch(step)
	}
}

// dropDraft forgets the tasks of a plan that was not accepted.
func (ts *tasks) dropDraft() {
	ts.calls.dropDraft()
	if len(ts.Graph.Current()) > 0 {
		ts.record(journal.Event{Kind: journal.Dropped, Round: ts.rounds.TaskRound()})
	}
	for _, node := range ts.Graph.Current() {
		if ts.version >= protocol.VersionServe {
			gone := ts.event(node.ID, plait.TaskCancelled)
			gone.Dropped = true
			ts.record(gone)
		}
		delete(ts.ByID, node.ID)
	}
	ts.Graph.Drop()
	ts.budget.Refund()
	ts.FirstFailure, ts.changed = "", true
}

// has reports whether a task has not been dropped.
func (ts *tasks) has(t *task) bool { return ts.ByID[t.ID] == t }

func (ts *tasks) callSucceeded(c *call, value protocol.Value, digest string) {
	if c.ended {
		return
	}
	ts.calls.end(c, plait.CallSucceeded)
	read := rounds.Read{Tool: c.Tool, Digest: digest, Value: value}
	if c.dropped {
		ts.rounds.Salvage(c.Round, read)
		return
	}
	if !ts.Graph.Accepted {
		ts.rounds.Drafted(read)
	}
	ts.budget.Hold(len(value.JSON))
	if t := ts.ByID[c.Key.ID]; t.Loop {
		t.keepElement(c.Key.Item, value)
	} else {
		t.Output = value
	}
	ts.Graph.Done(c.Key, true)
}

// callFailed ends a call with the failure that it holds. A planner's or joiner's ends the run.
func (ts *tasks) callFailed(c *call) {
	ts.calls.end(c, cmp.Or(c.Record.Status, plait.CallTerminalFailure))
	if !c.isTask() {
		ts.fail(c.Code, c.Step+" failed: "+c.Message.Text())
		return
	}
	if ts.mayHaveRun(c) {
		ts.doubt(c.Key.ID)
	}
	abandoned := ts.Graph.Done(c.Key, false)
	if t := ts.ByID[c.Key.ID]; t.Loop {
		ts.elementFailed(t, c, abandoned)
	} else {
		t.Code, t.Message = c.Code, c.Message
		ts.budget.Hold(len(c.Message.JSON))
	}
	ts.noteFailure(c.Key.ID, c.Step, c.Code, c.Message)
}

// refuse fails a call without sending it.
// A denial is of one call alone, so the rest of its loop goes on, unless they stand or fall together.
func (ts *tasks) refuse(c *call, failure *plait.Error) {
	if t := ts.ByID[c.Key.ID]; failure.Code == plait.CodeDenied && ts.heedsPeople() && !ts.Admission.Controls.Atomic && t.Loop && len(c.Record.Attempts) == 0 {
		ts.passOver(t, c, failure)
		return
	}
	c.Code, c.Message = failure.Code, protocol.Inline(failure.Message)
	ts.callFailed(c)
}

// failWhole fails a task that has no call to blame.
func (ts *tasks) failWhole(t *task, failure *plait.Error) {
	t.Code, t.Message = failure.Code, protocol.Inline(failure.Message)
	ts.noteFailure(t.ID, t.name(), t.Code, t.Message)
	ts.Graph.Fail(t.ID)
}

func (ts *tasks) noteFailure(id int, step string, code plait.Code, message protocol.Value) {
	if !ts.Graph.Task(id).Read { // a denied review comes here too, and what is dropped from one does not
		ts.Graph.Fell(id)
	}
	if ts.FirstFailure == "" && !ts.Graph.Task(id).Expected() {
		ts.FirstFailure = fmt.Sprintf("%s failed (%s): %s", step, code, message.Text())
	}
	ts.checkFailFast()
}

// checkFailFast spares a task whose plan may yet be dropped.
func (ts *tasks) checkFailFast() {
	if ts.Admission.Controls.FailFast && ts.Graph.Accepted && ts.FirstFailure != "" {
		ts.fail(plait.CodeTaskFailed, ts.FirstFailure+"; the run stopped because fail_fast is set")
	}
}

// abandon ends the calls and tasks that the run stopped around, and keeps what they had.
func (ts *tasks) abandon(ctx workflow.Context) {
	for _, c := range ts.calls.inOrder() {
		if protocol.IsUndo(c.Step) {
			continue // it goes on
		}
		if c.executing {
			ts.calls.writeOff(c)
		}
		if c.Code == plait.CodeOutcomeUnknown {
			ts.callFailed(c)
		} else {
			ts.calls.end(c, plait.CallCancelled)
		}
		c.dropped = true // so that a late reply changes nothing
	}
	var lost []int
	for _, node := range ts.Graph.Current() {
		t := ts.ByID[node.ID]
		if node.State.Done() {
			continue
		}
		if len(t.Elements) > 0 {
			if err := ts.gatherList(ctx, t); err != nil {
				ts.warn("a loop's partial list was not kept: " + coded(err).Message)
			}
		}
		if node.Lost && ts.ending.code == plait.CodeTaskFailed {
			t.failWithElement()
			lost = append(lost, t.ID)
		}
	}
	ts.Graph.Cancel(lost...)
}

// reports tells of the tasks in plan order, whatever order they ended in.
func (ts *tasks) reports() (reports []protocol.Report) {
	tallies := ts.Undos.Tallies()
	for _, node := range ts.Graph.Tasks {
		t := ts.ByID[node.ID]
		reports = append(reports, protocol.Report{
			ID: t.ID, Source: t.Source, State: node.State, Output: t.Output, Code: t.Code, Message: t.message(node), Loop: t.Counts,
			Undone: tallies[t.ID].Undone || t.Undone, Kept: tallies[t.ID].Kept, Remarks: t.Remarks,
		})
	}
	return reports
}
