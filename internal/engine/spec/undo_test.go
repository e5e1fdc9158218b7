package spec

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/lang/schema"
)

// hotel is an agent's tools under a tools block. With below, it can call that sub-agent.
func hotel(t *testing.T, settings string, below ...string) ([]Tool, error) {
	var file plait.Agent
	require.NoError(t, json.Unmarshal([]byte(`{"context": {"who": {"type": "string"}}, "tools": `+settings+`}`), &file))
	offer := func(name string, kind Kind, effect plait.Effect, input string) Offer {
		return Offer{ToolSpec: plait.ToolSpec{Name: name, Effect: effect, InputSchema: []byte(`{"properties": {` + input + `}}`)}, Alias: name, Kind: kind}
	}
	offers := []Offer{
		offer("book", KindGo, plait.EffectWrite, `"guest": {}, "city": {}`), offer("cancel", KindGo, plait.EffectWrite, `"guest": {}, "id": {}, "why": {}`),
		offer("rooms", KindGo, plait.EffectRead, ``), offer("save", KindGo, plait.EffectWrite, ``), offer("llm", KindLLM, plait.EffectRead, ``),
	}
	offers[0].OutputSchema, offers[3].Undo = []byte(`{"properties": {"id": {}}}`), UndoFile
	for _, name := range below {
		offers = append(offers, offer(name, KindAgent, plait.EffectWrite, ``))
	}
	tools, _, err := Tools(file, offers)
	return tools, err
}

func TestAnUndoThatCouldNotBeSentIsRefused(t *testing.T) {
	const bound = `"*": {"bind": {"guest": "who"}}, `
	for settings, want := range map[string]string{
		`"book": {"undo": "cancel(id=$result.id)"}, "cancel": {"approval": "always"}`: "",
		`"book": {"undo": "cancel(id=$result.ref)", "returns": {"ref": 1}}`:           "",
		bound + `"book": {"undo": "cancel($result.id, why=$args.guest)"}`:             "",
		bound + `"book": {"undo": "cancel(guest=$args.guest, id=$result.id)"}`:        "guest is filled in by the application",
		bound + `"book": {"undo": "cancel($args.guest, $result.id)"}`:                 "so leave $args.guest out",
		`"bo*": {"undo": "cancle($result.id)"}`:                                       `tools.bo*.undo: there is no tool "cancle"`,
		`"book": {"undo": "cancel(id=$result.ref)"}`:                                  `tools.book.undo: $result has no "ref"`,
		`"book": {"undo": "cancel($args.gest)"}`:                                      `$args has no "gest"`,
		`"book": {"undo": "cancel()"}, "cancel": {"enabled": false}`:                  `there is no tool "cancel"`,
		`"book": {"undo": "cancel()"}, "cancel": {"approval": "deny"}`:                "cancel has approval: deny",
		`"book": {"undo": "rooms()"}`:                                                 "it can undo nothing",
		`"book": {"undo": "llm()"}`:                                                   "needs a model or a person",
		`"rooms": {"undo": "cancel()"}`:                                               "it has nothing to undo",
		`"save": {"undo": "cancel()"}`:                                                "has its undo already",
	} {
		tools, err := hotel(t, "{"+settings+"}")
		if want != "" {
			assert.ErrorContains(t, err, want, settings)
			assert.Equal(t, plait.CodeAgentInvalid, Coded(err, "").Code, settings)
		} else if assert.NoError(t, err, settings) {
			assert.Equal(t, []bool{false, true}, []bool{tools[0].Policy.Final(), tools[1].Policy.Final()})
		}
	}
}

func TestASubAgentsUndoCannotSetWhatIsBoundAbove(t *testing.T) {
	for undo, refused := range map[string]bool{`cancel(id=$result.id)`: false, `cancel(guest=$args.guest)`: true, `cancel($args.guest, $result.id)`: true} {
		top, err := hotel(t, `{"cancel": {"bind": {"guest": "who"}}}`, "middle")
		require.NoError(t, err)
		middle, err := hotel(t, `{}`, "clerk")
		require.NoError(t, err)
		clerk, err := hotel(t, `{"book": {"undo": "`+undo+`"}}`)
		require.NoError(t, err)
		err = (&Agent{Tools: top}).Lead(Team{
			{Depth: 1, Name: "middle", Tools: middle, Agent: plait.Agent{Agents: []string{"clerk"}}}, {Depth: 2, Name: "clerk", Tools: clerk},
		})
		if refused {
			assert.ErrorContains(t, err, "in the sub-agent clerk, the undo of book sets a parameter of cancel", undo)
		} else {
			assert.NoError(t, err)
		}
	}
}

func TestAnUndoCompilesNoSchemaAgain(t *testing.T) {
	var params []string
	for i := range 100 {
		params = append(params, fmt.Sprintf(`"p%d": {"type": "string"}`, i))
	}
	input := []byte(`{"properties": {` + strings.Join(params, ",") + `}}`)
	var offers []Offer
	for _, name := range []string{"book", "cancel"} {
		offers = append(offers, Offer{ToolSpec: plait.ToolSpec{Name: name, InputSchema: input}, Alias: name, Kind: KindGo})
	}
	allocations := func(undo string) float64 {
		return testing.AllocsPerRun(3, func() {
			_, _, err := Tools(plait.Agent{Tools: map[string]plait.ToolSettings{"book": {Undo: undo}}}, offers)
			require.NoError(t, err)
		})
	}
	compiling := testing.AllocsPerRun(3, func() { _, _ = schema.Compile(input) })
	assert.Less(t, allocations("cancel($args.p1)")-allocations(""), compiling/2)
}
