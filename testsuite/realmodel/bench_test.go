//go:build realmodel

package realmodel

import (
	"context"
	"encoding/json"
	"flag"
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/lang/schema"
	"github.com/plait-run/plait/internal/model/provider"
	"github.com/plait-run/plait/internal/model/wire"
	"github.com/plait-run/plait/testsuite"
)

var (
	bfclDir = flag.String("bfcl", "", "a folder of BFCL cases, with their answers in possible_answer/")
	from    = flag.Int("from", 0, "how many cases to pass over")
	most    = flag.Int("cases", 60, "how many cases to run")
)

// replyTokens is about twice the longest right reply.
const replyTokens = 512

// outcome is what one way made of one case.
type outcome struct {
	calls  []call
	valid  bool // at the first try
	tokens plait.Tokens
}

// TestBFCL reports how well one model chooses calls, in three ways. The go
// tool's -parallel says how many cases run at once.
func TestBFCL(t *testing.T) {
	if *bfclDir == "" {
		t.Skip("name a folder with -bfcl")
	}
	cases := loadCases(t, *bfclDir)[*from:]
	cases = cases[:min(*most, len(cases))]
	report := func(way func(*testing.T, bfclCase) outcome) func(*testing.T) {
		return func(t *testing.T) {
			var right, valid, in, out int
			start, outcomes := time.Now(), make([]outcome, len(cases))
			t.Run("case", func(t *testing.T) {
				for i, c := range cases {
					t.Run(c.ID, func(t *testing.T) {
						t.Parallel()
						outcomes[i] = way(t, c)
					})
				}
			})
			for i, c := range cases {
				o := outcomes[i]
				in, out = in+o.tokens.Input, out+o.tokens.Output
				if o.valid {
					valid++
				}
				ok := correct(c.Truth, o.calls)
				if ok {
					right++
				}
				t.Logf("%s: right %t, valid %t: %v", c.ID, ok, o.valid, o.calls)
			}
			n := len(cases)
			fmt.Printf("%s: of %d cases, %d right and %d valid at the first try; a case takes %d tokens in, %d out and %.1f s\n",
				t.Name(), n, right, valid, in/n, out/n, time.Since(start).Seconds()/float64(n))
		}
	}
	t.Run("grammar", report(withPlait(wire.GrammarLlamaCpp)))
	t.Run("plain", report(withPlait(wire.GrammarNone)))
	t.Run("native", report(withToolCalling))
}

// plannerOnly spares the model the joiner's call, which makes no tool calls.
type plannerOnly struct {
	plait.Constrainable
	t *testing.T
}

func (m plannerOnly) Generate(ctx context.Context, request plait.ModelRequest, emit func(plait.Delta)) (plait.ModelReply, error) {
	if request.Role == plait.RoleJoiner {
		emit(plait.Delta{Text: "Action: Finish(done)"})
		return plait.ModelReply{Tokens: &plait.Tokens{}}, nil
	}
	var reply string
	defer func() { m.t.Logf("the planner wrote:\n%s", reply) }()
	return m.Constrainable.Generate(ctx, request, func(delta plait.Delta) {
		reply += delta.Text
		emit(delta)
	})
}

func (f bfclFunction) read() plait.ToolSpec {
	return plait.ToolSpec{Name: f.Name, Description: f.Description, InputSchema: f.Parameters, Effect: plait.EffectRead}
}

func harness(t *testing.T, model plait.Model) testsuite.Harness {
	role := plait.RoleSettings{Temperature: new(0.0), MaxTokens: replyTokens}
	return testsuite.Harness{Model: model, Agents: []plait.Agent{{
		Name: "default", Model: "llamacpp/" + modelName(t), Planner: role, Joiner: role,
		Timeouts: plait.Timeouts{FirstEvent: 10 * time.Minute, Idle: 10 * time.Minute},
		// A read of a plan that is then refused would count as a call.
		Controls: plait.Controls{Streaming: new(false)},
	}}}
}

func withPlait(grammar string) func(*testing.T, bfclCase) outcome {
	return func(t *testing.T, c bfclCase) (o outcome) {
		model := provider.New(provider.Config{BaseURL: serverURL(t), Grammar: grammar}).(plait.Constrainable)
		h := harness(t, plannerOnly{model, t})
		for _, f := range c.Function {
			h.Fakes = append(h.Fakes, &testsuite.Tool{ToolSpec: f.read()})
		}
		result, err := h.Run(t.Context(), plait.Request{Input: c.input()})
		require.NoError(t, err)
		require.NotEqual(t, plait.StatusRejected, result.Status, result.Message)
		for _, fake := range h.Fakes {
			for _, made := range fake.(*testsuite.Tool).Calls() {
				o.calls = append(o.calls, call{fake.Spec().Name, made.Arguments})
			}
		}
		o.valid = result.Calls[0].Attempts[0].Status == plait.AttemptSucceeded
		o.tokens = plait.Tokens{Input: result.Usage.InputTokens, Output: result.Usage.OutputTokens}
		return o
	}
}

// withToolCalling gives the server's own tool calling its best chance: it is
// told that it must call something, so its own grammar binds from the start.
func withToolCalling(t *testing.T, c bfclCase) (o outcome) {
	var messages []chatMessage
	for _, message := range c.Question[0] {
		messages = append(messages, chatMessage{Role: message.Role, Content: message.Content})
	}
	var reply chatMessage
	reply, o.valid, o.tokens = chat(t, messages, c.Function, "required")
	for _, made := range reply.Calls {
		o.calls = append(o.calls, call{made.Function.Name, json.RawMessage(made.Function.Arguments)})
		o.valid = o.valid && slices.ContainsFunc(c.Function, func(f bfclFunction) bool {
			shape, err := schema.Compile(f.Parameters)
			require.NoError(t, err)
			arguments, err := jsonx.Decode([]byte(made.Function.Arguments))
			return f.Name == made.Function.Name && err == nil && len(shape.Validate(arguments)) == 0
		})
	}
	return o
}
