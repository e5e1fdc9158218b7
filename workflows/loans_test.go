package workflows_test

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/testsuite"
)

// team makes a run that calls one sub-agent for each plan, all at once.
func team(t *testing.T, plans ...string) *rig {
	r, _ := delegate(t)
	r.agent.Tools = map[string]plait.ToolSettings{"helper": {Parallel: new(true)}}
	byID := map[string]string{"run": `1. helper("part ${item}") for $item in ` + numbers(len(plans))}
	for i, plan := range plans {
		byID[fmt.Sprintf("run/task-1.%d", i+1)] = plan
	}
	r.plans(byID)
	return r
}

func loop(call string, n int) string { return "1. " + call + " for $item in " + numbers(n) }

// gauge makes get take a moment, and returns the most calls that it had open at once.
func (r *rig) gauge() (most *int) {
	var mu sync.Mutex
	open, most := 0, new(0)
	count := func(n int) {
		mu.Lock()
		defer mu.Unlock()
		open += n
		*most = max(*most, open)
	}
	r.get.Does(func(context.Context, json.RawMessage) (any, error) {
		count(1)
		defer count(-1)
		time.Sleep(5 * time.Millisecond)
		return 1, nil
	})
	return most
}

func TestSubAgentsSendNoMoreWritesThanMaxTasks(t *testing.T) {
	writes := loop("put($item)", 8)
	r := team(t, writes, writes, writes, writes)
	r.agent.Controls.MaxTasks = new(20)
	require.Contains(t, r.fails(plait.CodeTaskLimitExceeded, nil).Message, "more than 20 tasks")
	require.LessOrEqual(t, len(r.put.Calls()), 16)
}

func TestOneSubAgentMayNeedMostOfTheLimits(t *testing.T) {
	r := team(t, `1. ask_user("a?")`, `1. ask_user("b?")`, loop(`llm("${item}")`, 20))
	r.agent.Controls = plait.Controls{MaxTasks: new(3 + 2 + 20), MaxTokens: new(8*10 + 20*10 + 1)}
	r.model.Always(plait.RoleLLM, testsuite.Sequence(testsuite.Tokens(10, 0), testsuite.Text("a")))
	result := r.succeeds(func() {
		r.until(func() bool { return r.status().Usage.ModelCalls == 4+20+1 }) // while the others hold their loans
		r.answer("task-1.1/task-1", "a")
		r.answer("task-1.2/task-1", "b")
	})
	require.Equal(t, 3, result.Tasks[0].Loop.Completed)
}

func TestSubAgentsShareConcurrency(t *testing.T) {
	reads := loop("get($item)", 5)
	r := team(t, reads, reads, reads)
	r.agent.Controls.Concurrency = new(2)
	most := r.gauge()
	r.succeeds(nil)
	require.Len(t, r.get.Calls(), 15)
	require.LessOrEqual(t, *most, 2)
}

func TestALoneSubAgentGetsEverySlot(t *testing.T) {
	r := team(t, loop("get($item)", 6))
	r.agent.Controls.Concurrency = new(6)
	held := r.stall()
	r.get.Does(held.tool)
	r.succeeds(func() { held.reached(6); held.release() })
}

func TestNestedSubAgentsFinishOnOneSlot(t *testing.T) {
	r, helper := delegate(t)
	r.agent.Controls.Concurrency, helper.Agents = new(1), []string{"helper"}
	plan := lines(`1. helper("deeper")`, `2. get(1)`, `3. get(2)`)
	r.plans(map[string]string{"run": plan, "run/task-1": plan, "run/task-1/task-1": plan, "run/task-1/task-1/task-1": loop("get($item)", 3)})
	most := r.gauge()
	r.succeeds(nil)
	require.Len(t, r.get.Calls(), 9)
	require.Equal(t, 1, *most)
}

func TestASubAgentThatWaitsForAPersonHoldsNoSlot(t *testing.T) {
	r, helper := delegate(t)
	r.agent.Controls.Concurrency, helper.Agents = new(1), []string{"helper"}
	r.plans(map[string]string{
		"run": lines(`1. helper("a")`, `2. put(1)`), "run/task-1": `1. helper("b")`, "run/task-1/task-1": lines(`1. ask_user("a?")`, `2. put($1)`),
	})
	r.succeeds(func() {
		r.reaches("running completed")
		r.answer("task-1/task-1/task-1", "a")
	})
	require.Equal(t, `1 "a"`, sent(r.put))
}

func TestWhatAFailedSubAgentHeldComesBack(t *testing.T) {
	r := team(t, `1. nope()`, loop("get($item)", 10))
	r.request.Interactive, r.agent.Controls = false, plait.Controls{Concurrency: new(1), MaxTasks: new(12)}
	r.succeeds(nil)
	require.Len(t, r.get.Calls(), 10)
}

func TestSubAgentsOfAnEarlierVersionBorrowNothing(t *testing.T) {
	r := team(t, loop("get($item)", 3))
	r.agent.Controls.Concurrency = new(1)
	r.onHistory = func() {
		for _, wanted := range []protocol.Version{protocol.LatestVersion, protocol.VersionFirst} { // the parent's, and the sub-agent's
			r.env.OnGetVersion(mock.Anything, workflow.DefaultVersion, workflow.Version(wanted)).Return(workflow.DefaultVersion)
		}
	}
	held := r.stall()
	r.get.Does(held.tool)
	r.succeeds(func() { held.reached(3); held.release() })
}

func TestCallsThatAreLeftDifferentLimitsShareOneStoredAgent(t *testing.T) {
	r := team(t, loop("get($item)", 3), loop("get($item)", 4))
	r.request.Interactive, r.agent.Controls = false, plait.Controls{Concurrency: new(1), MaxTasks: new(8)}
	agents := map[string]bool{}
	r.onHistory = func() {
		r.env.SetOnActivityCompletedListener(func(info *activity.Info, result converter.EncodedValue, _ error) {
			var output protocol.AdmitOutput
			if info.ActivityType.Name == protocol.ActivityAdmit && result.Get(&output) == nil {
				agents[output.Run.Agent] = true
			}
		})
	}
	r.succeeds(nil)
	require.Len(t, agents, 2)
	require.Len(t, r.get.Calls(), 3, "the second loop does not fit")
}

func TestSubAgentsShareALimitOnCost(t *testing.T) {
	calls := loop(`llm("${item}")`, 10)
	for limit, code := range map[float64]plait.Code{1: "", 0.15: plait.CodeCostLimitExceeded} {
		r := team(t, calls, calls, calls)
		r.agent.Model, r.agent.Prices = "test/m", map[string]plait.Price{"test/m": {Input: 1000, Output: 1000}} // a cent a call
		r.agent.Controls = plait.Controls{MaxCostUSD: &limit, Concurrency: new(3)}
		r.model.Always(plait.RoleLLM, testsuite.Sequence(testsuite.Tokens(10, 0), testsuite.Text("a")))
		result := r.run(nil)
		require.Equal(t, code, result.FailureCode, result.Message)
		require.Equal(t, plait.Cost{USD: float64(result.Usage.InputTokens+result.Usage.OutputTokens) / 1000, Known: true}, result.Usage.Cost)
		require.LessOrEqual(t, result.Usage.Cost.USD, min(0.38, limit+0.03))
	}
}
