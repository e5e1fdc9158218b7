package spec_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
)

func TestACallIsPricedByItsParts(t *testing.T) {
	agent := spec.Agent{Version: spec.Version, Prices: map[string]plait.Price{
		"p/full": {Input: 2, CachedInput: new(0.2), CacheWrite: new(2.5), Output: 10}, "p/plain": {Input: 2, Output: 10}, "p/free": {},
	}}
	tokens := plait.Tokens{Input: 1000, Cached: 700, CacheWrite: 200, Output: 100, Reasoning: 50}
	for model, want := range map[string]plait.Cost{"p/full": spec.Dollars(0.00184), "p/plain": spec.Dollars(0.003), "p/free": spec.Dollars(0), "p/other": {}} {
		require.Equal(t, want, agent.Priced(model, &tokens).Cost, model)
	}
	tokens.Cost = spec.Dollars(7)
	require.Equal(t, tokens, *agent.Priced("p/full", &tokens), "the provider's own figure comes first")
	require.Equal(t, spec.Dollars(0.000002), agent.Priced("p/full", &plait.Tokens{Input: 10, Cached: 99, CacheWrite: 99}).Cost, "parts are within the whole")
}

func TestALimitOnCostNeedsEveryPrice(t *testing.T) {
	prices := map[string]plait.Price{"p/a": {}}
	check := func(fallback, below string) error {
		agent, err := spec.Build(plait.Agent{Model: "p/a", Fallback: []string{fallback}, Prices: prices}, plait.Request{Controls: plait.Controls{MaxCostUSD: new(1.0)}}, "")
		require.NoError(t, err)
		agent.Tools = []spec.Tool{{Policy: spec.Policy{Kind: spec.KindAgent, Target: "clerk"}}}
		team := spec.Team{{Depth: 1, Name: "clerk", Agent: plait.Agent{Name: "clerk", Model: below}}}
		return agent.CheckPrices(team, func(model string) bool { return model == "own/a" })
	}
	require.NoError(t, check("own/a", ""))
	require.ErrorContains(t, check("p/b", ""), "agent_invalid: controls.max_cost_usd is set, and the model p/b")
	require.ErrorContains(t, check("p/a", "p/c"), "p/c of agent clerk")
	for _, asked := range []float64{0, 2} {
		_, err := spec.Build(plait.Agent{Controls: plait.Controls{MaxCostUSD: new(1.0)}}, plait.Request{Controls: plait.Controls{MaxCostUSD: &asked}}, "")
		require.ErrorContains(t, err, "cannot raise it")
	}
}

func TestBadChatRequestsAreRefused(t *testing.T) {
	for fields, want := range map[string]string{
		`"if_busy":"later"`:                                        `"if_busy" must be`,
		`"messages":[{"role":"tool"}]`:                             "messages[0].role",
		`"messages":[{"role":"user","content":"a"}],"session":"s"`: "only one of them",
		`"controls":{"max_cost_usd":-1}`:                           "max_cost_usd must be from 0",
	} {
		_, err := spec.ParseRequest([]byte(`{"input":"q",` + fields + "}"))
		require.ErrorContains(t, err, want)
	}
}
