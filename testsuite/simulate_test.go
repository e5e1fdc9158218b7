package testsuite_test

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
)

// simulation has one agent with every way of writing, and fails its test if a write leaves.
type simulation struct {
	testsuite.Harness
	t       *testing.T
	model   *testsuite.Model
	request plait.Request
	orders  *testsuite.Tool
}

func newSimulation(t *testing.T) *simulation {
	t.Parallel()
	s := &simulation{t: t, model: new(testsuite.Model), request: plait.Request{Agent: "a", Input: "Go", Simulate: true, Interactive: true}}
	s.orders = testsuite.NewTool("orders", plait.EffectRead).Returns([]int{7, 8})
	writes := []*testsuite.Tool{
		testsuite.NewTool("refund", plait.EffectWrite, "id"), testsuite.NewTool("tag", plait.EffectIdempotent, "id"), testsuite.NewTool("unknown", ""),
	}
	agent := plait.Agent{Name: "a", GoTools: []string{"orders", "refund", "tag", "unknown"}, Builtin: []string{"write_file", "shell"}}
	agent.Tools = map[string]plait.ToolSettings{}
	s.Harness = testsuite.Harness{Model: s.model, Dir: t.TempDir(), StateDir: t.TempDir(), Tools: []plait.Tool{s.orders, writes[0], writes[1], writes[2]}}
	s.Agents = []plait.Agent{agent, {Name: "clerk", GoTools: []string{"refund"}}}
	s.Agents[0].Agents = []string{"clerk"}
	s.OnAsk = func(ask plait.Ask) plait.Decision {
		t.Errorf("%s asked: %s", ask.Step, ask.Prompt)
		return plait.Decision{}
	}
	t.Cleanup(func() {
		for _, write := range writes {
			assert.Empty(t, write.Calls(), write.ToolSpec.Name)
		}
		assert.NoFileExists(t, filepath.Join(s.Dir, "made"))
	})
	return s
}

// run gives the result of a plan, and its writes as text.
func (s *simulation) run(steps ...string) (result plait.Result, writes []string) {
	for i, step := range steps {
		s.request.Plan += fmt.Sprintf("%d. %s\n", i+1, step)
	}
	s.model.Always(plait.RoleJoiner, testsuite.Text("Action: Finish(Refunded.)"))
	result, err := s.Run(s.t.Context(), s.request)
	require.NoError(s.t, err)
	require.Equal(s.t, plait.StatusOK, result.Status, result.Message)
	for _, w := range result.SimulatedWrites {
		writes = append(writes, fmt.Sprintf("%s %s %s%s", w.Step, w.ToolName, w.Arguments, map[bool]string{true: " undone"}[w.Undone]))
	}
	return result, writes
}

func TestASimulationListsEveryKindOfWrite(t *testing.T) {
	s := newSimulation(t)
	a := &s.Agents[0]
	a.Controls.Review = new(true)
	a.Activities = map[string]plait.ActivityTool{"wire": {TaskQueue: "bank"}}
	a.Tools["refund"] = plait.ToolSettings{Approval: plait.ApprovalAlways, Returns: json.RawMessage(`{"receipt": "r1"}`)}
	a.Tools["tag"] = plait.ToolSettings{AskIf: "count > 0"}
	a.Tools["shell"] = plait.ToolSettings{Effect: plait.EffectRead}
	s.request.Approval = plait.ApprovalAsk
	s.model.Planner("1. refund(9)\n2. join()")
	result, writes := s.run("orders()", "refund($item) for $item in $1", "tag($2[0].receipt)", "unknown()",
		`write_file("made", "x")`, `shell(["touch", "made"])`, "wire(cents=5)", `clerk("Refund 9")`)
	assert.Equal(t, []string{
		`task-2.1 refund {"id":7}`, `task-2.2 refund {"id":8}`, `task-3 tag {"id":"r1"}`, `task-4 unknown {}`,
		`task-5 write_file {"content":"x","path":"made"}`, `task-6 shell {"argv":["touch","made"]}`, `task-7 wire {"cents":5}`, `task-8/task-1 refund {"id":9}`,
	}, writes)
	for i, task := range result.Tasks {
		assert.Equal(t, []any{plait.TaskCompleted, i > 0}, []any{task.State, task.Simulated}, task.ToolName)
	}
	assert.True(t, result.Simulated)
	assert.Len(t, s.orders.Calls(), 1, "reads are real")
	assert.Empty(t, result.Warnings)
}

