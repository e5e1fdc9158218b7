package plait

import (
	"context"
	"encoding/json"
	"time"
)

// Tool is something that a plan can call.
type Tool interface {
	Spec() ToolSpec
	// Call takes a JSON object that fits the input schema and returns any JSON
	// value. An error fails the task and is shown to the joiner, unless it is
	// a [*TransportError]. Call must return soon after ctx ends.
	Call(ctx context.Context, arguments json.RawMessage) (json.RawMessage, error)
}

// ToolSpec describes a tool to the planner and the scheduler.
type ToolSpec struct {
	Name         string          `json:"name"`
	Description  string          `json:"description,omitempty"`
	InputSchema  json.RawMessage `json:"input_schema,omitempty"`
	OutputSchema json.RawMessage `json:"output_schema,omitempty"`
	// Effect is [EffectWrite] when empty.
	Effect Effect `json:"effect,omitempty"`
	// Network marks a tool that can send data elsewhere, which read_only forbids.
	Network bool `json:"network,omitempty"`
	// Offline declares that the tool uses no network, which [Controls.Offline] requires.
	Offline bool `json:"offline,omitempty"`
}

// Effect says what a call does to the world, and so when it may start and
// whether it may be repeated.
type Effect string

// The effects of a tool.
const (
	EffectRead       Effect = "read"       // may start while the plan streams; retried
	EffectIdempotent Effect = "idempotent" // waits for the whole plan; retried
	EffectWrite      Effect = "write"      // waits for the whole plan; sent at most once
)

// TransportError is how a tool says that it failed to get an answer, as opposed
// to getting a bad one. Reads and idempotent calls are retried. A write fails
// as [CodeOutcomeUnknown] unless NotSent is set.
type TransportError struct {
	// Reason is [ReasonTransient] when empty. [ReasonPermanent] stops retries.
	Reason Reason
	// NotSent promises that the call had no effect, so even a write may go again.
	NotSent    bool
	StatusCode int
	RetryAfter time.Duration
	Err        error
}

func (e *TransportError) Error() string {
	if e.Err == nil {
		return "the tool could not be reached"
	}
	return e.Err.Error()
}

func (e *TransportError) Unwrap() error { return e.Err }

type idempotencyKey struct{}

// IdempotencyKey returns the key of the tool call that ctx belongs to. It comes
// from the workflow id, the step and the arguments, so it is the same on every
// attempt and after a Temporal reset.
func IdempotencyKey(ctx context.Context) string {
	key, _ := ctx.Value(idempotencyKey{}).(string)
	return key
}

// WithIdempotencyKey sets the key that [IdempotencyKey] returns. The worker
// does this for each call; use it to test a tool on its own.
func WithIdempotencyKey(ctx context.Context, key string) context.Context {
	return context.WithValue(ctx, idempotencyKey{}, key)
}
