package recording

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/resolve"
)

// complaintBytes is how much the workflow keeps of another worker's error.
const complaintBytes = 2000

// foreignAttempts records calls to another worker's activity as an ordinary
// tool's. They report no outcome, so what the workflow made of them comes from the result.
func (b *builder) foreignAttempts(ctx context.Context, call plait.Call, tool spec.Tool) error {
	sent, err := b.sent(ctx, call.Step, tool)
	if err != nil {
		return err
	}
	if len(sent) < len(call.Attempts) {
		if b.recording.Outcome.abrupt() {
			return nil // the run ended before the call left
		}
		return b.untraceable(call.Step)
	}
	sent = sent[len(sent)-len(call.Attempts):] // any before these were a dropped task's
	for i, attempt := range call.Attempts {
		c := Case{Step: call.Step, Arguments: sent[i].arguments}
		switch {
		case attempt.Status == plait.AttemptCancelled:
			if code, _ := b.failure(call.Step); code != plait.CodeOutcomeUnknown {
				return nil
			}
			c.Error = cutOffFault()
		case attempt.Failure == nil:
			c.Output = b.output(call.Step)
		case attempt.Reason == plait.ReasonPermanent:
			code, message := b.failure(call.Step)
			c.Error = fault(attempt, code, message)
		case attempt.Failure.Kind == plait.KindToolError:
			c.Error = fault(attempt, plait.CodeToolError, text.Clip(sent[i].complaint, complaintBytes))
		case attempt.Failure.Retryable:
			c.Error = fault(attempt, "", "")
		default:
			c.Error = fault(attempt, plait.CodeOutcomeUnknown, "")
		}
		b.addCase(tool.Name, c)
	}
	return nil
}

type sentCall struct {
	*foreignCall
	arguments json.RawMessage
}

// sent lists a step's calls to another worker in order. History knows them only
// by their idempotency keys, which come from the planned arguments or an operator's.
func (b *builder) sent(ctx context.Context, step string, tool spec.Tool) (sent []sentCall, err error) {
	planned, err := b.arguments(ctx, step)
	if id, _ := unit(step); err != nil && (b.boundID != id || b.bound == nil) { // else a person's arguments may have stood in
		return nil, err
	}
	_, item := unit(step)
	candidates := []json.RawMessage{planned}
	if edit := b.remarks[step].Arguments; edit != nil {
		if arguments, err := b.bound.With(edit, nil).Arguments(item); err == nil {
			candidates = append(candidates, arguments)
		}
	}
	for _, decision := range b.result.Decisions {
		edit := decision.Edits[step]
		if decision.Step == step {
			edit = decision.Arguments
		}
		if len(edit) > 0 {
			if arguments, err := b.bound.With(edit, b.awaited(step)).Arguments(item); err == nil {
				candidates = append(candidates, arguments)
			}
		}
	}
	for _, arguments := range candidates {
		for _, call := range b.foreign[resolve.IdempotencyKey(b.admit.Run, b.result.RequestID, step, resolve.Digest(tool.Name, arguments))] {
			sent = append(sent, sentCall{call, arguments})
		}
	}
	slices.SortFunc(sent, func(a, b sentCall) int { return a.position - b.position })
	return slices.CompactFunc(sent, func(a, b sentCall) bool { return a.position == b.position }), nil
}

// awaited lists the writes of a step's round that it reads, which a review showed as references.
func (b *builder) awaited(step string) []int {
	id, _ := unit(step)
	return slices.DeleteFunc(slices.Concat(b.planned[id].Uses, b.planned[id].Watches), func(used int) bool {
		task := b.task(protocol.TaskStep(used, 0))
		return task.Round != b.task(step).Round || b.agent.ByName[task.ToolName].Policy.Effect == plait.EffectRead
	})
}

// output is the result of a task or an element.
func (b *builder) output(step string) json.RawMessage {
	id, item := unit(step)
	list := []json.RawMessage{b.task(step).Output}
	if item > 0 {
		if b.lists == nil {
			b.lists = map[int][]json.RawMessage{}
		}
		if list = b.lists[id]; list == nil {
			_ = json.Unmarshal(b.task(step).Output, &list) // a list that was too large to keep has no elements
			b.lists[id] = list
		}
	}
	if i := max(item-1, 0); i < len(list) && len(list[i]) > 0 {
		return list[i]
	}
	return json.RawMessage("null")
}

// failure is why a task or an element has no result.
func (b *builder) failure(step string) (plait.Code, string) {
	task := b.task(step)
	if _, item := unit(step); task.Loop != nil {
		if i := slices.IndexFunc(task.Loop.Failures, func(f plait.ItemFailure) bool { return f.Index == item-1 }); i >= 0 {
			return task.Loop.Failures[i].FailureCode, task.Loop.Failures[i].Message
		}
	}
	return task.FailureCode, task.Message
}

