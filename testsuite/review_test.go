package testsuite_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
)

func TestAnEditThatIsRefusedFailsTheTestWithTheReason(t *testing.T) {
	pay := testsuite.NewTool("pay", plait.EffectWrite, "cents")
	harness := testsuite.Harness{
		Agents: []plait.Agent{{Name: "a", Controls: plait.Controls{Review: new(true)}}}, Fakes: []plait.Tool{pay},
		OnAsk: func(plait.Ask) plait.Decision {
			return plait.Decision{Proceed: true, Edits: map[string]json.RawMessage{"task-1": []byte(`{"cent": 1}`)}}
		},
	}
	_, err := harness.Run(t.Context(), plait.Request{Agent: "a", Plan: "1. pay(90)\n2. finish($1)", Interactive: true})
	require.ErrorContains(t, err, `the edit of task-1: pay has no argument "cent"`)
	require.Empty(t, pay.Calls())
}

func TestArgumentsEditAnApprovalOnlyInADecisionOfThatKind(t *testing.T) {
	for kind, want := range map[plait.AskKind]string{"": `{"cents":90}`, plait.AskApproval: `{"cents":45}`} {
		pay := testsuite.NewTool("pay", plait.EffectWrite, "cents")
		succeed(t, testsuite.Harness{
			Agents: []plait.Agent{{Name: "a"}}, Fakes: []plait.Tool{pay},
			OnAsk: func(plait.Ask) plait.Decision {
				return plait.Decision{Kind: kind, Proceed: true, Arguments: []byte(`{"cents": 45}`)}
			},
		}, plait.Request{Agent: "a", Plan: "1. pay(90)\n2. finish(1)", Interactive: true})
		require.JSONEq(t, want, string(pay.Calls()[0].Arguments))
	}
}
