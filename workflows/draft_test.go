package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
)

// draft has the planner write the steps, and then wait to go on with the rest of its reply.
func (r *rig) draft(rest testsuite.Reply, steps ...string) *stall {
	midway := r.stall()
	r.model.Queue(plait.RolePlanner, testsuite.Sequence(testsuite.Text(lines(steps...)), midway.reply, rest))
	return midway
}

func TestOnlyReadsStartWhileThePlanStreams(t *testing.T) {
	r := newRig(t)
	midway := r.draft(testsuite.Text("join()"), `1. get(1)`, `2. get($1)`, `3. put(2)`, `4. ask_user("a?")`)
	r.succeeds(func() {
		r.reaches("completed completed planned planned")
		require.Empty(t, r.status().Waiting)
		midway.release()
		r.answer("task-4", "a")
	})
	require.Equal(t, "1 1", sent(r.get))
}

func TestReasoningThatEndsOnTheLastLineIsDropped(t *testing.T) {
	r := newRig(t)
	midway := r.draft(testsuite.Text(`No.</think>1. get("meant")`), `1. put("never")`)
	result := r.succeeds(func() {
		r.reaches("planned")
		midway.release()
	})
	require.Empty(t, r.put.Calls())
	require.Equal(t, `"meant"`, sent(r.get))
	require.Equal(t, "completed", states(result))
}

func TestADroppedDraftsFinishedReadsAreReused(t *testing.T) {
	second := lines(`1. get("slow")`, `2. get("new")`, `3. get("done")`)
	for name, rest := range map[string]testsuite.Reply{
		"the stream breaks":   modelError(plait.ReasonTransient),
		"the plan is invalid": testsuite.Text("4. nope()\n"),
		"it was reasoning":    testsuite.Text("</think>\n", second),
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.agent.Controls.MaxTasks = new(3)
			slow := r.stall()
			r.get.Does(func(ctx context.Context, arguments json.RawMessage) (any, error) {
				if string(arguments) == `{"x":"slow"}` && slow.arrived.Load() == 0 {
					return slow.tool(ctx, arguments)
				}
				return echo(ctx, arguments)
			})
			midway := r.draft(rest, `1. get("done")`, `2. get("slow")`, `3. put("never")`)
			r.model.Planner(second)
			result := r.succeeds(func() {
				slow.reached(1)
				r.reaches("completed running planned")
				midway.release()
			})
			require.Equal(t, "completed completed completed", states(result))
			require.Equal(t, `"done"`, string(result.Tasks[2].Output))
			require.True(t, call(t, result, "task-3").Reused)
			require.Len(t, r.get.Calls(), 4)
			require.Equal(t, 4, result.Usage.ToolCalls)
			require.Empty(t, r.put.Calls())
			require.Len(t, result.SchedulerEvents, 3*4)
			dropped := map[string]plait.CancellationReason{}
			for _, call := range result.Calls {
				if call.Dropped {
					dropped[call.Step] = call.CancellationReason
				}
			}
			require.Equal(t, map[string]plait.CancellationReason{"task-1": "", "task-2": plait.ExecutorRetired}, dropped)
		})
	}
}

func TestADroppedDraftLeavesNoFailureAndNoAsk(t *testing.T) {
	r := newRig(t)
	r.agent.Controls.FailFast = new(true)
	r.get.Returns(errors.New("no such row"), "found")
	midway := r.draft(modelError(plait.ReasonTransient), `1. get(1)`, `2. llm("refused")`)
	r.model.Planner(`1. get(1)`)
	result := r.succeeds(func() {
		r.reaches("failed:tool_error waiting")
		midway.release()
	})
	require.Equal(t, "completed", states(result))
	require.Equal(t, plait.ExecutorRetired, call(t, result, "task-2").CancellationReason)
}

func TestFailFastWaitsForThePlanToBeAccepted(t *testing.T) {
	r := newRig(t)
	r.agent.Controls.FailFast = new(true)
	r.get.Returns(errors.New("no such row"))
	r.agent.Tools = settings{"put": {Parallel: new(true)}}
	midway := r.draft(testsuite.Text("join()"), `1. get(1)`, `2. put(2)`)
	r.fails(plait.CodeTaskFailed, func() {
		r.reaches("failed:tool_error planned")
		midway.release()
	})
	require.Empty(t, r.put.Calls())
}

func TestAReadThatFollowsAWriteIsNotReused(t *testing.T) {
	r := newRig(t)
	r.get.Returns("before", "after")
	midway := r.draft(modelError(plait.ReasonTransient), `1. get("row")`)
	r.model.Planner(lines(`1. get("row")`, `2. put("row")`, `3. get("row")`))
	result := r.succeeds(func() {
		r.reaches("completed")
		midway.release()
	})
	require.True(t, call(t, result, "task-1").Reused)
	require.Equal(t, `"after"`, string(result.Tasks[2].Output))
}
