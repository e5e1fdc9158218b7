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
	"github.com/plait-run/plait/testsuite"
)

// bound makes put take a buyer first, and binds that.
func (r *rig) bound() *rig {
	r.put = testsuite.NewTool("put", plait.EffectWrite, "buyer", "x").Does(echo)
	r.agent.Context, r.request.Context = map[string]json.RawMessage{"who": []byte(`{"type": "string"}`)}, &plait.Context{"who": "c_ada"}
	r.agent.Tools = map[string]plait.ToolSettings{"put": {Bind: map[string]string{"buyer": "who"}}}
	return r
}

func (r *rig) askIf(condition string) *rig {
	r.agent.Approval, r.agent.Tools = plait.ApprovalAsk, map[string]plait.ToolSettings{"put": {AskIf: condition}}
	return r
}

// prompts is all that any model was shown.
func (r *rig) prompts() string {
	return fmt.Sprint(r.model.Requests(plait.RolePlanner), r.model.Requests(plait.RoleJoiner))
}

func steps(asks []plait.Ask) (names []string) {
	for _, ask := range asks {
		names = append(names, ask.Step)
	}
	return names
}

func TestAPlanThatNamesABoundParameterIsRepaired(t *testing.T) {
	for _, bad := range []string{
		`1. put(buyer="c_bob", x=1)`, `1. put("c_bob", 1)`, `1. put({"buyer": "c_bob", "x": 1})`, `1. put(x={"a": {"buyer": "c_bob"}})`,
		`{"name": "put", "arguments": {"buyer": "c_bob", "x": 1}}`,
	} {
		r := newRig(t, bad).bound()
		r.model.Planner(lines(`1. put(1)`))
		result := r.succeeds(nil)
		require.Equal(t, `{"buyer":"c_ada","x":1`, sent(r.put), bad)
		require.Len(t, r.model.Requests(plait.RolePlanner), 2, bad)
		require.NotContains(t, fmt.Sprint(r.model.Requests(plait.RolePlanner)[0], r.model.Requests(plait.RoleJoiner)), "buyer")
		require.NotContains(t, r.prompts(), "c_ada")
		require.Equal(t, r.request.Context, result.Context)
	}
}

func TestARequestMustSupplyTheContext(t *testing.T) {
	for _, values := range []*plait.Context{nil, {"who": 7}, {"who": "a", "role": "admin"}, {"who": strings.Repeat("x", 5000)}} {
		r := newRig(t, `1. put(1)`).bound()
		r.request.Context = values
		require.Equal(t, plait.StatusRejected, r.fails(plait.CodeInvalidRequest, nil).Status)
	}
}

func TestAPersonCannotChangeABoundParameter(t *testing.T) {
	r := newRig(t, `1. put(1)`).bound()
	r.put.Does(func(ctx context.Context, arguments json.RawMessage) (any, error) {
		if strings.HasSuffix(string(arguments), ":1}") {
			return nil, &plait.TransportError{}
		}
		return plait.RunContext(ctx)["who"], nil
	})
	result := r.succeeds(func() {
		require.Equal(t, []string{"buyer"}, r.asked("task-1").Bound)
		r.refused(plait.SignalRetry, `{"step": "task-1", "expected_failed_attempt": 1, "arguments": {"buyer": "c_bob", "x": 2}}`, "filled in by the application")
		r.send(plait.SignalRetry, `{"step": "task-1", "expected_failed_attempt": 1, "arguments": {"x": 2}}`)
	})
	require.JSONEq(t, `{"buyer": "c_ada", "x": 2}`, string(r.put.Calls()[1].Arguments))
	require.JSONEq(t, `"c_ada"`, string(result.Tasks[0].Output))
}

func TestSubAgentsInheritTheContextAndTheGuards(t *testing.T) {
	r := helped(t, map[string][]string{"run": {`1. helper("a")`}, "run/task-1": {`1. helper("b")`}, "run/task-1/task-1": {lines(`1. put(1)`, `2. get(1)`)}}).bound()
	r.agent.Tools["get"], r.request.Approval = plait.ToolSettings{Approval: plait.ApprovalAlways}, plait.ApprovalAuto
	r.succeeds(nil)
	require.Equal(t, `{"buyer":"c_ada","x":1`, sent(r.put))
	require.Empty(t, sent(r.get))
	require.NotRegexp(t, "buyer|c_ada", r.prompts())
}

func TestTheTopAgentDeclaresWhatItsSubAgentsNeed(t *testing.T) {
	r := helped(t, nil)
	r.others[0].Context = map[string]json.RawMessage{"who": []byte(`{}`)}
	require.Contains(t, r.fails(plait.CodeAgentInvalid, nil).Message, `the sub-agent helper needs the context value "who"`)
}

func TestNoModeWaivesAlwaysOrATrueAskIf(t *testing.T) {
	for name, settings := range map[string]plait.ToolSettings{"always": {Approval: plait.ApprovalAlways}, "true": {AskIf: "args.x > 0"}, "error": {AskIf: "len(args.x) > 5"}} {
		for _, mode := range []plait.Approval{plait.ApprovalAsk, plait.ApprovalAuto} {
			t.Run(name+" "+string(mode), func(t *testing.T) {
				r := newRig(t, `1. put(1)`)
				r.agent.Tools, r.request.Approval = map[string]plait.ToolSettings{"put": settings}, mode
				r.succeeds(func() {
					r.asked("task-1")
					r.send(plait.SignalApproval, `{"mode": "auto"}`)
					require.True(t, r.asked("task-1").Always)
					require.Empty(t, sent(r.put))
					r.approve("task-1", true)
				})
				require.Equal(t, "1", sent(r.put))
			})
		}
	}
}

