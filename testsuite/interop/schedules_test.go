//go:build interop

package interop

import (
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/plait-run/plait/testsuite/internal/rig"
)

func TestOnTheTemporalCLIsServer(t *testing.T) {
	need(t, "temporal")
	address := rig.NewProject(t).Cluster()
	for name, test := range map[string]func(*testing.T, *rig.Project){
		"skip":         func(t *testing.T, p *rig.Project) { testAnApprovalOutlastsTheNextFiring(t, p, "Skip") },
		"buffer":       func(t *testing.T, p *rig.Project) { testAnApprovalOutlastsTheNextFiring(t, p, "BufferOne") },
		"allow":        func(t *testing.T, p *rig.Project) { testAnApprovalOutlastsTheNextFiring(t, p, "AllowAll") },
		"cancel":       testACancelledRunWaitsToHearOfItsWrite,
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

// The schedule may start two runs. The first waits for approval until the next firing has been dealt with.
func testAnApprovalOutlastsTheNextFiring(t *testing.T, p *rig.Project, policy string) {
	name := p.Env["PLAIT_TASK_QUEUE"]
	p.Agent("a", "approval: ask")
	p.Script("planner", rig.Plan(`send("the report")`))
	p.Worker()
	created := p.Temporal("schedule", "create", "--schedule-id", name, "--interval", "2s", "--remaining-actions", "2", "--overlap-policy", policy,
		"--type", "AgentRun", "--task-queue", name, "--workflow-id", name, "--input", `{"agent":"a","input":"Send the report","interactive":true}`)
	require.Zero(t, created.Code, created.Stderr)
	schedule := dial(t, client.Options{HostPort: p.Env["TEMPORAL_ADDRESS"]}).ScheduleClient().GetHandle(t.Context(), name)
	var info client.ScheduleInfo
	until := func(what string, condition func() bool) {
		p.Until(what, func() bool {
			described, err := schedule.Describe(t.Context())
			if err == nil {
				info = described.Info
			}
			return err == nil && condition()
		})
	}
	asked := func(n int) (id string) {
		until("a run to start", func() bool { return len(info.RecentActions) > n })
		id = info.RecentActions[n].StartWorkflowResult.WorkflowID
		untilAsk(p, statusOf(p, id))
		return id
	}
	approve := func(id string) {
		require.Zero(t, p.Plait("approve", id, "task-1").Code)
		result, _ := p.Result("watch", id)
		requireOK(t, result)
	}

	first := asked(0)
	if policy == "AllowAll" {
		asked(1)
	} else {
		until("a firing to be dropped", func() bool { return info.NumActionsSkippedOverlap > 0 })
		assert.Equal(t, 1, info.NumActions)
	}
	require.Empty(t, p.ToolCalls("send"))
	approve(first)
	approve(asked(1))

	sent := p.ToolCalls("send")
	require.Len(t, sent, 2)
	assert.NotEqual(t, sent[0].Key, sent[1].Key)
	gap := info.RecentActions[1].ScheduleTime.Sub(info.RecentActions[0].ScheduleTime)
	assert.Equal(t, policy == "Skip", gap > 2*time.Second, "only Skip loses the second firing")
}
