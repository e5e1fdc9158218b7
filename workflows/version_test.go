package workflows_test

import (
	"context"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/mock"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	temporaltest "go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/testsuite"
	"github.com/plait-run/plait/workflows"
)

func TestTasksAndCallsKeepTheirRound(t *testing.T) {
	r := newRig(t, `1. get(1)`, `2. get(2) if 1 > 2`)
	r.model.Planner(lines(`4. ask_user("a?")`)).Queue(plait.RoleJoiner, testsuite.Text("Thought: more.\nAction: Replan(more)"))
	result := r.succeeds(func() {
		r.asked("task-4")
		r.continued()
		for i, round := range []int{1, 1, 2} { // the query infers nothing
			require.Equal(t, round, r.status().Tasks[i].Round)
		}
		r.answer("task-4", "a")
	})
	for step, round := range map[string]int{"plan-1": 1, "task-1": 1, "join-1": 1, "replan-2": 2, "task-4": 2, "join-2": 2} {
		require.Equal(t, round, call(t, result, step).Round, step)
	}
}

func TestARunKeepsItsVersionInItsHistoriesAndSubAgents(t *testing.T) {
	for _, first := range []bool{true, false} {
		r, _ := delegate(t)
		r.plans(map[string]string{"run": lines(`1. ask_user("a?")`, `2. helper($1)`), "run/task-2": `1. get(1)`})
		var child plait.Result
		r.onHistory = func() {
			if first && r.histories == 1 {
				r.env.OnGetVersion(mock.Anything, workflow.DefaultVersion, workflow.Version(protocol.LatestVersion)).Return(workflow.DefaultVersion)
			}
			r.env.SetOnChildWorkflowCompletedListener(func(_ *workflow.Info, result converter.EncodedValue, _ error) { require.NoError(t, result.Get(&child)) })
		}
		r.succeeds(func() {
			r.asked("task-1")
			r.continued()
			r.answer("task-1", "a")
		})
		require.Equal(t, first, strings.HasPrefix(string(r.carry.State.Whole), `{"version":1,`), "the first release carries on only its own runs")
		require.Equal(t, first, child.Tasks[0].Round == 0)
	}
}

// The test environment ends a workflow that panics, where a server offers its task again.
func TestANewerStateFailsOnlyTheWorkflowTask(t *testing.T) {
	for want, carry := range map[string]protocol.Carry{
		"has version":  {Version: protocol.LatestVersion + 1, State: new(protocol.Packed[json.RawMessage])},
		"has format 3": {State: &protocol.Packed[json.RawMessage]{Whole: json.RawMessage(`{"tasks":"another shape","version":3}`)}},
	} {
		env := new(temporaltest.WorkflowTestSuite).NewTestWorkflowEnvironment()
		workflows.Register(env)
		env.SetContinuedExecutionRunID("the last")
		env.ExecuteWorkflow(plait.WorkflowType, json.RawMessage("null"), &carry)
		var panicked *temporal.PanicError
		require.ErrorAs(t, env.GetWorkflowError(), &panicked)
		require.ErrorContains(t, panicked, want)
	}
}

func TestAChoreWaitsForANewerWorker(t *testing.T) {
	r := newRig(t, `1. get(1)`)
	r.hooks(nil)
	refusals := 0
	r.activities[protocol.ActivityHook] = func(ctx context.Context, _ protocol.HookInput) (string, error) {
		if refusals++; refusals <= 20 { // more than a chore's attempts
			return "", temporal.NewApplicationError("too old", protocol.NewerType)
		}
		return "ran " + activity.GetInfo(ctx).ActivityType.Name, nil
	}
	require.Equal(t, "ran PlaitHook ran PlaitHook", strings.Join(r.succeeds(nil).Warnings, " "))
}
