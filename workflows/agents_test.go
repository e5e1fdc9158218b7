package workflows_test

import (
	"context"
	"encoding/json"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
)

// delegate makes a run that hands its question to the sub-agent helper, which
// plans the steps. Every planner and joiner call costs ten tokens.
func delegate(t *testing.T, steps ...string) (r *rig, helper *plait.Agent) {
	r = newRig(t)
	r.agent.Agents, r.others = []string{"helper"}, []plait.Agent{newAgent("helper")}
	r.plans(map[string]string{"run": `1. helper("help")`, "run/task-1": lines(steps...)})
	return r, &r.others[0]
}

// plans sets the planner's reply for each workflow id.
func (r *rig) plans(byID map[string]string) {
	cost := testsuite.Tokens(9, 1)
	r.model.Always(plait.RolePlanner, testsuite.Sequence(cost, testsuite.From(func(request plait.ModelRequest) string { return byID[request.RequestID] })))
	r.model.Always(plait.RoleJoiner, testsuite.Sequence(cost, testsuite.From(func(request plait.ModelRequest) string {
		return "Action: Finish(from " + request.RequestID + ")"
	})))
}

func TestASubAgentsAnswerAndSpendingReachItsParent(t *testing.T) {
	r, _ := delegate(t, `1. get($input)`, `2. put(2)`)
	result := r.succeeds(nil)
	require.Equal(t, `"from run/task-1"`, string(result.Tasks[0].Output))
	require.Equal(t, `"help"`, sent(r.get))
	require.Equal(t, plait.Usage{ModelCalls: 4, ToolCalls: 3, InputTokens: 36, OutputTokens: 4}, result.Usage)
}

func TestASubAgentsFailureIsAToolError(t *testing.T) {
	r, _ := delegate(t, `1. nope()`)
	r.request.Interactive = false
	result := r.succeeds(nil)
	require.Equal(t, "failed:tool_error", states(result))
	require.Contains(t, result.Tasks[0].Message, "plan_invalid")
	require.Equal(t, 5, result.Usage.ModelCalls)
}

func TestASubAgentSpendsItsParentsTokens(t *testing.T) {
	r, helper := delegate(t, `1. llm("${item}") for $item in `+numbers(9))
	r.request.Controls.MaxTokens, helper.Controls = new(100), plait.Controls{Concurrency: new(1), Streaming: new(false)}
	r.model.Always(plait.RoleLLM, testsuite.Sequence(testsuite.Tokens(40, 0), testsuite.Text("a")))
	usage := r.fails(plait.CodeTokenLimitExceeded, nil).Usage
	require.Equal(t, 100, usage.InputTokens+usage.OutputTokens)
	require.Len(t, r.model.Requests(plait.RoleLLM), 2)
}

func TestASubAgentsAsksAreSettledThroughItsParent(t *testing.T) {
	for _, byUpdate := range []bool{false, true} {
		r, helper := delegate(t, `1. ask_user("a?")`, `2. put($1)`, `3. put($item) for $item in [1, 2]`, `4. put(3)`)
		r.byUpdate, helper.Approval = byUpdate, plait.ApprovalAsk
		r.put.Returns(&plait.TransportError{}, "sent")
		r.succeeds(func() {
			require.Equal(t, "a?", r.asked("task-1/task-1").Prompt)
			r.refused(plait.SignalAnswer, `{"step":"task-1","answer":"a"}`, "these are: task-1/task-1")
			r.answer("task-1/task-1", "a")
			r.approve("task-1/task-2", true)
			require.Equal(t, plait.AskRetry, r.asked("task-1/task-2").Kind)
			r.send(plait.SignalRetry, `{"step":"task-1/task-2","expected_failed_attempt":1}`)
			r.asked("task-1/task-3.2")
			r.send(plait.SignalAnswer, `{"step":"task-1/task-3","approve":true}`)
			r.asked("task-1/task-4")
			r.send(plait.SignalApproval, `{"mode":"deny"}`)
		})
		require.Equal(t, `"a" "a" 1 2`, sent(r.put))
	}
}

func TestACancelReachesASubAgent(t *testing.T) {
	everyCancel(t, func(r *rig, cancel func()) {
		r.agent.Agents, r.others = []string{"helper"}, []plait.Agent{newAgent("helper")}
		r.plans(map[string]string{"run": `1. helper("help")`, "run/task-1": lines(`1. ask_user("a?")`, `2. put($1)`)})
		result := r.cancelled(func() { r.asked("task-1/task-1"); cancel() })
		require.Equal(r, "cancelled", states(result))
		require.Equal(r, plait.AttemptCancelled, call(r, result, "task-1").Attempts[0].Status)
		require.Equal(r, 2, result.Usage.ModelCalls)
	})
}

func TestAgentsGoThreeDeep(t *testing.T) {
	r := newRig(t)
	r.agent.Agents = []string{"main"}
	r.model.Always(plait.RolePlanner, testsuite.From(func(request plait.ModelRequest) string {
		if strings.Contains(request.System, "\nmain(") {
			return `1. main("deeper")`
		}
		return `1. ask_user("a?")`
	}))
	result := r.succeeds(func() { r.answer("task-1/task-1/task-1/task-1", "a") })
	require.Equal(t, 8, result.Usage.ModelCalls)
}

