package worker

import (
	"context"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/history"
)

// link lets a running activity reach its workflow.
type link struct{ client client.Client }

func (l link) Signal(ctx context.Context, progress protocol.Progress) error {
	run := activity.GetInfo(ctx).WorkflowExecution
	return l.client.SignalWorkflow(ctx, run.ID, run.RunID, protocol.SignalProgress, progress)
}

// Heartbeat goes through the client, because the SDK's own heartbeat cancels
// the activity when the server is away for a second, and that would turn a
// healthy write into an unknown one. The SDK is told only of a real verdict.
func (l link) Heartbeat(ctx context.Context) error {
	call, cancel := context.WithTimeout(ctx, protocol.MinHeartbeatTimeout)
	defer cancel()
	err := l.client.RecordActivityHeartbeat(call, activity.GetInfo(ctx).TaskToken)
	if ctx.Err() == nil && (temporal.IsCanceledError(err) || history.IsNotFound(err)) {
		activity.RecordHeartbeat(ctx)
	}
	return err
}

// recap asks another run what it has done.
func (l link) recap(ctx context.Context, id string) (recap protocol.Recap, _ error) {
	answer, err := l.client.QueryWorkflow(ctx, id, "", protocol.QueryRecap)
	if err == nil {
		err = answer.Get(&recap)
	}
	return recap, err
}
