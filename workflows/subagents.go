package workflows

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strings"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/budget"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
)

// child is a sub-agent, as its parent knows it.
type child struct {
	id      string
	started bool
	report  protocol.ChildReport
	loan    *budget.Loan
	// granted is the serial of the last grant that it was sent.
	granted int
	// refused has why it last ignored a signal for each of its steps.
	refused map[string]string
}

func (c *child) send(ctx workflow.Context, name string, payload any) {
	workflow.SignalExternalWorkflow(ctx, c.id, "", name, protocol.Verbatim(jsonx.Must(payload))) // a child that has ended needs no telling
}

// subAgents runs other agents as child workflows, within what is left of this run's budgets.
type subAgents struct {
	*scope
	pace       *pace
	inbox      *inbox
	chores     *chores
	calls      *calls
	tasks      *tasks
	bookkeeper *bookkeeper
	loans      *loans
}

func (s *subAgents) attempt(ctx workflow.Context, c *call, resolved protocol.Unit) protocol.Outcome {
	var request plait.Request
	arguments, err := s.chores.outgoing(ctx, resolved.Arguments)
	if err == nil {
		err = json.Unmarshal(arguments, &request)
	}
	var booked delegation
	if err == nil {
		booked, err = s.bookkeeper.delegate(ctx, c, resolved)
	}
	if err != nil {
		return s.prevented(err)
	}
	request = plait.Request{Input: request.Input, Agent: s.Admission.Tools[c.Tool].Target, Interactive: s.Admission.Interactive, Workspace: s.Run.Workspace}
	request.Simulate = s.Run.Simulate // a worker that does not know the field rejects it
	outcome := s.calls.timed(ctx, c, resolved.Digest, func() { err = s.runChild(ctx, c, request, booked.inherited) })
	c.deeds = c.child.report.Deeds
	vanished := c.child.started && !c.child.report.Last
	s.tasks.listBelow(ctx, c, c.child.report.Simulated)
	outcome.Value, c.child = c.child.report.Answer, nil
	s.desk.Relay(&c.Case, nil)
	s.asksChanged()
	switch {
	case err == nil:
		outcome.Attempt.Status = plait.AttemptSucceeded
	case ctx.Err() != nil:
		outcome.Attempt.Status = plait.AttemptCancelled
	default:
		toolFailed(&outcome, fmt.Sprintf("the agent %s did not answer: %s", request.Agent, whyChildFailed(err)))
	}
	booked.settle(c, &outcome, vanished)
	return outcome
}

func (s *subAgents) runChild(ctx workflow.Context, c *call, request plait.Request, earlier *protocol.Earlier) error {
	c.child = &child{id: protocol.ChildID(s.info.WorkflowExecution.ID, c.Step), refused: map[string]string{}}
	ctx = workflow.WithChildOptions(ctx, workflow.ChildWorkflowOptions{
		WorkflowID:          c.child.id,
		StaticSummary:       protocol.Label(c.Step, request.Agent+": "+request.Input),
		WaitForCancellation: true,
		ParentClosePolicy:   enumspb.PARENT_CLOSE_POLICY_REQUEST_CANCEL,
	})
	s.pace.children++
	mode := s.desk.Approval
	execution := workflow.ExecuteChildWorkflow(ctx, plait.WorkflowType, request, protocol.Carry{Version: s.version, Parent: s.bequest(c, earlier)})
	c.child.started = execution.GetChildWorkflowExecution().Get(ctx, nil) == nil
	if s.desk.Approval != mode { // it changed before the child could be told
		s.passMode(ctx, c)
	}
	s.loans.pass(c.child) // so may its loan have
	err := execution.Get(ctx, nil)
	s.pace.children--
	s.inbox.drain(ctx) // its last report was sent before it ended
	s.budget.Reclaim(c.Serial)
	return err
}

