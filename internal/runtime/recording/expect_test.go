package recording_test

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"
	"go.uber.org/zap/zaptest/observer"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/runtime/recording"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite"
)

// gate replays with a model that writes these plans, expecting the recorded writes.
func gate(t *testing.T, frozen []byte, options testsuite.ReplayOptions, plans ...string) plait.Result {
	t.Helper()
	model := new(testsuite.Model).Planner(plans...).Always(plait.RoleJoiner, testsuite.Text(finish))
	core, logged := observer.New(zap.WarnLevel)
	options.Model, options.Models, options.Expect, options.Log = "new/small", map[string]plait.Model{"new": model}, testsuite.ExpectWrites, zap.New(core)
	if options.Dir == "" {
		options.Dir = t.TempDir()
	}
	result := replay(t, frozen, options)
	assert.Empty(t, logged.All())
	return result
}

// differs checks a plan's account, of which an empty one means a pass.
func differs(t *testing.T, frozen []byte, steps string, account ...string) {
	t.Helper()
	result := gate(t, frozen, testsuite.ReplayOptions{}, plan(strings.Split(steps, "; ")...))
	if account == nil {
		assert.Equal(t, plait.StatusOK, result.Status, "%s: %s", steps, result.Message)
		return
	}
	assert.Equal(t, plait.CodeWritesDiffer, result.FailureCode, "%s: %s", steps, result.Message)
	assert.Equal(t, account, strings.Split(result.Message, "\n  ")[1:], steps)
}

func refunding(t *testing.T) (*live, *testsuite.Tool) {
	t.Parallel()
	l := newLive(t)
	tool := l.tool("refund", plait.EffectWrite)
	tool.ToolSpec.InputSchema = json.RawMessage(`{"type": "object", "properties": {"id": {}, "notify": {"default": true}, "customer": {}}, "required": ["id"]}`)
	return l, tool
}

func TestTheRecordedWritesInAnyOrder(t *testing.T) {
	l, _ := refunding(t)
	l.agent.Context, l.request.Context = map[string]json.RawMessage{"who": json.RawMessage(`{"type": "string"}`)}, &plait.Context{"who": "zoe"}
	l.agent.Tools = map[string]plait.ToolSettings{"refund": {Bind: map[string]string{"customer": "who"}}}
	l.agent.Controls.FailFast = new(true)
	l.script("echo([7, 8])", "refund($item) for $item in $1", "refund(8)")
	l.run()
	frozen := l.freeze()
	differs(t, frozen, "echo(1); refund(8.0); refund(8, notify=true); refund(7)")
	differs(t, frozen, "refund(8); refund(7)", `missing: refund(customer="zoe", id=8)`)
	differs(t, frozen, "refund($item) for $item in [7, 8, 8, 7]", `extra: refund(customer="zoe", id=7)`)
	differs(t, frozen, "refund(9); refund(8); refund(8)", `changed: refund(customer="zoe", id=9): id is 9, not 7`)

	quiet := plan("echo(1)", "refund($item, notify=false) for $item in [7, 8, 8]")
	assert.Equal(t, plait.CodeWritesDiffer, gate(t, frozen, testsuite.ReplayOptions{}, quiet).FailureCode)
	result := gate(t, frozen, testsuite.ReplayOptions{Ignore: []string{"refund.notify"}}, quiet)
	assert.Equal(t, []any{plait.StatusOK, plait.CodeToolError}, []any{result.Status, result.Tasks[0].FailureCode}, result.Message)
	assert.Contains(t, gate(t, frozen, testsuite.ReplayOptions{Ignore: []string{"refund.notfy"}}).Message, "such as refund.notify")

	lazy := new(testsuite.Model).Planner(plan("refund(7)")).Joiner(finish)
	result = replay(t, frozen, testsuite.ReplayOptions{Dir: t.TempDir(), Model: "new/small", Models: map[string]plait.Model{"new": lazy}})
	assert.Equal(t, plait.StatusOK, result.Status)
	assert.Contains(t, fmt.Sprint(result.Warnings), "missing: refund(")
}

