package recording

import (
	"context"
	"encoding/json"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/protocol"
	"github.com/plait-run/plait/internal/resolve"
	"github.com/plait-run/plait/internal/spec"
	"github.com/plait-run/plait/internal/text"
)

// complaintBytes is how much the workflow keeps of another worker's error.
const complaintBytes = 2000

// foreignAttempts records calls to another worker's activity as an ordinary
// tool's. They report no outcome, so what the workflow made of them comes from the result.
func (b *builder) foreignAttempts(call plait.Call, tool spec.Tool) error {
	sent := b.foreign[call.Step]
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
			return nil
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
	id, item := unit(step)
	bound, err := b.bound(ctx, id)
	if err != nil {
		return err
	}
	arguments, err := bound.Arguments(item)
	if err != nil {
		return err
	}
	if tool.Policy.Kind != spec.KindLLM {
		b.addCase(tool.Name, Case{Step: step, Arguments: arguments, Output: b.output(step)})
		return nil
	}
	j := b.source(resolve.Digest(tool.Name, arguments))
	if j == nil {
		return b.untraceable(step)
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

// bound is a task of an accepted plan with the values that it read.
func (b *builder) bound(ctx context.Context, id int) (*resolve.Step, error) {
	if step := b.bindings[id]; step != nil {
		return step, nil
	}
	planned, err := b.planned(ctx, id)
	if err != nil {
		return nil, err
	}
	values := map[int]protocol.Value{}
	for _, used := range planned.Uses {
		values[used] = protocol.Value{JSON: b.task(protocol.TaskStep(used, 0)).Output}
	}
	if b.bindings == nil {
		b.bindings = map[int]*resolve.Step{}
	}
	b.bindings[id], err = b.Store.Step(ctx, b.agent, protocol.Binding{
		Tool: planned.Tool, Source: planned.Source, Input: b.admitted.Input, Values: protocol.Packed[map[int]protocol.Value]{Whole: values},
	})
	return b.bindings[id], err
}

// planned finds a step in the plans that the planner wrote.
func (b *builder) planned(ctx context.Context, id int) (protocol.Step, error) {
	for _, j := range b.latest {
		for _, outcome := range j.outcomes {
			if outcome.Plan == nil || outcome.Plan.End.ID < id {
				continue
			}
			steps, err := resolve.Unpack(ctx, b.Store, outcome.Plan.Steps)
			if err != nil {
				return protocol.Step{}, err
			}
			if i := slices.IndexFunc(steps, func(step protocol.Step) bool { return step.ID == id }); i >= 0 {
				return steps[i], nil
			}
		}
	}
	return protocol.Step{}, b.untraceable(protocol.TaskStep(id, 0))
}