func TestASimulationStillRefuses(t *testing.T) {
	s := newSimulation(t)
	s.Agents[0].Tools["tag"] = plait.ToolSettings{Approval: plait.ApprovalDeny}
	s.model.Joiner("6. refund(7)\n7. join()")
	result, writes := s.run("refund(7)", "orders()", "shell($2.none)", "tag(1)")
	assert.Equal(t, []string{`task-1 refund {"id":7}`}, writes)
	for i, code := range []plait.Code{"", "", plait.CodeInvalidArguments, plait.CodeDenied, plait.CodeDuplicateWrite} {
		assert.Equal(t, code, result.Tasks[i].FailureCode, result.Tasks[i].Message)
	}
}

func TestARequestsDenialHoldsInASimulation(t *testing.T) {
	s := newSimulation(t)
	s.request.Approval = plait.ApprovalDeny
	result, writes := s.run("refund(7)")
	assert.Empty(t, writes)
	assert.Equal(t, plait.CodeDenied, result.Tasks[0].FailureCode)
}

func TestASimulationSaysWhenThePlanReadsItsNull(t *testing.T) {
	s := newSimulation(t)
	result, _ := s.run("refund($item) for $item in [1, 2]", "tag($1[0].receipt)")
	require.Len(t, result.Warnings, 1)
	assert.Contains(t, result.Warnings[0], "set tools.refund.returns")
}

func TestASimulatedUndoIsNotSent(t *testing.T) {
	s := newSimulation(t)
	s.Agents[0].Controls.Atomic = new(true)
	s.Agents[0].Tools["refund"] = plait.ToolSettings{Undo: "tag($args.id)"}
	s.Agents[0].Tools["unknown"] = plait.ToolSettings{Approval: plait.ApprovalDeny}
	s.Agents[1].GoTools, s.Agents[1].Tools = []string{"refund", "tag"}, map[string]plait.ToolSettings{"refund": {Undo: "tag($args.id)"}}
	s.model.Planner("1. refund(9)\n2. join()")
	_, writes := s.run(`clerk("Refund 9")`, `write_file("made", $1)`, "refund(7) if $2 == null", "unknown() if $3 == null")
	require.Len(t, writes, 3)
	for _, write := range writes {
		assert.True(t, strings.HasSuffix(write, " undone"), write)
	}
}

func TestASimulationSaysWhenAnUndoReadsItsNull(t *testing.T) {
	s := newSimulation(t)
	s.Agents[0].Controls.Atomic = new(true)
	s.Agents[0].Tools["refund"] = plait.ToolSettings{Undo: "tag($result.receipt)"}
	s.Agents[0].Tools["unknown"] = plait.ToolSettings{Approval: plait.ApprovalDeny}
	result, _ := s.run("refund(7)", "unknown() after $1")
	require.Len(t, result.Undos, 1)
	assert.Contains(t, result.Undos[0].Message, "set tools.refund.returns")
}

func TestLargeSimulatedWritesAreListedWhole(t *testing.T) {
	s := newSimulation(t)
	long := strings.Repeat("x", 7000)
	s.model.Planner(`1. refund("` + long + `$item") for $item in [1, 2, 3, 4, 5, 6]` + "\n" + `2. refund("` + long + long + `")` + "\n3. join()")
	_, writes := s.run(`clerk("Go")`)
	require.Len(t, writes, 7)
	assert.Equal(t, `task-1/task-2 refund {"id":"`+long+long+`"}`, writes[6])
}

func TestASimulationReadsItsSessionAndLeavesNoTurn(t *testing.T) {
	s := newSimulation(t)
	s.Agents[0].Hooks.RunEnd = []string{"sh", "-c", "cat >> told"}
	turn := func(input, plan string, simulate bool) (prompt string) {
		s.request = plait.Request{Agent: "a", Input: input, Session: "chat", Simulate: simulate}
		s.run(plan)
		requests := s.model.Requests()
		return fmt.Sprint(requests[len(requests)-1].Messages)
	}
	turn("rehearsal one", "refund(7)", true)
	assert.NotContains(t, turn("real one", "orders()", false), "rehearsal")
	assert.Contains(t, turn("rehearsal two", "refund(7)", true), "real one")
	assert.NotRegexp(t, "rehearsal|refund", turn("real two", "orders()", false))
	told, err := os.ReadFile(filepath.Join(s.Dir, "told"))
	require.NoError(t, err)
	assert.Equal(t, []int{4, 2}, []int{strings.Count(string(told), "\n"), strings.Count(string(told), `"simulated":true`)})
}