func TestWritesThatFailedOrWereUndoneAreNotExpected(t *testing.T) {
	l, tool := refunding(t)
	tool.Does(func(_ context.Context, arguments json.RawMessage) (any, error) {
		if strings.Contains(string(arguments), "bad") {
			return nil, errors.New("no such order")
		}
		return "ok", nil
	})
	l.tool("charge", plait.EffectWrite, "id")
	l.agent.Controls.Atomic, l.agent.Tools = new(true), map[string]plait.ToolSettings{"refund": {Undo: "charge($args.id)"}}
	l.model.Planner(plan("refund(1)", `refund("bad")`)).Joiner("4. refund(2)\n5. join()", finish)
	l.run()
	frozen := l.freeze()
	differs(t, frozen, "refund(2)")
	differs(t, frozen, "refund(2); refund(1)", "extra: refund(id=1)")
	differs(t, frozen, `refund(2); refund("bad")`, "missing: refund(id=2)")
}

func TestAWriteOfUnknownOutcomeIsExpected(t *testing.T) {
	l, tool := refunding(t)
	tool.Returns(&plait.TransportError{})
	l.decide(func(plait.Ask) plait.Decision { return plait.Decision{} })
	l.script("refund(1)")
	l.run()
	differs(t, l.freeze(), "echo(1); refund(1)")
	differs(t, l.freeze(), "echo(1)", "missing: refund(id=1)")
}

func TestPeoplesDecisionsFollowTheCallAndNotItsStep(t *testing.T) {
	const steps = `ask_user("Which?"); refund($item) for $item in [$1, 8, 9, 10]`
	for _, review := range []bool{false, true} {
		t.Run(fmt.Sprint("review ", review), func(t *testing.T) {
			l, _ := refunding(t)
			l.tool("wipe", plait.EffectWrite)
			l.agent.Approval, l.agent.Controls.Review = plait.ApprovalAsk, &review
			edited := json.RawMessage(`{"id": 99}`)
			l.decide(func(ask plait.Ask) plait.Decision {
				switch {
				case ask.Kind == plait.AskChanges:
					return plait.Decision{Proceed: true, Drop: []string{"task-2.2"}, Edits: map[string]json.RawMessage{"task-2.3": edited}}
				case ask.Step == "task-2.3":
					return plait.Decision{Proceed: true, Arguments: edited}
				}
				return plait.Decision{Proceed: ask.Step != "task-2.2", Answer: "seven"}
			})
			l.script(strings.Split(steps, "; ")...)
			l.run()
			frozen := l.freeze()
			differs(t, frozen, "echo(1); "+strings.Replace(steps, "$1", "$2", 1))
			differs(t, frozen, `refund("seven"); refund(99); refund(10)`)
			differs(t, frozen, steps+"; wipe() if failed($2)", "extra: wipe()")
		})
	}
}

func TestAWriteThatNobodyCouldApproveIsNotExtra(t *testing.T) {
	l, _ := refunding(t)
	l.agent.Approval = plait.ApprovalAsk
	l.script("refund($item) for $item in [1, 2]")
	l.run()
	frozen := l.freeze()
	assert.Contains(t, fmt.Sprint(gate(t, frozen, testsuite.ReplayOptions{}, plan("refund(2)")).Warnings), "made no write")
	differs(t, frozen, "refund(2)")
	differs(t, frozen, "refund(3)", "extra: refund(id=3)")
}

