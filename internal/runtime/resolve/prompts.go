package resolve

import (
	"context"
	"encoding/json"
	"errors"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/prompt"
	"github.com/plait-run/plait/internal/lang/schema"
)

// noteBytes bounds a join's note and a reason to replan in a prompt.
const noteBytes = 8 << 10

// Planning is the planner's prompt, and what parsing its reply needs.
type Planning struct {
	Prompt  prompt.Prompt
	Input   string
	Earlier []int
}

// Planning prepares a Plan or Replan activity.
func (s *Store) Planning(ctx context.Context, agent *Agent, input protocol.PlanInput) (Planning, error) {
	story, ids, err := s.story(ctx, agent, input.Story)
	if err != nil {
		return Planning{}, err
	}
	p, err := agent.Writer.Planner(story, input.NextID)
	if err == nil {
		p, err = s.repair(ctx, agent, p, plait.RolePlanner, input.Repair)
	}
	return Planning{p, story.Input, ids}, err
}

// JoinPrompt is the joiner's prompt.
func (s *Store) JoinPrompt(ctx context.Context, agent *Agent, input protocol.JoinInput) (prompt.Prompt, error) {
	story, _, err := s.story(ctx, agent, input.Story)
	if err != nil {
		return prompt.Prompt{}, err
	}
	p, err := agent.Writer.Joiner(story, input.Last)
	if err != nil {
		return p, err
	}
	return s.repair(ctx, agent, p, plait.RoleJoiner, input.Repair)
}

// LLMPrompt is the prompt for a call of the llm tool, and the schema that its
// reply must fit, if there is one.
func (s *Store) LLMPrompt(ctx context.Context, agent *Agent, arguments json.RawMessage, repair *protocol.Repair) (prompt.Prompt, *schema.Schema, error) {
	var call struct {
		Prompt string          `json:"prompt"`
		Schema json.RawMessage `json:"schema"`
	}
	if err := json.Unmarshal(arguments, &call); err != nil {
		return prompt.Prompt{}, nil, unusable(err)
	}
	var shape *schema.Schema
	if len(call.Schema) == 0 || string(call.Schema) == "null" {
		call.Schema = nil
	} else {
		var err error
		if shape, err = agent.compile(call.Schema); err != nil {
			return prompt.Prompt{}, nil, spec.Errorf(plait.CodeInvalidArguments, "schema is not a JSON Schema: %v", err)
		}
	}
	p, err := agent.Writer.LLM(call.Prompt, call.Schema)
	if err == nil {
		p, err = s.repair(ctx, agent, p, plait.RoleLLM, repair)
	}
	return p, shape, err
}

func (s *Store) repair(ctx context.Context, agent *Agent, p prompt.Prompt, role plait.Role, repair *protocol.Repair) (prompt.Prompt, error) {
	if repair == nil {
		return p, nil
	}
	reply, err := s.Text(ctx, repair.Reply)
	if err != nil {
		return p, err
	}
	return agent.Writer.Repair(p, role, reply, repair.Defect)
}

func (s *Store) story(ctx context.Context, agent *Agent, packed protocol.Packed[protocol.Story]) (story prompt.Story, ids []int, err error) {
	told, err := Unpack(ctx, s, packed)
	if err != nil {
		return story, nil, err
	}
	var errs []error
	read := func(value protocol.Value) string {
		text, err := s.Text(ctx, value)
		errs = append(errs, err)
		return text
	}
	story.Input, story.Note = read(told.Input), prompt.ClipText(read(told.Note), noteBytes)
	if !told.Memory.IsZero() {
		errs = append(errs, json.Unmarshal([]byte(read(told.Memory)), &story.Turns))
	}
	for _, reason := range told.Reasons {
		story.Reasons = append(story.Reasons, prompt.ClipText(read(reason), noteBytes))
	}
	tasks := make([]prompt.Task, len(told.Tasks))
	for i, t := range told.Tasks {
		ids = append(ids, t.ID)
		tasks[i] = prompt.Task{
			Source: read(t.Source), State: t.State, Code: t.Code, Message: read(t.Message), Loop: t.Loop,
			Size: weight(t.Output),
			Load: func() (prompt.Output, error) { return s.shown(ctx, agent, t) },
		}
	}
	errs = append(errs, story.Tell(tasks))
	return story, ids, errors.Join(errs...)
}
