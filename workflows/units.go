package workflows

import (
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
)

// runUnit makes one tool call, by whichever means its tool needs.
func (r *run) runUnit(ctx workflow.Context, j *job) {
	t, policy := r.Tasks[j.Key.ID], r.policy(j)
	if policy.Kind == spec.KindQuestion {
		r.book(j, protocol.Outcome{Attempt: plait.Attempt{Status: plait.AttemptSucceeded, Variant: plait.VariantOriginal}})
		r.unitSucceeded(j, j.Answer, "")
		return
	}
	if !r.cleared(ctx, j) {
		return
	}
	var unit protocol.Unit
	if policy.Kind == spec.KindActivity || policy.Kind == spec.KindAgent || len(r.Reusable[j.Tool]) > 0 {
		var ok bool
		if unit, ok = r.resolveUnit(ctx, j); !ok || r.reused(ctx, j, unit) {
			return
		}
	}
	outcome, ok := r.attempts(ctx, j, func(ctx workflow.Context) protocol.Outcome {
		switch policy.Kind {
		case spec.KindActivity:
			return r.callActivity(ctx, j, unit)
		case spec.KindAgent:
			return r.callAgent(ctx, j, unit)
		default:
			return r.callTool(ctx, j, t)
		}
	})
	if ok {
		r.unitSucceeded(j, outcome.Value, outcome.Digest)
	}
}

func (r *run) callTool(ctx workflow.Context, j *job, t *task) protocol.Outcome {
	binding, err := r.binding(ctx, t)
	if err != nil {
		return r.interrupted(err)
	}
	binding.Override = j.Override
	input := protocol.TaskInput{Try: r.try(j), Binding: binding, Item: j.Key.Item, Behind: j.behind, Inline: r.inlineLimit()}
	input.First, r.Dispatched = !r.Dispatched, true
	return r.execute(ctx, j, protocol.ActivityTask, input, protocol.Label(j.Step, t.call()))
}

// interrupted is the outcome of a call that a failed or cancelled chore prevented.
func (r *run) interrupted(err error) protocol.Outcome {
	r.failOn(err)
	return protocol.Outcome{Unattempted: true}
}

// resolveUnit gets a unit's real arguments, and fails it if they do not fit.
func (r *run) resolveUnit(ctx workflow.Context, j *job) (protocol.Unit, bool) {
	unit, ok := r.resolveWith(ctx, j, j.Override)
	if ok && unit.Error != "" {
		r.refuse(j, plait.Error{Code: plait.CodeInvalidArguments, Message: unit.Error})
		return unit, false
	}
	return unit, ok
}

func (r *run) resolveWith(ctx workflow.Context, j *job, override protocol.Value) (protocol.Unit, bool) {
	if j.dropped { // its task is gone
		return protocol.Unit{}, false
	}
	item := j.Key.Item
	input := protocol.ResolveInput{Only: &item, Detail: true, Binding: protocol.Binding{Override: override}}
	resolved, ok := r.resolve(ctx, r.Tasks[j.Key.ID], input)
	if !ok || j.dropped {
		return protocol.Unit{}, false
	}
	return resolved.Units[0], true
}

// reused completes a read with the result of a dropped task that had the same
// arguments. It also reports true if the unit was cancelled.
func (r *run) reused(ctx workflow.Context, j *job, unit protocol.Unit) bool {
	// A dropped call to another worker holds its activity id until it ends.
	if workflow.Await(ctx, func() bool { return !r.openKeys[unit.Key] }) != nil || j.dropped {
		return true
	}
	if r.Graph.Task(j.Key.ID).Late { // what it comes after may have changed the answer
		return false
	}
	value, found := r.Reusable[j.Tool][unit.Digest]
	if found {
		j.Call.Reused = true
		r.unitSucceeded(j, value, unit.Digest)
	}
	return found
}

func (r *run) unitSucceeded(j *job, value protocol.Value, digest string) {
	if j.ended {
		return
	}
	r.endJob(j, plait.CallSucceeded)
	if j.dropped {
		if r.Round == j.Round {
			r.keepForReuse(reusable{j.Tool, digest, value})
		}
		return
	}
	if !r.Graph.Accepted {
		r.draft.results = append(r.draft.results, reusable{j.Tool, digest, value})
	}
	r.InlineBytes += len(value.JSON)
	if t := r.Tasks[j.Key.ID]; t.Loop {
		if t.Elements == nil {
			t.Elements = map[int]protocol.Value{}
		}
		value.Preview = ""
		t.Elements[j.Key.Item] = value
		t.Counts.Completed++
	} else {
		t.Output = value
	}
	r.Graph.Done(j.Key, true)
}

// refuse fails a unit without calling its tool.
func (r *run) refuse(j *job, failure plait.Error) {
	j.Code, j.Message = failure.Code, protocol.Inline(failure.Message)
	r.failJob(j)
}

func (r *run) unitFailed(j *job) {
	abandoned := r.Graph.Done(j.Key, false)
	if t := r.Tasks[j.Key.ID]; t.Loop {
		r.elementFailed(t, j, abandoned)
	} else {
		t.Code, t.Message = j.Code, j.Message
		r.InlineBytes += len(j.Message.JSON)
	}
	r.noteFailure(j.Step, j.Code, j.Message)
}
