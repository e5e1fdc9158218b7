package spec

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

func shop() []Offer {
	offer := func(name string, effect plait.Effect, input string) Offer {
		return Offer{ToolSpec: plait.ToolSpec{Name: name, Effect: effect, InputSchema: []byte(input)}, Alias: name, Kind: KindGo}
	}
	return []Offer{
		offer("anything", plait.EffectRead, `{"type": "object"}`),
		offer("orders", plait.EffectRead, `{"properties": {"customer_id": {"type": "string"}}}`),
		offer("policy", plait.EffectRead, `{"properties": {"topic": {}}}`),
		offer("refund", plait.EffectWrite, `{"properties": {"customer_id": {"type": "string"}, "cents": {"type": "integer"}}, "required": ["customer_id", "cents"]}`),
	}
}

// guarded is an agent with the tools block, and any other keys after it.
func guarded(t *testing.T, keys string) (*Agent, error) {
	var file plait.Agent
	require.NoError(t, json.Unmarshal([]byte(`{"name": "a", "context": {"who": {"type": "string"}}, "tools": `+keys+`}`), &file))
	agent, err := Build(file, plait.Request{}, "a/b")
	require.NoError(t, err)
	agent.Tools, _, err = Tools(file, shop())
	return agent, err
}

func TestAGuardThatCouldFailOpenIsRefused(t *testing.T) {
	for keys, want := range map[string]string{
		`{"wire": {"bind": {"customer_id": "who"}}}`:    `tools.wire.bind: no tool matches "wire"`,
		`{"wire*": {"ask_if": "count > 1"}}`:            `tools.wire*.ask_if: no tool matches`,
		`{"wire": {"approval": "always"}}`:              `tools.wire.approval: no tool matches`,
		`{"wire": {"undo": "refund(1)"}}`:               `tools.wire.undo: no tool matches`,
		`{"orders": {"bind": {"customer": "who"}}}`:     `tools.orders.bind: for orders, there is no parameter "customer"`,
		`{"anything": {"bind": {"customer": "who"}}}`:   `there is no parameter "customer"; none is declared`,
		`{"orders": {"bind": {"customer_id": "whom"}}}`: `the agent's context has no "whom"`,
		`{"refund": {"bind": {"cents": "who"}}}`:        `takes no value of the type that context.who has`,
		`{"*": {"bind": {"account": "who"}}}`:           `so it binds nothing`,
		`{"*": {"bind": {"customerId": "who"}}}`:        `orders has customer_id, which is not customerId`,
		`{"[or]*": {"ask_if": "args.cents > 1"}}`:       `tools.[or]*.ask_if: for orders, there is no parameter "cents"`,
	} {
		_, err := guarded(t, keys)
		assert.ErrorContains(t, err, want, keys)
		assert.Equal(t, plait.CodeAgentInvalid, Coded(err, "").Code, keys)
	}
	_, err := guarded(t, `{"orders": {"enabled": false, "bind": {"gone": "who"}}, "wire": {"approval": "ask"}}`)
	assert.NoError(t, err)
}

func TestAPatternBindsTheToolsThatHaveTheParameter(t *testing.T) {
	agent, err := guarded(t, `{"*": {"bind": {"customer_id": "who"}}, "refund": {"argument_order": ["customer_id", "cents"]}}`)
	require.NoError(t, err)
	for i, want := range []map[string]string{{"customer_id": ""}, {"customer_id": "who"}, nil, {"customer_id": "who"}} {
		assert.Equal(t, want, agent.Tools[i].Bind)
		assert.NotContains(t, agent.Tools[i].Manual, "customer_id")
	}
	assert.Equal(t, []string{"cents"}, agent.Tools[3].Params)
	assert.Empty(t, agent.Tools[0].Policy.Bound)
}

func TestAPatternLeavesNoNamesakeToTheModel(t *testing.T) {
	const holder = `{"type": "object", "properties": {"customer": {}}}`
	for _, c := range []struct{ key, bind, properties, left string }{
		{"*", "customer", `"body": ` + holder, "body.customer"},
		{"*", "customer", `"customer": {}, "body": ` + holder, "body.customer"},
		{"*", "customer", `"customer": {}, "query_customer": {}`, "query_customer"},
		{"*", "customer", `"body": {"type": "array", "items": ` + holder + `}`, "body[*].customer"},
		{"*", "body.customer", `"Customer": {}, "body": ` + holder, "Customer"},
		{"*", "customer body.customer Customer", `"customer": {}, "Customer": {}, "body": ` + holder, ""},
		{"*", "customer", `"customer": ` + holder + `, "to_customer": {}`, ""},
		{"move", "customer", `"customer": {}, "body": ` + holder, ""},
	} {
		bind := map[string]string{}
		for param := range strings.FieldsSeq(c.bind) {
			bind[param] = "who"
		}
		agent := plait.Agent{Context: map[string]json.RawMessage{"who": []byte(`{}`)}, Tools: map[string]plait.ToolSettings{c.key: {Bind: bind}}}
		_, _, err := Tools(agent, []Offer{{ToolSpec: plait.ToolSpec{Name: "move", InputSchema: []byte(`{"properties": {` + c.properties + `}}`)}, Alias: "move"}})
		if c.left == "" {
			assert.NoError(t, err, c)
		} else {
			assert.ErrorContains(t, err, "move has "+c.left+", which", c)
		}
	}
}

func TestWhatAppliesWhenAskIfIsFalse(t *testing.T) {
	for keys, want := range map[string]plait.Approval{
		`{"refund": {"ask_if": "count > 1"}}`:                                 plait.ApprovalAuto,
		`{"refund": {"ask_if": "count > 1"}}, "approval": "always"`:           plait.ApprovalAuto,
		`{"refund": {"ask_if": "count > 1"}}, "approval": "deny"`:             plait.ApprovalDeny,
		`{"refund": {"ask_if": "count > 1"}, "ref*": {"approval": "always"}}`: plait.ApprovalAlways,
		`{"refund": {"ask_if": "count > 1", "effect": "read"}}`:               "",
	} {
		agent, err := guarded(t, keys)
		require.NoError(t, err)
		assert.Equal(t, want, agent.Tools[3].Policy.Approval, keys)
		assert.False(t, agent.Tools[3].Policy.Early(), keys)
	}
}

func TestSupply(t *testing.T) {
	agent := &Agent{Name: "a", Context: map[string]json.RawMessage{"id": []byte(`{"type": "integer"}`), "who": []byte(`{}`)}}
	for given, want := range map[string]string{
		`{"id": "9007199254740993", "who": "7"}`: `{"id":9007199254740993,"who":"7"}`,
		`{"id": 1}`:                              `needs the context value "who"`,
		`{"id": 1, "who": null}`:                 `needs the context value "who"`,
		`{"id": "x", "who": 1}`:                  `"id" does not fit agent a`,
		`{"id": 1, "who": 1, "role": "admin"}`:   `has no context value "role"; it has id, who`,
	} {
		if values, err := agent.Supply(ContextOf([]byte(given))); err != nil {
			assert.ErrorContains(t, err, want)
			assert.Equal(t, plait.CodeInvalidRequest, Coded(err, "").Code)
		} else {
			assert.Equal(t, want, string(EncodeContext(values)))
		}
	}
}
