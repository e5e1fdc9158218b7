// Package workflows drives a run durably. It is deterministic, does no I/O and
// calls activities by name.
//
// Use package worker to run these workflows and package starter to start them.
// [Register] is for Temporal's WorkflowReplayer and test environment.
package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// Registry is a Temporal worker, WorkflowReplayer or test environment.
type Registry interface {
	RegisterWorkflowWithOptions(workflow any, options workflow.RegisterOptions)
}

// Register adds AgentRun, and the workflow through which clients reach a worker.
func Register(registry Registry) {
	registry.RegisterWorkflowWithOptions(agentRun, workflow.RegisterOptions{Name: plait.WorkflowType})
	registry.RegisterWorkflowWithOptions(service, workflow.RegisterOptions{Name: protocol.WorkflowService})
}

// agentRun takes its request raw, so that admission can refuse a misspelt field.
func agentRun(ctx workflow.Context, request json.RawMessage, carry *protocol.Carry) (plait.Result, error) {
	r, ctx := newRun(ctx)
	if err := r.handleMessages(ctx); err != nil {
		return plait.Result{}, err
	}
	if carry != nil && carry.State != nil && r.info.ContinuedExecutionRunID != "" {
		r.resume(ctx, carry)
	} else {
		r.admit(ctx, request, carry)
	}
	if next := r.drive(ctx); next != nil {
		return plait.Result{}, workflow.NewContinueAsNewError(ctx, plait.WorkflowType, nil, next)
	}
	return r.close(ctx)
}

// drive starts whatever can start each time something changes. It returns when
// the run is ending, or with the state to continue as new from.
func (r *run) drive(ctx workflow.Context) *protocol.Carry {
	r.watchDeadline()
	for r.ending == nil {
		r.changed = false
		r.checkHistory()
		r.advance(ctx)
		if r.ending == nil && r.draining && r.active == 0 {
			if next := r.handOver(ctx); next != nil {
				return next
			}
			continue
		}
		r.describe(ctx)
		_ = workflow.Await(ctx, func() bool { return r.changed }) // ctx is never cancelled
	}
	return nil
}

func (r *run) advance(ctx workflow.Context) {
	r.checkTokens()
	r.checkFailFast()
	if r.ending != nil {
		return
	}
	r.tellParent(ctx) // also while draining, which may wait for an answer from above
	if r.draining {
		return
	}
	r.dispatch(ctx)
	r.advanceRound()
	if r.Admission.Replay && r.active == 0 && !r.changed {
		r.fail(plait.CodeToolReplayMiss, "the run waits for a decision that is not in the recording; freeze it again")
	}
}
