// Package provider calls models over HTTP, in any of the APIs under
// internal/model/api, and knows the built-in providers.
//
// A call is one attempt. Timeouts and retries belong to the caller.
package provider

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"sync"
	"unicode"

	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/model/api/anthropic"
	"github.com/plait-run/plait/internal/model/api/openai"
	"github.com/plait-run/plait/internal/model/wire"
)

const (
	apiOpenAI    = "openai"
	apiAnthropic = "anthropic"

	maxEnvelopeBytes = 16 << 10
)

var apis = map[string]wire.API{
	apiOpenAI:    openai.API{},
	apiAnthropic: anthropic.API{},
}

// APIs lists the values of a provider's api.
func APIs() []string { return slices.Sorted(maps.Keys(apis)) }

// Config describes one endpoint.
type Config struct {
	// API is one of [APIs]. The default is "openai".
	API     string
	BaseURL string
	// APIKey may be empty, for a server that needs none.
	APIKey  string
	Headers map[string]string
	// Grammar is the server's wire.Request.GrammarStyle.
	Grammar string
	// Ollama says that the server is one. So does its usual port.
	Ollama bool
	// StandIns are the models to turn to, in order, when the one asked for is not served.
	StandIns []string
	Log      *zap.Logger `json:"-"`
}

type client struct {
	config   Config
	api      wire.API
	base     url.URL
	http     *http.Client
	log      *zap.Logger
	rejected sync.Map // of rejection
	warned   sync.Map // of model names
	standIn  sync.Map // from model name to model name
}

// New returns a model that is safe for concurrent use. Keep it: it pools
// connections and remembers which optional parameters each model rejects.
// With a bad Config, every call fails for good and says what is wrong.
func New(config Config) plait.Model {
	api, known := apis[cmp.Or(config.API, apiOpenAI)]
	base, err := url.Parse(strings.TrimSpace(config.BaseURL))
	config.APIKey = strings.TrimSpace(config.APIKey)
	switch {
	case !known:
		return misconfigured("the provider's api must be " + strings.Join(APIs(), " or "))
	case err != nil || base.Hostname() == "" || base.Scheme != "http" && base.Scheme != "https":
		return misconfigured("the provider's base URL must look like https://host/v1 or http://127.0.0.1:8080/v1")
	case strings.ContainsFunc(config.APIKey, unicode.IsControl):
		return misconfigured("the provider's API key holds a line break or control character; set its variable again")
	}
	for name, value := range config.Headers {
		if strings.ContainsFunc(strings.TrimSpace(value), unicode.IsControl) {
			return misconfigured("the provider's header " + name + " holds a line break or control character; set its variable again")
		}
	}
	base.Path = strings.TrimSuffix(strings.TrimRight(base.Path, "/"), api.Path())
	config.Ollama = config.Ollama || base.Port() == ollamaPort
	return &client{config: config, api: api, base: *base, http: newHTTPClient(), log: cmp.Or(config.Log, zap.NewNop())}
}

type misconfigured string

func (m misconfigured) Generate(context.Context, plait.ModelRequest, func(plait.Delta)) (plait.ModelReply, error) {
	return plait.ModelReply{}, &plait.ModelError{Reason: plait.ReasonPermanent, Kind: plait.KindConnection, Message: string(m)}
}

// TakesGrammar implements [plait.Constrainable].
func (c *client) TakesGrammar() bool {
	return c.config.Grammar != "" && c.config.Grammar != wire.GrammarNone
}

func (c *client) Generate(ctx context.Context, request plait.ModelRequest, emit func(plait.Delta)) (plait.ModelReply, error) {
	request.Messages = withoutBlankTurns(request.Messages)
	if c.config.Ollama {
		request = forOllama(request)
	}
	got, failed := c.serve(ctx, request, emit)
	if failed == nil || failed.Reason == plait.ReasonOutputInvalid { // a repair would only make the prompt longer
		failed = cmp.Or(c.checkPromptSize(request, got.tokens), failed)
	}
	summary := plait.ModelReply{Tokens: got.tokens, ID: c.safeID(cmp.Or(got.id, got.requestID)), Model: c.answeredBy(request.Model, got)}
	switch {
	case failed == nil:
		return summary, nil
	case ctx.Err() != nil:
		return summary, context.Cause(ctx)
	}
	failed.Envelope = text.Clip(c.redact(failed.Envelope), maxEnvelopeBytes)
	return summary, failed
}

// redact removes the credentials that a server may quote in its error.
func (c *client) redact(words string) string {
	const shortest = 6 // anything shorter is a placeholder, and would match ordinary words
	password, _ := c.base.User.Password()
	for _, secret := range []string{c.config.APIKey, password, c.base.RawQuery} {
		if len(secret) >= shortest {
			words = strings.ReplaceAll(words, secret, "[redacted]")
		}
	}
	return words
}

// safeID drops anything but an identifier, because it goes into history.
func (c *client) safeID(id string) string {
	prose := strings.ContainsFunc(id, func(r rune) bool { return r <= ' ' || r > '~' })
	if prose || len(id) > 128 || c.redact(id) != id {
		return ""
	}
	return id
}

func failf(reason plait.Reason, kind plait.FailureKind, envelope, format string, args ...any) *plait.ModelError {
	return &plait.ModelError{Reason: reason, Kind: kind, Envelope: envelope, Message: fmt.Sprintf(format, args...)}
}
