package workflows_test

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/testsuite"
)

// inRounds sets the plan of each round, by workflow id. After its last round a run finishes.
func (r *rig) inRounds(byID map[string][]string) {
	round := func(request plait.ModelRequest) (n int) {
		_, _ = fmt.Sscan(request.Step[strings.LastIndex(request.Step, "-")+1:], &n)
		return n
	}
	r.model.Always(plait.RolePlanner, testsuite.From(func(request plait.ModelRequest) string { return byID[request.RequestID][round(request)-1] }))
	r.model.Always(plait.RoleJoiner, testsuite.From(func(request plait.ModelRequest) string {
		if round(request) < len(byID[request.RequestID]) {
			return "Action: Replan(more)"
		}
		return "Action: Finish(from " + request.RequestID + ")"
	}))
}

// replanning makes a headless run with a plan for each round.
func replanning(t *testing.T, plans ...string) *rig {
	r := newRig(t)
	r.request.Interactive, r.agent.Controls.MaxReplans = false, new(5)
	r.inRounds(map[string][]string{"run": plans})
	return r
}

// helped makes a headless run whose agent, and whose sub-agent helper, can call helper.
func helped(t *testing.T, byID map[string][]string) *rig {
	r := replanning(t)
	r.agent.Agents, r.others = []string{"helper"}, []plait.Agent{newAgent("helper")}
	r.others[0].Agents = r.agent.Agents
	r.inRounds(byID)
	return r
}

// unanswered makes put give no answer the first time that it is sent x.
func (r *rig) unanswered(x string) {
	r.put.Does(func(ctx context.Context, arguments json.RawMessage) (any, error) {
		if strings.Contains(string(arguments), x) && strings.Count(sent(r.put), x) == 1 {
			return nil, &plait.TransportError{}
		}
		return echo(ctx, arguments)
	})
}

func TestALaterRoundRepeatsAWriteOnlyOnPurpose(t *testing.T) {
	r := replanning(t, lines(`1. put({"a": 5, "b": "é"})`, `2. get({"b": "\u00e9", "a": 50e-1})`), `4. put(x={"b": "é", "a": 5.0})`, `6. put($2)`, `8. put($1) again`)
	result := r.succeeds(nil)
	require.Equal(t, "completed completed failed:duplicate_write failed:duplicate_write completed", states(result))
	require.Len(t, r.put.Calls(), 2)
	require.Regexp(t, "task-1 made the same call.*again", result.Tasks[2].Message)
	require.Empty(t, call(t, result, "task-4").Attempts)

	fixed := newRig(t)
	fixed.request.Plan = result.Plan
	require.Equal(t, "completed completed completed completed completed", states(fixed.succeeds(nil)))
}

func TestWhichWritesALaterRoundMayNotRepeat(t *testing.T) {
	for name, c := range map[string]struct {
		setUp func(*rig)
		want  string
	}{
		"refused by the tool": {func(r *rig) { r.put.Returns(fmt.Errorf("no"), "yes") }, "failed:tool_error completed"},
		"idempotent":          {func(r *rig) { r.agent.Tools = map[string]plait.ToolSettings{"put": {Effect: plait.EffectIdempotent}} }, "completed completed"},
		"unanswered":          {func(r *rig) { r.unanswered("1") }, "failed:outcome_unknown failed:duplicate_write"},
		"result lost":         {func(r *rig) { r.put.Returns(strings.Repeat("x", plait.MaxResultBytes+1)) }, "failed:result_too_large failed:duplicate_write"},
		"panicked": {func(r *rig) {
			r.put.Does(func(context.Context, json.RawMessage) (any, error) { panic("scripted") })
		}, "failed:outcome_unknown failed:duplicate_write"},
		"worker lost": {func(r *rig) {
			r.activities[protocol.ActivityTask] = func(context.Context, protocol.TaskInput) (protocol.Outcome, error) {
				return protocol.Outcome{Code: plait.CodeOutcomeUnknown, Attempt: plait.Attempt{Status: plait.AttemptTimedOut, Reason: plait.ReasonTransient}}, nil
			}
		}, "failed:outcome_unknown failed:duplicate_write"},
	} {
		t.Run(name, func(t *testing.T) {
			r := replanning(t, `1. put(1)`, `3. put(1)`)
			c.setUp(r)
			require.Equal(t, c.want, states(r.succeeds(nil)))
		})
	}
}

func TestNoWriteRunsOnTheFailureOfARepeat(t *testing.T) {
	r := replanning(t, `1. put(1)`, lines(`3. put(1)`, `4. put(2) if failed($3)`))
	r.agent.Tools = map[string]plait.ToolSettings{"put": {Parallel: new(true)}}
	require.Equal(t, "completed failed:duplicate_write skipped", states(r.succeeds(nil)))
}

