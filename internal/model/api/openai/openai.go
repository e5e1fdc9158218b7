// Package openai is the chat completions API, which most hosts and local servers offer.
package openai

import (
	"net/http"

	"github.com/plait-run/plait/internal/model/wire"
)

// API implements wire.API.
type API struct{}

// Path implements wire.API.
func (API) Path() string { return "/chat/completions" }

// Authorize implements wire.API.
func (API) Authorize(header http.Header, key string) {
	if key != "" {
		header.Set("Authorization", "Bearer "+key)
	}
}

type body struct {
	Model         string `json:"model"`
	Messages      []turn `json:"messages"`
	Stream        bool   `json:"stream,omitempty"`
	StreamOptions struct {
		IncludeUsage bool `json:"include_usage"`
	} `json:"stream_options,omitzero"`
	MaxTokens           int      `json:"max_tokens,omitempty"`
	MaxCompletionTokens int      `json:"max_completion_tokens,omitempty"`
	Temperature         *float64 `json:"temperature,omitempty"`
	Effort              string   `json:"reasoning_effort,omitempty"`
	Seed                *int     `json:"seed,omitempty"`
	constraints
}

type turn struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// Encode implements wire.API.
func (API) Encode(request wire.Request) any {
	b := body{Model: request.Model, Stream: request.Streams(), Temperature: request.UsableTemperature(), Effort: request.UsableEffort()}
	b.StreamOptions.IncludeUsage = b.Stream && request.Use(wire.Option{Name: "stream_options"})
	if request.System != "" {
		b.Messages = []turn{{"system", request.System}}
	}
	for _, message := range request.Messages {
		b.Messages = append(b.Messages, turn{message.Role, message.Content})
	}
	// The older name goes first: servers that lack the newer one ignore it in silence.
	switch {
	case request.MaxTokens <= 0:
	case request.Use(wire.Option{Name: "max_tokens", Evidence: wire.Unsupported}):
		b.MaxTokens = request.MaxTokens
	default:
		b.MaxCompletionTokens = request.MaxTokens
	}
	if request.Seed != nil && request.Use(wire.Option{Name: "seed"}) {
		b.Seed = request.Seed
	}
	if request.GrammarStyle != "" {
		b.constraints = constrain(request)
	}
	return b
}
