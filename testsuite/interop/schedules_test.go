//go:build interop

package interop

import (
	"encoding/json"
	"slices"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

func TestOnTheTemporalCLIsServer(t *testing.T) {
	need(t, "temporal")
	address := rig.NewProject(t).Cluster()
	for name, test := range map[string]func(*testing.T, *rig.Project){
		"skip":         func(t *testing.T, p *rig.Project) { testAnApprovalOutlastsTheNextFiring(t, p, "Skip", 1) },
		"buffer":       func(t *testing.T, p *rig.Project) { testAnApprovalOutlastsTheNextFiring(t, p, "BufferOne", 2) },
		"allow":        func(t *testing.T, p *rig.Project) { testAnApprovalOutlastsTheNextFiring(t, p, "AllowAll", 2) },
		"auto-upgrade": func(t *testing.T, p *rig.Project) { testANewVersionComesMidRun(t, p, "2") },
		"pinned":       func(t *testing.T, p *rig.Project) { testANewVersionComesMidRun(t, p, "1", "--versioning", "pinned") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := rig.NewProject(t)
			p.Use(address, name)
			test(t, p)
		})
	}
}

// The schedule fires twice, 4 seconds apart, and its first run waits until after that.
func testAnApprovalOutlastsTheNextFiring(t *testing.T, p *rig.Project, policy string, runs int) {
	name := p.Env["PLAIT_TASK_QUEUE"]
	p.Agent(name, "approval: ask")
	p.Script("planner", rig.Plan(`send("the report")`))
	p.Worker()
	first := time.Now().Add(3 * time.Second).Truncate(4 * time.Second).Add(4 * time.Second)
	created := p.Temporal("schedule", "create", "--schedule-id", name, "--interval", "4s", "--overlap-policy", policy,
		"--start-time", first.Format(time.RFC3339), "--end-time", first.Add(5*time.Second).Format(time.RFC3339),
		"--type", "AgentRun", "--task-queue", name, "--workflow-id", name, "--input", `{"agent":"`+name+`","input":"Send the report","interactive":true}`)
	require.Zero(t, created.Code, created.Stderr)
	firing := func(n int) string {
		return name + "-" + first.Add(time.Duration(n)*4*time.Second).UTC().Format(time.RFC3339)
	}
	waits := func(n int) bool {
		var result plait.Result
		exit := p.Plait("status", firing(n), "--json")
		return json.Unmarshal([]byte(exit.Stdout), &result) == nil && len(result.Waiting) > 0
	}
	p.Until("the first run to ask", func() bool { return waits(0) })
	schedule := dial(t, client.Options{HostPort: p.Env["TEMPORAL_ADDRESS"]}).ScheduleClient().GetHandle(t.Context(), name)
	p.Until("the second firing", func() bool {
		described, err := schedule.Describe(t.Context())
		require.NoError(t, err)
		return time.Since(first) > 5*time.Second && (policy != "Skip" || described.Info.NumActionsSkippedOverlap == 1)
	})
	if policy == "AllowAll" {
		p.Until("the second run to ask", func() bool { return waits(1) })
	} else {
		assert.Contains(t, p.Plait("status", firing(1)).Stderr, "there is no such run")
	}
	require.Empty(t, p.ToolCalls("send"))

	for n := range runs {
		p.Until("the run to ask", func() bool { return waits(n) })
		approved := p.Plait("approve", firing(n), "task-1")
		require.Zero(t, approved.Code, approved.Stderr)
		result, _ := p.Result("watch", firing(n))
		requireOK(t, result)
	}

	var keys []string
	for _, call := range p.ToolCalls("send") {
		keys = append(keys, call.Key)
	}
	assert.Len(t, keys, runs)
	assert.Len(t, slices.Compact(keys), runs, "each firing has its own key")
}
