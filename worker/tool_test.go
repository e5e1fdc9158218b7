package worker_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/worker"
)

type transfer struct {
	To     string `json:"to" jsonschema:"the account"`
	Amount int64  `json:"amount"`
	Note   string `json:"note,omitempty"`
}

type receipt struct {
	Key string `json:"key"`
	transfer
}

func newTransfer() plait.Tool {
	return worker.NewTool("transfer", "Moves money.", plait.EffectWrite, func(ctx context.Context, in transfer) (receipt, error) {
		return receipt{plait.IdempotencyKey(ctx), in}, nil
	})
}

// echo makes a tool that returns its input.
func echo[In any]() plait.Tool {
	return worker.NewTool("echo", "", plait.EffectRead, func(_ context.Context, in In) (In, error) { return in, nil })
}

func TestNewToolDerivesSchemas(t *testing.T) {
	spec := newTransfer().Spec()

	assert.Equal(t, "transfer", spec.Name)
	assert.Equal(t, "Moves money.", spec.Description)
	assert.Equal(t, plait.EffectWrite, spec.Effect)
	// The order of required is the order of positional arguments.
	assert.JSONEq(t, `{"type": "object", "additionalProperties": false, "required": ["to", "amount"], "properties": {
		"to": {"type": "string", "description": "the account"}, "amount": {"type": "integer"}, "note": {"type": "string"}}}`,
		string(spec.InputSchema))
	assert.Contains(t, string(spec.OutputSchema), `"required":["key","to","amount"]`)
}

func TestNewToolCalls(t *testing.T) {
	for _, tc := range []struct{ name, arguments, want, wantErr string }{
		{name: "whole", arguments: `{"to":"a","amount":5,"note":"<b>"}`, want: `{"key":"k1","to":"a","amount":5,"note":"<b>"}`},
		{name: "large integer", arguments: `{"to":"a","amount":9007199254740993}`, want: `{"key":"k1","to":"a","amount":9007199254740993}`},
		{name: "unknown field", arguments: `{"to":"a","amout":5}`, wantErr: `unknown field "amout"`},
		{name: "wrong type", arguments: `{"to":1}`, wantErr: "the arguments do not fit"},
		{name: "overflow", arguments: `{"amount":99999999999999999999}`, wantErr: "the arguments do not fit"},
	} {
		t.Run(tc.name, func(t *testing.T) {
			got, err := newTransfer().Call(plait.WithIdempotencyKey(t.Context(), "k1"), json.RawMessage(tc.arguments))
			if tc.wantErr != "" {
				require.ErrorContains(t, err, tc.wantErr)
				return
			}
			require.NoError(t, err)
			assert.Equal(t, tc.want, string(got))
		})
	}
}

func TestNewToolKeepsTheClassOfAnError(t *testing.T) {
	cause := &plait.TransportError{NotSent: true, Err: errors.New("refused")}
	tool := worker.NewTool("down", "", plait.EffectWrite, func(context.Context, struct{}) (int, error) { return 0, cause })

	_, err := tool.Call(t.Context(), json.RawMessage(`{}`))

	assert.Same(t, cause, err)
}

func TestNewToolTakesAnOutputWithNoSchema(t *testing.T) {
	type tree struct {
		Children []tree `json:"children,omitempty"`
	}
	tool := worker.NewTool("tree", "", plait.EffectRead, func(context.Context, struct{}) (tree, error) { return tree{[]tree{{}}}, nil })

	got, err := tool.Call(t.Context(), json.RawMessage(`{}`))

	require.NoError(t, err)
	assert.JSONEq(t, `{"children":[{}]}`, string(got))
	assert.Empty(t, tool.Spec().OutputSchema)
}

func TestNewToolTakesAPointerToAStruct(t *testing.T) {
	tool := echo[*transfer]()

	got, err := tool.Call(t.Context(), json.RawMessage(`{"to":"a","amount":5}`))

	require.NoError(t, err)
	assert.JSONEq(t, `{"to":"a","amount":5}`, string(got))
	assert.JSONEq(t, string(echo[transfer]().Spec().InputSchema), string(tool.Spec().InputSchema))
}

// The schema must describe what encoding/json reads and writes, or no call could pass both.
func TestNewToolDescribesRawJSONAndBytesAsTheyAreEncoded(t *testing.T) {
	tool := echo[struct {
		Raw  json.RawMessage `json:"raw"`
		Data []byte          `json:"data"`
	}]()
	const want = `{"type": "object", "additionalProperties": false, "required": ["raw", "data"], "properties": {
		"raw": true, "data": {"type": ["null", "string"], "contentEncoding": "base64"}}}`

	assert.JSONEq(t, want, string(tool.Spec().InputSchema))
	assert.JSONEq(t, want, string(tool.Spec().OutputSchema))
}

func TestNewToolPanicsOnAnInputThatIsNoStruct(t *testing.T) {
	assert.PanicsWithValue(t, "the input of tool echo: it must be a struct, not string", func() { echo[string]() })
	assert.Panics(t, func() { echo[[]transfer]() })
	assert.Panics(t, func() { echo[struct{ Done chan int }]() })
}