func TestAFileMayBeWrittenAgain(t *testing.T) {
	r := replanning(t, `1. write_file("f", "a")`, `3. write_file("f", "a")`)
	r.agent.Builtin = []string{"write_file"}
	require.Equal(t, "completed completed", states(r.succeeds(nil)))
}

func TestAForeignWriteIsNotRepeated(t *testing.T) {
	r, calls := replanning(t, `1. charge(cents=5)`, `3. charge(cents=5.0)`), 0
	r.agent.Activities = map[string]plait.ActivityTool{"charge": {TaskQueue: "shop", InputSchema: json.RawMessage(`{"type":"object"}`)}}
	r.activities["charge"] = func(json.RawMessage) (int, error) { calls++; return calls, nil }
	require.Equal(t, "completed failed:duplicate_write", states(r.succeeds(nil)))
	require.Equal(t, 1, calls)
}

func TestALoopGoesOnPastWhatIsMadeAndStopsAtWhatMayBe(t *testing.T) {
	r := replanning(t, `1. put($item) for $item in [1, 3, 7]`, `3. put($item) for $item in [1, 2, 3, 4, 7, 8]`)
	r.unanswered("7")
	var codes []string
	for _, failure := range r.succeeds(nil).Tasks[1].Loop.Failures {
		codes = append(codes, fmt.Sprint(failure.Index, failure.FailureCode))
	}
	require.Equal(t, "1 3 7 2 4", sent(r.put))
	require.Equal(t, []string{"0duplicate_write", "2duplicate_write", "4duplicate_write", "5"}, codes)
}

func TestNobodyIsAskedAboutAWriteThatWouldBeRefused(t *testing.T) {
	r := replanning(t, `1. put(1)`, `3. put(1)`, `5. put($item) for $item in [1, 2]`)
	r.request.Interactive, r.agent.Approval = true, plait.ApprovalAsk
	result := r.succeeds(func() {
		r.approve("task-1", true)
		r.asked("task-5.2")
		require.Len(t, r.status().Waiting, 1)
		r.approve("task-5.2", true)
	})
	require.Equal(t, "1 2", sent(r.put))
	require.Len(t, result.Decisions, 2)
}

func TestRepeatingAnUnknownWriteNeedsAPerson(t *testing.T) {
	r := replanning(t, `1. put(1)`, `3. put(1) again`)
	r.unanswered("1")
	result := r.succeeds(nil)
	require.Equal(t, "failed:outcome_unknown failed:approval_required", states(result))
	require.Contains(t, result.Tasks[1].Message, "needs a person")
	require.Equal(t, "1", sent(r.put))

	for _, mode := range []plait.Approval{plait.ApprovalAuto, plait.ApprovalAsk} {
		r = replanning(t, `1. put(1)`, `3. put(1) again`, `5. put(1) again`, `7. put(1) again`)
		r.unanswered("1")
		r.request.Interactive, r.request.Approval = true, mode
		result = r.succeeds(func() {
			if mode == plait.ApprovalAsk {
				r.approve("task-1", true)
			}
			r.asked("task-1")
			r.send(plait.SignalRetry, `{"step":"task-1","expected_failed_attempt":1,"skip":true}`)
			ask := r.asked("task-3")
			require.True(t, ask.Always)
			require.Contains(t, ask.Prompt, "task-1 made the same call")
			require.JSONEq(t, `{"x":1}`, string(ask.Arguments))
			r.send(plait.SignalApproval, `{"mode":"auto"}`)
			r.approve("task-3", false)
			r.approve("task-5", true)
		})
		require.Equal(t, "failed:outcome_unknown failed:denied completed completed", states(result))
	}
}

func TestAnOperatorsArgumentsCountAsThePlansDo(t *testing.T) {
	r := replanning(t, `1. put(1)`, `3. put(2)`, `5. put(1)`, `7. put(3)`)
	r.request.Interactive = true
	r.put.Returns(&plait.TransportError{}, "sent", &plait.TransportError{})
	result := r.succeeds(func() {
		for _, step := range []string{"task-1", "task-7"} {
			r.asked(step)
			r.send(plait.SignalRetry, `{"step":"`+step+`","expected_failed_attempt":1,"arguments":{"x":2}}`)
		}
	})
	require.Equal(t, "completed failed:duplicate_write failed:duplicate_write failed:duplicate_write", states(result))
	require.Contains(t, result.Tasks[3].Message, "its earlier attempt may have taken effect")
	require.Equal(t, "1 2 3", sent(r.put))
}

func TestWritesAreRememberedAcrossHistories(t *testing.T) {
	r := replanning(t, lines(`1. put(1)`, `2. ask_user("a?") after $1`), lines(`4. put(2)`, `5. ask_user("b?") after $4`), `7. put($item) for $item in [1, 2, 3]`)
	r.request.Interactive = true
	r.succeeds(func() {
		for _, step := range []string{"task-2", "task-5"} {
			r.asked(step)
			r.continued()
			r.answer(step, "a")
		}
	})
	require.Equal(t, "1 2 3", sent(r.put))
}

