package interop

import (
	"context"
	"errors"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
	"github.com/plait-run/plait/worker"
)

// delegate is a user's workflow that runs an agent as its child, as docs/reference/go-api.md shows.
func delegate(ctx workflow.Context, request plait.Request) (result plait.Result, err error) {
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID:          workflow.GetInfo(ctx).WorkflowExecution.ID + "-agent",
		WaitForCancellation: true,
		ParentClosePolicy:   enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
	})
	err = workflow.ExecuteChildWorkflow(ctx, plait.WorkflowType, request).Get(ctx, &result)
	if failed, ok := errors.AsType[*temporal.ApplicationError](err); ok && failed.HasDetails() {
		err = failed.Details(&result)
	} else if cancelled, ok := errors.AsType[*temporal.CanceledError](err); ok && cancelled.HasDetails() {
		err = cancelled.Details(&result)
	}
	return result, err
}

func TestARunAsTheChildOfAnotherWorkflow(t *testing.T) {
	p, gate := newProgram(t, client.Options{}), rig.NewGate()
	p.own.RegisterWorkflow(delegate)
	p.serve(worker.Options{Agents: clerk(), Tools: []plait.Tool{
		echoTool(), heldTool(plait.EffectRead, gate),
		textTool("fails", plait.EffectRead, func(context.Context, string) (string, error) { return "", errors.New("no such order") }),
	}, Models: map[string]plait.Model{"mine": &ownModel{}}})
	start := func(t *testing.T, id string, request plait.Request) (wait func() plait.Result) {
		parent, err := p.client.ExecuteWorkflow(p.ctx, client.StartWorkflowOptions{ID: id, TaskQueue: libraryQueue}, delegate, request)
		require.NoError(t, err)
		return func() (result plait.Result) {
			require.NoError(t, parent.Get(p.ctx, &result))
			return result
		}
	}
	const echo, hold = "1. echo($input)\n2. finish($1)", "1. echo($input)\n2. hold($1)\n3. finish($2)"

	t.Run("result", func(t *testing.T) {
		result := start(t, "ok", plait.Request{Agent: "clerk", Input: "hello", Plan: echo})()

		assert.Equal(t, "hello", result.FinalAnswer)
		assert.Equal(t, "ok-agent", result.RequestID)
	})
	t.Run("large result", func(t *testing.T) {
		large := strings.Repeat("x", 400_000)
		assert.True(t, start(t, "large", plait.Request{Agent: "clerk", Input: large, Plan: echo})().Truncated)

		whole, err := p.runs.Wait(p.ctx, "large-agent")
		require.NoError(t, err)
		assert.True(t, whole.FinalAnswer == large)
	})
	t.Run("rejection", func(t *testing.T) {
		result := start(t, "rejected", plait.Request{Agent: "nobody", Input: "q"})()

		assert.Equal(t, plait.StatusRejected, result.Status)
		assert.Equal(t, plait.CodeAgentNotFound, result.FailureCode)
	})
	t.Run("failure", func(t *testing.T) {
		result := start(t, "failed", plait.Request{
			Agent: "clerk", Input: "q", Plan: "1. fails($input)\n2. finish($1)", Controls: plait.Controls{FailFast: new(true)},
		})()

		assert.Equal(t, plait.CodeTaskFailed, result.FailureCode)
		require.Len(t, result.Tasks, 1)
		assert.Equal(t, "no such order", result.Tasks[0].Message)
	})
	t.Run("cancelled parent", func(t *testing.T) {
		wait := start(t, "cancelled", plait.Request{Agent: "clerk", Input: "kept", Plan: hold})
		p.Until("the tool to start", func() bool { return gate.Arrivals() == 1 })
		require.NoError(t, p.client.CancelWorkflow(p.ctx, "cancelled", ""))

		result := wait()
		assert.Equal(t, plait.StatusCancelled, result.Status)
		require.Len(t, result.Tasks, 2)
		assert.JSONEq(t, `"kept"`, string(result.Tasks[0].Output))
		assert.Equal(t, plait.TaskCancelled, result.Tasks[1].State)
	})
	t.Run("terminated parent", func(t *testing.T) {
		start(t, "terminated", plait.Request{Agent: "clerk", Input: "kept", Plan: hold})
		p.Until("the tool to start", func() bool { return gate.Arrivals() == 2 })
		require.NoError(t, p.client.TerminateWorkflow(p.ctx, "terminated", "", "no longer wanted"))

		result, err := p.runs.Wait(p.ctx, "terminated-agent")
		require.NoError(t, err)
		assert.Equal(t, plait.StatusCancelled, result.Status)
		assert.Len(t, result.Tasks, 2)
	})
}
