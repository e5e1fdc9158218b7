package workflows_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

func TestARetryHasFreshBudgetsAndItsNumbersGoOn(t *testing.T) {
	bothWays(t, func(r *rig) {
		broken := &plait.TransportError{}
		r.agent.Retry.TransportRetries = new(1)
		r.get.Returns(broken, broken, broken, broken, "at last")
		r.model.LLM("goes on")
		result := r.succeeds(func() {
			r.reaches("waiting completed")
			require.Equal(r, 2, r.asked("task-1").FailedAttempt)
			r.send(plait.SignalRetry, `{"step":"task-1","expected_failed_attempt":2}`)
			require.Equal(r, 4, r.asked("task-1").FailedAttempt)
			r.refused(plait.SignalRetry, `{"step":"task-1","expected_failed_attempt":2}`, "at attempt 4, not 2")
			r.send(plait.SignalRetry, `{"step":"task-1","expected_failed_attempt":4}`)
		})
		require.Equal(r, `"at last"`, string(result.Tasks[0].Output))
		require.Len(r, call(r, result, "task-1").Attempts, 5)
	}, `1. get(1)`, `2. llm("another branch")`)
}

func TestNewArgumentsAreValidatedAndApprovedAnew(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.agent.Approval = plait.ApprovalAsk
		r.put.Returns(&plait.TransportError{}, "sent")
		result := r.succeeds(func() {
			r.approve("task-1", true)
			paused := r.asked("task-1")
			require.Contains(r, paused.Prompt, "outcome_unknown")
			require.JSONEq(r, `{"x":1}`, string(paused.Arguments))
			r.refused(plait.SignalRetry, `{"step":"task-1","expected_failed_attempt":1,"arguments":{}}`, `"x"`)
			r.refused(plait.SignalRetry, `{"step":"task-1","expected_failed_attempt":1,"arguments":[2]}`, "object")
			r.send(plait.SignalRetry, `{"step":"task-1","expected_failed_attempt":1,"arguments":{"x":"$1"}}`)
			r.until(func() bool { return r.asked("task-1").Kind == plait.AskApproval })
			require.JSONEq(r, `{"x":"$1"}`, string(r.asked("task-1").Arguments))
			r.refused(plait.SignalAnswer, `{"step":"task-1","approve":true}`, "has asked again")
			r.approve("task-1", true)
		})
		require.Equal(r, "completed", states(result))
		require.Equal(r, `1 "$1"`, sent(r.put))
		require.NotEqual(r, r.put.Calls()[0].IdempotencyKey, r.put.Calls()[1].IdempotencyKey)
	}, `1. put(1)`)
}

func TestASkippedTaskGoesToTheJoiner(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.put.Returns(&plait.TransportError{})
		result := r.succeeds(func() {
			r.asked("task-1")
			r.send(plait.SignalRetry, `{"step":"task-1","expected_failed_attempt":1,"skip":true}`)
		})
		require.Equal(r, "failed:outcome_unknown skipped", states(result))
		require.Equal(r, "1", sent(r.put))
	}, `1. put(1)`, `2. put(2)`)
}

func TestAModelsStepPausesTooAndStartsAgainFromItsFirstModel(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.agent.Model, r.agent.Fallback = "a/first", []string{"b/second"}
		refusal := modelError(plait.ReasonPermanent)
		r.model.Queue(plait.RolePlanner, refusal, refusal).Planner("1. join()").Always(plait.RoleJoiner, refusal)
		result := r.fails(plait.CodeModelFailed, func() {
			r.asked("plan-1")
			r.refused(plait.SignalRetry, `{"step":"plan-1","expected_failed_attempt":2,"arguments":{}}`, "has no arguments")
			r.send(plait.SignalRetry, `{"step":"plan-1","expected_failed_attempt":2}`)
			r.asked("join-1")
			r.send(plait.SignalRetry, `{"step":"join-1","expected_failed_attempt":2,"skip":true}`)
		})
		require.Equal(r, "a/first", call(r, result, "plan-1").Attempts[2].Model)
		require.Equal(r, plait.CallTerminalFailure, call(r, result, "join-1").Status)
	})
}

func TestNewArgumentsForAStepThatIsDroppedMeanwhileAreRefused(t *testing.T) {
	r := newRig(t)
	saving := r.stall()
	r.activities[protocol.ActivitySave] = func(ctx context.Context, input protocol.SaveInput) (protocol.Value, error) {
		return protocol.Value{JSON: input.Data}, saving.wait(ctx)
	}
	midway := r.draft(modelError(plait.ReasonTransient), `1. llm("refused")`)
	r.model.Planner(`2. ask_user("a?")`)
	result := r.succeeds(func() {
		r.asked("task-1")
		r.send(plait.SignalRetry, `{"step":"task-1","expected_failed_attempt":1,"arguments":{"prompt":"again"}}`)
		saving.reached(1)
		midway.release()
		r.asked("task-2")
		saving.release()
		r.until(func() bool { return len(r.status().IgnoredSignals) > 0 })
		r.answer("task-2", "a")
	})
	require.Equal(t, "the step ended meanwhile", result.IgnoredSignals[0].Reason)
}
