package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/testsuite"
)

func TestTheDeadlineEndsAWait(t *testing.T) {
	r := newRig(t, `1. get(1)`, `2. ask_user("a?")`)
	r.request.Controls.TimeoutSeconds = new(3600)
	heard := r.hooks(nil)
	result := r.fails(plait.CodeRunTimeout, func() {
		r.reaches("completed waiting")
		r.sleep(30 * time.Minute)
		require.Equal(t, plait.StatusRunning, r.status().Status)
	})
	require.Equal(t, "completed cancelled", states(result))
	require.Equal(t, plait.QueueClosed, call(t, result, "task-2").CancellationReason)
	require.Contains(t, heard(), "run_end error")
}

func TestTheTokenBudgetStopsTheNextCall(t *testing.T) {
	spend := func(reply testsuite.Reply) testsuite.Reply {
		return testsuite.Sequence(testsuite.Tokens(40, 10), reply)
	}
	for name, c := range map[string]struct {
		plan string
		llm  testsuite.Reply
		code plait.Code
	}{
		"a loop":                  {`1. llm("${item}") for $item in [1, 2, 3, 4]`, testsuite.Text("a"), plait.CodeTokenLimitExceeded},
		"repairs":                 {`1. llm("a", schema={"type": "array"})`, testsuite.Text("a"), plait.CodeTokenLimitExceeded},
		"transport retries":       {`1. llm("a")`, testsuite.Fail(&plait.ModelError{Reason: plait.ReasonRateLimit, RetryAfter: time.Minute}), plait.CodeTokenLimitExceeded},
		"but an answer is usable": {`1. llm("a")`, testsuite.Text("a"), ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.agent.Controls = plait.Controls{MaxTokens: new(120), Concurrency: new(1), Streaming: new(false)}
			r.model.Queue(plait.RolePlanner, spend(testsuite.Text(c.plan))).Always(plait.RoleLLM, spend(c.llm)).Always(plait.RoleJoiner, spend(testsuite.Text(finish)))
			require.Equal(t, plait.Usage{ModelCalls: 3, InputTokens: 120, OutputTokens: 30}, r.fails(c.code, nil).Usage)
			require.Len(t, r.model.Requests(), 3)
		})
	}
}

func TestFailFastStopsOtherBranches(t *testing.T) {
	r := newRig(t, `1. llm("slow")`, `2. get($item) for $item in [1]`)
	r.request.Controls = plait.Controls{FailFast: new(true), Streaming: new(false)}
	slow, failing := r.stall(), r.stall()
	r.model.Queue(plait.RoleLLM, slow.reply)
	r.get.Does(func(ctx context.Context, _ json.RawMessage) (any, error) {
		return nil, errors.Join(failing.wait(ctx), errors.New("no such row"))
	})
	result := r.fails(plait.CodeTaskFailed, func() { slow.reached(1); failing.release() })
	require.Contains(t, result.Message, "task-2.1 failed (tool_error): no such row")
	require.Equal(t, "cancelled failed:tool_error", states(result))
	require.Equal(t, plait.QueueClosed, call(t, result, "task-1").CancellationReason)
	require.Empty(t, r.model.Requests(plait.RoleJoiner))
}

func TestALoopThatWouldPassMaxTasksDoesNotStart(t *testing.T) {
	r := newRig(t, `1. get([1, 2, 3])`, `2. put($item) for $item in $1`, `3. get($item) for $item in $1 if $item > 1`)
	r.request.Controls.MaxTasks = new(3)
	require.Equal(t, "completed failed:task_limit_exceeded completed", states(r.succeeds(nil)))
	require.Empty(t, r.put.Calls())
}

func TestAWorkflowRetryPolicyIsRefused(t *testing.T) {
	r := newRig(t, `1. put(1)`)
	r.onWorkflow = func(ctx workflow.Context) { workflow.GetInfo(ctx).RetryPolicy = &temporal.RetryPolicy{} }
	require.Equal(t, plait.StatusRejected, r.fails(plait.CodeInvalidRequest, nil).Status)
}

func TestLargeValuesStayOutOfHistory(t *testing.T) {
	large := strings.Repeat("<large>", 400_000)
	r := newRig(t)
	r.request.Input, r.request.Plan = strings.Repeat("input ", 100_000), lines(`1. get($input)`, `2. put($item) for $item in $1`, `3. finish($2[0])`)
	r.get.Returns([]string{large})
	largest := 0
	r.onHistory = func() {
		measure := func(value converter.EncodedValue, err error) {
			var data json.RawMessage
			if err == nil && value.Get(&data) == nil {
				largest = max(largest, len(data))
			}
		}
		r.env.SetOnActivityCompletedListener(func(_ *activity.Info, value converter.EncodedValue, err error) { measure(value, err) })
		r.env.SetOnLocalActivityCompletedListener(func(_ *activity.Info, value converter.EncodedValue, err error) { measure(value, err) })
	}
	result := r.succeeds(nil)
	require.True(t, result.FinalAnswer == large && result.Input == r.request.Input && sent(r.put) == string(jsonx.Must(large)))
	require.Positive(t, largest)
	require.Less(t, largest, protocol.PackBytes)

	var held plait.Result
	require.NoError(t, r.env.GetWorkflowResult(&held))
	require.True(t, held.Truncated && protocol.Fits(held))
}

// The environment's history never grows, so only a rest starts the count of a workflow task's bytes again.
func TestCallsThatGoAgainShareTheBoundOnAWorkflowTask(t *testing.T) {
	const calls, attempts = 40, 6
	r := newRig(t, `1. put("`+strings.Repeat("x", 7000)+`") for $item in `+numbers(calls))
	r.request.Interactive, r.agent.Tools = false, settings{"put": {Parallel: new(true)}}
	r.put.Returns(&plait.TransportError{NotSent: true, RetryAfter: 2 * time.Millisecond})
	rests := 0
	r.onHistory = func() {
		r.env.SetOnTimerScheduledListener(func(_ string, d time.Duration) {
			if d == time.Millisecond {
				rests++
			}
		})
	}
	require.Len(t, r.succeeds(nil).Tasks[0].Loop.Failures, calls)
	require.Len(t, r.put.Calls(), calls*attempts)
	require.Positive(t, rests)
}

func TestAnIDWithNoRoomForASubAgentsIsRefused(t *testing.T) {
	h := testsuite.Harness{ID: strings.Repeat("x", 995)}
	result, err := h.Run(t.Context(), plait.Request{Input: "a question"})
	require.NoError(t, err)
	require.Equal(t, plait.CodeInvalidRequest, result.FailureCode)
}
