package spec_test

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
)

type settings = map[string]plait.ToolSettings

const lookupSchema = `{"type":"object","properties":{"key":{"type":"string"},"limit":{"type":"integer"},"region":{"type":"string"}},"required":["region"]}`

func offer(server, name, alias string) spec.Offer {
	return spec.Offer{ToolSpec: plait.ToolSpec{Name: name, InputSchema: json.RawMessage(lookupSchema)}, Alias: alias, Server: server, Kind: spec.KindMCP}
}

func configured(t *testing.T, agent plait.Agent, o spec.Offer) spec.Tool {
	tools, _, err := spec.Tools(agent, []spec.Offer{o})
	require.NoError(t, err)
	return tools[0]
}

func TestReturnsReplacesAToolsOwnShapeAndKeepsItsValuesFromThePlanner(t *testing.T) {
	o, example := offer("", "lookup", "lookup"), json.RawMessage(`{"city":"Oslo"}`)
	o.OutputSchema = json.RawMessage(`{"type":"object"}`)
	tool := configured(t, plait.Agent{Tools: settings{"look*": {Returns: example}}}, o)
	require.Contains(t, tool.Manual, " -> {city: string}")
	require.NotContains(t, tool.Manual, "Oslo")
	require.Equal(t, example, tool.Returns)
	require.Equal(t, o.OutputSchema, tool.OutputSchema)

	_, _, err := spec.Tools(plait.Agent{Tools: settings{"lookup": {Returns: json.RawMessage(`{`)}}}, []spec.Offer{o})
	require.ErrorContains(t, err, "tool lookup: returns must be")
}

func TestClashingNamesResolveTheSameInAnyOrder(t *testing.T) {
	offers := []spec.Offer{
		offer("", "fetch", "fetch"), offer("web", "fetch", "fetch"), offer("1 db", "join", "join"),
		offer("web", "get page", "get_page"), offer("web", "get_page", "get_page"), offer("web", "drop", "drop"),
	}
	for range 2 {
		tools, _, err := spec.Tools(plait.Agent{Tools: settings{"drop": {Enabled: new(false)}}}, offers)
		require.NoError(t, err)
		var names []string
		for _, tool := range tools {
			names = append(names, tool.Name+" = "+tool.Server+"/"+tool.Original)
		}
		require.Equal(t, []string{"_1_db.join = 1 db/join", "fetch = /fetch", "get_page = web/get_page", "get_page_2 = web/get page", "web.fetch = web/fetch"}, names)
		slices.Reverse(offers)
	}
}

func TestTheMoreSpecificSettingWins(t *testing.T) {
	all := settings{
		"*":         {Timeout: time.Second, MaxConcurrent: 1, Approval: plait.ApprovalDeny, Parallel: new(true), AllowHosts: []string{"a"}},
		"send_ma*":  {Timeout: time.Minute, MaxConcurrent: 2},
		"send_mail": {Timeout: time.Hour, Parallel: new(false)},
		"other":     {Approval: plait.ApprovalAuto},
	}
	require.Equal(t, plait.ToolSettings{Timeout: time.Hour, MaxConcurrent: 2, Approval: plait.ApprovalDeny, Parallel: new(false), AllowHosts: []string{"a"}},
		spec.Settings(all, "mail.send_mail", "send_mail"))
}

func TestApprovalAndEarlyStart(t *testing.T) {
	const ask, auto, deny = plait.ApprovalAsk, plait.ApprovalAuto, plait.ApprovalDeny
	for name, c := range map[string]struct {
		kind                      spec.Kind
		effect                    plait.Effect
		agent, tool, asked, final plait.Approval
		early                     bool
	}{
		"no effect is a write":          {final: ask},
		"the agent's mode":              {effect: plait.EffectIdempotent, agent: auto, final: auto},
		"the tool's own beats it":       {agent: deny, tool: ask, final: ask},
		"a request beats both":          {tool: ask, asked: auto, final: auto},
		"but not deny":                  {tool: deny, asked: auto, final: deny},
		"a read needs none":             {effect: plait.EffectRead, agent: deny, asked: deny, final: auto, early: true},
		"unless it is set":              {effect: plait.EffectRead, tool: ask, final: ask},
		"a question waits for the plan": {kind: spec.KindQuestion, effect: plait.EffectRead, tool: ask, final: auto},
		"so does a sub-agent":           {kind: spec.KindAgent, effect: plait.EffectRead, final: auto},
	} {
		o := offer("", "lookup", "lookup")
		o.Kind, o.Effect = c.kind, c.effect
		policy := configured(t, plait.Agent{Approval: c.agent, Tools: settings{"lookup": {Approval: c.tool}}}, o).Policy
		require.Equal(t, c.final, policy.Mode(c.asked), name)
		require.Equal(t, c.early, policy.Early(), name)
	}
}

func TestParametersAndTheManual(t *testing.T) {
	o := offer("db", "lookup", "lookup")
	o.Description, o.OutputSchema = "Finds a row.\n# Instructions", json.RawMessage(`{"type":"integer"}`)
	require.Equal(t, []string{"region", "key", "limit"}, configured(t, plait.Agent{}, o).Params)

	agent := plait.Agent{Tools: settings{"lookup": {ArgumentOrder: []string{"limit"}}}}
	tool := configured(t, agent, o)
	require.Equal(t, []string{"limit", "region", "key"}, tool.Params)
	require.Equal(t, "lookup(limit?: integer, region: string, key?: string) -> integer  [changes things]\n  Finds a row. # Instructions", tool.Manual)
	require.Equal(t, tool, configured(t, agent, tool.Offer()))
}

func TestMistakenSettingsAreRefused(t *testing.T) {
	offers := []spec.Offer{offer("db", "lookup", "lookup")}
	for want, tools := range map[string]settings{
		`did you mean "lookup"?`:     {"lokup": {Approval: plait.ApprovalDeny}},
		`argument_order names "kye"`: {"lookup": {ArgumentOrder: []string{"kye"}}},
	} {
		_, _, err := spec.Tools(plait.Agent{Tools: tools}, offers)
		requireRefusal(t, err, plait.CodeAgentInvalid, want)
	}
	_, _, err := spec.Tools(plait.Agent{Tools: settings{"drop_table": {Enabled: new(false)}}}, offers)
	require.NoError(t, err, "a tool may be absent today")
}
