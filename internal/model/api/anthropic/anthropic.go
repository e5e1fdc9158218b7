// Package anthropic is the Messages API.
package anthropic

import (
	"net/http"
	"strings"

	"github.com/plait-run/plait/internal/model/wire"
)

// The API requires max_tokens. The first default leaves room for a long plan
// after reasoning; the second is for models that refuse so much.
const (
	defaultMaxTokens = 16384
	modestMaxTokens  = 4096
)

// API implements wire.API.
type API struct{}

// Path implements wire.API.
func (API) Path() string { return "/messages" }

// Authorize implements wire.API.
func (API) Authorize(header http.Header, key string) {
	header.Set("Anthropic-Version", "2023-06-01")
	if key != "" {
		header.Set("X-Api-Key", key)
	}
}

type body struct {
	Model        string      `json:"model"`
	System       []textBlock `json:"system,omitempty"`
	Messages     []turn      `json:"messages"`
	MaxTokens    int         `json:"max_tokens"`
	Stream       bool        `json:"stream,omitempty"`
	Temperature  *float64    `json:"temperature,omitempty"`
	Thinking     typed       `json:"thinking,omitzero"`
	OutputConfig struct {
		Effort string `json:"effort"`
	} `json:"output_config,omitzero"`
}

type turn struct {
	Role string `json:"role"`
	// Content is a string, or a block that bears a cache mark.
	Content any `json:"content"`
}

type textBlock struct {
	Type         string `json:"type"`
	Text         string `json:"text"`
	CacheControl typed  `json:"cache_control,omitzero"`
}

type typed struct {
	Type string `json:"type"`
}

// Encode implements wire.API. The API has no seed and no grammar.
func (API) Encode(request wire.Request) any {
	b := body{Model: request.Model, Stream: request.Streams(), Temperature: request.UsableTemperature()}
	for _, message := range request.Messages {
		b.Messages = append(b.Messages, turn{message.Role, message.Content})
	}
	// The cache looks back from a mark, and so finds what the last prompt left.
	if last := request.Prefix - 1; last >= 0 && request.Use(wire.Option{Name: "cache_control"}) {
		b.Messages[last].Content = []textBlock{{Type: "text", Text: request.Messages[last].Content, CacheControl: typed{"ephemeral"}}}
	}
	if strings.TrimSpace(request.System) != "" {
		b.System = []textBlock{{Type: "text", Text: request.System}}
		if request.Use(wire.Option{Name: "cache_control"}) {
			b.System[0].CacheControl.Type = "ephemeral"
		}
	}
	if request.Effort != wire.NoEffort {
		b.OutputConfig.Effort = request.UsableEffort()
	} else if request.Use(wire.Option{Name: "thinking"}) {
		b.Thinking.Type = "disabled"
	}
	switch {
	case request.MaxTokens > 0:
		b.MaxTokens = request.MaxTokens
	case request.Use(wire.Option{Name: "max_tokens"}):
		b.MaxTokens = defaultMaxTokens
	default:
		b.MaxTokens = modestMaxTokens
	}
	return b
}
