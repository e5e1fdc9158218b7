package workflows

import (
	"encoding/json"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait/internal/engine/protocol"
)

// service runs one maintenance activity for a client.
func service(ctx workflow.Context, activity string, input json.RawMessage) (json.RawMessage, error) {
	switch activity {
	case protocol.ActivityLoad, protocol.ActivityRollback, protocol.ActivitySession,
		protocol.ActivityQueue, protocol.ActivityAgents, protocol.ActivityFreeze, protocol.ActivityPrune, protocol.ActivityPreviewFork:
	default:
		return nil, temporal.NewNonRetryableApplicationError("no such service; upgrade the worker", protocol.RefusedType, nil)
	}
	options := chore(activity, protocol.ServiceTimeout)
	options.ScheduleToStartTimeout = time.Minute
	future := workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), activity, protocol.Verbatim(input))
	if activity == protocol.ActivityRollback {
		return rollback(ctx, future)
	}
	var output json.RawMessage
	err := future.Get(ctx, &output)
	return output, err
}
