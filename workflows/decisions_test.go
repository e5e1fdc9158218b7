package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

func TestAnEditIsCheckedSentRecordedAndTold(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.agent.Approval = plait.ApprovalAsk
		result := r.succeeds(func() {
			ask := r.asked("task-1.1")
			for payload, reason := range map[string]string{
				`"step":"task-1.1","approve":true,"arguments":{"y":1}`:                     `no argument "y"`,
				`"step":"task-1.1","approve":true,"arguments":[1]`:                         "must be a JSON object",
				`"step":"task-1.1","approve":false,"arguments":{"x":1}`:                    "only with",
				`"step":"task-1","approve":true,"arguments":{"x":1}`:                       "is a loop",
				`"step":"task-1.1","approve":true,"drop":["task-1.1"]`:                     "are for a review",
				`"step":"task-1.1","approve":true,"by":"` + strings.Repeat("a", 201) + `"`: "at most",
			} {
				r.refused(plait.SignalAnswer, "{"+payload+"}", reason)
			}
			if !r.byUpdate { // whose sender has heard the reasons
				ask.Always, ask.Prompt = true, "An answer to this was ignored. Call put?"
			}
			require.Equal(r, ask, r.asked("task-1.1"))
			r.send(plait.SignalAnswer, `{"step":"task-1.3","approve":true}`)
			r.send(plait.SignalAnswer, `{"step":"task-1.2","approve":false,"reason":"settled by phone"}`)
			r.send(plait.SignalAnswer, `{"step":"task-1.1","approve":true,"arguments":{"x":45},"reason":"half","by":"lead"}`)
		})
		require.Equal(r, "45 3", sent(r.put))
		last := result.Decisions[2]
		require.NotZero(r, last.At)
		require.Equal(r, plait.Decision{Step: "task-1.1", Kind: plait.AskApproval, Proceed: true, Arguments: []byte(`{"x":45}`), Reason: "half", By: "lead", At: last.At}, last)
		told := r.turn(plait.RoleJoiner)
		require.Contains(r, told, "The reason given: settled by phone")
		require.Contains(r, told, `at position 0. These were used in place of the planned ones: <result>{"x":45}</result>`)
		require.Contains(r, told, "half")
		require.NotContains(r, told, "lead")
	}, `1. put($item) for $item in [1, 2, 3]`)
}

func TestAPlansOwnFinishIsNotTrustedAfterAnEdit(t *testing.T) {
	for amendment, want := range map[string]string{``: "sent 90", `,"arguments":{"x":45}`: "the answer"} {
		r := newRig(t, `1. put(90)`, `2. finish("sent 90")`)
		r.agent.Approval, r.agent.Controls.DirectFinish = plait.ApprovalAsk, new(true)
		result := r.succeeds(func() {
			r.asked("task-1")
			r.send(plait.SignalAnswer, `{"step":"task-1","approve":true`+amendment+`}`)
		})
		require.Equal(t, want, result.FinalAnswer)
	}
}

func TestAFixedPlansFinishWarnsOfAnEdit(t *testing.T) {
	for amendment, warned := range map[string]bool{`,"reason":"fine"`: false, `,"arguments":{"x":45}`: true} {
		r := newRig(t)
		r.agent.Approval, r.request.Plan = plait.ApprovalAsk, "1. put(90)\n2. finish(\"sent 90\")"
		result := r.succeeds(func() {
			r.asked("task-1")
			r.send(plait.SignalAnswer, `{"step":"task-1","approve":true`+amendment+`}`)
		})
		require.Equal(t, warned, strings.Contains(strings.Join(result.Warnings, ""), "changed the arguments of task-1"))
	}
}

func TestTheBookHasTheArgumentsThatWereSent(t *testing.T) {
	r := newRig(t, `1. put(90)`)
	r.agent.Approval, r.agent.Tools, r.byUpdate = plait.ApprovalAsk, settings{"put": {Parallel: new(true)}}, true
	r.model.Joiner(lines(`3. put(45)`, `4. put(90)`))
	result := r.succeeds(func() {
		r.asked("task-1")
		r.send(plait.SignalAnswer, `{"step":"task-1","approve":true,"arguments":{"x":45}}`)
		r.asked("task-4")
		r.refused(plait.SignalAnswer, `{"step":"task-4","approve":true,"arguments":{"x":45}}`, "would repeat task-1")
		r.approve("task-4", true)
	})
	require.Equal(t, "completed failed:duplicate_write completed", states(result))
	require.Equal(t, "45 90", sent(r.put))
}

func failOn(x string) func(context.Context, json.RawMessage) (any, error) {
	return func(ctx context.Context, arguments json.RawMessage) (any, error) {
		if string(arguments) == `{"x":`+x+`}` {
			return nil, errors.New("out of stock")
		}
		return echo(ctx, arguments)
	}
}

func TestAnApprovedCallThatIsNotSentIsNamed(t *testing.T) {
	r := newRig(t, `1. put($item) for $item in [1, 2, 3]`)
	r.agent.Approval = plait.ApprovalAsk
	r.put.Does(failOn("1"))
	result := r.succeeds(func() {
		r.reaches("waiting")
		r.send(plait.SignalAnswer, `{"step":"task-1","approve":true}`)
	})
	require.Equal(t, []string{"approved but not sent: task-1.2, task-1.3 (not run, as an earlier write in this loop did not succeed)"}, result.Warnings)

	r = newRig(t, `1. put($item) for $item in [1, 2]`)
	r.agent.Approval = plait.ApprovalAsk
	result = r.fails(plait.CodeCancelled, func() {
		r.approve("task-1.2", true)
		r.send(plait.SignalCancel, `{}`)
	})
	require.Equal(t, []string{"approved but not sent: task-1.2 (the run ended first)"}, result.Warnings)
}

func TestTheSenderHearsThatASubAgentRefusedAnEdit(t *testing.T) {
	r := newRig(t, `1. helper("go")`, `2. join()`)
	helper := newAgent("helper")
	helper.Approval, r.byUpdate = plait.ApprovalAsk, true
	r.agent.Agents, r.others = []string{"helper"}, []plait.Agent{helper}
	r.model.Planner(lines(`1. put(1)`))
	r.succeeds(func() {
		r.asked("task-1/task-1")
		r.refused(plait.SignalAnswer, `{"step":"task-1/task-1","approve":true,"arguments":{"y":2},"request_id":"a"}`, `no argument "y"`)
		r.send(plait.SignalAnswer, `{"step":"task-1/task-1","approve":true,"arguments":{"x":2},"request_id":"a"}`)
	})
	require.Equal(t, "2", sent(r.put))
}
