package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// itemMessageBytes is short, as a loop may fail ten thousand times.
const itemMessageBytes = 300

func (t *task) keepElement(item int, value protocol.Value) {
	if t.Elements == nil {
		t.Elements = map[int]protocol.Value{}
	}
	value.Preview = ""
	t.Elements[item] = value
	t.Counts.Completed++
}

// elementFailed records a failed element, and the ordered writes after it.
func (ts *tasks) elementFailed(t *task, c *call, abandoned []int) {
	const notRun = "not run, as an earlier write in this loop did not succeed"
	index := c.Key.Item - 1
	if ts.Graph.Task(t.ID).Ordered() {
		// Later elements may have been denied first. The report must not depend on that.
		for i, failure := range t.Counts.Failures {
			if failure.Index > index && (failure.FailureCode != plait.CodeDenied || !ts.heedsPeople()) {
				t.Counts.Failures[i] = plait.ItemFailure{Index: failure.Index, Message: notRun}
			}
		}
	}
	t.Counts.Failures = append(t.Counts.Failures,
		plait.ItemFailure{Index: index, FailureCode: c.Code, Message: text.Clip(c.Message.Text(), itemMessageBytes)})
	for _, item := range abandoned {
		t.Counts.Failures = append(t.Counts.Failures, plait.ItemFailure{Index: item - 1, Message: notRun})
		if later := ts.calls.Open[protocol.TaskStep(t.ID, item)]; later != nil {
			later.ended = true
			ts.calls.forget(later)
		}
	}
}

// failWithElement makes a loop's first failure its own, as fail_fast does.
func (t *task) failWithElement() {
	for _, failure := range t.Counts.Failures {
		if failure.FailureCode != "" {
			t.Code, t.Message = failure.FailureCode, protocol.Inline(failure.Message)
			return
		}
	}
}

// gatherList makes a loop's list from the elements that have ended.
func (ts *tasks) gatherList(ctx workflow.Context, t *task) error {
	elements, err := pack(ctx, ts.chores, t.Elements)
	if err != nil {
		return err
	}
	var list protocol.Finished
	input := protocol.GatherInput{Run: ts.Run, Length: t.Length, Elements: elements, Inline: ts.budget.InlineLimit()}
	if err := ts.chores.compute(ctx, protocol.ActivityGather, t.name()+": gather", input, &list); err != nil {
		return err
	}
	if list.Problem != "" {
		t.Code, t.Message = plait.CodeResultTooLarge, protocol.Inline(list.Problem)
	}
	t.Output, t.Elements, t.binding, t.earlyBinding = list.Value, nil, nil, nil
	ts.budget.Hold(len(list.Value.JSON))
	slices.SortFunc(t.Counts.Failures, func(a, b plait.ItemFailure) int { return a.Index - b.Index })
	return nil
}

func (ts *tasks) gather(ctx workflow.Context, t *task) {
	switch err := ts.gatherList(ctx, t); {
	case err != nil:
		ts.failOn(err)
	case !ts.has(t):
	case t.Code != "":
		if !ts.Graph.Task(t.ID).Read {
			ts.doubt(t.ID) // its writes ran
		}
		ts.noteFailure(t.ID, t.name(), t.Code, t.Message)
		ts.Graph.Fail(t.ID)
	default:
		ts.Graph.Gathered(t.ID)
	}
}