func TestARunWithASubAgentPutsOffContinueAsNew(t *testing.T) {
	r, _ := delegate(t, `1. ask_user("a?")`)
	r.succeeds(func() {
		r.asked("task-1/task-1")
		r.continued(func() {
			require.Equal(t, 1, r.histories)
			r.answer("task-1/task-1", "a")
		})
	})
}

func TestASubAgentsDeadlineRunsFromItsOwnStart(t *testing.T) {
	r, helper := delegate(t)
	helper.Controls.TimeoutSeconds = new(3600)
	r.plans(map[string]string{"run": lines(`1. ask_user("a?")`, `2. helper($1)`), "run/task-2": `1. ask_user("b?")`})
	result := r.succeeds(func() {
		r.asked("task-1")
		r.sleep(24 * time.Hour)
		r.answer("task-1", "a")
	})
	require.Contains(t, result.Tasks[1].Message, "run_timeout")
	require.InDelta(t, 60, call(t, result, "task-2").TotalTime.Minutes(), 1)
}

func TestACommandThatASubAgentRefusesIsListedAndItsAskStaysOpen(t *testing.T) {
	r, _ := delegate(t, `1. put(1)`)
	r.put.Returns(&plait.TransportError{}, "sent")
	result := r.succeeds(func() {
		r.asked("task-1/task-1")
		r.refused(plait.SignalRetry, `{"step":"task-1/task-1","expected_failed_attempt":1,"arguments":{}}`, `"x"`)
		r.asked("task-1/task-1")
		r.send(plait.SignalRetry, `{"step":"task-1/task-1","expected_failed_attempt":1,"arguments":{"x":2}}`)
	})
	require.Equal(t, "1 2", sent(r.put))
	require.Len(t, result.IgnoredSignals, 1)
	require.Equal(t, "task-1/task-1", result.IgnoredSignals[0].Step)
}

func TestASubAgentWithALongHistoryStillPassesAsksUp(t *testing.T) {
	r, helper := delegate(t)
	helper.Agents = []string{"helper"}
	r.plans(map[string]string{"run": `1. helper("a")`, "run/task-1": `1. helper("b")`, "run/task-1/task-1": lines(`1. ask_user("a?")`, `2. ask_user($1)`)})
	var infos []*workflow.Info
	r.onWorkflow = func(ctx workflow.Context) { infos = append(infos, workflow.GetInfo(ctx)) }
	r.succeeds(func() {
		r.asked("task-1/task-1/task-1")
		// Only the top run's length can be set, so the middle one gets a copy.
		r.env.SetCurrentHistoryLength(30_000)
		long := *infos[0]
		r.env.SetCurrentHistoryLength(0)
		long.WorkflowExecution, long.ParentWorkflowExecution = infos[1].WorkflowExecution, infos[1].ParentWorkflowExecution
		*infos[1] = long
		r.answer("task-1/task-1/task-1", "a")
		r.answer("task-1/task-1/task-2", "b")
	})
	require.Len(t, infos, 4, "the middle run continued as new")
}

func TestASubAgentsReportsAreFewAndSmall(t *testing.T) {
	const calls = 150
	r, helper := delegate(t, `1. llm("${item}") for $item in `+numbers(calls), `2. get(1) after $1`, `3. put($2) for $item in `+numbers(30))
	helper.Approval, helper.Controls.Concurrency = plait.ApprovalAsk, new(1)
	r.get.Returns(strings.Repeat("x", 8000))
	r.model.Always(plait.RoleLLM, testsuite.Sequence(testsuite.Tokens(10, 0), testsuite.Text("a")))
	result := r.succeeds(func() {
		reports := map[int]bool{}
		r.until(func() bool {
			status := r.status()
			reports[status.Usage.ModelCalls] = true
			return len(status.Waiting) > 0
		})
		require.Less(t, len(reports), calls*2/3)
		require.Less(t, len(r.status().Waiting), 20)
		r.send(plait.SignalAnswer, `{"step":"task-1/task-3","approve":true}`)
	})
	require.Equal(t, calls+4, result.Usage.ModelCalls)
	require.Len(t, r.put.Calls(), 30)
}

func TestAModeThatChangesAsASubAgentStartsReachesIt(t *testing.T) {
	r, _ := delegate(t, `1. ask_user("a?")`, `2. put($1)`)
	r.onHistory = func() {
		deny := sync.OnceFunc(func() { r.env.SignalWorkflow(plait.SignalApproval, plait.ApprovalSignal{Mode: plait.ApprovalDeny}) })
		r.env.SetOnLocalActivityCompletedListener(func(*activity.Info, converter.EncodedValue, error) { deny() })
	}
	r.succeeds(func() { r.answer("task-1/task-1", "a") })
	require.Empty(t, r.put.Calls())
}

func TestParallelSubAgentsShareMaxTasks(t *testing.T) {
	r, _ := delegate(t)
	r.agent.Controls.MaxTasks = new(5)
	r.get.Does(func(ctx context.Context, _ json.RawMessage) (any, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	})
	steps := `1. get($item) for $item in [1, 2]`
	r.agent.Tools = map[string]plait.ToolSettings{"helper": {Parallel: new(true)}}
	r.plans(map[string]string{"run": lines(`1. helper("a")`, `2. helper("b")`), "run/task-1": steps, "run/task-2": steps})
	require.Contains(t, r.fails(plait.CodeTaskLimitExceeded, nil).Message, "more than 5 tasks")
}
