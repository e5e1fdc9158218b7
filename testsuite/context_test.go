package testsuite_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
)

func TestAFakeIsBoundAndAGuardedToolNeedsNoFake(t *testing.T) {
	orders := testsuite.NewTool("orders", plait.EffectRead, "customer").Returns("none")
	agent := plait.Agent{
		Name: "a", MCPServers: map[string]plait.MCPServer{"shop": {Command: "no-such-program"}}, Context: map[string]json.RawMessage{"who": []byte(`{}`)},
		Tools: map[string]plait.ToolSettings{"orders": {Bind: map[string]string{"customer": "who"}}, "refund": {AskIf: "args.cents > 5"}},
	}
	harness := testsuite.Harness{Agents: []plait.Agent{agent}, Fakes: []plait.Tool{orders}}
	result, err := harness.Run(t.Context(), plait.Request{Agent: "a", Plan: "1. orders()\n2. finish($1)", Context: &plait.Context{"who": 7}})
	require.NoError(t, err)
	require.Equal(t, "none", result.FinalAnswer, result.Message)
	require.JSONEq(t, `{"customer": 7}`, string(orders.Calls()[0].Arguments))
}
