//go:build interop && unix

package interop

import (
	"context"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

func TestOnPostgreSQL(t *testing.T) {
	store := startSeaweed(t, rig.NewProject(t)) // it warms up meanwhile
	address := startStack(t, rig.NewProject(t))
	for _, tc := range []struct {
		name string
		test func(*testing.T, *rig.Project)
	}{
		{"a worker is killed under load", testAWorkerIsKilledUnderLoad},
		{"a client elsewhere reads a large result", testAClientElsewhereReadsALargeResult},
		{"a worker with another state directory fails the run", testAnotherStateDirectory},
		{"a cancel arrives by heartbeat", testACancelArrivesByHeartbeat},
		{"prune removes what Temporal has forgotten", testPrune},
		{"workers share only a bucket", store.testWorkersShareOnlyIt},
	} {
		t.Run(tc.name, func(t *testing.T) {
			p := rig.NewProject(t)
			p.Use(address, strings.ReplaceAll(tc.name, " ", "-"))
			tc.test(t, p)
		})
	}
}

// largeTool adds the tool large, and returns its result.
func largeTool(p *rig.Project, size int) string {
	text := strings.Repeat("0123456789", size/10)
	p.SetTool("large", rig.Tool{ReadOnly: true, Run: func(context.Context, rig.Call) (any, error) { return text, nil }})
	return text
}

func testAClientElsewhereReadsALargeResult(t *testing.T, p *rig.Project) {
	text := largeTool(p, 5<<20)
	p.Worker()
	elsewhere := rig.NewProject(t)
	elsewhere.Use(p.Env["TEMPORAL_ADDRESS"], p.Env["PLAIT_TASK_QUEUE"])

	result := runPlan(elsewhere, "large", "1. large()\n2. finish($1)")

	requireOK(t, result)
	assert.True(t, result.FinalAnswer == text)
	assert.False(t, result.Truncated)
	delete(elsewhere.Env, "PLAIT_TASK_QUEUE")
	assert.True(t, statusOf(elsewhere, "large")().FinalAnswer == text, "the run says which queue can read it")
	assert.NoDirExists(t, elsewhere.Path(".plait"))
}

func testAnotherStateDirectory(t *testing.T, p *rig.Project) {
	p.Agent("a", "builtin: [ask_user]")
	p.Script("planner", rig.Plan(`ask_user("Go on?")`, `send($1)`))
	first := p.Worker()
	require.Equal(t, 0, p.Plait("run", "-a", "a", "--id", "moved", "--interactive", "--detach", "q").Code)
	untilAsk(p, statusOf(p, "moved"))
	first.Kill()
	p.Worker("--state-dir", t.TempDir())

	answer := p.Plait("answer", "moved", "task-1", "yes")
	require.Equal(t, 0, answer.Code, answer.Stderr)

	p.Until("the warning", func() bool {
		return strings.Contains(p.Plait("status", "moved").Stdout, "must share a state directory")
	})
	assert.Empty(t, p.ToolCalls("send"))
}

// A stock server cannot push a cancellation to a worker.
func testACancelArrivesByHeartbeat(t *testing.T, p *rig.Project) {
	gate := p.GatedTool("slow", true)
	p.Agent("a", "tools: {slow: {timeout: 1h}}")
	p.Script("planner", rig.Plan(`slow()`))
	p.Worker()
	require.Equal(t, 0, p.Plait("run", "-a", "a", "--id", "cancelled", "--detach", "q").Code)
	p.Until("the tool to start", gate.Reached)

	require.Equal(t, 0, p.Plait("cancel", "cancelled").Code)

	p.Until("the call to be dropped", func() bool { return p.ToolCalls("slow")[0].HungUp })
	result, code := p.Result("watch", "cancelled")
	assert.Equal(t, 130, code)
	assert.Equal(t, plait.TaskCancelled, result.Tasks[0].State)
	assert.Equal(t, 1, gate.Arrivals())
}

func testPrune(t *testing.T, p *rig.Project) {
	text := largeTool(p, 500_000)
	p.Worker()
	requireOK(t, runPlan(p, "kept", "1. large()\n2. finish($1)"))
	p.Agent("a", "builtin: [ask_user]")

	expireAndPrune(t, p, "expired", len(text))

	assert.True(t, statusOf(p, "kept")().FinalAnswer == text)
}

// expireAndPrune has Temporal forget a run that stored a value of some size, and checks that a prune removes only that run.
func expireAndPrune(t *testing.T, p *rig.Project, id string, size int) {
	// Temporal deletes an open run at once, and a closed one minutes later.
	runPlan(p, id, "1. large()\n2. ask_user(\"Go on?\") after $1\n3. finish($1)", "--interactive", "--detach")
	p.Until("the run to ask", func() bool { return len(statusOf(p, id)().Waiting) > 0 })
	_, err := dial(t, client.Options{HostPort: p.Env["TEMPORAL_ADDRESS"]}).WorkflowService().DeleteWorkflowExecution(patient(t),
		&workflowservice.DeleteWorkflowExecutionRequest{Namespace: "default", WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: id}})
	require.NoError(t, err)
	var counted, removed, left plait.Pruned
	p.Until("Temporal to forget the run", func() bool { return p.JSON(&counted, "prune") == 0 && counted.Runs > 0 })

	p.JSON(&removed, "prune", "--yes")
	p.JSON(&left, "prune")

	assert.Equal(t, 1, removed.Runs)
	assert.GreaterOrEqual(t, removed.Bytes, int64(size))
	assert.Equal(t, counted, removed)
	assert.Zero(t, left)
}
