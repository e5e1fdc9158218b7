package workflows_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// These tests are of the places where context, ask_if, edits and review meet.

func whys(ask plait.Ask) (list []string) {
	for _, change := range ask.Changes {
		list = append(list, strings.TrimPrefix(change.Why, "ask_if is true: "))
	}
	return list
}

// namesTheBuyer has arguments that try to set the bound parameter, or only repeat it.
var namesTheBuyer = []string{`{"buyer":"c_bob","x":2}`, `{"buyer":"c_ada","x":2}`, `{"x":{"buyer":"c_bob"}}`}

func TestAnApprovalsEditLeavesABoundParameterAlone(t *testing.T) {
	bothWays(t, func(r *rig) {
		r.bound().agent.Approval = plait.ApprovalAsk
		result := r.succeeds(func() {
			r.asked("task-1")
			for _, arguments := range namesTheBuyer {
				r.refused(plait.SignalAnswer, `{"step":"task-1","approve":true,"arguments":`+arguments+`}`, "filled in by the application")
			}
			r.send(plait.SignalAnswer, `{"step":"task-1","approve":true,"arguments":{"x":2}}`)
		})
		require.Equal(r, `{"buyer":"c_ada","x":2`, sent(r.put))
		require.JSONEq(r, `{"x":2}`, string(result.Decisions[0].Arguments))
		require.Contains(r, r.turn(plait.RoleJoiner), `<result>{"x":2}</result>`)
		require.NotRegexp(r, "buyer|c_ada", r.prompts())
	}, `1. put(1)`)
}

func TestAReviewShowsBoundParametersAndKeepsThem(t *testing.T) {
	bothWays(t, func(r *rig) {
		reviewed(r.bound()).succeeds(func() {
			require.Equal(r, `task-1{"buyer":"c_ada","x":1} task-2{"buyer":"c_ada","x":"$1"} task-3{"buyer":"c_ada","x":["$1"]}`, r.review("review-1"))
			require.Equal(r, []string{"buyer"}, r.asked("review-1").Changes[1].Bound)
			for _, arguments := range namesTheBuyer {
				for _, step := range []string{"task-1", "task-2"} {
					r.refused(plait.SignalAnswer, fmt.Sprintf(`{"step":"review-1","approve":true,"edits":{%q:%s}}`, step, arguments), "filled in by the application")
				}
			}
			r.send(plait.SignalAnswer, `{"step":"review-1","approve":true,"edits":{"task-1":{"x":5},"task-2":{"x":"$1"}}}`)
		})
		require.Equal(r, `{"buyer":"c_ada","x":5 {"buyer":"c_ada","x":5 {"buyer":"c_ada","x":[5]`, sent(r.put))
		require.NotRegexp(r, "buyer|c_ada", r.prompts())
	}, `1. put(1)`, `2. put($1)`, `3. put([$1])`)
}

func TestARetrysArgumentsAfterAReviewAreApprovedAnewAndToldWithoutTheContext(t *testing.T) {
	r := reviewed(newRig(t, `1. put(1)`).bound())
	r.unanswered(`"x":1`)
	r.succeeds(func() {
		r.approve("review-1", true)
		r.asked("task-1")
		for _, arguments := range namesTheBuyer {
			r.refused(plait.SignalRetry, `{"step":"task-1","expected_failed_attempt":1,"arguments":`+arguments+`}`, "filled in by the application")
		}
		r.send(plait.SignalRetry, `{"step":"task-1","expected_failed_attempt":1,"arguments":{"x":2}}`)
		r.until(func() bool { return r.asked("task-1").Kind == plait.AskApproval })
		require.JSONEq(t, `{"buyer":"c_ada","x":2}`, string(r.asked("task-1").Arguments))
		require.Equal(t, "No review has shown this call. Call put?", r.asked("task-1").Prompt)
		r.approve("task-1", true)
	})
	require.Len(t, r.put.Calls(), 2)
	require.Contains(t, r.turn(plait.RoleJoiner), `<result>{"x":2}</result>`)
	require.NotRegexp(t, "buyer|c_ada", r.prompts())
}

func TestNoLaterSignalOvertakesAnEdit(t *testing.T) {
	for name, payload := range map[string]string{plait.SignalAnswer: `{"step":"task-1","approve":true}`, plait.SignalApproval: `{"mode":"auto"}`} {
		r := newRig(t, `1. put($item) for $item in [90, 91, 92]`)
		r.agent.Approval = plait.ApprovalAsk
		result := r.succeeds(func() {
			r.asked("task-1.1")
			r.env.SignalWorkflow(plait.SignalAnswer, json.RawMessage(`{"step":"task-1.1","approve":true,"arguments":{"x":1}}`))
			r.env.SignalWorkflow(plait.SignalAnswer, json.RawMessage(`{"step":"task-1.3","approve":true,"arguments":{"x":3}}`))
			r.env.SignalWorkflow(name, json.RawMessage(payload))
		})
		require.Equal(t, "1 91 3", sent(r.put), name)
		require.Empty(t, result.IgnoredSignals)
	}
}

