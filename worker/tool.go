package worker

import (
	"context"
	"encoding/json"
	"fmt"
	"reflect"

	"github.com/google/jsonschema-go/jsonschema"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/tool"
)

// encodedTypes are the types whose JSON is not what their kind suggests.
var encodedTypes = &jsonschema.ForOptions{TypeSchemas: map[reflect.Type]*jsonschema.Schema{
	reflect.TypeFor[json.RawMessage](): {},
	reflect.TypeFor[[]byte]():          {Types: []string{"null", "string"}, ContentEncoding: "base64"},
}}

// NewTool makes a tool of a typed function. In must be a struct or a pointer to
// one: its fields are the parameters, the required ones in positional order. A
// field is optional if its json tag has omitempty or omitzero, and a jsonschema
// tag describes it to the planner. [plait.IdempotencyKey] reads the call's key
// from the context.
//
// NewTool panics if In has no JSON Schema, which is a mistake in the program.
func NewTool[In, Out any](name, description string, effect plait.Effect, call func(context.Context, In) (Out, error)) plait.Tool {
	in := reflect.TypeFor[In]()
	if in.Kind() == reflect.Pointer {
		in = in.Elem()
	}
	input, err := jsonschema.ForType(in, encodedTypes)
	if err == nil && input.Type != "object" {
		err = fmt.Errorf("it must be a struct, not %T", *new(In))
	}
	if err != nil {
		panic(fmt.Sprintf("the input of tool %s: %v", name, err))
	}
	spec := plait.ToolSpec{Name: name, Description: description, Effect: effect, InputSchema: jsonx.Must(input)}
	// An output with no schema is only less well described to the planner.
	if output, err := jsonschema.For[Out](encodedTypes); err == nil {
		spec.OutputSchema = jsonx.Must(output)
	}
	return typedTool[In, Out]{spec, call}
}

type typedTool[In, Out any] struct {
	spec plait.ToolSpec
	call func(context.Context, In) (Out, error)
}

func (t typedTool[In, Out]) Spec() plait.ToolSpec { return t.spec }

func (t typedTool[In, Out]) Call(ctx context.Context, arguments json.RawMessage) (json.RawMessage, error) {
	var input In
	if err := jsonx.Strict(arguments, &input); err != nil {
		return nil, fmt.Errorf("the arguments do not fit: %w", err)
	}
	output, err := t.call(ctx, input)
	if err != nil {
		return nil, err
	}
	result, err := jsonx.Marshal(output)
	if err != nil {
		return nil, fmt.Errorf("%w: %w", tool.ErrUnreadable, err)
	}
	return result, nil
}

// Offline declares that a tool uses no network, which [plait.Controls.Offline] requires.
func Offline(t plait.Tool) plait.Tool { return offlineTool{t} }

type offlineTool struct{ plait.Tool }

func (t offlineTool) Spec() plait.ToolSpec {
	spec := t.Tool.Spec()
	spec.Offline = true
	return spec
}
