package testsuite

import (
	"context"
	"encoding/json"
	"slices"
	"strings"
	"sync"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

// Tool is a fake [plait.Tool] that keeps its calls. Until [Tool.Returns] or
// [Tool.Does] says otherwise, it returns "ok". It is safe for concurrent use.
type Tool struct {
	// ToolSpec may be changed before the tool is used.
	ToolSpec plait.ToolSpec

	mu     sync.Mutex
	answer func(ctx context.Context, nth int, arguments json.RawMessage) (any, error)
	calls  []ToolCall
}

// ToolCall is one call that a [Tool] got.
type ToolCall struct {
	Arguments      json.RawMessage
	IdempotencyKey string
}

// NewTool makes a fake whose parameters, in positional order, take any JSON
// value. A name that ends in ? is optional. It declares that it uses no network.
func NewTool(name string, effect plait.Effect, parameters ...string) *Tool {
	input := struct {
		Type       string              `json:"type"`
		Properties map[string]struct{} `json:"properties"`
		Required   []string            `json:"required,omitempty"`
	}{Type: "object", Properties: map[string]struct{}{}}
	for _, parameter := range parameters {
		parameter, optional := strings.CutSuffix(parameter, "?")
		if input.Properties[parameter] = struct{}{}; !optional {
			input.Required = append(input.Required, parameter)
		}
	}
	return &Tool{ToolSpec: plait.ToolSpec{Name: name, Effect: effect, InputSchema: jsonx.Must(input), Offline: true}}
}

// Returns sets the result of each call in turn, and the last one repeats. A
// result is encoded as JSON, unless it is an error, which the call fails with.
func (t *Tool) Returns(first any, more ...any) *Tool {
	results := append([]any{first}, more...)
	return t.set(func(_ context.Context, nth int, _ json.RawMessage) (any, error) {
		result := results[min(nth, len(results)-1)]
		if err, failed := result.(error); failed {
			return nil, err
		}
		return result, nil
	})
}

// Does has a function answer each call. Its result is encoded as JSON.
func (t *Tool) Does(call func(ctx context.Context, arguments json.RawMessage) (any, error)) *Tool {
	return t.set(func(ctx context.Context, _ int, arguments json.RawMessage) (any, error) { return call(ctx, arguments) })
}

func (t *Tool) set(answer func(context.Context, int, json.RawMessage) (any, error)) *Tool {
	t.mu.Lock()
	defer t.mu.Unlock()
	t.answer = answer
	return t
}

// Calls lists the calls so far, in the order they began.
func (t *Tool) Calls() []ToolCall {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(t.calls)
}

// Spec implements [plait.Tool].
func (t *Tool) Spec() plait.ToolSpec { return t.ToolSpec }

// Call implements [plait.Tool].
func (t *Tool) Call(ctx context.Context, arguments json.RawMessage) (json.RawMessage, error) {
	t.mu.Lock()
	nth, answer := len(t.calls), t.answer
	t.calls = append(t.calls, ToolCall{slices.Clone(arguments), plait.IdempotencyKey(ctx)})
	t.mu.Unlock()
	if answer == nil {
		return json.RawMessage(`"ok"`), nil
	}
	result, err := answer(ctx, nth, arguments)
	if err != nil {
		return nil, err
	}
	return jsonx.Marshal(result)
}