func TestAReviewStandsForAskIfAndSaysWhereItIsTrue(t *testing.T) {
	r := reviewed(newRig(t, `1. put($item) for $item in [60, 70]`, `2. put(5)`).askIf("total.x > 100"))
	r.model.Joiner(lines(`4. put(30)`, `5. put(80)`))
	result := r.succeeds(func() {
		require.Equal(t, []string{"", "total.x > 100 (total.x is 130)", "total.x > 100 (total.x is 135)"}, whys(r.asked("review-1")))
		r.send(plait.SignalAnswer, `{"step":"review-1","approve":true,"drop":["task-1.1"],"edits":{"task-1.2":{"x":20}}}`)
		r.asked("review-2")
		r.continued()
		require.Equal(t, []string{"", "total.x > 100 (total.x is 135)"}, whys(r.asked("review-2")), "only what was sent counts")
		r.approve("review-2", true)
	})
	require.Equal(t, "20 5 30 80", sent(r.put))
	require.Len(t, result.Decisions, 2)
}

func TestAnAmountThatAReviewCouldNotShowIsTestedWhenItIsKnown(t *testing.T) {
	r := reviewed(newRig(t, `1. put(60)`, `2. put($1)`, `3. put($1)`).askIf("total.x > 150"))
	r.succeeds(func() {
		require.Equal(t, []string{"", "", ""}, whys(r.asked("review-1")))
		r.approve("review-1", true)
		require.Contains(t, r.asked("task-3").Prompt, "total.x is 180")
		r.approve("task-3", false)
	})
	require.Equal(t, "60 60", sent(r.put))
}

func TestAnEditedCallCountsAsItWasSent(t *testing.T) {
	r := newRig(t, `1. put(500)`, `2. put(50)`, `3. put(60)`, `4. put(1)`).askIf("total.x > 100")
	r.succeeds(func() {
		r.asked("task-1")
		r.send(plait.SignalAnswer, `{"step":"task-1","approve":true,"arguments":{"x":40}}`)
		require.Contains(t, r.asked("task-3").Prompt, "total.x is 150")
		r.send(plait.SignalAnswer, `{"step":"task-3","approve":true,"arguments":{"x":900}}`)
		require.Contains(t, r.asked("task-4").Prompt, "total.x is 991")
		r.approve("task-4", false)
	})
	require.Equal(t, "40 50 900", sent(r.put))
}

func TestNoModeWaivesAReviewOrWhatItLeavesForLater(t *testing.T) {
	for name, settings := range map[string]plait.ToolSettings{"always": {Approval: plait.ApprovalAlways}, "true": {AskIf: "args.x > 0"}, "false": {AskIf: "args.x < 0"}} {
		for _, mode := range []plait.Approval{plait.ApprovalAsk, plait.ApprovalAuto} {
			t.Run(name+" "+string(mode), func(t *testing.T) {
				r := reviewed(newRig(t, `1. put(1)`, `2. put(2) if $1 == 1`))
				r.agent.Tools, r.request.Approval = map[string]plait.ToolSettings{"put": settings}, mode
				result := r.succeeds(func() {
					for i, step := range []string{"review-1", "task-2"} {
						r.asked(step)
						r.send(plait.SignalApproval, `{"mode":"auto"}`)
						require.Len(t, r.put.Calls(), i)
						r.approve(step, true)
					}
				})
				require.Equal(t, "1 2", sent(r.put))
				require.Len(t, result.Decisions, 2)
			})
		}
	}
}

func TestASubAgentsReviewKeepsTheBindAndTheCapOfItsParent(t *testing.T) {
	r := reviewed(helped(t, map[string][]string{"run": {`1. helper("a")`}, "run/task-1": {lines(`1. put(60)`, `2. put(10)`)}}).bound())
	r.agent.Tools["put"] = plait.ToolSettings{AskIf: "total.x > 100", Bind: r.agent.Tools["put"].Bind}
	r.request.Interactive, r.request.Approval, r.byUpdate = true, plait.ApprovalAuto, true
	r.succeeds(func() {
		r.approve("review-1", true)
		require.Equal(t, `task-1{"buyer":"c_ada","x":60} task-2{"buyer":"c_ada","x":10}`, r.review("task-1/review-1"))
		r.refused(plait.SignalAnswer, `{"step":"task-1/review-1","approve":true,"edits":{"task-1":{"buyer":"c_bob","x":1}}}`, "filled in by the application")
		r.send(plait.SignalAnswer, `{"step":"task-1/review-1","approve":true,"edits":{"task-1":{"x":95}}}`)
		require.Contains(t, r.asked("task-1/task-2").Prompt, "total.x is 105")
		r.approve("task-1/task-2", false)
	})
	require.Equal(t, `{"buyer":"c_ada","x":95`, sent(r.put))
	require.NotRegexp(t, "buyer|c_ada", r.prompts())
}

