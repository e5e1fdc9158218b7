package activities_test

import (
	"encoding/json"
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

func TestARejectionIsAnAnswerAndNotAnError(t *testing.T) {
	r := newRig(t, plait.Agent{Builtin: []string{"fetch"}})
	for code, request := range map[plait.Code]plait.Request{
		plait.CodeInvalidRequest:   {},
		plait.CodePlanInvalid:      {Plan: "1. nothing()\n2. join()"},
		plait.CodeToolPolicyDenied: {Input: "q", Controls: plait.Controls{Offline: new(true)}},
		plait.CodeSpecChanged:      {Input: "q", Pins: plait.Pins{SpecDigest: "sha256:old"}},
	} {
		rejection := r.admit(request).Rejection
		require.NotNil(t, rejection, code)
		assert.Equal(t, code, rejection.Code)
	}
}

func TestOneFailureOfTheStoreRejectsNoRequest(t *testing.T) {
	r := newRig(t, plait.Agent{}, newProbe(read, nil))
	r.disk.full = true
	_, err := r.env.ExecuteActivity(protocol.ActivityAdmit, json.RawMessage(`{"agent":"a","input":"q"}`), protocol.AdmitInput{})
	var failure *temporal.ApplicationError
	require.ErrorAs(t, err, &failure)
	assert.Contains(t, failure.Message(), "no space left")
	assert.False(t, failure.NonRetryable())
}

func TestASubAgentOfAnOfflineRunIsOffline(t *testing.T) {
	r := newRig(t, plait.Agent{}, newProbe(read, nil))
	parent := &protocol.Parent{Depth: 1, Run: r.admit(plait.Request{Input: "q"}).Run}
	admit := func() *plait.Error {
		return run[protocol.AdmitOutput](r, protocol.ActivityAdmit, json.RawMessage(`{"agent":"a","input":"q"}`), protocol.AdmitInput{Parent: parent}).Rejection
	}
	require.Nil(t, admit())
	parent.Offline = true
	require.NotNil(t, admit())
	assert.Equal(t, plait.CodeToolPolicyDenied, admit().Code)
}

func TestARunStartsWithABoundedListOfWarnings(t *testing.T) {
	tools := []plait.Tool{newProbe(read, nil)}
	for i := range 12 {
		tools = append(tools, &probe{ToolSpec: plait.ToolSpec{Name: fmt.Sprintf("bad%02d", i), InputSchema: json.RawMessage(`{"type":"strng"}`)}})
	}
	r := newRig(t, plait.Agent{}, tools...)
	admission := unpack(r, r.admit(plait.Request{Input: "q", Controls: plait.Controls{ReadOnly: new(true)}}).Admission)
	assert.Len(t, admission.Tools, 1)
	require.Len(t, admission.Warnings, 11)
	assert.Contains(t, admission.Warnings[0], "may send data out: probe;")
	assert.Contains(t, admission.Warnings[1], "tool bad00 is not offered")
	assert.Equal(t, "and 3 more, which `plait check a` lists", admission.Warnings[10])
}

func TestHistoryGetsTheAgentWithoutItsWiring(t *testing.T) {
	r := newRig(t, plait.Agent{Instructions: "Be brief.", Hooks: plait.Hooks{RunEnd: []string{"notify", "hunter2"}}})
	admitted := r.admit(plait.Request{Input: "q"})
	assert.Contains(t, string(admitted.Agent), "Be brief.")
	assert.NotContains(t, string(admitted.Agent), "hunter2")
	assert.Equal(t, []string{protocol.HookRunEnd}, unpack(r, admitted.Admission).Hooks)
}