func TestSubAgentsWritesCount(t *testing.T) {
	l, _ := refunding(t)
	l.subAgent(plait.Agent{Name: "clerk", Approval: plait.ApprovalAuto})
	l.subAgent(plait.Agent{Name: "idle"})
	l.script(`clerk("go")`)
	l.script("refund(7)")
	l.run()
	frozen, none := l.freeze(), testsuite.ReplayOptions{}
	assert.Equal(t, plait.StatusOK, gate(t, frozen, none, plan("echo(1)", `clerk("in other words")`), plan("echo(1)", "refund(7)")).Status)
	assert.Contains(t, gate(t, frozen, none, plan(`clerk("go")`), plan("echo(1)")).Message, "missing: refund(id=7)")
	differs(t, frozen, "refund(7)")
	differs(t, frozen, `refund(7); idle("go")`, `extra: idle(input="go")`)

	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "agents"), 0o700))
	for name, source := range map[string]string{"a": "agents: [clerk]", "clerk": "go_tools: [refund]\ntools: {refund: {approval: deny}}"} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "agents", name+".yaml"), []byte(source), 0o600))
	}
	plans := []string{plan(`clerk("go")`), plan("refund(7)")}
	assert.Contains(t, gate(t, frozen, testsuite.ReplayOptions{Dir: dir, Agent: "a"}, plans...).Message, "missing: refund(id=7)")
	assert.Contains(t, fmt.Sprint(gate(t, frozen, testsuite.ReplayOptions{Dir: dir}, plans...).Warnings), "give -a a")
}

func TestASimulatedRunFreezesReplaysAndGates(t *testing.T) {
	l, tool := refunding(t)
	l.agent.Approval, l.request.Simulate, l.request.Input = plait.ApprovalAsk, true, "Use "+key
	l.subAgent(plait.Agent{Name: "clerk"})
	l.script("refund($input)", `clerk("go")`)
	l.script("refund($item) for $item in [7, 8]")
	was := l.run()
	frozen := l.freeze()
	assert.NotContains(t, string(frozen), key)
	again := replay(t, frozen, testsuite.ReplayOptions{})
	assert.Equal(t, was.SimulatedWrites[1:], again.SimulatedWrites[1:], again.Message)
	assert.Empty(t, again.Warnings)
	differs(t, frozen, "refund(8); refund(7); refund($input)")
	differs(t, frozen, "refund(8); refund($input)", "missing: refund(id=7)")
	assert.Empty(t, tool.Calls())

	_, err := l.runs.Rollback(t.Context(), l.id, starter.RollbackOptions{Apply: true})
	assert.ErrorContains(t, err, "was simulated")
	l.request.Simulate = false
	conflict, err := l.runs.Start(t.Context(), l.id, l.request)
	require.NoError(t, err)
	assert.Equal(t, plait.CodeRequestConflict, conflict.FailureCode)
}

func TestAGateSaysThatASavedPlanTestsNoPlanning(t *testing.T) {
	l, _ := refunding(t)
	l.request.Plan = "1. refund(7)\n2. finish(1)"
	l.run()
	assert.Contains(t, fmt.Sprint(gate(t, l.freeze(), testsuite.ReplayOptions{}).Warnings), "saved plan")
}

func TestFormatVersion1Gates(t *testing.T) {
	t.Parallel()
	differs(t, version1(t), `ask_user("Sure?"); order(7); refund(7, $2.total)`)
	differs(t, version1(t), "order(7); refund(7, 40)", "changed: refund(amount=40, id=7): amount is 40, not 42.5")
	denied := edit(t, version1(t), func(r *recording.Recording) { r.Decisions[1].Proceed, r.Tools = false, r.Tools[:1] })
	differs(t, denied, "refund(7, 42.5)")
	differs(t, denied, "refund(8, 42.5)", "extra: refund(amount=42.5, id=8)")
}

func TestOptionsThatExpectNothingAreRefused(t *testing.T) {
	for want, options := range map[string]testsuite.ReplayOptions{
		"--model": {Expect: testsuite.ExpectWrites}, `not "reads"`: {Expect: "reads", Model: "a/b"}, "add --expect": {Ignore: []string{"refund.id"}},
	} {
		result := replay(t, version1(t), options)
		assert.Equal(t, plait.CodeInvalidRequest, result.FailureCode)
		assert.Contains(t, result.Message, want)
	}
}
