package resolve_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/prompt"
	"github.com/plait-run/plait/internal/runtime/resolve"
)

func admit(t *testing.T, store *resolve.Store) *resolve.Agent {
	agent, err := store.Admit(t.Context(), "run", &spec.Agent{
		Version: spec.Version, Prompts: prompt.Templates,
		Wiring: spec.Wire(plait.Agent{Hooks: plait.Hooks{RunEnd: []string{"a-credential"}}}),
		Tools: []spec.Tool{{Name: "get", Manual: "get(id: integer)", Params: []string{"id"},
			InputSchema: json.RawMessage(`{"type":"object","properties":{"id":{"type":"integer"}},"required":["id"]}`)}},
	})
	require.NoError(t, err)
	return agent
}

func TestAnAdmittedAgent(t *testing.T) {
	store := newStore()
	agent := admit(t, store)
	require.NotContains(t, string(agent.Record), "a-credential")
	require.NotZero(t, agent.Wiring)

	_, err := store.Agent(t.Context(), protocol.Run{Agent: agent.Key, Store: "elsewhere"})
	requireCode(t, err, plait.CodeStorageFailed, "must share")
	_, err = store.Agent(t.Context(), protocol.Run{Agent: keep(t, store, string(agent.Record), 0).Key})
	require.ErrorContains(t, err, "not the key of an agent", "a tool's output must never pass for an agent")
	_, err = store.Admit(t.Context(), "run", &spec.Agent{Version: spec.Version + 1})
	require.ErrorIs(t, err, protocol.ErrNewer)
}

func TestAStepResolvesTheSameFromInlineAndStoredValues(t *testing.T) {
	for _, inline := range []int{0, protocol.InlineBytes} {
		store := newStore()
		binding := protocol.Binding{Tool: "get", Source: keep(t, store, `"2. get(id=$item) for $item in $1"`, inline)}
		binding.Values.Whole = map[int]protocol.Value{1: keep(t, store, `["7",null,"<x>"]`, inline)}
		step, err := store.Step(t.Context(), admit(t, store), binding)
		require.NoError(t, err)

		length, kept, err := step.Select()
		require.NoError(t, err)
		require.Equal(t, 3, length)
		require.Equal(t, []int{0, 2}, kept)
		arguments, err := step.Arguments(1)
		require.NoError(t, err)
		require.Equal(t, `{"id":7}`, string(arguments))
		_, err = step.Arguments(3)
		requireCode(t, err, plait.CodeInvalidArguments, "id")

		binding.Override = keep(t, store, `{"id":9}`, inline)
		step, err = store.Step(t.Context(), admit(t, store), binding)
		require.NoError(t, err)
		arguments, err = step.Arguments(3)
		require.NoError(t, err)
		require.Equal(t, `{"id":9}`, string(arguments))
	}
}

func TestAPromptIsTheSameFromInlineAndStoredValues(t *testing.T) {
	store := newStore()
	agent := admit(t, store)
	write := func(inline int) resolve.Planning {
		text := func(s string) protocol.Value { return keep(t, store, string(jsonx.Must(s)), inline) }
		story := protocol.Story{Input: text("a < b?"), Reasons: []protocol.Value{text("try again")}, Tasks: []protocol.Report{
			{ID: 1, Source: text("1. get(id=1)"), State: plait.TaskCompleted, Output: text(strings.Repeat("<", 1000))},
			{ID: 4, Source: text("4. get(id=4)"), State: plait.TaskCompleted, Output: text(strings.Repeat("x", 200_000))},
		}}
		story.Memory = keep(t, store, `[{"question":"and before?"}]`, inline)
		input := protocol.PlanInput{NextID: 6, Story: protocol.Packed[protocol.Story]{Whole: story}}
		input.Repair = &protocol.Repair{Reply: text("a bad plan"), Defect: "it is bad"}
		planning, err := store.Planning(t.Context(), agent, input)
		require.NoError(t, err)
		return planning
	}
	planning := write(0)
	require.Equal(t, planning.Prompt.SHA256(), write(protocol.InlineBytes).Prompt.SHA256())
	require.Equal(t, "a < b?", planning.Input)
	require.Equal(t, []int{1, 4}, planning.Earlier)
	require.Contains(t, planning.Prompt.Messages[0].Content, "and before?")
	require.Equal(t, "a bad plan", planning.Prompt.Messages[1].Content)
}

func TestTheLLMToolsSchema(t *testing.T) {
	store := newStore()
	agent := admit(t, store)
	for arguments, checked := range map[string]bool{`{"prompt":"p"}`: false, `{"prompt":"p","schema":null}`: false, `{"prompt":"p","schema":{"type":"array"}}`: true} {
		p, shape, err := store.LLMPrompt(t.Context(), agent, json.RawMessage(arguments), nil)
		require.NoError(t, err)
		require.Equal(t, checked, shape != nil, arguments)
		require.Equal(t, checked, p.Messages[0].Content != "p", arguments)
	}
	_, _, err := store.LLMPrompt(t.Context(), agent, json.RawMessage(`{"prompt":"p","schema":7}`), nil)
	requireCode(t, err, plait.CodeInvalidArguments, "not a JSON Schema")
}

// Tools keep these keys, so a change to how they are made would repeat writes across an upgrade.
func TestAnIdempotencyKeyNeverChanges(t *testing.T) {
	require.Equal(t, "aecdc52e4ad463423f3d80a9b2b111a3", resolve.IdempotencyKey(protocol.Run{}, "ticket-42", "task-3", resolve.Digest("refund", []byte(`{"id":7}`))))
}
