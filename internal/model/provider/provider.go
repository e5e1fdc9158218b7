// Package provider calls models over the OpenAI chat completions API and the
// Anthropic Messages API, and knows the built-in providers.
//
// A call is one attempt. Timeouts and retries belong to the caller.
package provider

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
)

const (
	apiOpenAI    = "openai"
	apiAnthropic = "anthropic"

	maxEnvelopeBytes = 16 << 10
)

// Config describes one endpoint.
type Config struct {
	// API is "openai", the default, or "anthropic".
	API     string
	BaseURL string
	// APIKey may be empty, for a server that needs none.
	APIKey  string
	Headers map[string]string
	// Grammar is one of the Grammar constants, or empty for a server that runs no chat template that we know of.
	Grammar string
	Log     *zap.Logger `json:"-"`
}

// dialect is what differs between the two APIs.
type dialect interface {
	path() string
	authorize(header http.Header, key string)
	// encode returns the request body, with the options that choose allows.
	encode(request plait.ModelRequest, grammar string, choose *choices) any
	// decoder returns a function that reads one reply's documents, in order.
	decoder(into *reply) decodeFunc
}

var dialects = map[string]dialect{apiOpenAI: openAI{}, apiAnthropic: anthropic{}}

type client struct {
	dialect  dialect
	endpoint *url.URL
	key      string
	headers  map[string]string
	grammar  string
	http     *http.Client
	log      *zap.Logger
	rejected sync.Map // of rejection
	warned   sync.Map // of model names
}

// New returns a model that is safe for concurrent use. Keep it: it pools
// connections and remembers which optional parameters each model rejects.
// With a bad Config, every call fails for good and says what is wrong.
func New(config Config) plait.Model {
	api, known := dialects[cmp.Or(config.API, apiOpenAI)]
	base, err := url.Parse(strings.TrimSpace(config.BaseURL))
	key := strings.TrimSpace(config.APIKey)
	switch {
	case !known:
		return misconfigured("the provider's api must be openai or anthropic")
	case err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https":
		return misconfigured("the provider's base URL must look like https://host/v1 or http://127.0.0.1:8080/v1")
	case strings.ContainsFunc(key, unicode.IsControl):
		return misconfigured("the provider's API key holds a line break or control character; set its variable again")
	}
	for name, value := range config.Headers {
		if strings.ContainsFunc(strings.TrimSpace(value), unicode.IsControl) {
			return misconfigured("the provider's header " + name + " holds a line break or control character; set its variable again")
		}
	}
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), api.path()) + api.path()
	return &client{dialect: api, endpoint: base, key: key, headers: config.Headers, grammar: config.Grammar, http: newHTTPClient(), log: cmp.Or(config.Log, zap.NewNop())}
}

type misconfigured string

func (m misconfigured) Generate(context.Context, plait.ModelRequest, func(plait.Delta)) (plait.ModelReply, error) {
	return plait.ModelReply{}, &plait.ModelError{Reason: plait.ReasonPermanent, Kind: plait.KindConnection, Message: string(m)}
}

func (c *client) Generate(ctx context.Context, request plait.ModelRequest, emit func(plait.Delta)) (plait.ModelReply, error) {
	request.Messages = withoutBlankTurns(request.Messages)
	got, failed := c.negotiate(ctx, request, emit)
	summary := plait.ModelReply{Tokens: got.tokens, ID: c.safeID(cmp.Or(got.id, got.requestID))}
	switch {
	case failed == nil:
		c.checkPromptSize(request, got.tokens)
		return summary, nil
	case ctx.Err() != nil:
		return summary, context.Cause(ctx)
	}
	failed.Envelope = text.Clip(c.redact(failed.Envelope), maxEnvelopeBytes)
	return summary, failed
}

// withoutBlankTurns fills in an empty reply that is being quoted back for
// repair, since servers refuse an empty turn.
func withoutBlankTurns(messages []plait.Message) []plait.Message {
	filled := make([]plait.Message, len(messages))
	for i, message := range messages {
		if message.Role == "assistant" && strings.TrimSpace(message.Content) == "" {
			message.Content = "(empty)"
		}
		filled[i] = message
	}
	return filled
}

// redact removes the credentials that a server may quote in its error.
func (c *client) redact(words string) string {
	const shortest = 6 // anything shorter is a placeholder, and would match ordinary words
	password, _ := c.endpoint.User.Password()
	for _, secret := range []string{c.key, password, c.endpoint.RawQuery} {
		if len(secret) >= shortest {
			words = strings.ReplaceAll(words, secret, "[redacted]")
		}
	}
	return words
}

// safeID drops anything but an identifier, because the id goes into history.
func (c *client) safeID(id string) string {
	prose := strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' })
	if prose || len(id) > 128 || c.redact(id) != id {
		return ""
	}
	return id
}

// checkPromptSize notices a server that cuts a long prompt and answers anyway.
// It warns once for each model.
func (c *client) checkPromptSize(request plait.ModelRequest, tokens *plait.Tokens) {
	const charactersPerToken, smallestContext = 4, 2048
	characters := utf8.RuneCountInString(request.System)
	for _, message := range request.Messages {
		characters += utf8.RuneCountInString(message.Content)
	}
	estimate := characters / charactersPerToken
	if tokens == nil || tokens.Input == 0 || estimate < smallestContext || tokens.Input > estimate/2 {
		return
	}
	if _, warned := c.warned.LoadOrStore(request.Model, true); !warned {
		c.log.Warn("the server counted far fewer prompt tokens than were sent and may have cut the prompt; "+
			"raise its context size (for Ollama, OLLAMA_CONTEXT_LENGTH)",
			zap.String("model", request.Model), zap.String("run", request.RequestID), zap.String("step", request.Step),
			zap.Int("prompt_tokens", tokens.Input), zap.Int("estimated_tokens", estimate))
	}
}

func failf(reason plait.Reason, kind plait.FailureKind, envelope, format string, args ...any) *plait.ModelError {
	return &plait.ModelError{Reason: reason, Kind: kind, Envelope: envelope, Message: fmt.Sprintf(format, args...)}
}
