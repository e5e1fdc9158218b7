package recording

import (
	"encoding/json"
	"slices"

	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/spec"
)

// redact removes secrets from what people and other workers wrote, which
// history keeps as it came. The prompts are redacted alike and hashed again, so
// the recording replays as if the secrets had never been there.
func (r *Recording) redact(secrets *secret.Redactor) {
	texts := func(all ...*string) {
		for _, s := range all {
			*s = secrets.String(*s)
		}
	}
	value := func(data *json.RawMessage) {
		if len(*data) > 0 {
			*data = secrets.JSON(*data)
		}
	}
	agent := r.Agent
	texts(&r.Request.Input, &r.Request.Plan, &r.Outcome.Message, &r.Outcome.FinalAnswer,
		&agent.Instructions, &agent.Planner.Instructions, &agent.Joiner.Instructions)
	for _, examples := range []*[]string{&agent.Planner.Examples, &agent.Joiner.Examples} {
		*examples = slices.Clone(*examples) // the worker's own agent shares them
		for i := range *examples {
			texts(&(*examples)[i])
		}
	}
	agent.Tools = slices.Clone(agent.Tools)
	for i := range agent.Tools {
		texts(&agent.Tools[i].Description, &agent.Tools[i].Manual)
		value(&agent.Tools[i].InputSchema)
	}
	if r.Request.Context != nil {
		r.Request.Context = new(spec.ContextOf(secrets.JSON(jsonx.Must(r.Request.Context))))
	}
	for i := range r.Request.Messages.All() {
		texts(&(*r.Request.Messages)[i].Content)
	}
	for i := range r.Turns {
		texts(&r.Turns[i].Question, &r.Turns[i].Answer)
		for j, calls := 0, r.Turns[i].Calls.All(); j < len(calls); j++ {
			texts(&calls[j].Call, &calls[j].Result)
		}
	}
	for i := range r.Decisions {
		texts(&r.Decisions[i].Answer, &r.Decisions[i].Reason, &r.Decisions[i].By)
		for step, edit := range r.Decisions[i].Edits {
			r.Decisions[i].Edits[step] = secrets.JSON(edit)
		}
		value(&r.Decisions[i].Arguments)
	}
	for i := range r.Refused {
		value(&r.Refused[i].Arguments)
		texts(&r.Refused[i].Message)
	}
	for _, tool := range r.Tools {
		for i := range tool.Cases {
			c := &tool.Cases[i]
			value(&c.Arguments)
			value(&c.Planned)
			if c.Error != nil {
				texts(&c.Error.Message)
			}
		}
	}
	if r.Source != nil && r.Request.Fork != nil {
		value(&r.Request.Fork.Arguments)
		_ = json.Unmarshal(secrets.JSON(jsonx.Must(r.Source)), r.Source) // only strings have changed
	}
	r.redactResponses(secrets)
}

func (r *Recording) redactResponses(secrets *secret.Redactor) {
	for channel, system := range r.SystemPrompts {
		r.SystemPrompts[channel] = secrets.String(system)
	}
	for i := range r.Responses {
		response := &r.Responses[i]
		for j, message := range response.Messages {
			response.Messages[j].Content = secrets.String(message.Content)
		}
		if response.Error != nil {
			response.Error.Message = secrets.String(response.Error.Message)
		}
		response.Response = secrets.String(response.Response)
		response.PromptSHA256, response.ResponseSHA256 = r.prompt(*response).SHA256(), jsonx.SHA256(response.Response)
	}
}