// reused gives a step the call that a dropped task made for it. A replay starts
// nothing before its plan is accepted, so there the step makes the call itself.
func (b *builder) reused(ctx context.Context, step string, tool spec.Tool) error {
	arguments, err := b.arguments(ctx, step)
	if err != nil {
		return err
	}
	j := b.source(resolve.Digest(tool.Name, arguments))
	switch c := (Case{Step: step, Arguments: arguments}); {
	case tool.Policy.Kind == spec.KindLLM && j == nil:
		return b.untraceable(step)
	case j == nil: // another worker's activity reports no outcome
		c.Output = b.output(step)
		b.addCase(tool.Name, c)
		return nil
	case tool.Policy.Kind != spec.KindLLM:
		succeeded := slices.IndexFunc(j.outcomes, func(o protocol.Outcome) bool { return o.Attempt.Status == plait.AttemptSucceeded })
		return b.addOutcome(ctx, tool.Name, c, j.outcomes[succeeded])
	}
	var attempts []plait.Attempt
	for _, outcome := range j.outcomes {
		if outcome.Attempt.Status != "" {
			attempts = append(attempts, outcome.Attempt)
		}
	}
	slices.SortStableFunc(attempts, func(a, b plait.Attempt) int { return a.Number - b.Number })
	return b.attempts(ctx, step, j, slices.CompactFunc(attempts, func(a, b plait.Attempt) bool { return a.Number == b.Number }))
}

// source is the last dropped job to finish the call with a digest.
func (b *builder) source(digest string) *job {
	if b.finished == nil {
		b.finished = map[string]*job{}
		counted := map[*job]bool{}
		for _, call := range b.result.Calls {
			if !call.Dropped && !call.Reused {
				counted[b.latest[call.Step]] = len(call.Attempts) > 0
			}
		}
		for _, j := range b.jobs {
			for _, outcome := range j.outcomes {
				if last := b.finished[outcome.Digest]; outcome.Attempt.Status == plait.AttemptSucceeded && !counted[j] && (last == nil || last.serial < j.serial) {
					b.finished[outcome.Digest] = j
				}
			}
		}
	}
	return b.finished[digest]
}

// arguments resolves what an accepted plan has a step send.
func (b *builder) arguments(ctx context.Context, step string) (_ json.RawMessage, err error) {
	if b.planned == nil {
		if err := b.readPlans(ctx); err != nil {
			return nil, err
		}
	}
	id, item := unit(step)
	planned, ok := b.planned[id]
	if !ok {
		return nil, b.untraceable(step)
	}
	if b.boundID != id { // a loop's elements come in a row
		values := map[int]protocol.Value{}
		for _, used := range planned.Uses {
			if task := b.task(protocol.TaskStep(used, 0)); task.State == plait.TaskCompleted {
				values[used] = protocol.Value{JSON: task.Output, About: new(protocol.Inline(b.wrappers[used]))}
			}
		}
		binding := protocol.Binding{Tool: planned.Tool, Source: planned.Source, Input: b.admitted.Input}
		binding.Failed = slices.DeleteFunc(slices.Clone(planned.Watches), b.succeeded)
		binding.Values.Whole, b.boundID = values, id
		if b.bound, err = b.Store.Step(ctx, b.agent, binding); err != nil {
			return nil, err
		}
	}
	return b.bound.Arguments(item)
}

// succeeded is the opposite of failed($N), as far as a result shows. Were it wrong,
// the call's idempotency key would not be found.
func (b *builder) succeeded(id int) bool {
	task := b.task(protocol.TaskStep(id, 0))
	if task.State == plait.TaskSkipped {
		return task.Message == protocol.ConditionFalse
	}
	return task.State == plait.TaskCompleted && (task.Loop == nil || len(task.Loop.Failures) == 0)
}

func (b *builder) readPlans(ctx context.Context) error {
	b.planned = map[int]protocol.Step{}
	plans := []*protocol.Planned{b.admitted.Fixed}
	for _, round := range b.inherited().Rounds {
		plans = append(plans, &round.Plan)
	}
	for _, j := range b.latest {
		for _, outcome := range j.outcomes {
			plans = append(plans, outcome.Plan)
		}
	}
	for _, plan := range slices.DeleteFunc(plans, func(plan *protocol.Planned) bool { return plan == nil }) {
		steps, err := resolve.Unpack(ctx, b.Store, plan.Steps)
		if err != nil {
			return err
		}
		for _, step := range steps {
			b.planned[step.ID] = step
		}
	}
	return nil
}
