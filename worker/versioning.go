package worker

import (
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait/workflows"
)

// upgrading is a registry that has runs move to each new current version, if its
// worker is versioned and has no default behaviour. Every later Plait replays them,
// and a pinned run would need its old workers for as long as it waits or is queried.
type upgrading struct{ workflows.Registry }

func (u upgrading) RegisterWorkflowWithOptions(function any, options workflow.RegisterOptions) {
	// A worker does not show its options. It refuses with a panic before it has
	// changed anything, and a panic with any other cause comes again.
	defer func() {
		if recover() != nil {
			options.VersioningBehavior = workflow.VersioningBehaviorAutoUpgrade
			u.Registry.RegisterWorkflowWithOptions(function, options)
		}
	}()
	u.Registry.RegisterWorkflowWithOptions(function, options)
}
