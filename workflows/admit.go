package workflows

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// maxIDBytes leaves room for sub-agents' ids within Temporal's 1,000 bytes.
const maxIDBytes = 900

// admit answers the request, once: it leaves the run either started or ending.
func (r *run) admit(ctx workflow.Context, request json.RawMessage, carry *protocol.Carry) {
	r.ready = true
	if r.info.RetryPolicy != nil && r.info.RetryPolicy.MaximumAttempts != 1 {
		r.fail(plait.CodeInvalidRequest, "a workflow retry policy would repeat the run's writes; remove it, and set retry in the agent file")
		return
	}
	if carry != nil && r.info.ParentWorkflowExecution != nil {
		r.Parent = carry.Parent
	}
	if r.Parent == nil && carry != nil {
		r.fail(plait.CodeInvalidRequest, "AgentRun takes one input; put the whole request in one JSON object")
		return
	}
	if r.Parent == nil && len(r.info.WorkflowExecution.ID) > maxIDBytes {
		r.fail(plait.CodeInvalidRequest, fmt.Sprintf("the workflow id is over %d bytes; use a shorter one", maxIDBytes))
		return
	}
	if len(request) == 0 {
		request = json.RawMessage("null")
	}
	r.Started = workflow.Now(ctx)
	input := protocol.AdmitInput{Execution: r.info.FirstRunID, Started: r.Started, Parent: r.Parent}
	var output protocol.AdmitOutput
	options := chore("admit", 5*time.Minute)
	options.WaitForCancellation = true
	err := workflow.ExecuteActivity(workflow.WithActivityOptions(r.work, options), protocol.ActivityAdmit, protocol.Verbatim(request), input).Get(ctx, &output)
	if err == nil && output.Rejection == nil {
		r.Run = output.Run
		r.Admission, err = unpack(ctx, r, output.Admission)
	}
	if r.root.Err() != nil {
		r.cancel("")
	}
	r.drainSignals(ctx)
	switch {
	case err != nil:
		r.failOn(err)
	case output.Rejection != nil:
		r.fail(output.Rejection.Code, output.Rejection.Message)
	case r.ending == nil:
		r.start(ctx)
	}
}

func (r *run) start(ctx workflow.Context) {
	r.admitted = true
	workflow.SideEffectWithOptions(ctx, workflow.SideEffectOptions{Summary: "accepted"},
		func(workflow.Context) any { return r.Admission.Accepted })
	if err := r.checkMode(r.Approval); err != nil && r.Approval != "" { // it was set before the agent was known
		r.Approval = ""
		r.ignore(plait.IgnoredSignal{Signal: plait.SignalApproval, Reason: err.Error()})
	}
	r.Approval = cmp.Or(r.Approval, r.Admission.Approval)
	r.Graph.Concurrency, r.Graph.Serial = r.Admission.Controls.Concurrency, r.Admission.Replay
	r.Warnings = append(r.Warnings, r.Admission.Warnings...)
	r.loadScript()
	r.beginRound()
	r.hook(r.work, protocol.HookEvent{Event: protocol.HookSessionStart})
	r.hook(r.work, protocol.HookEvent{Event: protocol.HookRunStart})
	if fixed := r.Admission.Fixed; fixed != nil && r.ending == nil {
		r.Admission.Fixed = nil
		r.accept(ctx, fixed)
	}
}

// hook runs the agent's command for an event. Its failure is only a warning.
func (r *run) hook(ctx workflow.Context, event protocol.HookEvent) {
	if !slices.Contains(r.Admission.Hooks, event.Event) || ctx.Err() != nil {
		return
	}
	event.RequestID, event.Agent, event.Session = r.info.WorkflowExecution.ID, r.Admission.Agent, r.Run.Session
	var warning string
	ctx = workflow.WithActivityOptions(ctx, chore("hook "+event.Event, 2*protocol.HookTimeout))
	err := workflow.ExecuteActivity(ctx, protocol.ActivityHook, protocol.HookInput{Run: r.Run, Event: event}).Get(ctx, &warning)
	if err != nil && !temporal.IsCanceledError(err) {
		warning = "the " + event.Event + " hook did not run: " + coded(err).Message
	}
	r.warn(warning)
}
