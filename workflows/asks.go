package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
)

// decision is how an ask was settled. Value is the answer, or new arguments.
type decision struct {
	Step    string         `json:"step"`
	Kind    plait.AskKind  `json:"kind"`
	Proceed bool           `json:"proceed,omitempty"`
	Value   protocol.Value `json:"value,omitzero"`
}

const deniedMessage = "the call was not approved, and was not made"

// approvalMode is the mode for a step now. A step that a changed mode decides
// counts as a person's decision, so that a recording can repeat it.
func (r *run) approvalMode(step string, policy spec.Policy) plait.Approval {
	mode := policy.Mode(r.Approval)
	if d, ok := r.scripted(step, plait.AskApproval); ok && d.Proceed {
		return plait.ApprovalAuto
	} else if ok {
		return plait.ApprovalDeny
	}
	if mode != plait.ApprovalAsk && mode != policy.Mode(r.Admission.Approval) {
		d := decision{Step: step, Kind: plait.AskApproval, Proceed: mode == plait.ApprovalAuto}
		if n := len(r.Decisions); n == 0 || r.Decisions[n-1].Step != step || r.Decisions[n-1].Proceed != d.Proceed {
			r.Decisions = append(r.Decisions, d)
		}
	}
	return mode
}

// refusal is why a tool cannot be called without asking anyone, or nil.
func (r *run) refusal(policy spec.Policy, mode plait.Approval) *plait.Error {
	switch {
	case mode == plait.ApprovalDeny:
		return &plait.Error{Code: plait.CodeDenied, Message: deniedMessage}
	case r.Admission.Interactive:
		return nil
	case policy.Kind == spec.KindQuestion:
		return &plait.Error{Code: plait.CodeNotInteractive, Message: "nobody can be asked in a headless run; start it as interactive"}
	case mode == plait.ApprovalAsk:
		return &plait.Error{Code: plait.CodeApprovalRequired,
			Message: "the call needs approval and the run is headless; start it as interactive, or set approval to auto"}
	default:
		return nil
	}
}

// cleared checks approval again just before a call, as the mode or the
// arguments may have changed since the task was prepared.
func (r *run) cleared(ctx workflow.Context, j *job) bool {
	policy := r.policy(j)
	if policy.Approval == "" || j.Approved && policy.Mode(r.Approval) != plait.ApprovalDeny {
		return true
	}
	mode := r.approvalMode(j.Step, policy)
	if refusal := r.refusal(policy, mode); refusal != nil {
		r.refuse(j, *refusal)
		return false
	}
	if mode == plait.ApprovalAuto {
		return true
	}
	unit, ok := r.resolveUnit(ctx, j)
	if ok && policy.Mode(r.Approval) != mode { // it changed meanwhile, and found no ask to settle
		return r.cleared(ctx, j)
	}
	if ok {
		r.Graph.Hold(j.Key)
		r.askAbout(j, unit)
	}
	return false
}

// askAbout opens the question or approval of a held unit.
func (r *run) askAbout(j *job, unit protocol.Unit) {
	ask := protocol.Question{Args: unit.Arguments, Changes: unit.Diff}
	switch {
	case unit.Error != "":
		r.refuse(j, plait.Error{Code: plait.CodeInvalidArguments, Message: unit.Error})
		return
	case r.policy(j).Kind == spec.KindQuestion:
		ask.Kind, ask.Text, ask.Choices = plait.AskQuestion, unit.Question, unit.Choices
	default:
		ask.Kind, ask.Prompt = plait.AskApproval, "Call "+j.Tool+"?"
	}
	r.open(j, ask)
}

// askRetry pauses a failed step until an operator retries it or gives it up.
func (r *run) askRetry(ctx workflow.Context, j *job) {
	ask := protocol.Question{}
	ask.Kind, ask.FailedAttempt = plait.AskRetry, j.Ledger.Attempts
	ask.Prompt = fmt.Sprintf("%s: %s", j.Code, text.Clip(j.Message.Text(), 1000))
	if j.isTask() {
		unit, ok := r.resolveWith(ctx, j, j.Override)
		if !ok {
			return
		}
		ask.Args = unit.Arguments
		r.Graph.Hold(j.Key)
	}
	r.open(j, ask)
}

func (r *run) open(j *job, ask protocol.Question) {
	r.AskCount++
	j.Asks++
	ask.Step, ask.Tool, ask.AskID, ask.Nth = j.Step, j.Tool, fmt.Sprintf("ask-%d", r.AskCount), j.Asks
	j.Ask = &ask
	r.asksChanged()
	if d, ok := r.scripted(j.Step, ask.Kind); ok {
		r.settle(j, d)
	}
}

func (r *run) asksChanged() { r.changed, r.toParent.stale = true, true }

// settle closes a job's ask, and lets the job go on or ends it.
func (r *run) settle(j *job, d decision) {
	d.Step, d.Kind, j.Ask = j.Step, j.Ask.Kind, nil
	r.Decisions = append(r.Decisions, d)
	r.asksChanged()
	switch {
	case !d.Proceed && d.Kind == plait.AskApproval:
		r.refuse(j, plait.Error{Code: plait.CodeDenied, Message: deniedMessage})
		return
	case !d.Proceed:
		r.failJob(j)
		return
	case d.Kind == plait.AskQuestion:
		j.Answer = d.Value
	case d.Kind == plait.AskApproval:
		j.Approved = true
	default:
		j.Ledger.Refresh()
		j.Model, j.Repair, j.Code, j.Message, j.Call.Status = 0, nil, "", protocol.Value{}, ""
		if !d.Value.IsZero() {
			j.Override, j.Approved = d.Value, false
		}
	}
	if j.isTask() {
		r.Graph.Release(j.Key)
	}
}

// waiting lists the open asks, those of sub-agents included.
func (r *run) waiting() []protocol.Question {
	var asks []protocol.Question
	for _, j := range r.openJobs() {
		if j.Ask != nil {
			asks = append(asks, *j.Ask)
		}
		if j.child != nil {
			for _, ask := range j.child.report.Waiting {
				ask.Step = j.Step + "/" + ask.Step
				asks = append(asks, ask)
			}
		}
	}
	return asks
}

// loadScript sorts a recording's decisions by step.
func (r *run) loadScript() {
	r.script = map[string][]plait.Decision{}
	for _, d := range r.Admission.Script {
		r.script[d.Step] = append(r.script[d.Step], d)
	}
}

// scripted is the recorded decision for a step's next ask. Of several approvals
// in a row the last stands, and it holds until the step is retried.
func (r *run) scripted(step string, kind plait.AskKind) (decision, bool) {
	script := r.script[step]
	approvals := 0
	for approvals < len(script) && script[approvals].Kind == plait.AskApproval {
		approvals++
	}
	if kind == plait.AskApproval {
		return decision{Proceed: approvals > 0 && script[approvals-1].Proceed}, approvals > 0
	}
	if approvals == len(script) || script[approvals].Kind != kind {
		return decision{}, false
	}
	next := script[approvals]
	r.script[step] = script[approvals+1:]
	if kind == plait.AskQuestion {
		return decision{Proceed: true, Value: protocol.Inline(next.Answer)}, true
	}
	d := decision{Proceed: next.Proceed}
	if len(next.Arguments) > 0 {
		d.Value.JSON = jsonx.Must(next.Arguments)
	}
	return d, true
}
