package workflows_test

import (
	"context"
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
)

func TestAnUndoIsBoundToTheContext(t *testing.T) {
	r := helped(t, map[string][]string{"run": {lines(`1. put(1)`, `2. helper("go")`, `3. put("bad")`)}, "run/task-2": {`1. put(2)`}})
	r.put = testsuite.NewTool("put", plait.EffectWrite, "x", "buyer")
	r.atomic()
	unput := testsuite.NewTool("unput", plait.EffectWrite, "x", "owner").Does(func(ctx context.Context, _ json.RawMessage) (any, error) {
		require.Equal(t, "c_ada", plait.RunContext(ctx)["who"])
		return nil, nil
	})
	r.tools = []plait.Tool{unput}
	r.agent.Context, r.request.Context = map[string]json.RawMessage{"who": []byte(`{"type": "string"}`)}, &plait.Context{"who": "c_ada"}
	r.agent.Tools = map[string]plait.ToolSettings{
		"put": {Bind: map[string]string{"buyer": "who"}, Undo: `unput([$result.id, $args.buyer])`}, "unput": {Bind: map[string]string{"owner": "who"}},
	}
	r.others[0].Context, r.others[0].Tools["unput"] = r.agent.Context, r.agent.Tools["unput"]
	r.succeeds(nil)
	require.Len(t, unput.Calls(), 2)
	require.JSONEq(t, `{"owner": "c_ada", "x": 2}`, string(unput.Calls()[0].Arguments))
	require.JSONEq(t, `{"owner": "c_ada", "x": [1, "c_ada"]}`, string(unput.Calls()[1].Arguments))
	require.NotContains(t, r.prompts(), "c_ada")
}

func TestAnUndoGetsAnApproversArguments(t *testing.T) {
	r := newRig(t, `1. put(1)`, `2. put("bad")`)
	unput := r.atomic()
	r.agent.Approval, r.agent.Tools["put"] = plait.ApprovalAsk, plait.ToolSettings{Undo: `unput($args.x)`}
	r.succeeds(func() {
		r.asked("task-1")
		r.send(plait.SignalAnswer, `{"step":"task-1","approve":true,"arguments":{"x":7}}`)
		r.approve("task-2", true)
	})
	require.Equal(t, "7", sent(unput))
}

func TestWhatAReviewLetsThroughStandsOrFallsTogether(t *testing.T) {
	for name, c := range map[string]struct{ answer, put, unput string }{
		"a drop fells nothing":     {`true,"drop":["task-3.1","task-4"]`, "1 [1] 3", ""},
		"nor does what needed it":  {`true,"drop":["task-1","task-4"]`, "2 3", ""},
		"a failure fells the rest": {`true,"drop":["task-3.1"],"edits":{"task-1":{"x":7},"task-3.2":{"x":8}}`, `7 [7] 8 "bad"`, "8 [7] 7"},
		"a denial sends nothing":   {`false`, "", ""},
	} {
		t.Run(name, func(t *testing.T) {
			r := reviewed(newRig(t, `1. put(1)`, `2. put([$1.id])`, `3. put($x) for $x in [2, 3]`, `4. put("bad")`))
			unput := r.atomic()
			r.agent.Tools["put"] = plait.ToolSettings{Undo: `unput($args.x)`}
			r.succeeds(func() {
				require.Equal(t, "unput($args.x)", r.asked("review-1").Changes[0].Undo)
				r.send(plait.SignalAnswer, `{"step":"review-1","approve":`+c.answer+`}`)
			})
			require.Equal(t, []string{c.put, c.unput}, []string{sent(r.put), sent(unput)})
		})
	}
}

func TestASubAgentsDeniedReviewFellsItsParentsRound(t *testing.T) {
	r := reviewed(helped(t, map[string][]string{"run": {lines(`1. put(1)`, `2. helper("go")`)}, "run/task-2": {`1. put(2)`}}))
	unput := r.atomic()
	r.request.Interactive = true
	result := r.succeeds(func() {
		r.approve("review-1", true)
		r.approve("task-2/review-1", false)
	})
	require.Equal(t, []string{"1", "1", "completed failed:tool_error"}, []string{sent(r.put), sent(unput), states(result)})
}

func TestAnUndoNeitherAsksNorMakesRoomUnderACap(t *testing.T) {
	r := replanning(t, `1. put($x) for $x in [4, 5, 6, 1]`, `3. put(4)`)
	unput := r.atomic()
	r.agent.Tools = map[string]plait.ToolSettings{"put": {Undo: "unput($result.id)", AskIf: "total.x > 10"}, "unput": {AskIf: "count > 0"}}
	result := r.succeeds(nil)
	require.Equal(t, []string{"4 5", "5 4"}, []string{sent(r.put), sent(unput)})
	require.Equal(t, plait.TaskFailed, result.Tasks[1].State)
}

func TestALoopOverAFilteredListStands(t *testing.T) {
	r := replanning(t, lines(`1. get($x) for $x in [1, 2, 3] if $x != 2`, `2. put($x) for $x in $1`))
	unput := r.atomic()
	r.succeeds(nil)
	require.Equal(t, []string{"1 3", ""}, []string{sent(r.put), sent(unput)})
}
