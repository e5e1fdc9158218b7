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

// elementFailed records a failed element, and the ordered writes after it.
func (r *run) elementFailed(t *task, j *job, abandoned []int) {
	const notRun = "not run, as an earlier write in this loop did not succeed"
	index := j.Key.Item - 1
	if r.Graph.Task(t.ID).Ordered() {
		// Later elements may have been denied first. The report must not depend on that.
		for i, failure := range t.Counts.Failures {
			if failure.Index > index {
				t.Counts.Failures[i] = plait.ItemFailure{Index: failure.Index, Message: notRun}
			}
		}
	}
	t.Counts.Failures = append(t.Counts.Failures,
		plait.ItemFailure{Index: index, FailureCode: j.Code, Message: text.Clip(j.Message.Text(), itemMessageBytes)})
	for _, item := range abandoned {
		t.Counts.Failures = append(t.Counts.Failures, plait.ItemFailure{Index: item - 1, Message: notRun})
		if later := r.Jobs[protocol.TaskStep(t.ID, item)]; later != nil {
			later.ended, later.Ask = true, nil
			delete(r.Jobs, later.Step)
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
func (r *run) gatherList(ctx workflow.Context, t *task) error {
	elements, err := pack(ctx, r, t.Elements)
	if err != nil {
		return err
	}
	var list protocol.Finished
	input := protocol.GatherInput{Run: r.Run, Length: t.Length, Elements: elements, Inline: r.inlineLimit()}
	if err := r.compute(ctx, protocol.ActivityGather, protocol.TaskStep(t.ID, 0)+": gather", input, &list); err != nil {
		return err
	}
	if list.Problem != "" {
		t.Code, t.Message = plait.CodeResultTooLarge, protocol.Inline(list.Problem)
	}
	t.Output, t.Elements, t.binding = list.Value, nil, nil
	r.InlineBytes += len(list.Value.JSON)
	slices.SortFunc(t.Counts.Failures, func(a, b plait.ItemFailure) int { return a.Index - b.Index })
	return nil
}

func (r *run) gather(ctx workflow.Context, t *task) {
	switch err := r.gatherList(ctx, t); {
	case err != nil:
		r.failOn(err)
	case r.Tasks[t.ID] != t: // dropped meanwhile
	case t.Code != "":
		r.noteFailure(protocol.TaskStep(t.ID, 0), t.Code, t.Message)
		r.Graph.Fail(t.ID)
	default:
		r.Graph.Gathered(t.ID)
	}
}
