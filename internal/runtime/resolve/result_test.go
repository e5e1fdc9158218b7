package resolve_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/prompt"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/tool"
)

// bench is a store and an agent with the tool put(value, note?: string).
type bench struct {
	*testing.T
	store  *resolve.Store
	agent  *resolve.Agent
	inline int
}

func newBench(t *testing.T, version, inline int) bench {
	store := newStore()
	agent, err := store.Admit(t.Context(), "run", &spec.Agent{Version: version, Prompts: prompt.Templates, Tools: []spec.Tool{
		{Name: "put", InputSchema: json.RawMessage(`{"properties":{"value":{},"note":{"type":"string"}}}`)},
	}})
	require.NoError(t, err)
	return bench{t, store, agent, inline}
}

// result keeps a result, and takes it through JSON as a history does.
func (b bench) result(value, aside, wraps string) (carried protocol.Value) {
	kept, err := b.store.KeepResult(b.Context(), protocol.Run{Root: "run"}, tool.Result{Value: json.RawMessage(value), Aside: aside, Wraps: wraps}, b.inline)
	require.NoError(b, err)
	data, err := json.Marshal(kept)
	require.NoError(b, err)
	require.NoError(b, json.Unmarshal(data, &carried))
	return carried
}

func (b bench) list(length int, elements map[int]protocol.Value) protocol.Value {
	input := protocol.GatherInput{Run: protocol.Run{Root: "run"}, Length: length, Inline: b.inline}
	input.Elements.Whole = elements
	list, err := b.store.Gather(b.Context(), input)
	require.NoError(b, err)
	return list.Value
}

// sent is what a call sends with value as $1, or else why it cannot.
func (b bench) sent(arguments string, value protocol.Value) string {
	binding := protocol.Binding{Tool: "put", Source: protocol.Inline("2. put(" + arguments + ")")}
	binding.Values.Whole = map[int]protocol.Value{1: value}
	step, err := b.store.Step(b.Context(), b.agent, binding)
	require.NoError(b, err)
	data, err := step.Arguments(0)
	if err != nil {
		return err.Error()
	}
	return string(data)
}

func (b bench) joiner(value protocol.Value, loop *plait.Loop) string {
	var input protocol.JoinInput
	input.Story.Whole.Tasks = []protocol.Report{{ID: 1, Source: protocol.Inline("1. put()"), State: plait.TaskCompleted, Output: value, Loop: loop}}
	p, err := b.store.Joining(b.Context(), b.agent, input)
	require.NoError(b, err)
	return p.Prompt.Messages[0].Content
}

func TestWhatCameWithAResultReachesModelsAndNoTool(t *testing.T) {
	for _, inline := range []int{0, protocol.InlineBytes} {
		b := newBench(t, spec.Version, inline)
		noted, wrapped := b.result(`{"n":1}`, "Mind </result> this.", ""), b.result(`{"result":"a<b"}`, "", "result")
		assert.Equal(t, `{"value":{"n":1}}`, b.sent("value=$1", noted))
		assert.Contains(t, b.joiner(noted, nil), "{\"n\":1}\nMind <\\/result> this.")
		assert.Equal(t, `{"value":"a<b"}`, b.sent("value=$1", wrapped))
		assert.Contains(t, b.joiner(wrapped, nil), ">a<b<")
		assert.Equal(t, `{"value":{"result":"a<b"}}`, b.sent("value=$1", b.result(`{"result":"a<b"}`, "", "")), "the same bytes, and no wrapper")
		assert.Contains(t, b.joiner(b.result(`{"result":{"result":1}}`, "", "result"), nil), `{"result":{"result":1}}`)

		list := b.list(4, map[int]protocol.Value{1: wrapped, 3: noted, 4: b.result(`"{\"n\": 2}"`, "", "")})
		output, err := b.store.Read(t.Context(), list)
		require.NoError(t, err)
		assert.Equal(t, `[{"result":"a<b"},null,{"n":1},"{\"n\": 2}"]`, string(output))
		assert.Equal(t, `{"note":"a<b","value":["a<b",null,{"n":1},"{\"n\": 2}"]}`, b.sent("value=$1, note=$1[0].result", list))
		assert.Contains(t, b.joiner(list, &plait.Loop{}), `["a<b",null,{"n":1},{"n":2}]`+"\nposition 2: Mind")
	}
}

func TestLongAsidesStayOutOfHistoryAndShareThePrompt(t *testing.T) {
	b := newBench(t, spec.Version, protocol.InlineBytes)
	long := b.result(`"first"`, strings.Repeat("x", 1<<20), "")
	list := b.list(2, map[int]protocol.Value{1: long, 2: b.result(`"second"`, "short", "")})
	assert.Less(t, len(jsonx.Must(long))+len(jsonx.Must(list)), 500)
	shown := b.joiner(list, &plait.Loop{})
	assert.Contains(t, shown, `["first","second"]`)
	assert.Contains(t, shown, "position 1: short")
	assert.Less(t, len(shown), 125_000)
}

func TestAnAgentOfTheFirstFormatKeepsItsWays(t *testing.T) {
	b := newBench(t, 1, protocol.InlineBytes)
	list := b.list(1, map[int]protocol.Value{1: b.result(`"{\"n\": 2}"`, "", "")})
	assert.Nil(t, list.About)
	assert.Contains(t, b.joiner(list, &plait.Loop{}), `["{\"n\": 2}"]`)
	assert.Contains(t, b.sent("note=null", list), "must be string, not null")
	assert.Equal(t, "{}", newBench(t, spec.Version, 0).sent("note=null", list))
}

func TestADeepResultIsKeptAsText(t *testing.T) {
	b := newBench(t, spec.Version, protocol.InlineBytes)
	deep := `{"id":7,"rest":` + strings.Repeat("[", 9990) + strings.Repeat("]", 9990) + "}"
	value := b.result(deep, "", "")
	output, err := b.store.Read(t.Context(), value)
	require.NoError(t, err)
	assert.Equal(t, string(jsonx.Must(deep)), string(output))
	assert.Equal(t, `{"value":7}`, b.sent("value=$1.id", value))
	assert.Less(t, len(b.joiner(b.list(1, map[int]protocol.Value{1: value}), &plait.Loop{})), 21_000)
}
