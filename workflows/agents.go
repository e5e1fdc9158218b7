package workflows

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// Each report is a signal in the parent's history, which cannot end while the
// sub-agent runs. So a report shows only the first asks, and spending is news
// only once it has grown by a part in reportedGrowth.
const (
	maxReportedAsks, maxReportedBytes = 50, 128 << 10
	reportedGrowth                    = 32
)

// child is a sub-agent, as its parent knows it.
type child struct {
	id      string
	started bool
	report  protocol.ChildReport
}

func (c *child) send(ctx workflow.Context, name string, payload any) {
	workflow.SignalExternalWorkflow(ctx, c.id, "", name, payload) // a child that has ended needs no telling
}

// callAgent runs another agent as a child workflow, within what is left of this run's budgets.
func (r *run) callAgent(ctx workflow.Context, j *job, unit protocol.Unit) protocol.Outcome {
	var request plait.Request
	arguments, err := r.outgoing(ctx, unit)
	if err == nil {
		err = json.Unmarshal(arguments, &request)
	}
	if err != nil {
		return r.interrupted(err)
	}
	request = plait.Request{Input: request.Input, Agent: r.policy(j).Target, Interactive: r.Admission.Interactive, Workspace: r.Run.Workspace}
	j.child = &child{id: protocol.ChildID(r.info.WorkflowExecution.ID, j.Step)}
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID:          j.child.id,
		StaticSummary:       protocol.Label(j.Step, request.Agent+": "+request.Input),
		WaitForCancellation: true,
		ParentClosePolicy:   enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
	})
	outcome := protocol.Outcome{Attempt: r.try(j).Attempt(j.Ledger.Attempts + 1), Digest: unit.Digest}
	outcome.Attempt.StartedAt = workflow.Now(ctx)
	r.children, j.executing = r.children+1, true
	mode := r.Approval
	execution := workflow.ExecuteChildWorkflow(ctx, plait.WorkflowType, request, protocol.Carry{Parent: r.bequest(j)})
	j.child.started = execution.GetChildWorkflowExecution().Get(ctx, nil) == nil
	if j.child.started && r.Approval != mode { // it changed before the child could be told
		j.child.send(ctx, plait.SignalApproval, plait.ApprovalSignal{Mode: r.Approval})
	}
	err = execution.Get(ctx, nil)
	r.children, j.executing = r.children-1, false
	r.drainSignals(ctx)
	outcome.Attempt.ServiceTime = workflow.Now(ctx).Sub(outcome.Attempt.StartedAt)
	outcome.Value, j.child = j.child.report.Answer, nil
	r.asksChanged()
	switch {
	case err == nil:
		outcome.Attempt.Status = plait.AttemptSucceeded
	case ctx.Err() != nil:
		outcome.Attempt.Status = plait.AttemptCancelled
	default:
		toolFailed(&outcome, fmt.Sprintf("the agent %s did not answer: %s", request.Agent, whyChildFailed(err)))
	}
	return outcome
}

func (r *run) bequest(j *job) *protocol.Parent {
	controls := r.Admission.Controls
	parent := &protocol.Parent{
		Job: j.Serial, Depth: 1, Run: r.Run, Approval: r.Approval, ReadOnly: controls.ReadOnly, Offline: controls.Offline,
		Model: r.Admission.Models[plait.RolePlanner][0], MaxTasks: max(1, controls.MaxTasks-r.TaskCount),
		TimeoutSeconds: int(math.Ceil(r.policy(j).Timeout.Seconds())),
	}
	if r.Parent != nil {
		parent.Depth += r.Parent.Depth
	}
	if r.Admission.Denied {
		parent.Approval = plait.ApprovalDeny
	}
	if controls.MaxTokens > 0 {
		parent.MaxTokens = max(1, controls.MaxTokens-r.tokens())
	}
	return parent
}

func whyChildFailed(err error) string {
	if failure, ok := errors.AsType[*temporal.ApplicationError](err); ok {
		return failure.Type() + ": " + failure.Message()
	}
	if temporal.IsCanceledError(err) {
		return "it was cancelled"
	}
	return cmp.Or(errors.Unwrap(err), err).Error()
}

