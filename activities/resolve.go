package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"fmt"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/runtime/world"
)

const (
	// askBytes is what all of a loop's asks may hold inline.
	askBytes = 512 << 10
	// outgoingBytes bounds the arguments of an activity or a sub-agent, which
	// travel in one Temporal payload.
	outgoingBytes = 3 << 19
	maxChoices    = 100
	// exampleBytes is the largest example kept inline, as each element of a loop gives it.
	exampleBytes = 200
)

// resolve evaluates a step's for and if clauses, and on request its arguments.
func (a *activities) resolve(ctx context.Context, input protocol.ResolveInput) (packed protocol.Packed[protocol.Resolved], err error) {
	agent, err := a.Store.Agent(ctx, input.Run)
	if err != nil {
		return packed, err
	}
	step, err := a.Store.Step(ctx, agent, input.Binding)
	if resolve.IsDamage(err) { // the rest of the run may not need the value
		packed.Whole.Error = &plait.Error{Code: plait.CodeStorageFailed, Message: problem(err)}
		packed.Whole.Units = []protocol.Unit{{Error: problem(err), Code: plait.CodeStorageFailed}}
		return packed, nil
	} else if err != nil {
		return packed, err
	}
	resolved := selectUnits(step, input, cmp.Or(input.MaxTasks, agent.Controls.MaxTasks))
	if input.Detail {
		inline := min(max(askBytes/max(len(resolved.Items), 1), 200), protocol.InlineBytes)
		for _, item := range resolved.Items {
			call := world.Call{
				Agent: agent.Agent, Run: input.Run, ID: workflowID(ctx), Step: protocol.TaskStep(input.ID, item), Tool: agent.ByName[input.Tool],
			}
			unit, err := a.detail(ctx, step, call, item, inline)
			if err != nil {
				return packed, err
			}
			if input.Only == nil {
				unit.Digest, unit.Key = "", ""
			}
			resolved.Units = append(resolved.Units, unit)
		}
	}
	if input.Earlier != nil {
		if err := a.findRepeats(ctx, step, agent.ByName[input.Tool], input, &resolved); err != nil {
			return packed, err
		}
	}
	return resolve.Pack(ctx, a.Store, input.Run, resolved)
}

func selectUnits(step *resolve.Step, input protocol.ResolveInput, maxTasks int) protocol.Resolved {
	if input.Test {
		if runs, err := step.Runs(*input.Only); err != nil {
			return protocol.Resolved{Error: spec.Coded(err, "")}
		} else if !runs {
			return protocol.Resolved{}
		}
	}
	if input.Only != nil {
		return protocol.Resolved{Items: []int{*input.Only}}
	}
	length, keep, err := step.Select()
	switch {
	case err != nil:
		return protocol.Resolved{Error: &plait.Error{Code: plait.CodeInvalidArguments, Message: problem(err)}}
	case !input.Loop:
		return protocol.Resolved{Items: keep}
	case len(keep) > input.Limit:
		return protocol.Resolved{Error: new(protocol.TooManyTasks(len(keep), maxTasks))}
	}
	for i := range keep {
		keep[i]++
	}
	return protocol.Resolved{Length: length, Items: keep}
}

func problem(err error) string { return text.Clip(spec.Coded(err, "").Message, 2000) }

func (a *activities) detail(ctx context.Context, step *resolve.Step, call world.Call, item, inline int) (unit protocol.Unit, err error) {
	if call.Arguments, err = step.Arguments(item); err != nil {
		return protocol.Unit{Error: problem(err)}, nil
	}
	if err := a.checkMark(ctx, call.Run, call.Arguments); err != nil && spec.Coded(err, "").Code == plait.CodeInvalidArguments {
		return protocol.Unit{Error: problem(err)}, nil
	} else if err != nil {
		return unit, err
	}
	unit.Digest = resolve.Digest(call.Tool.Name, call.Arguments)
	unit.Key = resolve.IdempotencyKey(call.Run, call.ID, call.Step, unit.Digest)
	switch call.Tool.Policy.Kind {
	case spec.KindActivity, spec.KindAgent:
		if err := checkOutgoing(call.Arguments); err != nil {
			return protocol.Unit{Error: problem(err)}, nil
		}
	case spec.KindQuestion:
		var asked struct {
			Question string   `json:"question"`
			Choices  []string `json:"choices"`
		}
		if err := json.Unmarshal(call.Arguments, &asked); err != nil || len(asked.Choices) > maxChoices || len(jsonx.Must(asked.Choices)) > protocol.InlineBytes {
			return protocol.Unit{Error: fmt.Sprintf("ask_user takes a question and at most %d short choices", maxChoices)}, nil
		}
		unit.Choices = asked.Choices
		if unit.Question, err = a.Store.Keep(ctx, call.Run, jsonx.Must(asked.Question), inline); err != nil {
			return unit, err
		}
	}
	if diff := a.World.Preview(call); diff != "" {
		if unit.Diff, err = a.Store.Keep(ctx, call.Run, jsonx.Must(a.World.SecretsOf(call.Agent).String(diff)), inline); err != nil {
			return unit, err
		}
	}
	if call.Run.Simulate && call.Tool.Example() != nil {
		if unit.Example, err = a.Store.Keep(ctx, call.Run, call.Tool.Example(), exampleBytes); err != nil {
			return unit, err
		}
	}
	if len(call.Tool.Policy.Bound) > 0 {
		free, _ := step.Free(item) // the whole arguments were made from them
		if unit.Unbound, err = a.Store.Keep(ctx, call.Run, free, inline); err != nil {
			return unit, err
		}
	}
	unit.Arguments, err = a.Store.Keep(ctx, call.Run, call.Arguments, inline)
	return unit, err
}

func checkOutgoing(arguments json.RawMessage) error {
	if sent, _ := json.Marshal(arguments); len(sent) > outgoingBytes {
		return spec.Errorf(plait.CodeInvalidArguments, "the arguments are %d bytes, and this tool can be sent at most 1.5 MiB; pass less", len(sent))
	}
	return nil
}

// finish evaluates finish(value), or a join's note.
func (a *activities) finish(ctx context.Context, input protocol.FinishInput) (finished protocol.Finished, err error) {
	agent, err := a.Store.Agent(ctx, input.Run)
	if err != nil {
		return finished, err
	}
	step, err := a.Store.Step(ctx, agent, input.Binding)
	if err != nil {
		return finished, err
	}
	value, err := step.Answer()
	if err != nil {
		return protocol.Finished{Problem: "the plan's last line could not be evaluated: " + problem(err)}, nil
	}
	if input.Answer {
		answer, defect := asValue(jsonx.Text(value), agent.Output)
		if defect != nil && len(agent.Output.Validate(jsonx.Text(value))) > 0 {
			return protocol.Finished{Problem: "the plan's finish value does not fit the output schema: " + text.Clip(defect.Message, 2000)}, nil
		} else if defect != nil { // it fits as text
			answer, _ = asValue(jsonx.Text(value), nil)
		}
		value = answer
	}
	finished.Value, err = a.Store.Keep(ctx, input.Run, value, protocol.InlineBytes)
	return finished, err
}
