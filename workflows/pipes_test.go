package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

// slowFeed has get stall on "slow" and fail on "bad".
func slowFeed(r *rig) *stall {
	s := r.stall()
	r.get.Does(func(ctx context.Context, arguments json.RawMessage) (any, error) {
		switch string(arguments) {
		case `{"x":"slow"}`:
			return s.tool(ctx, arguments)
		case `{"x":"bad"}`:
			return nil, errors.New("no such thing")
		case `{"x":"none"}`:
			return nil, nil
		}
		return echo(ctx, arguments)
	})
	return s
}

func (r *rig) completes(id, elements int) {
	r.until(func() bool {
		tasks := r.status().Tasks
		return len(tasks) >= id && tasks[id-1].Loop != nil && tasks[id-1].Loop.Completed == elements
	})
}

func TestReadsStartOnEachElementAndWritesWaitForTheList(t *testing.T) {
	r := newRig(t,
		`1. get($x) for $x in ["slow", "bad", "none", "a", "b"]`,
		`2. get("${index}${x}") for $x in $1`,
		`3. get("${x}!") for $x in $2 if $x != "3a"`,
		`4. put($x) for $x in $3`,
		`5. put(unique($3))`)
	slow := slowFeed(r)
	result := r.succeeds(func() {
		r.completes(3, 1)
		require.Empty(t, sent(r.put))
		slow.release()
	})
	require.Equal(t, "completed completed completed completed skipped", states(result))
	require.JSONEq(t, `["0slow", null, null, "3a", "4b"]`, string(result.Tasks[1].Output))
	require.JSONEq(t, `["0slow!", null, null, null, "4b!"]`, string(result.Tasks[3].Output))
	require.Equal(t, &plait.Loop{Total: 3, Completed: 3}, result.Tasks[1].Loop)
	require.Equal(t, 5+3+2+2, result.Usage.ToolCalls)
}

func TestAHeadStartDoesNotChangeHowALoopFails(t *testing.T) {
	r := newRig(t, `1. get($x) for $x in [1, "slow"]`, `2. get([$x]) for $x in $1 if $x > 0`)
	slow := slowFeed(r)
	result := r.succeeds(func() {
		r.completes(2, 1)
		slow.release()
	})
	require.Equal(t, "completed failed:invalid_arguments", states(result))
	require.Nil(t, result.Tasks[1].Loop)
	require.Empty(t, result.Tasks[1].Output)
}

func TestALoopHasNoHeadStartUnlessAllLoopsFit(t *testing.T) {
	r := newRig(t, `1. get($x) for $x in [1, 2, "slow"]`, `2. put($x) for $x in $1`, `3. get([$x]) for $x in $1`)
	r.agent.Controls.MaxTasks = new(8)
	slow := slowFeed(r)
	result := r.succeeds(func() {
		r.completes(1, 2)
		slow.release()
	})
	require.Equal(t, "completed completed failed:task_limit_exceeded", states(result))
	require.NotContains(t, sent(r.get), "[")
}

func TestAPipeSurvivesContinueAsNew(t *testing.T) {
	r := newRig(t, `1. get($x) for $x in ["a", "slow", "b"]`, `2. get([$x, $index]) for $x in $1`)
	slow := slowFeed(r)
	result := r.succeeds(func() {
		r.completes(2, 2)
		r.continued(slow.release)
	})
	require.JSONEq(t, `[["a", 0], ["slow", 1], ["b", 2]]`, string(result.Tasks[1].Output))
	require.Equal(t, 6, result.Usage.ToolCalls)
}

func TestAPlanMeetsAFailure(t *testing.T) {
	r := newRig(t,
		`1. get("bad")`, `2. get("b")`, `3. get("c") if false`,
		`4. put(first($1, $3, $2))`, `5. put("rescue") if failed($1)`, `6. put("no") if failed($2) or failed($3)`,
		`7. finish($4)`)
	r.agent.Controls.FailFast, r.agent.Controls.DirectFinish = new(true), new(true)
	slowFeed(r)
	result := r.succeeds(nil)
	require.Equal(t, "failed:tool_error completed skipped completed completed skipped", states(result))
	require.Equal(t, "b", result.FinalAnswer)
}

func TestFailFastStopsAtAFailureThatNoStepWatches(t *testing.T) {
	r := newRig(t, `1. get("bad")`, `2. get($1.x) if failed($1)`, `3. put(1) if failed($1)`)
	r.agent.Controls.FailFast = new(true)
	slowFeed(r)
	require.Contains(t, r.fails(plait.CodeTaskFailed, nil).Message, "task-2 failed")
}

func TestNoWriteRunsOnAnUnknownOutcome(t *testing.T) {
	r := newRig(t, `1. put("card")`, `2. put("wire") if failed($1)`, `3. get("balance") if failed($1)`,
		`4. get($1)`, `5. put("cheque") if failed($4)`)
	r.request.Interactive = false
	r.put.Does(func(context.Context, json.RawMessage) (any, error) {
		return nil, &plait.TransportError{Err: errors.New("cut off")}
	})
	result := r.succeeds(nil)
	require.Equal(t, "failed:outcome_unknown skipped completed skipped skipped", states(result))
	require.Contains(t, result.Tasks[4].Message, "may have taken effect")
	require.Contains(t, result.Tasks[1].Message, "may have taken effect")
}
