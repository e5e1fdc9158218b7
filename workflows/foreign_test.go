package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/testsuite"
)

// foreign offers an activity on another task queue as the tool score. Its
// calls have the activity's id as their idempotency key.
func (r *rig) foreign(effect plait.Effect) *testsuite.Tool {
	tool := testsuite.NewTool("score", effect, "x").Does(echo)
	r.agent.Activities = map[string]plait.ActivityTool{"score": {TaskQueue: "ml", InputSchema: tool.ToolSpec.InputSchema, Effect: effect}}
	r.activities["score"] = func(ctx context.Context, arguments json.RawMessage) (json.RawMessage, error) {
		info := activity.GetInfo(ctx)
		if info.TaskQueue != "ml" {
			return nil, errors.New("wrong task queue")
		}
		return tool.Call(plait.WithIdempotencyKey(ctx, info.ActivityID), arguments)
	}
	return tool
}

func TestAnActivityGetsItsArgumentsInline(t *testing.T) {
	large := `"` + strings.Repeat("x", 1<<20) + `"`
	r := newRig(t, `1. get(1)`, `2. score($1)`, `3. put($2)`, `4. score([$1, $1])`)
	score := r.foreign(plait.EffectRead)
	r.get.Returns(json.RawMessage(large))
	result := r.succeeds(nil)
	require.Equal(t, "completed completed completed failed:invalid_arguments", states(result))
	require.True(t, sent(score) == large && sent(r.put) == large)
	require.Contains(t, result.Tasks[3].Message, "at most 1.5 MiB")
}

func TestWhatAnActivitysFailureLeadsTo(t *testing.T) {
	timeout := func(kind enumspb.TimeoutType) error { return temporal.NewTimeoutError(kind, nil) }
	flaky, late := errors.New("try again"), timeout(enumspb.TIMEOUT_TYPE_START_TO_CLOSE)
	for name, c := range map[string]struct {
		effect plait.Effect
		err    error
		calls  int
		want   string
	}{
		"a read is retried":               {plait.EffectRead, flaky, 2, "completed"},
		"after a timeout too":             {plait.EffectIdempotent, late, 2, "completed"},
		"unless it says not to":           {plait.EffectRead, temporal.NewNonRetryableApplicationError("no", "", nil), 1, "failed:tool_error"},
		"a write's error is final":        {plait.EffectWrite, flaky, 1, "failed:tool_error"},
		"a write's silence is doubt":      {plait.EffectWrite, late, 1, "failed:outcome_unknown"},
		"only the outermost error counts": {plait.EffectRead, fmt.Errorf("its own call: %w", temporal.NewCanceledError()), 2, "completed"},
		"for a write too":                 {plait.EffectWrite, fmt.Errorf("its own call: %w", timeout(enumspb.TIMEOUT_TYPE_SCHEDULE_TO_START)), 1, "failed:tool_error"},
		"a write that a shutdown cut off": {plait.EffectWrite, temporal.NewApplicationError("stopping", "WorkerShutdown"), 1, "failed:outcome_unknown"},
		"a read that one did":             {plait.EffectRead, temporal.NewApplicationError("stopping", "WorkerShutdown"), 2, "completed"},
		"no worker":                       {plait.EffectWrite, timeout(enumspb.TIMEOUT_TYPE_SCHEDULE_TO_START), 1, "failed:attempts_exhausted"},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, `1. score(1)`)
			r.request.Interactive = false
			score := r.foreign(c.effect).Returns(c.err, 7)
			result := r.succeeds(nil)
			require.Equal(t, c.want, states(result))
			require.Len(t, score.Calls(), c.calls)
			require.Len(t, call(t, result, "task-1").Attempts, c.calls)
			require.Len(t, score.Calls()[0].IdempotencyKey, 32)
			require.Equal(t, score.Calls()[0], score.Calls()[c.calls-1])
		})
	}
}

func TestAWriteWhoseActivityPanicsIsInDoubt(t *testing.T) {
	r := newRig(t, `1. score(1)`)
	r.request.Interactive = false
	r.foreign(plait.EffectWrite).Does(func(context.Context, json.RawMessage) (any, error) { panic("scripted") })
	require.Equal(t, "failed:outcome_unknown", states(r.succeeds(nil)))
}

func TestAnActivityStopsAtTheTransportBudget(t *testing.T) {
	r := newRig(t, `1. score(1)`)
	r.request.Interactive = false
	score := r.foreign(plait.EffectRead).Returns(errors.New("try again"))
	require.Equal(t, "failed:attempts_exhausted", states(r.succeeds(nil)))
	require.Len(t, score.Calls(), 6)
}

func TestAnActivityThatNoWorkerTakesPausesForARetry(t *testing.T) {
	r := newRig(t, `1. score(1)`)
	r.foreign(plait.EffectWrite).Returns(temporal.NewTimeoutError(enumspb.TIMEOUT_TYPE_SCHEDULE_TO_START, nil), 7)
	result := r.succeeds(func() {
		require.Contains(t, r.asked("task-1").Prompt, `task queue "ml"`)
		r.send(plait.SignalRetry, `{"step":"task-1","expected_failed_attempt":1}`)
	})
	require.Equal(t, "completed", states(result))
}

func TestLargeArgumentsAreSpreadOverHistories(t *testing.T) {
	r := newRig(t, `1. get(1)`, `2. score($1) for $item in `+numbers(6))
	r.get.Returns(strings.Repeat("x", 1<<20))
	var perHistory [6]atomic.Int32
	r.foreign(plait.EffectRead).Does(func(context.Context, json.RawMessage) (any, error) { return perHistory[r.histories].Add(1), nil })
	require.Equal(t, 6, r.succeeds(nil).Tasks[1].Loop.Completed)
	require.EqualValues(t, 3, perHistory[1].Load())
}

func TestResultsThatArriveTogetherFitOneWorkflowTask(t *testing.T) {
	const calls = 200
	r := newRig(t, `1. score($item) for $item in `+numbers(calls))
	r.agent.Controls.Concurrency = new(calls)
	r.foreign(plait.EffectRead).Returns(strings.Repeat("x", 8000))
	var inline atomic.Int32
	saving := r.stall()
	r.activities[protocol.ActivitySave] = func(ctx context.Context, input protocol.SaveInput) (protocol.Value, error) {
		inline.Add(int32(input.Inline))
		return protocol.Inline(1), saving.wait(ctx)
	}
	r.fails(plait.CodeCancelled, func() {
		saving.reached(calls)
		require.Less(t, int(inline.Load()), 5<<20/4)
		r.send(plait.SignalCancel, `{}`)
		saving.release()
	})
}
