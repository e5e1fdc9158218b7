package spec

import (
	"cmp"
	"maps"
	"math"
	"slices"

	"github.com/plait-run/plait"
)

// Dollars is a known cost. It is rounded to a billionth, so that a sum does not depend on its order.
func Dollars(usd float64) plait.Cost { return plait.Cost{USD: math.Round(usd*1e9) / 1e9, Known: true} }

// Priced is a call's count with its cost: the provider's own, or else by the agent's prices.
func (a *Agent) Priced(model string, tokens *plait.Tokens) *plait.Tokens {
	if tokens == nil {
		return nil
	}
	t := *tokens
	if a.Version < VersionConversation { // a worker of the first release may replay the run
		return &plait.Tokens{Input: t.Input, Output: t.Output}
	}
	t.Cached, t.Reasoning = max(0, min(t.Cached, t.Input)), max(0, min(t.Reasoning, t.Output))
	t.CacheWrite = max(0, min(t.CacheWrite, t.Input-t.Cached))
	switch price, listed := a.Prices[model]; {
	case t.Cost.Known && t.Cost.USD >= 0 && t.Cost.USD <= MaxDollars:
		t.Cost = Dollars(t.Cost.USD)
	case listed:
		input := float64(max(0, t.Input-t.Cached-t.CacheWrite))*price.Input +
			float64(t.Cached)*first(price.Input, price.CachedInput) + float64(t.CacheWrite)*first(price.Input, price.CacheWrite)
		t.Cost = Dollars((input + float64(max(0, t.Output))*price.Output) / 1e6)
	default:
		t.Cost = plait.Cost{}
	}
	return &t
}

// InheritPrices puts the agent's prices under those of the one above, whose limit they count against.
func (a *Agent) InheritPrices(above *Agent) {
	prices := map[string]plait.Price{}
	maps.Copy(prices, a.Prices)
	maps.Copy(prices, above.Prices)
	a.Prices = prices
}

// CheckPrices rejects a limit on cost that some model of the agent, or of its team, would
// escape. reports says whether a model's provider gives the cost itself.
func (a *Agent) CheckPrices(team Team, reports func(model string) bool) error {
	return a.checkPrices(team, reports, false)
}

func (a *Agent) checkPrices(team Team, reports func(string) bool, limited bool) error {
	limited = limited || a.Controls.MaxCostUSD > 0
	models := slices.Concat(a.Models(plait.RolePlanner), a.Models(plait.RoleJoiner))
	if slices.ContainsFunc(a.Tools, func(t Tool) bool { return t.Policy.Kind == KindLLM }) {
		models = append(models, a.Model)
	}
	for _, model := range models {
		if _, listed := a.Prices[model]; limited && model != "" && !listed && !reports(model) {
			return Errorf(plait.CodeAgentInvalid, "controls.max_cost_usd is set, and the model %s of agent %s has no price; add it under prices, as {input: ..., output: ...} in dollars a million tokens",
				model, cmp.Or(a.Name, DefaultAgent))
		}
	}
	for _, t := range a.Tools {
		member := team.Find(1, t.Policy.Target)
		if t.Policy.Kind != KindAgent || member == nil {
			continue
		}
		below, err := Build(member.Agent, plait.Request{}, a.Planner.Model)
		if err == nil {
			below.Tools = member.Tools
			below.InheritPrices(a)
			err = below.checkPrices(team.Under(member), reports, limited)
		}
		if err != nil {
			return err
		}
	}
	return nil
}
