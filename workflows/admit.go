package workflows

import (
	"encoding/json"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/journal"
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
	if r.Parent != nil && r.Parent.Grant != nil {
		r.budget.Borrow(*r.Parent.Grant)
	}
	r.Started = workflow.Now(ctx)
	input := protocol.AdmitInput{Execution: r.execution(), Started: r.Started, Parent: r.Parent, Version: r.version}
	var output protocol.AdmitOutput
	options := chore("admit", 5*time.Minute)
	options.WaitForCancellation = true
	if r.version >= protocol.VersionSystems {
		// The first release passes over the version's marker, and would send what this
		// run simulates or asks about. It numbers its activities, so it cannot replay a name.
		options.ActivityID = "admit"
	}
	err := r.chores.remote(r.work, options, protocol.ActivityAdmit, &output, protocol.Verbatim(request), input)
	if err == nil && output.Lacking {
		r.setLack(&r.admissionLack, output.Rejection.Message)
		r.uplink.tell()
		// Temporal's own retries add nothing to a history, which cannot continue as new yet.
		input.Patient, output, options.RetryPolicy.MaximumAttempts = true, protocol.AdmitOutput{}, 0
		err = r.chores.remote(r.work, options, protocol.ActivityAdmit, &output, protocol.Verbatim(request), input)
		r.setLack(&r.admissionLack, "")
		r.Started = workflow.Now(ctx) // the wait does not count against the deadline
	}
	if err == nil && output.Rejection == nil {
		r.Run = output.Run
		r.Admission, err = unpack(ctx, r.chores, output.Admission)
		r.configure()
	}
	if r.root.Err() != nil {
		r.cancel("")
	}
	r.inbox.drain(ctx)
	r.failOn(err)
	if r.failIf(output.Rejection); output.Indexed && r.version >= protocol.VersionServe {
		r.openIndex(ctx, request)
	}
	if err == nil && r.ending == nil {
		r.start(ctx)
	}
}

// execution tells this use of the workflow id from any other, across resets and histories.
func (s *scope) execution() string {
	firing := s.Run.Firing
	if s.info.CronSchedule != "" && s.version >= protocol.VersionSystems {
		firing = s.info.OriginalRunID
	}
	return protocol.WithFiring(s.info.FirstRunID, firing)
}

func (r *run) start(ctx workflow.Context) {
	r.admitted = true
	workflow.SideEffectWithOptions(ctx, workflow.SideEffectOptions{Summary: "accepted"},
		func(workflow.Context) any { return r.Admission.Accepted })
	r.record(journal.Event{Kind: journal.Status, State: string(plait.StatusRunning)})
	if err := r.desk.Admit(); err != nil {
		r.inbox.ignore(plait.IgnoredSignal{Signal: plait.SignalApproval, Reason: err.Error()})
	}
	r.tasks.Graph.Concurrency, r.tasks.Graph.Serial = r.Admission.Controls.Concurrency, r.Admission.Replay
	r.Warnings = append(r.Warnings, r.Admission.Warnings...)
	r.tasks.bookkeeper.start()
	r.awaitTurn()
	r.planner.beginRound()
	r.chores.hook(r.work, protocol.HookEvent{Event: protocol.HookSessionStart})
	r.chores.hook(r.work, protocol.HookEvent{Event: protocol.HookRunStart})
	if fixed := r.Admission.Fixed; fixed != nil && r.ending == nil {
		r.Admission.Fixed = nil
		r.planner.accept(ctx, *fixed)
	}
	if from := r.Admission.Inheritance; from != nil && r.ending == nil {
		r.Admission.Inheritance = nil
		r.inherit(ctx, from)
	}
}
