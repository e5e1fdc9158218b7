package workflows

import (
	"cmp"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// bind collects the values that a line reads.
func (ts *tasks) bind(ctx workflow.Context, step protocol.Step) (protocol.Binding, error) {
	binding := protocol.Binding{Tool: step.Tool, Source: step.Source, Failed: ts.failedOf(step)}
	if step.UsesInput {
		binding.Input = ts.Admission.Input
	}
	if len(step.Uses) == 0 {
		return binding, nil
	}
	values := make(map[int]protocol.Value, len(step.Uses))
	for _, id := range step.Uses {
		if ts.Graph.Completed(id) {
			values[id] = ts.ByID[id].Output
		}
	}
	var err error
	binding.Values, err = pack(ctx, ts.chores, values)
	return binding, err
}

// failedOf lists the steps that a line watches and that have not succeeded.
func (ts *tasks) failedOf(step protocol.Step) (failed []int) {
	for _, id := range step.Watches {
		if !ts.Graph.Task(id).Succeeded() {
			failed = append(failed, id)
		}
	}
	return failed
}

// binding is bind, done once for all of a loop's elements, and once more for those that come before its list.
func (ts *tasks) binding(ctx workflow.Context, t *task, item int) (binding protocol.Binding, err error) {
	element := ts.element(t, item)
	ahead := slices.ContainsFunc(t.Awaited, func(id int) bool { return !ts.Graph.Task(id).State.Done() })
	kept := &t.binding
	if t.Over != 0 && !ts.Graph.Completed(t.Over) {
		kept = &t.earlyBinding
	}
	if *kept != nil {
		binding = **kept
	} else if binding, err = ts.bind(ctx, t.Step); err == nil && t.Loop && !ahead {
		*kept = new(binding)
	}
	binding.Element, binding.Awaited, binding.Ahead = element, t.Awaited, ahead
	return binding, err
}

// resolve evaluates a task in an activity, since its values may be stored and
// the plan language may change between versions. It reports false if the run
// stopped or the task was dropped meanwhile.
func (ts *tasks) resolve(ctx workflow.Context, t *task, input protocol.ResolveInput) (protocol.Resolved, bool) {
	var resolved protocol.Resolved
	if !ts.has(t) {
		return resolved, false
	}
	var packed protocol.Packed[protocol.Resolved]
	binding, err := ts.binding(ctx, t, *cmp.Or(input.Only, new(0)))
	if err == nil && (input.Detail || input.Only != nil) && ts.bookkeeper.keeps(t.Tool) {
		input.Earlier, err = ts.bookkeeper.earlier(ctx)
	}
	if err == nil {
		binding.Override, input.MaxTasks = input.Override, ts.Admission.Controls.MaxTasks
		input.Run, input.ID, input.Binding, input.Loop = ts.Run, t.ID, binding, t.Loop
		err = ts.chores.compute(ctx, protocol.ActivityResolve, t.name()+": resolve", input, &packed)
	}
	if err == nil {
		resolved, err = unpack(ctx, ts.chores, packed)
	}
	ts.failOn(err)
	return resolved, err == nil && ts.has(t) && ts.ending == nil
}

// resolveCall is resolve for one call, with an operator's arguments if there are any.
func (ts *tasks) resolveCall(ctx workflow.Context, c *call, override protocol.Value) (protocol.Unit, bool) {
	return ts.resolveUnit(ctx, c, override, true)
}

// resolveUnit, without detail, finds only which write a call is, and keeps its arguments out of history.
func (ts *tasks) resolveUnit(ctx workflow.Context, c *call, override protocol.Value, detail bool) (protocol.Unit, bool) {
	if c.dropped { // its task is gone
		return protocol.Unit{}, false
	}
	input := protocol.ResolveInput{Only: new(c.Key.Item), Detail: detail, Binding: protocol.Binding{Override: override}}
	resolved, ok := ts.resolve(ctx, ts.ByID[c.Key.ID], input)
	if !ok || c.dropped {
		return protocol.Unit{}, false
	}
	return resolved.Units[0], true
}

// arguments gets a call's real arguments, and fails it if they do not fit.
func (ts *tasks) arguments(ctx workflow.Context, c *call) (protocol.Unit, bool) {
	resolved, ok := ts.resolveCall(ctx, c, c.Override)
	return resolved, ok && ts.fits(c, resolved)
}

// fits fails a call whose arguments the tool would not take.
func (ts *tasks) fits(c *call, resolved protocol.Unit) bool {
	if resolved.Error != "" {
		ts.refuse(c, &plait.Error{Code: cmp.Or(resolved.Code, plait.CodeInvalidArguments), Message: resolved.Error})
	}
	return resolved.Error == ""
}