func TestWritesAreNotRepeatedBetweenAgents(t *testing.T) {
	r := helped(t, map[string][]string{
		"run":               {lines(`1. put(1)`, `2. helper("a") after $1`), `4. helper("a")`, `6. helper("b")`, `8. put(2)`, `10. helper("a") again`},
		"run/task-2":        {`1. put(2)`},
		"run/task-6":        {`1. helper("c")`},
		"run/task-6/task-1": {`1. put($item) for $item in [1, 2, 3]`},
		"run/task-10":       {`1. put($item) for $item in [1, 2, 3]`},
	})
	require.Equal(t, "completed completed failed:duplicate_write completed failed:duplicate_write completed", states(r.succeeds(nil)))
	require.Equal(t, "1 2 3 2", sent(r.put))
}

func TestASubAgentThatWroteNothingMayBeCalledAgain(t *testing.T) {
	r := helped(t, map[string][]string{"run": {`1. helper("a")`, `3. helper("a")`}, "run/task-1": {`1. get(1)`}, "run/task-3": {`1. get(1)`}})
	require.Equal(t, "completed completed", states(r.succeeds(nil)))
}

func TestASubAgentThatFailsSaysWhatItWrote(t *testing.T) {
	r := helped(t, map[string][]string{"run": {`1. helper("a")`}, "run/task-1": {`1. helper("b")`, "no plan"}, "run/task-1/task-1": {`1. put(1)`}})
	result := r.succeeds(nil)
	require.Equal(t, "failed:tool_error", states(result))
	require.Regexp(t, `^Writes that have taken effect: put\({"x":1}\)\. the agent helper did not answer: plan_invalid`, result.Tasks[0].Message)
}

func TestAnUnknownOutcomeRisesThroughSubAgentsThatAnswer(t *testing.T) {
	r := helped(t, map[string][]string{
		"run": {lines(`1. helper("a")`, `2. put($1)`), `4. helper("a") again`}, "run/task-1": {`1. helper("b")`}, "run/task-1/task-1": {lines(`1. put(1)`, `2. put(2)`)},
	})
	r.unanswered("2")
	result := r.succeeds(nil)
	require.Equal(t, "failed:outcome_unknown skipped failed:approval_required", states(result))
	require.Regexp(t, `may not have taken effect: put\({"x":2}\)\. Writes that have taken effect: put\({"x":1}\)\. .* answered: from run/task-1\.`, result.Tasks[0].Message)
	require.Equal(t, "1 2", sent(r.put))
}

func TestASubAgentThatIsStoppedSaysWhatItWrote(t *testing.T) {
	start := func() *rig {
		r := helped(t, map[string][]string{"run": {`1. helper("a")`}, "run/task-1": {lines(`1. put(1)`, `2. ask_user($1)`)}})
		r.request.Interactive, r.agent.Tools = true, map[string]plait.ToolSettings{"helper": {Timeout: time.Hour}}
		return r
	}
	const wrote = `Writes that have taken effect: put({"x":1}). the agent helper `
	require.Contains(t, start().succeeds(nil).Tasks[0].Message, wrote+"did not answer: run_timeout")

	r := start()
	result := r.cancelled(func() {
		r.asked("task-1/task-2")
		r.send(plait.SignalCancel, `{}`)
	})
	require.Equal(t, wrote+"was cancelled", result.Tasks[0].Message)
}

// The test environment cannot terminate a child, so this one ends with no last report.
func TestASubAgentThatVanishesLeavesItsOutcomeUnknown(t *testing.T) {
	r := helped(t, map[string][]string{"run": {`1. helper("a")`, `3. helper("a")`, `5. put(1)`, `7. put(2)`}, "run/task-1": {lines(`1. put(1)`, `2. ask_user($1)`)}})
	r.request.Interactive, r.agent.Tools = true, map[string]plait.ToolSettings{"helper": {Timeout: time.Hour}}
	var child *workflow.Info
	r.onWorkflow = func(ctx workflow.Context) { child = workflow.GetInfo(ctx) }
	result := r.succeeds(func() {
		r.asked("task-1/task-2")
		child.ParentWorkflowExecution = &child.WorkflowExecution // its reports now go to itself
	})
	require.Equal(t, "failed:outcome_unknown failed:duplicate_write failed:duplicate_write failed:duplicate_write", states(result))
	require.Contains(t, result.Tasks[3].Message, "the sub-agent of task-1 was terminated")
	require.Regexp(t, `have taken effect: put\({"x":1}\).*could not report its last writes`, result.Tasks[0].Message)
}
