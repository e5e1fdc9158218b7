package resolve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/prompt"
	"github.com/plait-run/plait/internal/tool"
)

// turnCalls bounds the calls of one turn. Writes come first, and then the latest reads.
const turnCalls = 40

// unit is one call of a recap: a plain task, or an element numbered from 1.
type unit struct {
	plait.TurnCall
	task *protocol.RecapTask
	item int
}

// Turn is a run as the other turns of its session see it. A damaged value costs only its own text.
func (s *Store) Turn(ctx context.Context, id string, recap protocol.Recap) (plait.Turn, error) {
	turn := plait.Turn{RequestID: id, At: recap.Run.Started.Truncate(time.Millisecond), Waiting: prompt.Awaited(recap.Waiting)}
	if recap.Answer.IsZero() {
		turn.Status, turn.FailureCode = recap.Status, recap.Code
	}
	agent, err := s.Agent(ctx, recap.Run)
	if err != nil {
		return turn, err
	}
	r := &recaller{Store: s, agent: agent, recap: recap, steps: map[int]*Step{}, lists: map[int][]json.RawMessage{}}
	turn.Question, turn.Answer = r.text(ctx, recap.Question), r.text(ctx, recap.Answer)
	var units []unit
	for i := range recap.Tasks {
		units = append(units, r.units(ctx, &recap.Tasks[i])...)
	}
	units, turn.MoreWrites = chooseUnits(units)
	var calls []prompt.Remembered
	for _, u := range units {
		calls = append(calls, prompt.Remembered{TurnCall: u.TurnCall, Tool: u.task.Tool, Arguments: r.arguments(ctx, u), Output: r.output(ctx, u)})
	}
	turn.Calls = prompt.Remember(calls)
	return turn, r.lack
}

func chooseUnits(units []unit) (chosen []unit, moreWrites int) {
	writes := 0
	for _, u := range units {
		if u.Write {
			writes++
		}
	}
	room := map[bool]int{true: turnCalls, false: turnCalls - writes}
	for _, u := range slices.Backward(units) {
		if room[u.Write] > 0 {
			room[u.Write]--
			chosen = append(chosen, u)
		}
	}
	slices.Reverse(chosen)
	return chosen, max(0, writes-turnCalls)
}

type recaller struct {
	*Store
	agent *Agent
	recap protocol.Recap
	// steps and lists hold each task's parsed line, and each loop's results.
	steps map[int]*Step
	lists map[int][]json.RawMessage
	// lack is the first error that another worker may not have.
	lack error
}

func (r *recaller) ok(err error) bool {
	if _, lacking := errors.AsType[*tool.Lack](err); lacking {
		r.lack = cmp.Or(r.lack, err)
	}
	return err == nil
}

func (r *recaller) text(ctx context.Context, value protocol.Value) string {
	if text, err := r.Text(ctx, value); r.ok(err) {
		return text
	}
	return value.Text()
}

// units lists the calls of a task that are worth remembering.
func (r *recaller) units(ctx context.Context, t *protocol.RecapTask) (units []unit) {
	policy := r.agent.ByName[t.Tool].Policy
	write, open := policy.Effect != plait.EffectRead, !r.recap.Status.Done() && !t.State.Done()
	items, failures := []int{0}, map[int]string{}
	if t.IsLoop && t.Loop != nil {
		items = r.items(ctx, t)
		for _, failure := range t.Loop.Failures {
			failures[failure.Index+1] = failure.Message
		}
	} else if t.State == plait.TaskFailed {
		failures[0] = r.text(ctx, t.Message)
	}
	for _, item := range items {
		message, failed := failures[item]
		u, sent := unit{plait.TurnCall{Write: write, Result: message}, t, item}, t.Sent[item]
		switch {
		case item == 0 && t.Undone || slices.Contains(t.UndoneItems, item-1):
			u.Outcome = plait.OutcomeUndone
		case sent.Ran:
			u.Outcome = plait.OutcomeCompleted
		case sent.Unknown:
			u.Outcome = plait.OutcomeUnknown
		case failed:
			u.Outcome = plait.OutcomeFailed
		case t.State == plait.TaskCompleted && !write:
			u.Outcome = plait.OutcomeCompleted
		case open && (write || policy.Kind == spec.KindQuestion || policy.Kind == spec.KindAgent):
			u.Outcome = plait.OutcomePending
		default:
			continue
		}
		units = append(units, u)
	}
	return units
}

// items numbers a loop's elements. Those that were sent are known even if its list is not.
func (r *recaller) items(ctx context.Context, t *protocol.RecapTask) []int {
	items := slices.Collect(maps.Keys(t.Sent))
	if step := r.step(ctx, t); step != nil {
		_, positions, _ := step.Select() // a list that is not whole yet has none
		for _, position := range positions {
			items = append(items, position+1)
		}
	}
	slices.Sort(items)
	return slices.Compact(items)
}

// step is a task's line with the values that it read, or nil.
func (r *recaller) step(ctx context.Context, t *protocol.RecapTask) *Step {
	if step, known := r.steps[t.ID]; known {
		return step
	}
	binding := protocol.Binding{Tool: t.Tool, Source: t.Source, Input: r.recap.Question, Awaited: t.Awaited, Failed: t.Failed}
	binding.Values.Whole = map[int]protocol.Value{}
	for _, other := range r.recap.Tasks {
		if other.State == plait.TaskCompleted && slices.Contains(t.Uses, other.ID) {
			binding.Values.Whole[other.ID] = other.Output
		}
	}
	step, err := r.Step(ctx, r.agent, binding)
	if !r.ok(err) {
		step = nil
	}
	r.steps[t.ID] = step
	return step
}

// arguments are those that a call was sent, without the bound ones. They are nil if they cannot be had.
func (r *recaller) arguments(ctx context.Context, u unit) json.RawMessage {
	step := r.step(ctx, u.task)
	sent, made := u.task.Sent[u.item]
	if !made {
		sent.Override = u.task.Remarks[u.item].Arguments
	}
	override, err := r.Read(ctx, sent.Override)
	if !r.ok(err) || step == nil || u.task.IsLoop && u.item == 0 {
		return nil
	}
	arguments, err := step.With(override, u.task.Awaited).Free(u.item)
	if err != nil {
		return nil
	}
	return arguments
}

func (r *recaller) output(ctx context.Context, u unit) prompt.Output {
	report := u.task.Report
	element, apart := u.task.Elements[u.item]
	if apart {
		report = protocol.Report{Output: element}
	}
	if u.Outcome != plait.OutcomeCompleted || report.Output.IsZero() {
		return prompt.Output{}
	}
	list, read := r.lists[u.task.ID]
	if apart || !read {
		output, err := r.shown(ctx, r.agent, report)
		if !r.ok(err) {
			return prompt.Output{}
		} else if apart || u.item == 0 {
			return output
		}
		_ = json.Unmarshal(output.Value, &list) // a loop that has no list has no results
		r.lists[u.task.ID] = list
	}
	if u.item > len(list) {
		return prompt.Output{}
	}
	return prompt.Output{Value: list[u.item-1]}
}
