package cli

import (
	"cmp"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	temporalworker "go.temporal.io/sdk/worker"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/serve/backend"
)

// tuning is the flags that fit a worker to its cluster. Each has a variable behind it.
type tuning struct{ heartbeat, name, build, behavior string }

func (t *tuning) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&t.heartbeat, "heartbeat-timeout", "", "how soon a dead worker is noticed; longer costs fewer Temporal Actions (default $PLAIT_HEARTBEAT_TIMEOUT, else 20s on a cluster)")
	flags.StringVar(&t.name, "deployment-name", "", "the Temporal Worker Deployment to join (default $TEMPORAL_DEPLOYMENT_NAME)")
	flags.StringVar(&t.build, "build-id", "", "this worker's version in that deployment (default $TEMPORAL_WORKER_BUILD_ID)")
	flags.StringVar(&t.behavior, "versioning", "", "what open runs do at a new version: auto-upgrade or pinned (default $PLAIT_VERSIONING, else auto-upgrade)")
}

func (t tuning) apply(config *backend.Config) (err error) {
	if config.HeartbeatTimeout, err = t.heartbeatTimeout(); err == nil {
		config.Deployment, err = t.deployment()
	}
	return err
}

func (t tuning) heartbeatTimeout() (time.Duration, error) {
	given := strings.TrimSpace(cmp.Or(t.heartbeat, os.Getenv("PLAIT_HEARTBEAT_TIMEOUT")))
	if given == "" {
		return 0, nil
	}
	timeout, err := time.ParseDuration(given)
	if err == nil {
		err = protocol.CheckHeartbeatTimeout(timeout)
	}
	if err != nil {
		return 0, usagef("--heartbeat-timeout or PLAIT_HEARTBEAT_TIMEOUT takes a duration such as 30s: %w", err)
	}
	return timeout, nil
}

var behaviors = map[string]workflow.VersioningBehavior{
	"": workflow.VersioningBehaviorUnspecified, "auto-upgrade": workflow.VersioningBehaviorAutoUpgrade, "pinned": workflow.VersioningBehaviorPinned,
}

func (t tuning) deployment() (none temporalworker.DeploymentOptions, _ error) {
	name, build := cmp.Or(t.name, os.Getenv("TEMPORAL_DEPLOYMENT_NAME")), cmp.Or(t.build, os.Getenv("TEMPORAL_WORKER_BUILD_ID"))
	given := cmp.Or(t.behavior, os.Getenv("PLAIT_VERSIONING"))
	behavior, known := behaviors[given]
	switch {
	case name == "" && build == "" && given == "":
		return none, nil
	case name == "" || build == "":
		return none, usagef("a versioned worker needs both --deployment-name (or TEMPORAL_DEPLOYMENT_NAME) and --build-id (or TEMPORAL_WORKER_BUILD_ID)")
	case strings.ContainsAny(name, ".:") || strings.HasPrefix(name, "__") || strings.HasPrefix(build, "__"): // the worker would poll in vain
		return none, usagef("Temporal takes no . or : in a deployment name, and no __ at the start of it or of a build id; change %q or %q", name, build)
	case !known:
		return none, usagef("--versioning or PLAIT_VERSIONING is auto-upgrade or pinned, not %q", given)
	case !backend.UsesCluster():
		return none, usagef("a versioned worker needs TEMPORAL_ADDRESS or TEMPORAL_PROFILE; the embedded server has no Worker Deployments")
	}
	return temporalworker.DeploymentOptions{
		UseVersioning: true, Version: temporalworker.WorkerDeploymentVersion{DeploymentName: name, BuildID: build}, DefaultVersioningBehavior: behavior,
	}, nil
}
