package support_test

import (
	"os"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
)

func TestRefundWaitsForApproval(t *testing.T) {
	plan, err := os.ReadFile("refund.plan")
	require.NoError(t, err)
	for _, approve := range []bool{true, false} {
		order := testsuite.NewTool("order", plait.EffectRead, "id").
			Returns(map[string]any{"id": 7, "item": "kettle", "total_cents": 4900, "email": "a@example.com"})
		refund := testsuite.NewTool("refund", plait.EffectWrite, "order", "cents").Returns(map[string]string{"receipt": "R-1"})
		notify := testsuite.NewTool("notify", plait.EffectWrite, "to", "text")
		var asked []plait.Ask
		harness := testsuite.Harness{
			AgentDir: ".", Fakes: []plait.Tool{order, refund, notify},
			Model: new(testsuite.Model).Joiner("Action: Finish(The refund was denied.)"),
			OnAsk: func(ask plait.Ask) plait.Decision {
				asked = append(asked, ask)
				return plait.Decision{Proceed: approve}
			},
		}

		result, err := harness.Run(t.Context(), plait.Request{Agent: "support", Input: "7", Plan: string(plan), Interactive: true})

		require.NoError(t, err)
		require.Len(t, asked, 1, "only the refund needs approval")
		require.JSONEq(t, `{"order": 7, "cents": 4900}`, string(asked[0].Arguments))
		if approve {
			require.Equal(t, "Refunded order 7 (receipt R-1) and told a@example.com.", result.FinalAnswer)
		} else {
			require.Equal(t, "The refund was denied.", result.FinalAnswer)
			require.Empty(t, append(refund.Calls(), notify.Calls()...))
		}
	}
}
