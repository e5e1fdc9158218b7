package workflows_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

func TestAnAnswerAppliesOnlyWhileItsStepWaits(t *testing.T) {
	bothWays(t, func(r *rig) {
		const answer = `{"step":"task-2","answer":1999}`
		first, last := r.stall(), r.stall()
		r.get.Does(first.tool)
		r.put.Does(last.tool)
		result := r.succeeds(func() {
			first.reached(1)
			r.refused(plait.SignalAnswer, answer, "task-2 is not waiting")
			first.release()
			ask := r.asked("task-2")
			require.Equal(r, plait.AskQuestion, ask.Kind)
			require.Equal(r, "Which year?", ask.Prompt)
			r.send(plait.SignalAnswer, answer)
			last.reached(1)
			r.refused(plait.SignalAnswer, answer, "task-2 is not waiting")
			last.release()
		})
		require.Equal(r, `"1999"`, sent(r.put))
		require.Equal(r, []plait.Decision{{Step: "task-2", Kind: plait.AskQuestion, Proceed: true, Answer: "1999", At: result.Decisions[0].At}}, result.Decisions)
	}, `1. get("year")`, `2. ask_user("Which ${1}?")`, `3. put($2)`)
}

func TestOfTwoAnswersAtOnceTheFirstWins(t *testing.T) {
	r := newRig(t, `1. ask_user("a?")`, `2. ask_user("b?")`)
	result := r.succeeds(func() {
		r.reaches("waiting waiting")
		r.env.SignalWorkflowSkippingWorkflowTask(plait.SignalAnswer, json.RawMessage(`{"step":"task-2","answer":"first"}`))
		r.env.SignalWorkflowSkippingWorkflowTask(plait.SignalAnswer, json.RawMessage(`{"step":"task-2","answer":"second"}`))
		r.env.SignalWorkflow(plait.SignalAnswer, json.RawMessage(`{"step":"task-1","answer":"other"}`))
	})
	require.Equal(t, `"other"`, string(result.Tasks[0].Output))
	require.Equal(t, `"first"`, string(result.Tasks[1].Output))
	require.Len(t, result.IgnoredSignals, 1)
	require.Equal(t, "task-2", result.IgnoredSignals[0].Step)
}

func TestARequestIDAppliesOnce(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.succeeds(func() {
			r.reaches("waiting waiting")
			r.refused(plait.SignalAnswer, `{"step":"task-9","answer":"a","request_id":"x"}`, "these are: task-")
			r.send(plait.SignalAnswer, `{"step":"task-1","answer":"a","request_id":"x"}`)
			r.refused(plait.SignalAnswer, `{"step":"task-2","answer":"b","request_id":"x"}`, "applied already")
			r.refused(plait.SignalCancel, `{"request_id":"x"}`, "applied already")
			r.answer("task-2", "b")
		})
	}, `1. ask_user("a?")`, `2. ask_user("b?")`)
}

