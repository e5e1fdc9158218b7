package starter

import (
	"context"
	"errors"
	"fmt"
	"time"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// RollbackOptions configure [Client.Rollback].
type RollbackOptions struct {
	// Apply changes the files and sends the undos. Without it the call is a preview.
	Apply bool
}

// Rollback undoes the file changes of a run and of its session's later runs, and
// then their writes that have a declared undo. No undo is sent twice, whoever else
// rolls back. One that fails is in the report; a refusal is a [*plait.Error].
func (c *Client) Rollback(ctx context.Context, id string, options RollbackOptions) (plait.Rollback, error) {
	run, err := c.locate(ctx, id)
	if err != nil {
		return plait.Rollback{}, err
	}
	opening, err := run.history.Opening(ctx, id, false)
	if err != nil {
		return plait.Rollback{}, notFound(id, err)
	}
	if opening.Accepted == nil {
		opening.Run.Session = "" // a rejected run is no part of its session
	}
	return serve[plait.Rollback](ctx, c, protocol.ActivityRollback, protocol.RollbackInput{ID: id, Run: opening.Run, Apply: options.Apply})
}

// Session shows a session. A refusal is a [*plait.Error].
func (c *Client) Session(ctx context.Context, name string) (plait.Session, error) {
	return serve[plait.Session](ctx, c, protocol.ActivitySession, protocol.SessionInput{Op: protocol.SessionShow, Name: name})
}

// SetSessionModel changes the model of a session that no run holds. A refusal is a [*plait.Error].
func (c *Client) SetSessionModel(ctx context.Context, name, model string) (plait.Session, error) {
	return serve[plait.Session](ctx, c, protocol.ActivitySession, protocol.SessionInput{Op: protocol.SessionModel, Name: name, Model: model})
}

// DeleteSession forgets a session that no run holds, and runs its session_end hook.
// A refusal is a [*plait.Error].
func (c *Client) DeleteSession(ctx context.Context, name string) (plait.Session, error) {
	return serve[plait.Session](ctx, c, protocol.ActivitySession, protocol.SessionInput{Op: protocol.SessionDelete, Name: name})
}

// Queue reports the model calls of whichever worker takes the question.
func (c *Client) Queue(ctx context.Context) (plait.Queue, error) {
	return serve[plait.Queue](ctx, c, protocol.ActivityQueue, struct{}{})
}

// Agents lists the agents that a worker may run. Each has only its Name, Description,
// Context and OutputSchema.
func (c *Client) Agents(ctx context.Context) (agents []plait.Agent, err error) {
	run, err := c.call(ctx, protocol.ActivityAgents, struct{}{}, &agents)
	if run != nil {
		c.discard(ctx, run)
	}
	return agents, err
}

// PruneOptions configure [Client.Prune].
type PruneOptions struct {
	// Apply removes the data. Without it the call only counts.
	Apply bool
}

// Prune removes the stored values and undo data of runs that Temporal no longer retains.
func (c *Client) Prune(ctx context.Context, options PruneOptions) (plait.Pruned, error) {
	return serve[plait.Pruned](ctx, c, protocol.ActivityPrune, protocol.PruneInput{DryRun: !options.Apply})
}

// Freeze returns a finished run as one JSON recording, for package testsuite to replay.
// A refusal is a [*plait.Error].
func (c *Client) Freeze(ctx context.Context, id string) ([]byte, error) {
	if _, err := c.history.Opening(ctx, id, false); err != nil {
		return nil, notFound(id, err)
	}
	stored, err := serve[protocol.Value](ctx, c, protocol.ActivityFreeze, protocol.FreezeInput{ID: id})
	if err != nil {
		return nil, err
	}
	values := c.read()
	defer values.close(ctx)
	return values.one(ctx, stored.Key)
}

func serve[Out any](ctx context.Context, c *Client, activity string, input any) (output Out, err error) {
	_, err = c.call(ctx, activity, input, &output)
	return output, err
}

// call has a worker run one activity, in a workflow that exists only for that.
// It returns that workflow, if it has ended.
func (c *Client) call(ctx context.Context, activity string, input, output any) (client.WorkflowRun, error) {
	run, err := c.temporal.ExecuteWorkflow(ctx, client.StartWorkflowOptions{
		ID: "plait-service-" + NewID()[len("run-"):], TaskQueue: c.queue, StaticSummary: activity, EnableEagerStart: true,
		WorkflowExecutionTimeout: protocol.ServiceTimeout,
	}, protocol.WorkflowService, activity, input)
	if err != nil {
		return nil, err
	}
	waiting, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	watchdog := time.AfterFunc(workerWait, func() {
		if d, err := c.temporal.DescribeWorkflowExecution(waiting, run.GetID(), ""); err == nil && d.GetWorkflowExecutionInfo().GetHistoryLength() <= 2 {
			cancel(fmt.Errorf("%w on the task queue %q; start one", ErrNoWorker, c.queue))
		}
	})
	defer watchdog.Stop()
	if err = run.Get(waiting, output); waiting.Err() != nil {
		c.discard(ctx, run)
		return nil, context.Cause(waiting)
	}
	var refusal plait.Error
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok && protocol.HasCode(failure.Type()) && failure.Details(&refusal) == nil {
		return run, &refusal
	}
	return run, err
}

// discard deletes a service workflow that must not run later, or was only for
// reading values. A client that may not delete leaves it to expire.
func (c *Client) discard(ctx context.Context, run client.WorkflowRun) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 2*time.Second)
	defer cancel()
	_, _ = c.temporal.WorkflowService().DeleteWorkflowExecution(ctx, &workflowservice.DeleteWorkflowExecutionRequest{
		Namespace:         c.namespace,
		WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: run.GetID(), RunId: run.GetRunID()},
	})
}
