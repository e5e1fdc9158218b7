package access

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
)

func TestWhoMayStartWhat(t *testing.T) {
	shop := Caller{"shop", []Right{Run}, []string{"support"}}
	assert.NoError(t, shop.MayStart(plait.Request{Agent: "support"}))
	for _, request := range []plait.Request{
		{}, {Agent: "payroll"}, {Agent: "Support"}, {Agent: "other/support.yaml"},
		{Agent: "support", Approval: plait.ApprovalAuto}, {Agent: "support", Plan: "1. refund()"},
	} {
		assert.ErrorIs(t, shop.MayStart(request), ErrForbidden)
		assert.ErrorIs(t, Caller{}.MayStart(request), ErrForbidden)
		assert.NoError(t, Anyone().MayStart(request))
	}
}

func TestOnlyALimitedTokenGetsAVeiledRejection(t *testing.T) {
	busy := plait.Result{Status: plait.StatusRejected, FailureCode: plait.CodeSessionInUse, Message: "in use by run payroll-7"}
	assert.Equal(t, busy, Anyone().Veil(busy))
	assert.NotContains(t, Caller{Agents: []string{"support"}}.Veil(busy).Message, "payroll")
}

func TestADecisionLosesItsNameOnlyWhereTheRunKeepsNone(t *testing.T) {
	for refusal, want := range map[string][]string{
		`the run began under an earlier Plait, and takes no "arguments", "reason" or "by"`: {"lead", ""},
		`the run began under an earlier Plait, and takes no "by"`:                          {"lead", ""},
		`the payload is malformed: json: unknown field "by"`:                               {"lead", ""},
		`task-1 is not waiting: the payload is malformed: json: unknown field "by"`:        {"lead"},
	} {
		by, sent := "someone else", []string(nil)
		err := Runs{Caller: Caller{Name: "lead"}}.signed(&by, func() error {
			sent = append(sent, by)
			return fmt.Errorf("%w: %s", starter.ErrRefused, refusal)
		})
		assert.ErrorIs(t, err, starter.ErrRefused)
		assert.Equal(t, want, sent, refusal)
	}
}
