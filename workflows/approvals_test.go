package workflows_test

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
)

type settings = map[string]plait.ToolSettings

func TestApprovalShowsResolvedArgumentsAndComesFirst(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.agent.Approval = plait.ApprovalAsk
		result := r.succeeds(func() {
			ask := r.asked("task-2")
			require.Equal(r, plait.Ask{Step: "task-2", AskID: ask.AskID, Kind: plait.AskApproval, Prompt: "Call put?", Tool: "put", Arguments: []byte(`{"x":7}`)}, ask)
			require.Empty(r, r.put.Calls())
			r.approve("task-2", true)
			r.approve("task-3", false)
		})
		require.Equal(r, "completed completed failed:denied skipped", states(result))
		require.Equal(r, "7", sent(r.put))
	}, `1. get(7)`, `2. put($1)`, `3. put(8)`, `4. put(9)`)
}

func TestNobodyIsAskedInAHeadlessRun(t *testing.T) {
	r := newRig(t, `1. get(1)`, `2. put(1)`, `3. ask_user("a?")`)
	r.agent.Approval, r.request.Interactive = plait.ApprovalAsk, false
	read := r.stall()
	r.get.Does(read.tool)
	result := r.succeeds(func() {
		read.reached(1)
		r.refused(plait.SignalApproval, `{"mode":"ask"}`, "headless")
		read.release()
	})
	require.Equal(t, "completed failed:approval_required failed:not_interactive", states(result))
	require.Empty(t, r.put.Calls())
}

func TestAChangeOfModeSettlesOpenApprovalsAndLaterOnes(t *testing.T) {
	for mode, want := range map[string]string{"auto": "completed completed completed", "deny": "failed:denied completed failed:denied"} {
		bothWays(t, func(r *rig) {
			r.agent.Approval, r.agent.Tools = plait.ApprovalAsk, settings{"put": {Parallel: new(true)}}
			result := r.succeeds(func() {
				r.reaches("waiting waiting planned")
				r.send(plait.SignalApproval, `{"mode":"`+mode+`"}`)
				r.answer("task-2", "a question is not an approval")
			})
			require.Equal(r, want, states(result))
		}, `1. put(1)`, `2. ask_user("a?")`, `3. put($2)`)
	}
}

func TestAChangeOfModeReachesALoopThatIsUnderWay(t *testing.T) {
	r := newRig(t, `1. put($item) for $item in [1, 2, 3]`)
	write := r.stall()
	r.put.Does(write.tool)
	result := r.succeeds(func() {
		write.reached(1)
		r.send(plait.SignalApproval, `{"mode":"ask"}`)
		write.release()
		r.approve("task-1.2", true)
		r.approve("task-1.3", false)
	})
	require.Equal(t, "[1,2,null]", string(result.Tasks[0].Output))
}

func TestDenyStopsWhatWasApprovedButNotSent(t *testing.T) {
	r := newRig(t, `1. put($item) for $item in [1, 2]`)
	r.agent.Approval = plait.ApprovalAsk
	write := r.stall()
	r.put.Does(write.tool)
	r.succeeds(func() {
		r.reaches("waiting")
		r.send(plait.SignalAnswer, `{"step":"task-1","approve":true}`)
		write.reached(1)
		r.send(plait.SignalApproval, `{"mode":"deny"}`)
		write.release()
	})
	require.Equal(t, "1", sent(r.put))
}

func TestASignalCannotLiftDeny(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.agent.Approval = plait.ApprovalDeny
		result := r.succeeds(func() {
			r.asked("task-1")
			r.refused(plait.SignalApproval, `{"mode":"auto"}`, "cannot lift")
			r.answer("task-1", "a")
		})
		require.Equal(r, "completed failed:denied", states(result))
	}, `1. ask_user("a?")`, `2. put($1)`)
}

func TestALoopsApprovalsOpenTogetherAndOneAnswerSettlesThem(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.agent.Approval = plait.ApprovalAsk
		result := r.succeeds(func() {
			r.reaches("waiting")
			require.Len(r, r.status().Waiting, 5)
			r.approve("task-1.4", false)
			require.Len(r, r.status().Waiting, 4, "a denial is of that element alone")
			r.send(plait.SignalAnswer, `{"step":"task-1","approve":true}`)
		})
		require.Equal(r, "1 2 3 5", sent(r.put))
		require.Equal(r, "[1,2,3,null,5]", string(result.Tasks[0].Output))
		require.Len(r, result.Tasks[0].Loop.Failures, 1)
		require.Equal(r, plait.CodeDenied, result.Tasks[0].Loop.Failures[0].FailureCode)
		require.Empty(r, result.Warnings)
	}, `1. put($item) for $item in [1, 2, 3, 4, 5]`)
}

func TestTheOrderOfRefusalsLeavesNoTrace(t *testing.T) {
	prompt := func(steps ...string) string {
		r := newRig(t, `1. put($item) for $item in [1, 2, 3]`)
		r.agent.Approval = plait.ApprovalAsk
		r.succeeds(func() {
			r.reaches("waiting")
			for _, step := range steps {
				r.send(plait.SignalAnswer, `{"step":"`+step+`","approve":false}`)
			}
		})
		return r.turn(plait.RoleJoiner)
	}
	require.Equal(t, prompt("task-1"), prompt("task-1.3", "task-1.2", "task-1.1"))
}

func TestAModeSentDuringAdmissionIsHeldToTheSameRules(t *testing.T) {
	for agent, want := range map[plait.Approval]string{plait.ApprovalAsk: "completed", plait.ApprovalDeny: "failed:approval_required"} {
		r := newRig(t, `1. put(1)`)
		r.request.Interactive, r.agent.Approval, r.agent.Tools = false, agent, settings{"put": {Approval: plait.ApprovalAsk}}
		r.onWorkflow = func(workflow.Context) {
			r.env.SignalWorkflow(plait.SignalApproval, plait.ApprovalSignal{Mode: plait.ApprovalAuto})
		}
		result := r.succeeds(nil)
		require.Equal(t, want, states(result))
		require.Equal(t, agent == plait.ApprovalDeny, len(result.IgnoredSignals) == 1)
	}
}

func TestAModeThatChangesWhileAnAskIsPreparedLeavesNoAsk(t *testing.T) {
	r := newRig(t, `1. put($item) for $item in [1, 2]`)
	write := r.stall()
	r.put.Does(write.tool)
	r.succeeds(func() {
		write.reached(1)
		r.send(plait.SignalApproval, `{"mode":"ask"}`)
		r.env.SetOnLocalActivityStartedListener(func(*activity.Info, context.Context, []any) {
			r.env.SignalWorkflow(plait.SignalApproval, plait.ApprovalSignal{Mode: plait.ApprovalAuto})
		})
		write.release()
	})
	require.Equal(t, "1 2", sent(r.put))
}
