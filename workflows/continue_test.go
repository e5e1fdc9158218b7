package workflows_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/testsuite"
)

// lengthen makes the history this many events long, and has the run notice.
func (r *rig) lengthen(events int) {
	r.env.SetCurrentHistoryLength(events)
	r.env.SignalWorkflow(protocol.SignalProgress, protocol.Progress{})
	r.sleep(0)
}

// continued makes the history long, calls meanwhile, and waits for the next history to be ready.
func (r *rig) continued(meanwhile ...func()) {
	r.Helper()
	before := r.histories
	r.lengthen(4000)
	for _, f := range meanwhile {
		f()
	}
	r.until(func() bool { return r.histories > before && r.status().Agent != "" })
}

func TestOpenAsksAndCommandsSurviveContinueAsNew(t *testing.T) {
	bothWays(t, func(r *rig) {
		heard := r.hooks(nil)
		r.model.Queue(plait.RoleLLM, modelError(plait.ReasonPermanent)).LLM("hello")
		r.agent.Controls.Streaming, r.agent.Approval, r.request.Approval = new(false), plait.ApprovalAuto, plait.ApprovalAsk
		result := r.succeeds(func() {
			r.reaches("waiting waiting waiting planned")
			r.send(plait.SignalAnswer, `{"step":"task-2.2","approve":true,"request_id":"x"}`)
			before := r.status()
			r.continued()
			r.continued()
			after := r.status()
			require.Equal(r, before.Waiting, after.Waiting)
			require.Equal(r, before.Tasks, after.Tasks)
			require.Equal(r, before.SchedulerEvents, after.SchedulerEvents)
			require.Equal(r, before.Usage, after.Usage)

			r.refused(plait.SignalCancel, `{"request_id":"x"}`, "applied already")
			r.answer("task-1", "a")
			r.approve("task-2.1", true)
			r.send(plait.SignalRetry, `{"step":"task-3","expected_failed_attempt":1}`)
			require.NotContains(r, []string{before.Waiting[0].AskID, before.Waiting[1].AskID}, r.asked("task-4").AskID)
			r.approve("task-4", true)
		})
		require.Equal(r, `1 2 "a"`, sent(r.put))
		require.Len(r, result.Decisions, 5)
		require.Len(r, call(r, result, "plan-1").Attempts, 1)
		require.Len(r, call(r, result, "task-3").Attempts, 2)
		require.Equal(r, []string{"run_start ", "run_end ok"}, heard())
	}, `1. ask_user("a?")`, `2. put($item) for $item in [1, 2]`, `3. llm("hi")`, `4. put($1)`)
}

func TestALoopThatIsHalfDoneGoesOnInTheNextHistory(t *testing.T) {
	r := newRig(t, `1. put($item) for $item in `+numbers(4), `2. get($1)`)
	write := r.stall()
	r.put.Does(write.tool)
	result := r.succeeds(func() {
		write.reached(1)
		r.continued(func() {
			require.Equal(t, 1, r.histories, "a history must not end with a write in flight")
			write.release()
		})
	})
	require.Equal(t, "1 2 3 4", sent(r.put))
	require.Equal(t, numbers(4), sent(r.get))
	require.Len(t, result.Calls, 7)
	require.Equal(t, 5, result.Usage.ToolCalls)
}

func TestBudgetsAndARepairSurviveContinueAsNew(t *testing.T) {
	r := newRig(t)
	r.request.Interactive, r.agent.Retry.OutputInvalidRetries = false, new(1)
	midway := r.draft(testsuite.Sequence(testsuite.Text("2. nope()"), testsuite.Tokens(7, 1)), `1. get(1)`)
	r.model.Always(plait.RolePlanner, testsuite.Sequence(testsuite.Text("1. nope()"), testsuite.Tokens(7, 1)))
	result := r.fails(plait.CodePlanInvalid, func() {
		r.reaches("completed")
		r.continued(midway.release)
	})
	attempts := call(t, result, "plan-1").Attempts
	require.Len(t, attempts, 2)
	require.Equal(t, plait.VariantRepair, attempts[1].Variant)
	require.Equal(t, plait.Usage{ModelCalls: 2, ToolCalls: 1, InputTokens: 14, OutputTokens: 2}, result.Usage)
	require.True(t, call(t, result, "task-1").Dropped)
}

func TestABackoffAndTheDeadlineKeepTheirTimesAcrossHistories(t *testing.T) {
	r := newRig(t, `1. put(1)`, `2. ask_user("a?")`)
	r.request.Controls.TimeoutSeconds = new(3600)
	r.put.Returns(&plait.TransportError{NotSent: true, RetryAfter: 5 * time.Minute}, "sent")
	result := r.fails(plait.CodeRunTimeout, func() {
		r.until(func() bool { return r.status().Usage.ToolCalls == 1 && len(r.status().Waiting) == 1 })
		r.continued()
		r.sleep(40 * time.Minute)
		r.continued()
	})
	require.InDelta(t, 5, call(t, result, "task-1").TotalTime.Minutes(), 1)
	require.InDelta(t, 60, r.env.Now().Sub(call(t, result, "plan-1").StartedAt).Minutes(), 1)
}

func TestALargeStateIsCarriedByReferenceAndNoCommandIsLost(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.agent.Approval = plait.ApprovalAsk
		r.onWorkflow = func(workflow.Context) {
			if r.histories == 1 {
				return
			}
			// It arrives while the state is being read.
			if payload := (plait.AnswerSignal{Step: "task-1.1", Approve: new(true)}); r.byUpdate {
				r.env.UpdateWorkflowNoRejection(plait.SignalAnswer, "", r.T, payload)
			} else {
				r.env.SignalWorkflow(plait.SignalAnswer, payload)
			}
		}
		result := r.succeeds(func() {
			r.reaches("waiting")
			r.continued()
			r.until(func() bool { return r.status().Usage.ToolCalls == 1 })
			r.send(plait.SignalAnswer, `{"step":"task-1","approve":false}`)
		})
		require.Equal(r, "1", sent(r.put))
		require.Len(r, result.Tasks[0].Loop.Failures, 199)
	}, `1. put($item) for $item in `+numbers(200))
}

func TestACancelThatArrivesBetweenHistoriesIsNoRejection(t *testing.T) {
	r := newRig(t, `1. get(1)`, `2. ask_user("a?")`)
	r.onWorkflow = func(ctx workflow.Context) {
		if r.histories == 2 { // a server puts it in the first workflow task
			r.env.CancelWorkflow()
			ctx.Done().Receive(ctx, nil)
		}
	}
	result := r.cancelled(func() {
		r.reaches("completed waiting")
		r.lengthen(4000)
	})
	require.Equal(t, "completed cancelled", states(result))
}

// flood sends signals that change nothing.
func (r *rig) flood(signals int) {
	for i := 1; i <= signals; i++ {
		r.env.SignalWorkflowSkippingWorkflowTask(protocol.SignalProgress, protocol.Progress{})
		if i%500 == 0 {
			r.lengthen(0)
		}
	}
}

// Temporal refuses a history's signals after the 10,000th, a sub-agent's answer among them.
func TestSignalsEndAHistoryToo(t *testing.T) {
	r := newRig(t, `1. ask_user("a?")`)
	r.succeeds(func() {
		r.asked("task-1")
		r.flood(5000)
		r.until(func() bool { return r.histories == 2 })
		r.answer("task-1", "a")
	})

	r, _ = delegate(t, `1. ask_user("a?")`)
	result := r.succeeds(func() {
		r.asked("task-1/task-1")
		r.flood(9000)
	})
	require.Equal(t, "failed:tool_error", states(result))
}
