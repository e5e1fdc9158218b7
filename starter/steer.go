package starter

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/history"
)

// Answer settles a question, an approval or a review. Set AskID to that of the
// ask that the person saw. An amendment that is refused leaves the ask open.
func (c *Client) Answer(ctx context.Context, id string, signal plait.AnswerSignal) error {
	return c.update(ctx, id, plait.SignalAnswer, signal)
}

// Retry runs a paused step again, or gives it up.
func (c *Client) Retry(ctx context.Context, id string, signal plait.RetrySignal) error {
	return c.update(ctx, id, plait.SignalRetry, signal)
}

// SetApproval changes a live run's approval mode. Auto and deny also settle its open approvals.
func (c *Client) SetApproval(ctx context.Context, id string, signal plait.ApprovalSignal) error {
	return c.update(ctx, id, plait.SignalApproval, signal)
}

// Cancel asks a run to stop. It needs no worker: the request waits for one.
// [Client.Wait] returns the partial result.
func (c *Client) Cancel(ctx context.Context, id string, signal plait.CancelSignal) error {
	signal.Reason = text.Clip(signal.Reason, 1000) // the run keeps no more, and Temporal has a limit
	return c.gone(ctx, id, c.temporal.SignalWorkflow(ctx, id, "", plait.SignalCancel, signal))
}

func (c *Client) update(ctx context.Context, id, name string, payload any) error {
	raw, err := jsonx.Marshal(payload)
	if err != nil {
		return err
	}
	if len(raw) > payloadBytes { // the server would pass it on, and no worker could reply: even a refusal quotes it
		return fmt.Errorf("%w: the %s is %d bytes as JSON, and a text or an edit may have at most 1 MiB", ErrRefused, name, len(raw))
	}
	asking, cancel := context.WithTimeout(ctx, workerWait)
	defer cancel()
	handle, err := c.temporal.UpdateWorkflow(asking, client.UpdateWorkflowOptions{
		WorkflowID: id, UpdateName: name, Args: []any{protocol.Verbatim(raw)}, WaitForStage: client.WorkflowUpdateStageCompleted,
	})
	if err == nil {
		err = handle.Get(asking, nil)
	}
	if refusal, ok := errors.AsType[*temporal.ApplicationError](err); ok && refusal.Type() == protocol.RefusedType {
		return fmt.Errorf("%w: %s", ErrRefused, refusal.Message())
	}
	if err != nil && !history.IsNotFound(err) {
		return noWorker(ctx, asking, id, err)
	}
	return c.gone(ctx, id, err)
}
