package asks

import (
	"cmp"
	"errors"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
)

// Denial is the failure of a call that was not approved.
func Denial(reason string) *plait.Error {
	denial := &plait.Error{Code: plait.CodeDenied, Message: "the call was not approved, and was not made"}
	if reason != "" {
		denial.Message += ". The reason given: " + reason
	}
	return denial
}

// CheckMode says why a signal cannot set an approval mode. Until the run is
// admitted, it is not known whether anyone can be asked.
func (d *Desk) CheckMode(mode plait.Approval, admitted bool) error {
	if d.denied && mode != plait.ApprovalDeny {
		return errors.New("the agent sets approval: deny, which a signal cannot lift")
	}
	if admitted && !d.interactive && mode == plait.ApprovalAsk {
		return errors.New("nobody can be asked in a headless run; use auto or deny")
	}
	return nil
}

// Admit puts the request's mode in force, unless a signal has set one already.
// The error says why that one had to go.
func (d *Desk) Admit() (err error) {
	if d.Approval != "" {
		if err = d.CheckMode(d.Approval, true); err != nil {
			d.Approval = ""
		}
	}
	d.Approval = cmp.Or(d.Approval, d.requested)
	return err
}

// ByMode is the decision that the present mode makes of a step's open ask, if any.
func (d *Desk) ByMode(c *Case) (Decision, bool) {
	if c.Ask == nil || c.Ask.Kind != plait.AskApproval && c.Ask.Kind != plait.AskChanges {
		return Decision{}, false
	}
	proceed := d.Approval == plait.ApprovalAuto && !c.Ask.Always
	return Decision{Proceed: proceed}, proceed || d.Approval == plait.ApprovalDeny
}

// MayAsk reports whether a tool's calls would wait for a person, as things stand.
func (d *Desk) MayAsk(tool spec.Policy, question bool) bool {
	return d.interactive && (question || tool.Mode(d.Approval) == plait.ApprovalAsk)
}

// Judge says whether a step must wait for a person, or why it cannot run at all.
func (d *Desk) Judge(step string, tool spec.Policy, question bool) (ask bool, refusal *plait.Error) {
	switch mode := d.mode(step, tool); {
	case mode == plait.ApprovalDeny:
		recorded, _ := d.scripted(step, plait.AskApproval)
		return false, Denial(recorded.Reason)
	case d.interactive:
		return question || mode == plait.ApprovalAsk, nil
	case question:
		return false, &plait.Error{Code: plait.CodeNotInteractive, Message: "nobody can be asked in a headless run; start it as interactive"}
	case mode == plait.ApprovalAsk && tool.Approval == plait.ApprovalAlways:
		return false, &plait.Error{Code: plait.CodeApprovalRequired, Message: "the call needs a person's approval and the run is headless; start it as interactive"}
	case mode == plait.ApprovalAsk:
		return false, &plait.Error{Code: plait.CodeApprovalRequired,
			Message: "the call needs approval and the run is headless; start it as interactive, or set approval to auto"}
	}
	return false, nil
}

// Recheck is Judge just before a call is sent, as the mode or the arguments may have changed.
func (d *Desk) Recheck(c *Case, tool spec.Policy) (ask bool, refusal *plait.Error) {
	recorded, scripted := d.scripted(c.step, plait.AskApproval)
	if scripted && recorded.Proceed {
		c.approve(recorded)
		return false, nil
	}
	if tool.Approval == "" || !scripted && c.Consented() && tool.Mode(d.Approval) != plait.ApprovalDeny {
		return false, nil
	}
	return d.Judge(c.step, tool, false)
}

// mode is the mode for a step now. A step that a changed mode decides counts as
// a person's decision, so that a recording can repeat it.
func (d *Desk) mode(step string, tool spec.Policy) plait.Approval {
	if recorded, ok := d.scripted(step, plait.AskApproval); ok && recorded.Proceed {
		return plait.ApprovalAuto
	} else if ok {
		return plait.ApprovalDeny
	}
	mode := tool.Mode(d.Approval)
	if mode != plait.ApprovalAsk && mode != tool.Mode(d.requested) {
		decision := Decision{Step: step, Kind: plait.AskApproval, Proceed: mode == plait.ApprovalAuto}
		if n := len(d.Decisions); n == 0 || d.Decisions[n-1].Step != step || d.Decisions[n-1].Proceed != decision.Proceed {
			d.keep(decision)
		}
	}
	return mode
}

// AnyStep is the step of recorded decisions that settle all asks of a kind, in turn. The last one stands.
func AnyStep(kind plait.AskKind) string { return "any " + string(kind) }

// scripted is the recorded decision for a step's next ask. Of several approvals
// in a row the last stands, and it holds until the step is retried.
func (d *Desk) scripted(step string, kind plait.AskKind) (Decision, bool) {
	if script := d.script[AnyStep(kind)]; len(script) > 0 {
		d.script[AnyStep(kind)] = script[min(1, len(script)-1):]
		return replayed(script[0]), true
	}
	script := d.script[step]
	approvals := 0
	for approvals < len(script) && script[approvals].Kind == plait.AskApproval {
		approvals++
	}
	if kind == plait.AskApproval {
		var last Decision
		for _, approval := range script[:approvals] {
			edit := last.Value
			if last = replayed(approval); last.Value.IsZero() {
				last.Value = edit
			}
		}
		return last, approvals > 0
	}
	if approvals == len(script) || script[approvals].Kind != kind {
		return Decision{}, false
	}
	d.script[step] = script[approvals+1:]
	return replayed(script[approvals]), true
}

func replayed(recorded plait.Decision) Decision {
	decision := Decision{Proceed: recorded.Proceed, Drop: recorded.Drop, Reason: recorded.Reason, By: recorded.By, At: recorded.At}
	switch {
	case recorded.Kind == plait.AskQuestion:
		decision.Proceed, decision.Value = true, protocol.Inline(recorded.Answer)
	case len(recorded.Arguments) > 0:
		decision.Value = protocol.Inline(recorded.Arguments)
	case len(recorded.Edits) > 0:
		decision.Value = protocol.Inline(recorded.Edits)
	}
	return decision
}