func (s *subAgents) bequest(c *call, earlier *protocol.Earlier) *protocol.Parent {
	parent := &protocol.Parent{
		Job: c.Serial, Depth: 1, Earlier: earlier, Run: s.Run, Approval: s.desk.Approval, ReadOnly: s.Admission.Controls.ReadOnly, Offline: s.Admission.Controls.Offline,
		Model: s.Admission.Models[plait.RolePlanner][0], TimeoutSeconds: int(math.Ceil(s.Admission.Tools[c.Tool].Timeout.Seconds())),
	}
	parent.MaxTasks, parent.MaxTokens = s.budget.Share()
	parent.MaxCostUSD = s.budget.CostLeft()
	parent.Grant, parent.Review, parent.Atomic = s.loans.open(c), s.Admission.Controls.Review, s.Admission.Controls.Atomic
	if graph := s.loans.graph; parent.Atomic && s.Admission.Tools[c.Tool].Undo == spec.UndoAgent {
		parent.Followed = s.Admission.Controls.Followed || c.Key.Item > 0 || graph.LastWrite != c.Key.ID
	}
	if s.Parent != nil {
		parent.Depth += s.Parent.Depth
	}
	if s.Admission.Denied {
		parent.Approval = plait.ApprovalDeny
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

// reported charges a sub-agent's new spending to this run, and shows its asks.
func (s *subAgents) reported(report protocol.ChildReport) {
	c := s.calls.running[report.Job]
	if c == nil || c.child == nil {
		return
	}
	if report.Usage != c.child.report.Usage {
		s.record(journal.Event{Kind: journal.Usage, Step: c.Step})
	}
	s.failIf(s.budget.Absorb(c.child.report, report))
	c.child.report = report
	if report.Forced && !s.Forced { // once, as a loop may have thousands
		s.Forced = true
		s.warn("the sub-agent of " + c.Step + ", or one below it, was made to finish by its max_replans; if work was left undone, raise that agent's controls.max_replans")
	}
	if len(report.Writes) > 0 {
		s.bookkeeper.Book.Hear(report.Writes...)
	}
	s.desk.Relay(&c.Case, report.Waiting)
	if report.Last {
		for _, warning := range report.Unsent {
			s.calls.warnUnsent("in " + c.Step + ", " + warning)
		}
	}
	for _, ignored := range report.Ignored {
		c.child.refused[ignored.Step] = ignored.Reason
		ignored.Step = strings.TrimSuffix(c.Step+"/"+ignored.Step, "/")
		s.inbox.ignore(ignored)
	}
	s.asksChanged()
}

// passMode tells a call's sub-agent, if it has one, the approval mode.
func (s *subAgents) passMode(ctx workflow.Context, c *call) {
	if c.child != nil && c.child.started {
		c.child.send(ctx, plait.SignalApproval, plait.ApprovalSignal{Mode: s.desk.Approval})
	}
}

// contest marks a step's ask at the desk that has it, which may be a sub-agent's.
func (s *subAgents) contest(ctx workflow.Context, step string) {
	outer, inner, nested := strings.Cut(step, "/")
	if c := s.calls.Open[outer]; nested && c != nil && c.child != nil && c.child.started {
		c.child.send(ctx, protocol.SignalContest, inner)
	} else {
		s.desk.Contest(step)
		s.asksChanged()
	}
}

// forward passes a reply to the sub-agent whose asks it settles.
func (s *subAgents) forward(ctx workflow.Context, c *call, name string, payload any, settled ...protocol.Question) {
	c.child.send(ctx, name, payload)
	s.desk.Hide(&c.Case, settled)
	s.asksChanged()
}

// propose forwards an answer that only the sub-agent can judge, so its ask stays
// up meanwhile. The function that it returns waits for the verdict.
func (s *subAgents) propose(ctx workflow.Context, c *call, signal plait.AnswerSignal, ask protocol.Question) func() error {
	refused := c.child.refused
	delete(refused, signal.Step)
	c.child.send(ctx, plait.SignalAnswer, signal)
	return func() error {
		_ = workflow.Await(ctx, func() bool { return refused[signal.Step] != "" || !s.desk.IsOpen(ask) || s.ending != nil }) // ctx is never cancelled
		switch {
		case refused[signal.Step] != "":
			return errors.New(refused[signal.Step])
		case s.desk.IsOpen(ask):
			return errors.New("the run ended meanwhile")
		}
		return nil
	}
}
