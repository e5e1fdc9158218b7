package worker

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/contrib/opentelemetry"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/telemetry"
	"github.com/plait-run/plait/workflows"
)

// tracing is a registry that describes each run on the span that Temporal's interceptor gave it.
type tracing struct{ workflows.Registry }

func (t tracing) RegisterWorkflowWithOptions(function any, options workflow.RegisterOptions) {
	if run, ok := function.(func(workflow.Context, json.RawMessage, *protocol.Carry) (plait.Result, error)); ok {
		function = func(ctx workflow.Context, request json.RawMessage, carry *protocol.Carry) (plait.Result, error) {
			result, err := run(ctx, request, carry)
			if span, traced := opentelemetry.SpanFromWorkflowContext(ctx); traced && !workflow.IsContinueAsNewError(err) && !workflow.IsReplaying(ctx) {
				telemetry.Invoked(span, ended(result, err))
			}
			return result, err
		}
	}
	t.Registry.RegisterWorkflowWithOptions(function, options)
}

// ended is a run's result, which is in its error if it has one.
func ended(result plait.Result, err error) plait.Result {
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		_ = failed.Details(&result)
	} else if cancelled, ok := errors.AsType[*temporal.CanceledError](err); ok {
		_ = cancelled.Details(&result)
	}
	return result
}

// waitingOn counts a queue's top runs that wait for a person. A sub-agent's ask is its parent's too.
func waitingOn(c client.Client, queue string) func(context.Context) (int64, error) {
	if queue == "" { // the worker is its owner's, who has not named its queue
		return nil
	}
	query := fmt.Sprintf("TaskQueue = %q AND ExecutionStatus = 'Running' AND %s = '%s' AND ParentWorkflowId IS NULL", queue, protocol.AttributeStatus, protocol.Waiting)
	return func(ctx context.Context) (int64, error) {
		counted, err := c.CountWorkflow(ctx, &workflowservice.CountWorkflowExecutionsRequest{Query: query})
		return counted.GetCount(), err
	}
}
