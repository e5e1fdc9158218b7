package resolve

import (
	"context"
	"encoding/json"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/plan"
)

// Step is a step with the values that it reads at hand.
type Step struct {
	agent    *Agent
	compiled *plan.Compiled
	scope    plan.Scope
	tool     plan.Tool
	override json.RawMessage
	ahead    bool
}

// Step loads what a binding refers to.
func (s *Store) Step(ctx context.Context, agent *Agent, binding protocol.Binding) (*Step, error) {
	step := &Step{agent: agent, tool: agent.Signatures[binding.Tool], scope: plan.Scope{Results: map[int]*plan.Value{}, Failed: binding.Failed, Output: agent.Output}}
	step.scope.Awaited, step.ahead = binding.Awaited, binding.Ahead
	var err error
	if step.compiled, err = s.compiled(ctx, binding.Source); err != nil {
		return nil, err
	}
	if step.scope.Input, err = s.Text(ctx, binding.Input); err != nil {
		return nil, err
	}
	if step.override, err = s.Read(ctx, binding.Override); err != nil {
		return nil, err
	}
	if !binding.Element.IsZero() {
		if step.scope.Element, err = s.parsed(ctx, binding.Element); err != nil {
			return nil, err
		}
	}
	values, err := Unpack(ctx, s, binding.Values)
	for id, value := range values {
		if step.scope.Results[id], err = s.parsed(ctx, value); err != nil {
			break
		}
	}
	return step, err
}

// compiled reads and parses a step once for all of a loop's elements.
func (s *Store) compiled(ctx context.Context, source protocol.Value) (*plan.Compiled, error) {
	return s.steps.Get(source.Key+string(source.JSON), source.Size+len(source.JSON)+200, func() (*plan.Compiled, error) {
		text, err := s.Text(ctx, source)
		if err != nil {
			return nil, err
		}
		return plan.Compile(text)
	})
}

func unusable(err error) error {
	if err == nil {
		return nil
	}
	return spec.Errorf(plait.CodeInvalidArguments, "%v", err)
}

// Select is the length of a loop's list and the positions that run.
func (s *Step) Select() (length int, keep []int, err error) {
	length, keep, err = s.compiled.Select(s.scope)
	return length, keep, unusable(err)
}

// Runs reports whether one element, numbered from 1, is among those.
func (s *Step) Runs(item int) (bool, error) {
	runs, err := s.compiled.Runs(s.scope, item-1)
	return runs, unusable(err)
}

// Arguments is what the tool is sent for an element, numbered from 1, or for
// a plain call with item 0. Its error has the code invalid_arguments.
func (s *Step) Arguments(item int) (json.RawMessage, error) {
	arguments, err := s.Free(item)
	if err != nil {
		return nil, err
	}
	return s.agent.Bound(s.tool.Name, arguments)
}

// Free is [Step.Arguments] without the bound parameters, and so fit for a model.
func (s *Step) Free(item int) (json.RawMessage, error) {
	var arguments json.RawMessage
	var err error
	switch {
	case s.ahead:
		arguments, err = s.compiled.Preview(s.scope, max(item-1, 0), s.tool, s.override)
	case len(s.override) > 0:
		arguments, err = s.compiled.Edited(s.scope, max(item-1, 0), s.tool, s.override)
	default:
		arguments, err = s.compiled.Arguments(s.scope, max(item-1, 0), s.tool)
	}
	return jsonx.Unescape(arguments), unusable(err)
}

// With is the step with a person's arguments, given when the awaited steps had no result.
func (s Step) With(override json.RawMessage, awaited []int) *Step {
	s.override, s.scope.Awaited = override, awaited
	return &s
}

// Awaiting names the arguments that wait for a result. It reports false if the step's calls themselves do.
func (s *Step) Awaiting() (names []string, known bool) { return s.compiled.Awaiting(s.scope.Awaited) }

// Answer is the value of a finish, or a join's note.
func (s *Step) Answer() (json.RawMessage, error) {
	answer, err := s.compiled.Answer(s.scope)
	return jsonx.Unescape(answer), err
}

// Digest identifies a call by its tool and arguments.
func Digest(tool string, arguments json.RawMessage) string {
	return jsonx.SHA256(tool + "\x00" + jsonx.SHA256(arguments))[:32]
}

// IdempotencyKey is the same for every attempt at a call, and after a reset.
func IdempotencyKey(run protocol.Run, workflowID, step, digest string) string {
	return jsonx.SHA256(protocol.WithFiring(workflowID, run.Firing) + "\x00" + step + "\x00" + digest)[:32]
}
