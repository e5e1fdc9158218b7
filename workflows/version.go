package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait/internal/engine/protocol"
)

// readVersion is the one call to GetVersion. A new run gets the latest version,
// and its later histories and its sub-agents ask for no more than it got.
func readVersion(ctx workflow.Context, carry *protocol.Carry) protocol.Version {
	wanted, info := protocol.LatestVersion, workflow.GetInfo(ctx)
	if continues(info, carry) || carry != nil && carry.Parent != nil && info.ParentWorkflowExecution != nil {
		wanted = carry.Version
	}
	if wanted > protocol.LatestVersion {
		leaveToNewer(fmt.Sprintf("the run has version %d", wanted))
	}
	recorded := workflow.GetVersion(ctx, "plait", workflow.DefaultVersion, workflow.Version(wanted))
	return max(protocol.Version(recorded), protocol.VersionFirst)
}

// leaveToNewer fails the workflow task, which Temporal offers again until a
// worker can take it. The run itself is unharmed.
func leaveToNewer(what string) {
	panic(what + "; this worker is too old for it, and leaves it to a newer one")
}