func TestAnAnswerToAReviewOutlastsItsHistory(t *testing.T) {
	r := reviewed(newRig(t, `1. put(1)`, `2. ask_user("go on?") after $1`, `3. put([$1, 3]) after $2`, `4. put(4) after $2`, `5. put(5) after $2`).bound())
	r.succeeds(func() {
		r.asked("review-1")
		r.send(plait.SignalAnswer, `{"step":"review-1","approve":true,"drop":["task-4"],"edits":{"task-3":{"x":["$1",3]},"task-5":{"x":6}}}`)
		r.asked("task-2")
		r.continued()
		r.answer("task-2", "yes")
	})
	require.Equal(t, `{"buyer":"c_ada","x":1 {"buyer":"c_ada","x":[1,3] {"buyer":"c_ada","x":6`, sent(r.put))
}

func TestTheWaitingHookHearsOfAReviewOnce(t *testing.T) {
	r := reviewed(newRig(t, `1. put(1)`, `2. put($item) for $item in [2, 3]`).bound())
	log := filepath.Join(t.TempDir(), "heard")
	r.agent.Hooks.Waiting = []string{"sh", "-c", `cat >> "$0"`, log}
	var ask plait.Ask
	r.succeeds(func() {
		ask = r.asked("review-1")
		r.continued()
		r.approve("review-1", true)
	})
	data, err := os.ReadFile(log)
	require.NoError(t, err)
	var event protocol.HookEvent
	require.NoError(t, json.Unmarshal(data, &event), "it is one event")
	require.Equal(t, []plait.Ask{ask}, event.Waiting)
}

func TestAnotherWorkersActivityIsSentWhatWasReviewed(t *testing.T) {
	r := reviewed(newRig(t, `1. post(1)`, `2. post($1)`, `3. post(3)`).bound())
	var got []string
	r.activities["post"] = func(_ context.Context, arguments json.RawMessage) (int, error) {
		got = append(got, string(arguments))
		return 7, nil
	}
	r.agent.Activities = map[string]plait.ActivityTool{"post": {TaskQueue: "other", InputSchema: []byte(`{"type":"object","properties":{"buyer":{},"x":{}}}`)}}
	r.agent.Tools["post"] = r.agent.Tools["put"]
	r.succeeds(func() {
		require.Equal(t, `task-1{"buyer":"c_ada","x":1} task-2{"buyer":"c_ada","x":"$1"} task-3{"buyer":"c_ada","x":3}`, r.review("review-1"))
		r.send(plait.SignalAnswer, `{"step":"review-1","approve":true,"drop":["task-3"],"edits":{"task-1":{"x":2}}}`)
	})
	require.Equal(t, []string{`{"buyer":"c_ada","x":2}`, `{"buyer":"c_ada","x":7}`}, got)
}

func TestAReviewOfFilesHasDiffsAndTheirUndo(t *testing.T) {
	r := reviewed(newRig(t, `1. write_file("a.txt", "one\n")`, `2. write_file("a.txt", "two\n")`, `3. put(1)`, `4. read_file("a.txt") after $2`))
	r.agent.Builtin = []string{"write_file", "read_file"}
	result := r.succeeds(func() {
		changes := r.asked("review-1").Changes
		require.Contains(t, changes[0].Diff, "+one")
		require.Empty(t, changes[1].Diff, "it would be against a file that the first has changed")
		require.Equal(t, []string{"restore the file", "restore the file", ""}, []string{changes[0].Undo, changes[1].Undo, changes[2].Undo})
		r.send(plait.SignalAnswer, `{"step":"review-1","approve":true,"edits":{"task-2":{"path":"a.txt","content":"three"}}}`)
	})
	require.JSONEq(t, `"three"`, string(result.Tasks[3].Output))
}

func TestAnUndoTakesBackWhatAReviewSent(t *testing.T) {
	r := reviewed(newRig(t, `1. put(1)`, `2. put(2)`, `3. put(3)`, `4. put(4)`))
	r.put.Does(failOn("4"))
	r.agent.Controls.Atomic, r.agent.Tools = new(true), settings{"put": {Undo: "put([$args.x])"}}
	r.succeeds(func() {
		require.Equal(t, "put([$args.x])", r.asked("review-1").Changes[0].Undo)
		r.send(plait.SignalAnswer, `{"step":"review-1","approve":true,"drop":["task-2"],"edits":{"task-1":{"x":9}}}`)
	})
	require.Equal(t, "9 3 4 [3] [9]", sent(r.put))
}

func TestADroppedElementHoldsUpNoLaterWrite(t *testing.T) {
	r := reviewed(newRig(t, `1. put(60)`, `2. put($item) for $item in [70, 80]`, `3. put($1)`).askIf("total.x > 100"))
	r.byUpdate = true
	r.succeeds(func() {
		r.asked("review-1")
		r.send(plait.SignalAnswer, `{"step":"review-1","approve":true,"drop":["task-2.1"],"edits":{"task-1":{"x":50},"task-3":{"x":"$1"}},"reason":"less"}`)
		require.Contains(t, r.asked("task-3").Prompt, "total.x is 180")
		r.approve("task-3", true)
	})
	require.Equal(t, "50 80 50", sent(r.put))
}
