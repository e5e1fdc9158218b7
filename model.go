package plait

import (
	"context"
	"encoding/json"
	"time"
)

// Model is a source of completions.
type Model interface {
	// Generate makes exactly one attempt: Plait owns retries and timeouts. It
	// passes the reply to emit as it arrives, from one goroutine at a time, and
	// returns soon after ctx ends. A reply that was cut short must be an error.
	// Return a [*ModelError] to classify a failure; any other error is
	// [ReasonInternal]. The ModelReply counts even when there is an error.
	Generate(ctx context.Context, request ModelRequest, emit func(Delta)) (ModelReply, error)
}

// Constrainable is a [Model] that may be able to follow a grammar. Its replies are checked all the same.
type Constrainable interface {
	Model
	// TakesGrammar reports whether [ModelRequest.Grammar] is worth making.
	TakesGrammar() bool
}

// Role is the part that a model plays in a call.
type Role string

// The roles of a model.
const (
	RolePlanner Role = "planner" // plans and replans
	RoleJoiner  Role = "joiner"
	RoleLLM     Role = "llm" // the llm tool
)

// ModelRequest is one prompt.
type ModelRequest struct {
	// Model is the name after the provider's slash.
	Model string
	// System is the stable part of the prompt, worth caching.
	System   string
	Messages []Message
	// Prefix counts the Messages that the run's next prompt should begin with, which
	// are worth caching too. Any after them ask for a repair. It is 0 outside a conversation.
	Prefix int
	// These are the role's [RoleSettings], unset unless the agent sets them.
	MaxTokens   int
	Temperature *float64
	Effort      string
	Seed        *int
	ExtraBody   json.RawMessage
	// Grammar is GBNF, starting at root, for the replies that Plait can use. It is
	// empty unless the Model is a [Constrainable] that asks for it.
	Grammar string

	Role      Role
	RequestID string
	Step      string
}

// Message is one turn of a prompt. Its Role is "user" or "assistant".
type Message struct {
	Role    string `json:"role"`
	Content string `json:"content"`
}

// Delta is a piece of a reply. Reasoning shows progress but is never parsed.
type Delta struct {
	Text      string
	Reasoning bool
	// Thinking means that a thinking block is open, whose text may be hidden.
	// Until a Delta without it, silence is progress and only the absolute clock runs.
	Thinking bool
}

// ModelReply is what is known of a call besides its text.
type ModelReply struct {
	// Tokens is nil when the provider gave no count.
	Tokens *Tokens
	// ID is the provider's id for the call.
	ID string
	// Model names the model that answered, if it is not the one that was asked for.
	Model string
}

// Tokens counts one call. Input includes cached tokens.
type Tokens struct {
	Input  int `json:"input"`
	Output int `json:"output"`
	// Cached and CacheWrite are the parts of Input that were read from the provider's
	// cache and written to it. Reasoning is part of Output.
	Cached     int `json:"cached,omitempty"`
	CacheWrite int `json:"cache_write,omitempty"`
	Reasoning  int `json:"reasoning,omitempty"`
	// Cost is the provider's own figure. Where a [Model] gives none, Plait takes one from [Agent.Prices].
	Cost Cost `json:"cost_usd,omitzero"`
}

// ModelError is a classified failure of a model call.
type ModelError struct {
	Reason Reason
	// Kind is one of the Kind constants, or empty.
	Kind FailureKind
	// Message is kept in history for good, so it must hold no provider text.
	Message    string
	StatusCode int
	// ProviderCode is kept only if it is one that Plait knows.
	ProviderCode string
	RetryAfter   time.Duration
	// OutputMode says what was wrong when Reason is [ReasonOutputInvalid].
	OutputMode OutputFailureMode
	// Envelope is the provider's own words. It goes to the worker's log, and
	// only its hash to history.
	Envelope string
}

func (e *ModelError) Error() string { return string(e.Reason) + ": " + e.Message }