// childReported charges a sub-agent's new spending to this run, and shows its asks.
func (r *run) childReported(report protocol.ChildReport) {
	j := r.running[report.Job]
	if j == nil || j.child == nil {
		return
	}
	was, now := j.child.report.Usage, report.Usage
	r.Usage.ModelCalls += now.ModelCalls - was.ModelCalls
	r.Usage.ToolCalls += now.ToolCalls - was.ToolCalls
	r.Usage.InputTokens += now.InputTokens - was.InputTokens
	r.Usage.OutputTokens += now.OutputTokens - was.OutputTokens
	r.Usage.Incomplete = r.Usage.Incomplete || now.Incomplete
	r.TaskCount += report.Tasks - j.child.report.Tasks
	j.child.report = report
	if limit := r.Admission.Controls.MaxTasks; r.TaskCount > limit { // parallel sub-agents each began with all that was left
		r.fail(plait.CodeTaskLimitExceeded, fmt.Sprintf("the run and its sub-agents need more than %d tasks; raise controls.max_tasks", limit))
	}
	for _, ignored := range report.Ignored {
		ignored.Step = strings.TrimSuffix(j.Step+"/"+ignored.Step, "/")
		r.ignore(ignored)
	}
	r.asksChanged()
}

// subAgent splits a step such as task-1/task-2 into the call and the step within it.
func (r *run) subAgent(step string) (*job, string) {
	outer, inner, nested := strings.Cut(step, "/")
	if j := r.Jobs[outer]; nested && j != nil && j.child != nil {
		return j, inner
	}
	return nil, ""
}

// forward passes a command down, and hides the asks that it settles until the
// sub-agent next reports.
func (r *run) forward(ctx workflow.Context, j *job, name string, payload any, settled []protocol.Question) {
	j.child.send(ctx, name, payload)
	j.child.report.Waiting = slices.DeleteFunc(j.child.report.Waiting, func(open protocol.Question) bool {
		return slices.ContainsFunc(settled, func(ask protocol.Question) bool { return ask.Step == j.Step+"/"+open.Step })
	})
	r.asksChanged()
}

// uplink is what a sub-agent last told its parent.
type uplink struct {
	tokens, tasks  int
	stale, sending bool
	// ignored counts the refused signals that the parent has not heard of.
	ignored int
}

// tellParent sends one report at a time, so that they arrive in order.
func (r *run) tellParent(ctx workflow.Context) {
	spent := r.tokens()-r.toParent.tokens > r.toParent.tokens/reportedGrowth ||
		r.Graph.Accepted && r.TaskCount-r.toParent.tasks > r.toParent.tasks/reportedGrowth
	if r.Parent == nil || r.toParent.sending || !r.toParent.stale && !spent {
		return
	}
	r.toParent.tokens, r.toParent.tasks, r.toParent.stale, r.toParent.sending = r.tokens(), r.TaskCount, false, true
	r.spawn(ctx, func(ctx workflow.Context) {
		r.report(ctx)
		r.toParent.sending = false
	})
}

func (r *run) report(ctx workflow.Context) {
	report := protocol.ChildReport{Job: r.Parent.Job, Usage: r.Usage, Tasks: r.TaskCount}
	report.Ignored, r.toParent.ignored = r.Ignored[max(0, len(r.Ignored)-r.toParent.ignored):], 0
	if r.ending != nil {
		report.Answer = r.ending.answer
	} else {
		for asks, bytes := r.waiting(), 0; len(asks) > 0 && len(report.Waiting) < maxReportedAsks && bytes < maxReportedBytes; asks = asks[1:] {
			report.Waiting, bytes = append(report.Waiting, asks[0]), bytes+len(jsonx.Must(asks[0]))
		}
	}
	// This fails only if the parent has closed, and then nobody needs the news.
	_ = workflow.SignalExternalWorkflow(ctx, r.info.ParentWorkflowExecution.ID, "", protocol.SignalChild, report).Get(ctx, nil)
}
