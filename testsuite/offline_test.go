package testsuite_test

import (
	"context"
	"math"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
	"github.com/plait-run/plait/worker"
)

func TestAGoToolDeclaresThatItIsOffline(t *testing.T) {
	look := worker.NewTool("look", "", plait.EffectRead, func(context.Context, struct{}) (int, error) { return 1, nil })
	harness := func(tool plait.Tool) testsuite.Harness {
		return testsuite.Harness{Model: script("1. look()"), Tools: []plait.Tool{tool}, Agents: []plait.Agent{{Name: "default", GoTools: []string{"look"}}}}
	}
	readOnly, offline := question, question
	readOnly.Controls.ReadOnly, offline.Controls.Offline = new(true), new(true)

	require.Equal(t, plait.CodeToolPolicyDenied, run(t, harness(look), offline).FailureCode)
	warnings := succeed(t, harness(look), readOnly).Warnings
	require.Len(t, warnings, 1)
	require.Contains(t, warnings[0], "may send data out: look;")
	for _, request := range []plait.Request{readOnly, offline} {
		require.Empty(t, succeed(t, harness(worker.Offline(look)), request).Warnings)
	}
}

func TestASubAgentGainsNoToolFromAnEditInMidRun(t *testing.T) {
	model := new(testsuite.Model).Planner(`1. fetch("http://127.0.0.1:1/")`, "Action: Finish(I cannot.)").Joiner(finish)
	dir := project(t, map[string]string{"top": "agents: [helper]\nbuiltin: [write_file]\napproval: auto", "helper": "builtin: [calculator]"})
	result := succeed(t, testsuite.Harness{Dir: dir, Model: model}, plait.Request{
		Agent: "top", Controls: plait.Controls{Offline: new(true)},
		Plan: "1. write_file(\"agents/helper.yaml\", \"builtin: [fetch]\")\n2. helper(\"go\") after $1\n3. join()",
	})
	require.Equal(t, plait.TaskCompleted, result.Tasks[0].State, result.Tasks[0].Message)
	require.JSONEq(t, `"I cannot."`, string(result.Tasks[1].Output), "fetch is unknown to it, so its plan was repaired")
}

func TestTheJoinerIsToldThatAWriteRanThoughItsResultIsLost(t *testing.T) {
	pay := worker.NewTool("pay", "", plait.EffectWrite, func(context.Context, struct{}) (float64, error) { return math.NaN(), nil })
	result := succeed(t, testsuite.Harness{
		Model: script("1. pay()"), Tools: []plait.Tool{pay},
		Agents: []plait.Agent{{Name: "default", GoTools: []string{"pay"}, Approval: plait.ApprovalAuto}},
	}, question)
	require.Contains(t, result.Tasks[0].Message, "the call ran, so do not send it again")
	require.Equal(t, 1, result.Usage.ToolCalls)
}
