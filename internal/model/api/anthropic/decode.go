package anthropic

import (
	"cmp"
	"encoding/json"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/model/wire"
)

// event is an event of a stream, or a whole message.
type event struct {
	message
	Type         wire.Word       `json:"type"`
	Index        wire.Count      `json:"index"`
	Error        json.RawMessage `json:"error"`
	Message      json.RawMessage `json:"message"` // a message, or an error's words
	ContentBlock wire.Part       `json:"content_block"`
	Delta        struct {
		wire.Part
		PartialJSON string    `json:"partial_json"`
		StopReason  wire.Word `json:"stop_reason"`
	} `json:"delta"`
	Choices json.RawMessage `json:"choices"` // marks the other API
}

type message struct {
	ID         wire.Word  `json:"id"`
	Model      wire.Word  `json:"model"`
	Content    wire.Parts `json:"content"`
	StopReason wire.Word  `json:"stop_reason"`
	Usage      usage      `json:"usage"`
}

// usage has pointers because a later count replaces only the fields it has.
type usage struct {
	Input         *wire.Count  `json:"input_tokens"`
	CacheRead     *wire.Count  `json:"cache_read_input_tokens"`
	CacheCreation *wire.Count  `json:"cache_creation_input_tokens"`
	Output        *wire.Count  `json:"output_tokens"`
	OutputDetails wire.Details `json:"output_tokens_details"`
	Cost          wire.Cost    `json:"cost"` // a gateway's
}

type decoder struct {
	input, cacheRead, cacheCreation, output, thinking wire.Count
	cost                                              wire.Cost
	stopped                                           bool
	// serverRuns means that the open block calls a tool which the provider runs itself.
	serverRuns bool
}

// Decoder implements wire.API.
func (API) Decoder() wire.Decode { return new(decoder).decode }

func (d *decoder) decode(document []byte) (wire.Event, error) {
	if string(document) == wire.Done { // a proxy's addition, which says nothing of the model
		if !d.stopped {
			return wire.Event{}, wire.ErrCut
		}
		return wire.Event{End: true}, nil
	}
	var e event
	if err := json.Unmarshal(document, &e); err != nil {
		return wire.Event{}, err
	}
	switch {
	case e.Type == "error" || wire.HoldsAnything(e.Error):
		return wire.Event{Error: document}, nil
	case e.Type == "" && e.Choices != nil:
		return wire.Event{}, wire.ErrOtherAPI
	case e.Type == "message_start" && e.Message != nil:
		err := json.Unmarshal(e.Message, &e.message)
		return d.message(e.message), err
	case e.Type == "message" || e.Type == "" && e.Content != nil:
		whole := d.message(e.message)
		whole.Ours, whole.Answers = true, e.Content != nil
		return whole, nil
	case e.Type == "message_delta":
		return d.message(message{StopReason: e.Delta.StopReason, Usage: e.Usage}), nil
	case e.Type == "message_stop":
		return wire.Event{End: true}, nil
	}
	return d.block(e), nil
}

func (d *decoder) message(m message) wire.Event {
	d.stopped = d.stopped || m.StopReason != ""
	d.input = *cmp.Or(m.Usage.Input, &d.input)
	d.cacheRead = *cmp.Or(m.Usage.CacheRead, &d.cacheRead)
	d.cacheCreation = *cmp.Or(m.Usage.CacheCreation, &d.cacheCreation)
	d.output = *cmp.Or(m.Usage.Output, &d.output)
	d.thinking, d.cost = cmp.Or(m.Usage.OutputDetails.Thinking, d.thinking), cmp.Or(m.Usage.Cost, d.cost)
	out := wire.Event{
		Answers: true, ID: string(m.ID), Model: string(m.Model), Stop: string(m.StopReason),
		Tokens: plait.Tokens{
			Input: int(d.input + d.cacheRead + d.cacheCreation), Output: int(d.output),
			Cached: int(d.cacheRead), CacheWrite: int(d.cacheCreation), Reasoning: int(d.thinking), Cost: plait.Cost(d.cost),
		},
	}
	out.Add(m.Content, false)
	return out
}

func (d *decoder) block(e event) wire.Event {
	out := wire.Event{Answers: true}
	switch e.Type {
	case "content_block_start":
		if e.ContentBlock.Input == "{}" { // the arguments follow in pieces
			e.ContentBlock.Input = ""
		}
		out.Add(wire.Parts{e.ContentBlock}, false)
		out.Thinking, d.serverRuns = new(e.ContentBlock.Thinks()), e.ContentBlock.Name != "" && len(out.Calls) == 0
	case "content_block_delta":
		out.Add(wire.Parts{e.Delta.Part}, false)
		if e.Delta.PartialJSON != "" && !d.serverRuns {
			out.Calls = []wire.Call{{Arguments: e.Delta.PartialJSON}}
		}
	case "content_block_stop":
		out.Thinking = new(false)
	default:
		return wire.Event{}
	}
	for i := range out.Calls {
		out.Calls[i].Index = int(e.Index)
	}
	return out
}
