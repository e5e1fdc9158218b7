//go:build interop

package interop

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// A run and its sub-agent wait while version 2 becomes current. finisher is the version that makes their later calls.
func testANewVersionComesMidRun(t *testing.T, p *rig.Project, finisher string, flags ...string) {
	name := p.Env["PLAIT_TASK_QUEUE"]
	p.Agent("a", "{agents: [b], mcpServers: {rig: {headers: {X-Build: '${BUILD}'}}}}")
	p.Agent("b", "{description: Asks., model: rig/b, builtin: [ask_user], mcpServers: {rig: {headers: {X-Build: '${BUILD}'}}}}")
	p.Script("planner", rig.Plan(`search("before")`, `b("Ask") after $1`, `search("after") after $2`))
	p.Script("b", rig.Plan(`ask_user("Go on?")`, `search("below") after $1`))
	p.Env["TEMPORAL_DEPLOYMENT_NAME"] = name
	release := func(build string) {
		p.Env["BUILD"] = build
		worker := p.Worker(append(flags, "--build-id", build)...)
		worker.UntilSaid("--build-id " + build + "\n")
		_, advice, _ := strings.Cut(worker.Stderr(), "after: temporal ")
		advice, _, _ = strings.Cut(advice, "\n")
		p.Until("the version to be current", func() bool { return p.Temporal(append(strings.Fields(advice), "--yes")...).Code == 0 })
	}
	release("1")
	require.Zero(t, p.Plait("run", "-a", "a", "--id", name, "--interactive", "--detach", "q").Code)
	ask := untilAsk(p, statusOf(p, name))

	release("2")
	p.Until("new runs to reach the new version", func() bool {
		p.Forget()
		requireOK(t, runPlan(p, starter.NewID(), "1. search(\"new\")\n2. finish($1)"))
		return p.ToolCalls("search")[0].Header.Get("X-Build") == "2"
	})
	p.Forget()
	require.Zero(t, p.Plait("answer", name, ask.Step, "yes").Code)

	result, _ := p.Result("watch", name)
	requireOK(t, result)
	require.Len(t, p.ToolCalls("search"), 2)
	for _, call := range p.ToolCalls("search") {
		assert.Equal(t, finisher, call.Header.Get("X-Build"), "%s", call.Body)
	}
	assert.Zero(t, p.Plait("queue").Code, "a service workflow is served too")
}