func TestAHeadlessRunSendsWhatFitsUnderACap(t *testing.T) {
	r := newRig(t, `1. put($item) for $item in [40, -500, 70, "40", 30, 20]`).askIf("total.x > 100")
	r.request.Interactive = false
	result := r.succeeds(nil)
	require.Equal(t, `40 -500 "40" 20`, sent(r.put))
	require.Equal(t, plait.CodeApprovalRequired, result.Tasks[0].Loop.Failures[0].FailureCode)
	require.NotContains(t, r.prompts(), "total.x")

	r = newRig(t, `1. put(1)`).askIf("total.x > 100")
	r.request.Approval = plait.ApprovalDeny
	require.Equal(t, "failed:denied", states(r.succeeds(nil)))
}

func TestTheElementsOverACapAreAskedAboutTogether(t *testing.T) {
	r := newRig(t, `1. put($item) for $item in [60, 70, 80, 30]`).askIf("total.x > 100")
	r.succeeds(func() {
		require.Equal(t, "ask_if is true: total.x > 100 (total.x is 140). Call put?", r.asked("task-1.3").Prompt)
		require.Equal(t, []string{"task-1.2", "task-1.3"}, steps(r.status().Waiting))
		r.send(plait.SignalAnswer, `{"step": "task-1", "approve": true}`)
		require.Contains(t, r.asked("task-1.4").Prompt, "total.x is 240")
		r.approve("task-1.4", false)
	})
	require.Equal(t, "60 70 80", sent(r.put))
}

func TestArgumentsGivenWithARetryAreWeighed(t *testing.T) {
	r := newRig(t, `1. put(1)`).askIf("args.x > 100")
	r.put.Does(func(context.Context, json.RawMessage) (any, error) { return nil, &plait.TransportError{} })
	r.succeeds(func() {
		r.asked("task-1")
		r.send(plait.SignalRetry, `{"step": "task-1", "expected_failed_attempt": 1, "arguments": {"x": 500}}`)
		r.until(func() bool { return len(r.status().Waiting) > 0 && r.status().Waiting[0].Kind == plait.AskApproval })
		r.approve("task-1", false)
	})
	require.Equal(t, "1", sent(r.put))
}

func TestParallelSubAgentsShareOneCap(t *testing.T) {
	for _, holder := range []string{"the top agent", "the sub-agent"} {
		t.Run(holder, func(t *testing.T) {
			plans := map[string][]string{"run": {lines(`1. put(30)`, `2. helper($item) for $item in ["a", "b", "c", "d"] after $1`)}}
			for i := range 4 {
				plans[fmt.Sprintf("run/task-2.%d", i+1)] = []string{`1. put(30)`}
			}
			r := helped(t, plans)
			r.agent.Tools = map[string]plait.ToolSettings{"helper": {Parallel: new(true)}}
			if limit := (plait.ToolSettings{AskIf: "total.x > 100"}); holder == "the top agent" {
				r.agent.Tools["put"] = limit
			} else {
				r.others[0].Tools = map[string]plait.ToolSettings{"put": limit}
			}
			r.succeeds(nil)
			require.Equal(t, "30 30 30", sent(r.put))
		})
	}
}

func TestTotalsAndPagesSurviveContinueAsNew(t *testing.T) {
	r := newRig(t, `1. put(60)`, `2. ask_user("go on?") after $1`, `3. put($item) for $item in [50, 70] after $2`).bound()
	log := filepath.Join(t.TempDir(), "heard")
	record := []string{"sh", "-c", `cat >> "$0"`, log}
	r.agent.Tools["put"], r.agent.Hooks = plait.ToolSettings{AskIf: "total.x > 100", Bind: r.agent.Tools["put"].Bind}, plait.Hooks{Waiting: record, RunEnd: record}
	r.agent.Controls.Streaming, r.request.Input = new(false), strings.Repeat("long ", protocol.InlineBytes)
	result := r.succeeds(func() {
		r.asked("task-2")
		r.continued()
		r.answer("task-2", "yes")
		require.Contains(t, r.asked("task-3.1").Prompt, "total.x is 110")
		r.continued()
		r.send(plait.SignalAnswer, `{"step": "task-3", "approve": true}`)
	})
	require.Equal(t, `{"buyer":"c_ada","x":70}`, string(r.put.Calls()[2].Arguments))

	data, err := os.ReadFile(log)
	require.NoError(t, err)
	var heard []string
	var event protocol.HookEvent
	for line := range strings.Lines(string(data)) {
		event = protocol.HookEvent{}
		require.NoError(t, json.Unmarshal([]byte(line), &event))
		require.Equal(t, r.request.Input, event.Input)
		require.JSONEq(t, `{"who": "c_ada"}`, string(event.Context))
		heard = append(heard, fmt.Sprint(event.Event, steps(event.Waiting), event.FinalAnswer))
	}
	require.Equal(t, []string{"waiting[task-2]", "waiting[task-3.1 task-3.2]", "run_end[]the answer"}, heard)
	require.Equal(t, result.Usage, *event.Usage)
}
