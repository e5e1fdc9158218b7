package provider

import (
	"cmp"
	"encoding/json"
	"io"
	"net/http"
	"strings"

	"github.com/plait-run/plait"
)

// The Messages API requires max_tokens. The first default leaves room for a
// long plan after reasoning; the second is for models that refuse so much.
const (
	defaultMaxTokens = 16384
	modestMaxTokens  = 4096
)

// anthropic is the Messages API.
type anthropic struct{}

type messagesRequest struct {
	Model        string          `json:"model"`
	System       []systemBlock   `json:"system,omitempty"`
	Messages     []plait.Message `json:"messages"`
	MaxTokens    int             `json:"max_tokens"`
	Stream       bool            `json:"stream,omitempty"`
	Temperature  *float64        `json:"temperature,omitempty"`
	OutputConfig struct {
		Effort string `json:"effort"`
	} `json:"output_config,omitzero"`
	Thinking struct {
		Type string `json:"type"`
	} `json:"thinking,omitzero"`
}

type systemBlock struct {
	Type         string       `json:"type"`
	Text         string       `json:"text"`
	CacheControl cacheControl `json:"cache_control,omitzero"`
}

type cacheControl struct {
	Type string `json:"type"`
}

func (anthropic) path() string { return "/messages" }

func (anthropic) authorize(header http.Header, key string) {
	header.Set("Anthropic-Version", "2023-06-01")
	if key != "" {
		header.Set("X-Api-Key", key)
	}
}

func (anthropic) encode(request plait.ModelRequest, _ string, choose *choices) any {
	body := messagesRequest{Model: request.Model, Messages: request.Messages, Stream: choose.use(streamOption)}
	if strings.TrimSpace(request.System) != "" {
		body.System = []systemBlock{{Type: "text", Text: request.System}}
		if choose.use(option{name: "cache_control"}) {
			body.System[0].CacheControl.Type = "ephemeral"
		}
	}
	if request.Temperature != nil && choose.use(temperatureOption(*request.Temperature)) {
		body.Temperature = request.Temperature
	}
	if request.Effort == "none" && choose.use(option{name: "thinking"}) {
		body.Thinking.Type = "disabled"
	} else if request.Effort != "" && request.Effort != "none" && choose.use(option{name: "effort", value: request.Effort}) {
		body.OutputConfig.Effort = request.Effort
	}
	switch {
	case request.MaxTokens > 0:
		body.MaxTokens = request.MaxTokens
	case choose.use(option{name: "max_tokens"}):
		body.MaxTokens = defaultMaxTokens
	default:
		body.MaxTokens = modestMaxTokens
	}
	return body
}

// messagesEvent is an event of a stream, or a whole message.
type messagesEvent struct {
	message
	Type         word            `json:"type"`
	Error        json.RawMessage `json:"error"`
	Message      json.RawMessage `json:"message"` // a message, or an error's words
	ContentBlock part            `json:"content_block"`
	Delta        struct {
		part
		StopReason word `json:"stop_reason"`
	} `json:"delta"`
	Choices json.RawMessage `json:"choices"` // marks the other API
}

type message struct {
	ID         word          `json:"id"`
	Content    parts         `json:"content"`
	StopReason word          `json:"stop_reason"`
	Usage      messagesUsage `json:"usage"`
}

// messagesUsage has pointers because a later count replaces only the fields it has.
type messagesUsage struct {
	Input         *count `json:"input_tokens"`
	CacheRead     *count `json:"cache_read_input_tokens"`
	CacheCreation *count `json:"cache_creation_input_tokens"`
	Output        *count `json:"output_tokens"`
}

type messagesDecoder struct {
	*reply
	input, cacheRead, cacheCreation, output count
}

func (anthropic) decoder(into *reply) decodeFunc { return (&messagesDecoder{reply: into}).decode }

func (d *messagesDecoder) decode(document []byte) *plait.ModelError {
	if string(document) == doneMarker { // a proxy's addition, which says nothing of the model
		if d.stopReason == "" {
			return cut(io.EOF)
		}
		d.ended = true
		return nil
	}
	var e messagesEvent
	if json.Unmarshal(document, &e) != nil {
		return garbled(document)
	}
	switch {
	case e.Type == "error" || holdsAnything(e.Error):
		return d.refuse(0, document)
	case e.Type == "" && e.Choices != nil:
		return wrongAPI(string(document))
	case e.Type == "message_start":
		if e.Message != nil && json.Unmarshal(e.Message, &e.message) != nil {
			return garbled(document)
		}
		d.takeMessage(e.message, document)
	case e.Type == "message" || e.Type == "" && e.Content != nil:
		d.recognized = true
		d.takeMessage(e.message, document)
	case e.Type == "content_block_start":
		d.sayParts(parts{e.ContentBlock}, false)
	case e.Type == "content_block_delta":
		d.sayParts(parts{e.Delta.part}, false)
	case e.Type == "message_delta":
		d.takeUsage(e.Usage)
		d.stop(string(e.Delta.StopReason), document)
	case e.Type == "message_stop":
		d.ended = true
	}
	return nil
}

func (d *messagesDecoder) takeMessage(m message, document []byte) {
	d.id = cmp.Or(d.id, string(m.ID))
	d.takeUsage(m.Usage)
	d.sayParts(m.Content, false)
	d.stop(string(m.StopReason), document)
}

func (d *messagesDecoder) takeUsage(usage messagesUsage) {
	d.input = *cmp.Or(usage.Input, &d.input)
	d.cacheRead = *cmp.Or(usage.CacheRead, &d.cacheRead)
	d.cacheCreation = *cmp.Or(usage.CacheCreation, &d.cacheCreation)
	d.output = *cmp.Or(usage.Output, &d.output)
	d.countTokens(d.input+d.cacheRead+d.cacheCreation, d.output)
}
