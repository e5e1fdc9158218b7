package plait

import (
	"bytes"
	"context"
	"encoding/json"
)

// Context is what the application knows of a run and no model is shown, such as
// whose account it is. Values are JSON values, and a number is a [json.Number]
// once it has been decoded.
type Context map[string]any

// All returns the values, of which a nil pointer has none.
func (c *Context) All() Context {
	if c == nil {
		return nil
	}
	return *c
}

// UnmarshalJSON keeps numbers exact, as an id may not fit a float64.
func (c *Context) UnmarshalJSON(data []byte) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	return decoder.Decode((*map[string]any)(c))
}

type contextKey struct{}

// RunContext returns the context of the run that a tool call belongs to.
func RunContext(ctx context.Context) Context {
	values, _ := ctx.Value(contextKey{}).(Context)
	return values
}

// WithRunContext sets what [RunContext] returns. The worker does this for each
// call; use it to test a tool on its own.
func WithRunContext(ctx context.Context, values Context) context.Context {
	return context.WithValue(ctx, contextKey{}, values)
}
