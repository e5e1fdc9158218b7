package resolve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/prompt"
	"github.com/plait-run/plait/internal/lang/schema"
)

// noteBytes bounds a join's note and a reason to replan in a prompt.
const noteBytes = 8 << 10

// Planning is the planner's or the joiner's prompt, and what parsing steps in its reply needs.
type Planning struct {
	Prompt  prompt.Prompt
	Input   string
	Earlier []int
}

// Planning prepares a Plan or Replan activity.
func (s *Store) Planning(ctx context.Context, agent *Agent, input protocol.PlanInput) (Planning, error) {
	return s.planning(ctx, agent, plait.RolePlanner, protocol.JoinInput{PlanInput: input})
}

// Joining prepares a Join activity.
func (s *Store) Joining(ctx context.Context, agent *Agent, input protocol.JoinInput) (Planning, error) {
	return s.planning(ctx, agent, plait.RoleJoiner, input)
}

func (s *Store) planning(ctx context.Context, agent *Agent, role plait.Role, input protocol.JoinInput) (p Planning, err error) {
	told, err := Unpack(ctx, s, input.Story)
	if err != nil {
		return p, err
	}
	story, rounds, err := s.story(ctx, agent, told)
	switch {
	case err != nil:
	case agent.Conversation:
		p.Prompt, err = agent.Writer.Conversation(story, rounds, input.Last)
	case role == plait.RolePlanner:
		p.Prompt, err = agent.Writer.Planner(story, input.NextID)
	default:
		p.Prompt, err = agent.Writer.Joiner(story, input.Last)
	}
	if err != nil {
		return p, err
	}
	p.Input = story.Input
	for _, task := range told.Tasks {
		p.Earlier = append(p.Earlier, task.ID)
	}
	p.Prompt, err = s.repair(ctx, agent, p.Prompt, role, input.Repair)
	return p, err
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

// story reads what the workflow told. A conversation's tasks are in its rounds, and not in its story.
func (s *Store) story(ctx context.Context, agent *Agent, told protocol.Story) (story prompt.Story, rounds []prompt.Round, err error) {
	var errs []error
	read := func(value protocol.Value) string {
		text, err := s.Text(ctx, value)
		errs = append(errs, err)
		return text
	}
	note := func(value protocol.Value) string { return prompt.ClipText(read(value), noteBytes) }
	story.Date, story.Input, story.Note = told.Date, read(told.Input), note(told.Note)
	story.Standing, story.MoreStanding = told.Standing, told.MoreStanding
	story.FirstEdition = agent.Version < spec.VersionConversation
	if !told.Memory.IsZero() {
		errs = append(errs, json.Unmarshal([]byte(read(told.Memory)), &story.Turns))
	}
	for _, reason := range told.Reasons {
		story.Reasons = append(story.Reasons, note(reason))
	}
	tasks := make([]prompt.Task, len(told.Tasks))
	for i, t := range told.Tasks {
		tasks[i] = prompt.Task{
			Source: read(t.Source), State: t.State, Code: t.Code, Message: read(t.Message), Loop: t.Loop,
			Size: weight(t.Output), Undone: t.Undone, Kept: t.Kept,
			Load: func() (prompt.Output, error) { return s.shown(ctx, agent, t) },
		}
		for _, item := range slices.Sorted(maps.Keys(t.Remarks)) {
			tasks[i].Remark(item, read(t.Remarks[item].Arguments), t.Remarks[item].Reason)
		}
	}
	from := 0
	for _, round := range told.Rounds {
		rounds = append(rounds, prompt.Round{
			Tasks: tasks[from:round.Tasks], End: cmp.Or(read(round.End), fmt.Sprintf("%d. join()", round.EndID)), NextID: round.EndID + 1,
			Note: note(round.Note), Replanned: !round.Reason.IsZero(), Reason: note(round.Reason),
		})
		from = round.Tasks
	}
	if !agent.Conversation {
		errs = append(errs, story.Tell(tasks))
	}
	return story, rounds, errors.Join(errs...)
}