func TestAMistakenCommandChangesNothing(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.agent.Approval = plait.ApprovalAsk
		r.model.Queue(plait.RoleLLM, modelError(plait.ReasonPermanent))
		result := r.fails(plait.CodeCancelled, func() {
			r.reaches("waiting waiting waiting")
			for _, c := range [][3]string{
				{plait.SignalAnswer, `"yes"`, "expected an object but got string"},
				{plait.SignalAnswer, `{"step":"task-2","aprove":true}`, `unknown field "aprove"`},
				{plait.SignalAnswer, `{"step":"task-2","approve":"true"}`, `in "approve", expected true or false but got string`},
				{plait.SignalAnswer, `{"approve":true}`, `give "step"`},
				{plait.SignalAnswer, `{"step":"task-2"}`, `one of "answer" and "approve"`},
				{plait.SignalAnswer, `{"step":"task-2","answer":"a","approve":true}`, `one of "answer" and "approve"`},
				{plait.SignalAnswer, `{"step":"task-2","answer":"yes"}`, "approve or deny it"},
				{plait.SignalAnswer, `{"step":"task-2","approve":true,"ask_id":"ask-99"}`, "send ask_id"},
				{plait.SignalAnswer, `{"step":"task-1","approve":true}`, "it needs an answer"},
				{plait.SignalAnswer, `{"step":"task-1","answer":"green"}`, "one of: Red, Blue"},
				{plait.SignalAnswer, `{"step":"task-1","answer":"` + strings.Repeat("x", plait.MaxTextBytes) + `"}`, "over 1 MiB"},
				{plait.SignalAnswer, `{"step":"task-1","answer":` + strings.Repeat("[", 64) + strings.Repeat("]", 64) + `}`, "deeper than 64"},
				{plait.SignalAnswer, `{"step":"task-3","approve":true}`, "send retry"},
				{plait.SignalAnswer, `{"step":"task-1/task-1","approve":true}`, "is not waiting"},
				{plait.SignalRetry, `{"step":"task-3"}`, "expected_failed_attempt"},
				{plait.SignalRetry, `{"step":"task-3","expected_failed_attempt":2}`, "paused at attempt 1, not 2"},
				{plait.SignalRetry, `{"step":"task-3","expected_failed_attempt":1,"skip":true,"arguments":{}}`, "not both"},
				{plait.SignalRetry, `{"step":"task-2","expected_failed_attempt":1}`, "has not failed"},
				{plait.SignalRetry, `{"step":"task-9","expected_failed_attempt":1,"arguments":{}}`, "is not waiting"},
				{plait.SignalApproval, `{"mode":"yes"}`, "mode must be"},
				{plait.SignalApproval, `null`, "mode must be"},
				{plait.SignalCancel, `{"why":"x"}`, `unknown field "why"`},
				{plait.SignalCancel, `{"request_id":"` + strings.Repeat("x", 201) + `"}`, "at most 200 bytes"},
			} {
				r.refused(c[0], c[1], c[2])
			}
			require.Len(r, r.status().Waiting, 3)
			r.send(plait.SignalAnswer, `{"step":"task-1","answer":" blue "}`)
			r.reaches("completed waiting waiting")
			r.send(plait.SignalCancel, `null`)
		})
		require.Equal(r, `"Blue"`, string(result.Tasks[0].Output))
		require.Empty(r, r.put.Calls())
	}, `1. ask_user("Colour?", choices=["Red", "Blue"])`, `2. put(1)`, `3. llm("hi")`)
}

func TestOnlyTheLatestIgnoredSignalsAreKept(t *testing.T) {
	r := newRig(t, `1. ask_user("a?")`)
	result := r.fails(plait.CodeCancelled, func() {
		r.asked("task-1")
		for i := range 300 {
			r.env.SignalWorkflow(plait.SignalAnswer, plait.AnswerSignal{Step: fmt.Sprint(i), Answer: new("a")})
		}
		r.env.SignalWorkflow(plait.SignalCancel, nil)
	})
	require.Len(t, result.IgnoredSignals, 200)
	require.Equal(t, "299", result.IgnoredSignals[199].Step)
}

func TestARunWaitsAWeekForALongAnswer(t *testing.T) {
	bothWays(t, func(r *rig) {
		const week = 7 * 24 * time.Hour
		answer := strings.Repeat("long ", 10_000)
		result := r.succeeds(func() {
			r.reaches("completed waiting planned")
			r.sleep(week)
			r.answer("task-2", answer)
		})
		require.Equal(r, `"`+answer+`"`, sent(r.put))
		require.Equal(r, answer, result.Decisions[0].Answer)
		require.Greater(r, call(r, result, "join-1").StartedAt.Sub(call(r, result, "plan-1").StartedAt), week)
	}, `1. get(1)`, `2. ask_user("a?")`, `3. put($2)`)
}

func TestAMisspeltSignalIsListed(t *testing.T) {
	r := newRig(t, `1. ask_user("a?")`)
	result := r.succeeds(func() {
		r.asked("task-1")
		r.refused("anwser", `{"step":"task-1","answer":"a"}`, "no such signal")
		r.answer("task-1", "b")
	})
	require.Equal(t, "anwser", result.IgnoredSignals[0].Signal)
	require.Equal(t, `"b"`, string(result.Tasks[0].Output))
}
