package openai

import (
	"cmp"
	"encoding/json"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/model/wire"
)

// chunk is a piece of a stream or a whole completion.
type chunk struct {
	ID      wire.Word       `json:"id"`
	Model   wire.Word       `json:"model"`
	Object  wire.Word       `json:"object"`
	Type    wire.Word       `json:"type"`
	Error   json.RawMessage `json:"error"`
	Choices []choice        `json:"choices"`
	Usage   usage           `json:"usage"`
	Groq    struct {
		Usage usage `json:"usage"`
	} `json:"x_groq"`
}

type choice struct {
	Delta        message         `json:"delta"`
	Message      message         `json:"message"`
	FinishReason wire.Word       `json:"finish_reason"`
	Error        json.RawMessage `json:"error"`
}

type message struct {
	Content          wire.Parts      `json:"content"`
	ReasoningContent wire.Word       `json:"reasoning_content"`
	Reasoning        wire.Word       `json:"reasoning"`
	ReasoningDetails json.RawMessage `json:"reasoning_details"` // OpenRouter
	ThinkingBlocks   json.RawMessage `json:"thinking_blocks"`   // LiteLLM
	Refusal          wire.Word       `json:"refusal"`
	FunctionCall     function        `json:"function_call"`
	ToolCalls        []struct {
		Index    wire.Count `json:"index"`
		ID       wire.Word  `json:"id"`
		Function function   `json:"function"`
	} `json:"tool_calls"`
}

type function struct {
	Name      wire.Word      `json:"name"`
	Arguments wire.Arguments `json:"arguments"`
}

type usage struct {
	Prompt            wire.Count   `json:"prompt_tokens"`
	Completion        wire.Count   `json:"completion_tokens"`
	Total             wire.Count   `json:"total_tokens"`
	PromptDetails     wire.Details `json:"prompt_tokens_details"`
	CompletionDetails wire.Details `json:"completion_tokens_details"`
	CacheHits         wire.Count   `json:"prompt_cache_hit_tokens"` // DeepSeek
	// With the user's own key, OpenRouter's cost is only its fee.
	Cost        wire.Cost    `json:"cost"`
	OwnKey      wire.Flag    `json:"is_byok"`
	CostDetails wire.Details `json:"cost_details"`
}

func (u usage) tokens() plait.Tokens {
	output := max(u.Completion, u.Total-u.Prompt) // Gemini counts reasoning in the total alone
	cost := plait.Cost(u.Cost)
	if upstream := u.CostDetails.Upstream; u.OwnKey {
		cost = plait.Cost{USD: cost.USD + upstream.USD, Known: cost.Known && upstream.Known}
	}
	if u.Prompt+output == 0 && cost.USD == 0 { // a placeholder
		return plait.Tokens{}
	}
	reasoning := u.CompletionDetails.Reasoning
	if u.Completion > 0 {
		reasoning = max(reasoning, output-u.Completion)
	}
	return plait.Tokens{
		Input: int(u.Prompt), Output: int(output), Reasoning: int(reasoning), Cost: cost,
		Cached: int(cmp.Or(u.PromptDetails.Cached, u.CacheHits)), CacheWrite: int(u.PromptDetails.CacheWrite),
	}
}

type decoder struct{ spoke, called bool }

// Decoder implements wire.API.
func (API) Decoder() wire.Decode { return new(decoder).decode }

func (d *decoder) decode(document []byte) (wire.Event, error) {
	if string(document) == wire.Done {
		return wire.Event{End: true}, nil
	}
	var c chunk
	if err := json.Unmarshal(document, &c); err != nil {
		return wire.Event{}, err
	}
	var e wire.Event
	switch {
	case wire.HoldsAnything(c.Error) || c.Object == "error" || c.Type == "error":
		e.Error = document
	case c.Type == "message_start" || c.Type == "message":
		return e, wire.ErrOtherAPI
	case len(c.Choices) > 0:
		e = d.choice(c.Choices[0])
	}
	e.ID, e.Model, e.Ours = string(c.ID), string(c.Model), c.Choices != nil || c.Object == "chat.completion"
	e.Tokens = cmp.Or(c.Usage, c.Groq.Usage).tokens()
	return e, nil
}

func (d *decoder) choice(c choice) wire.Event {
	if wire.HoldsAnything(c.Error) {
		return wire.Event{Error: c.Error}
	}
	// Some servers end a stream by repeating the whole message.
	e, whole := c.Delta.event(), c.Message.event()
	if d.spoke = d.spoke || speaks(e); !d.spoke {
		e.Deltas, d.spoke = append(e.Deltas, whole.Deltas...), speaks(whole)
	}
	if d.called = d.called || len(e.Calls) > 0; !d.called {
		e.Calls, d.called = whole.Calls, len(whole.Calls) > 0
	}
	e.Answers, e.Stop = true, cmp.Or(e.Stop, whole.Stop, string(c.FinishReason))
	// This API has no mark for the end of a thinking block.
	if speaks(e) || len(e.Calls) > 0 || e.Stop != "" {
		e.Thinking = new(false)
	}
	return e
}

func speaks(e wire.Event) bool {
	return slices.ContainsFunc(e.Deltas, func(d plait.Delta) bool { return !d.Reasoning })
}

func (m message) event() (e wire.Event) {
	e.Add(wire.Parts{{Text: string(cmp.Or(m.ReasoningContent, m.Reasoning))}}, true)
	e.Add(m.Content, false)
	if wire.HoldsAnything(m.ReasoningDetails) || wire.HoldsAnything(m.ThinkingBlocks) || slices.ContainsFunc(m.Content, wire.Part.Thinks) {
		e.Thinking = new(true)
	}
	for _, call := range m.ToolCalls {
		e.Calls = append(e.Calls, wire.Call{
			Index: int(call.Index), ID: string(call.ID), Name: string(call.Function.Name), Arguments: string(call.Function.Arguments),
		})
	}
	if len(e.Calls) == 0 && m.FunctionCall != (function{}) {
		e.Calls = []wire.Call{{Name: string(m.FunctionCall.Name), Arguments: string(m.FunctionCall.Arguments)}}
	}
	if m.Refusal != "" {
		e.Stop = "refusal"
	}
	return e
}
