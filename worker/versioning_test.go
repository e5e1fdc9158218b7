package worker_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	temporalworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait/worker"
)

// noting is a worker that keeps the behaviours of the workflows that it has accepted.
type noting struct {
	temporalworker.Worker
	behaviors []workflow.VersioningBehavior
}

func (n *noting) RegisterWorkflowWithOptions(function any, options workflow.RegisterOptions) {
	n.Worker.RegisterWorkflowWithOptions(function, options)
	n.behaviors = append(n.behaviors, options.VersioningBehavior)
}

func TestRunsUpgradeOnAVersionedWorkerThatHasNoDefault(t *testing.T) {
	version := temporalworker.WorkerDeploymentVersion{DeploymentName: "agents", BuildID: "1"}
	for deployment, want := range map[temporalworker.DeploymentOptions]workflow.VersioningBehavior{
		{UseVersioning: true, Version: version}: workflow.VersioningBehaviorAutoUpgrade,
		{UseVersioning: true, Version: version, DefaultVersioningBehavior: workflow.VersioningBehaviorPinned}: workflow.VersioningBehaviorUnspecified,
		{Version: version}: workflow.VersioningBehaviorUnspecified,
	} {
		c := lazyClient(t)
		own := &noting{Worker: temporalworker.New(c, "q", worker.Tune(temporalworker.Options{DeploymentOptions: deployment}))}
		_, err := worker.Register(own, c, worker.Options{Dir: t.TempDir()})
		require.NoError(t, err)
		assert.Equal(t, []workflow.VersioningBehavior{want, want}, own.behaviors)
		assert.Panics(t, func() { _, _ = worker.Register(own, c, worker.Options{Dir: t.TempDir()}) }, "a second registration is still refused")
	}
}
