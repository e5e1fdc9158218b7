package workflows_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

func TestApprovingTheRestSparesACallWhoseAnswerWasIgnored(t *testing.T) {
	const refunds = `1. put($item) for $item in [90, 91]`
	for _, under := range []string{"", "task-1/"} {
		for _, ignored := range []string{
			`"approve":true,"arguments":{"y":1}`, `"approve":true,"args":{"x":1}`, `"arguments":{"x":1}`, `"approve":false,"ask_id":"ask-9"`, `"aprove":false`,
		} {
			for name, rest := range map[string]string{plait.SignalAnswer: `{"step":"` + under + `task-1","approve":true}`, plait.SignalApproval: `{"mode":"auto"}`} {
				t.Run(under+ignored+name, func(t *testing.T) {
					r := newRig(t, refunds)
					if under != "" {
						var helper *plait.Agent
						r, helper = delegate(t, refunds)
						helper.Approval = plait.ApprovalAsk
						r.agent.Tools = map[string]plait.ToolSettings{"helper": {Approval: plait.ApprovalAuto}}
					}
					r.agent.Approval = plait.ApprovalAsk
					step := under + "task-1.1"
					r.succeeds(func() {
						r.asked(under + "task-1.2")
						r.env.SignalWorkflow(plait.SignalAnswer, json.RawMessage(`{"step":"`+step+`",`+ignored+`}`))
						r.env.SignalWorkflow(name, json.RawMessage(rest))
						r.until(func() bool { return len(r.put.Calls()) > 0 || r.asked(step).Always })
						require.Empty(t, r.put.Calls())
						require.Contains(t, r.asked(step).Prompt, "An answer to this was ignored. ")
						r.send(plait.SignalAnswer, `{"step":"`+step+`","approve":true,"arguments":{"x":1}}`)
						if name == plait.SignalAnswer {
							r.until(func() bool { return len(r.status().Waiting) == 1 && r.status().Waiting[0].Step != step })
							r.send(name, rest)
						}
					})
					require.Equal(t, "1 91", sent(r.put))
				})
			}
		}
	}
}
