package workflows_test

import (
	"context"
	"encoding/json"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
)

// The lengths at which a history is due to end, and must.
const due, urgent = 4000, 30_000

// slowly makes a rig whose first step stalls, beside a question and a step that follows its answer.
func slowly(t *testing.T, kind string) (*rig, *stall) {
	r := newRig(t, "1. "+map[string]string{"read": "get(1)", "write": "put(1)", "model": `llm("hi")`, "activity": "score(1)"}[kind],
		`2. ask_user("a?")`, `3. ask_user($2)`)
	r.agent.Retry.MaxAttempts, r.agent.Controls.Streaming = 1, new(false)
	slow := r.stall()
	r.get.Does(slow.tool)
	r.put.Does(slow.tool)
	r.foreign(plait.EffectRead).Does(slow.tool)
	r.model.Always(plait.RoleLLM, testsuite.Sequence(slow.reply, testsuite.Text("hello")))
	return r, slow
}

func TestASlowCallPutsOffTheHandOver(t *testing.T) {
	for _, kind := range []string{"read", "write", "model", "activity"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			r, slow := slowly(t, kind)
			result := r.succeeds(func() {
				slow.reached(1)
				r.asked("task-2")
				r.lengthen(due)
				r.answer("task-2", "a")
				r.answer("task-3", "b")
				require.Equal(t, 1, r.histories)
				slow.release()
			})
			require.Equal(t, "completed completed completed", states(result))
			require.EqualValues(t, 1, slow.arrived.Load())
		})
	}
}

func TestAHistoryThatMustEndCutsACallOffOnceAndAtNoCost(t *testing.T) {
	for _, kind := range []string{"read", "model", "activity"} {
		t.Run(kind, func(t *testing.T) {
			t.Parallel()
			r, slow := slowly(t, kind)
			result := r.succeeds(func() {
				slow.reached(1)
				r.lengthen(urgent)
				slow.reached(2)
				require.Equal(t, 2, r.histories)
				r.lengthen(urgent)
				r.sleep(3 * time.Second)
				require.Equal(t, 2, r.histories)
				slow.release()
				r.until(func() bool { return r.histories == 3 && r.status().Agent != "" })
				r.answer("task-2", "a")
				r.answer("task-3", "b")
			})
			require.Equal(t, "completed completed completed", states(result))
			require.EqualValues(t, 2, slow.arrived.Load())
			require.Len(t, call(t, result, "task-1").Attempts, 1)
		})
	}
}

func TestAHistoryThatMustEndWaitsForAWrite(t *testing.T) {
	t.Parallel()
	r, slow := slowly(t, "write")
	result := r.succeeds(func() {
		slow.reached(1)
		r.lengthen(50_000)
		r.sleep(3 * time.Second)
		require.Equal(t, 1, r.histories)
		slow.release()
		r.until(func() bool { return r.histories == 2 && r.status().Agent != "" })
		r.answer("task-2", "a")
		r.answer("task-3", "b")
	})
	require.Equal(t, "completed completed completed", states(result))
	require.Equal(t, "1", sent(r.put))
}

func TestAHistoryThatMustEndWaitsForOneAttemptAndNotItsRetries(t *testing.T) {
	r := newRig(t, `1. put(1)`)
	slow := r.stall()
	r.put.ToolSpec.Effect = plait.EffectIdempotent
	r.put.Does(func(ctx context.Context, arguments json.RawMessage) (any, error) {
		if len(r.put.Calls()) > 1 {
			return echo(ctx, arguments)
		}
		_ = slow.wait(ctx)
		return nil, &plait.TransportError{RetryAfter: time.Minute}
	})
	result := r.succeeds(func() {
		slow.reached(1)
		r.lengthen(urgent)
		slow.release()
		r.until(func() bool { return r.histories == 2 })
		require.Len(t, r.put.Calls(), 1)
	})
	require.Len(t, call(t, result, "task-1").Attempts, 2)
	require.GreaterOrEqual(t, call(t, result, "task-1").TotalTime, time.Minute)
}

func TestASubAgentThatFillsTheHistoryFailsOnlyItsTask(t *testing.T) {
	r, _ := delegate(t, `1. ask_user("a?")`)
	result := r.succeeds(func() {
		r.asked("task-1/task-1")
		r.lengthen(45_000)
	})
	require.Equal(t, "failed:tool_error", states(result))
	require.Contains(t, result.Warnings[0], "history is nearly full")
	require.Equal(t, 2, r.histories)
}
