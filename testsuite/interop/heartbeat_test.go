//go:build interop

package interop

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// At a cluster's default pace, the cancellation takes 10 seconds to arrive, and the write's grace is 10 more.
func testACancelledRunWaitsToHearOfItsWrite(t *testing.T, p *rig.Project) {
	delete(p.Env, "PLAIT_HEARTBEAT_TIMEOUT")
	p.Worker()
	runPlan(p, "cancelled", string(rig.Plan(`send("slow", 17.5)`)), "--detach")
	p.Until("the write", func() bool { return len(p.ToolCalls("send")) == 1 })

	require.Zero(t, p.Plait("cancel", "cancelled").Code)

	result := statusOf(p, "cancelled")()
	assert.Equal(t, plait.StatusCancelled, result.Status)
	assert.Equal(t, plait.TaskCompleted, result.Tasks[0].State, result.Tasks[0].Message)
}
