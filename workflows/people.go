package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/asks"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/retry"
	"github.com/plait-run/plait/internal/engine/spec"
)

// people holds the calls that need a person, and moves them on when the desk has a verdict.
type people struct {
	*scope
	tasks   *tasks
	reviews *reviews
}

// cleared reports whether a call may be sent now. If not, it has failed or waits for approval.
func (p *people) cleared(ctx workflow.Context, c *call) bool {
	t := p.tasks.ByID[c.Key.ID]
	policy := p.tasks.policy(t)
	ask, refusal := p.desk.Recheck(&c.Case, policy)
	if refusal != nil {
		p.tasks.refuse(c, t.explained(refusal, c.Key.Item))
	}
	if !ask && refusal == nil {
		p.tasks.remark(c)
	}
	if !ask {
		return refusal == nil
	}
	resolved, ok := p.tasks.arguments(ctx, c)
	if ok && !p.desk.MayAsk(policy, false) { // the mode changed meanwhile, and found no ask to settle
		return p.cleared(ctx, c)
	}
	if ok {
		p.tasks.Graph.Hold(c.Key)
		p.askAbout(c, resolved, false)
	}
	return false
}

// askAbout opens the question or approval of a held call.
func (p *people) askAbout(c *call, resolved protocol.Unit, question bool) {
	if !question && p.reviews.decides(c) || !p.tasks.fits(c, resolved) {
		return
	}
	ask := protocol.Question{Args: resolved.Arguments, Patch: resolved.Diff}
	switch warning, ok := p.tasks.mayRepeat(c, resolved); {
	case !ok || !question && p.reviews.holds(c):
		return
	case question:
		ask.Kind, ask.Text, ask.Choices = plait.AskQuestion, resolved.Question, resolved.Choices
	case warning != "":
		ask.Kind, ask.Prompt, ask.Always = plait.AskApproval, warning+". Call "+c.Tool+" again?", true
	default:
		ask.Kind, ask.Prompt = plait.AskApproval, "Call "+c.Tool+"?"
	}
	if caution := p.tasks.ByID[c.Key.ID].Cautions[c.Key.Item]; caution != "" {
		ask.Prompt, ask.Always = caution+". "+ask.Prompt, true
	}
	switch policy := p.tasks.policy(p.tasks.ByID[c.Key.ID]); {
	case resolved.Why != "":
		ask.Prompt, ask.Always = resolved.Why+". "+ask.Prompt, true
	case question || ask.Always || policy.Approval != plait.ApprovalAlways:
	case p.Admission.Controls.Review && policy.Effect != plait.EffectRead:
		ask.Prompt, ask.Always = "No review has shown this call. "+ask.Prompt, true
	default:
		ask.Prompt, ask.Always = c.Tool+" always needs approval. "+ask.Prompt, true
	}
	p.open(c, ask)
}

// overruled ends a call of a replay as a decision did in its recording, if the outcome says so.
func (p *people) overruled(c *call, outcome protocol.Outcome) bool {
	t, refusal := p.tasks.ByID[c.Key.ID], &plait.Error{Code: c.Code, Message: c.Message.Text()}
	switch failure := outcome.Attempt.Failure; {
	case !p.Admission.Replay || failure == nil:
		return false
	case failure.SafeMessage == protocol.WasDropped:
		p.reviews.leaveOut(c, refusal)
	case failure.SafeMessage == protocol.WasRefused && t.Loop && p.heedsPeople() && !p.Admission.Controls.Atomic:
		p.tasks.passOver(t, c, refusal)
	default:
		return false
	}
	return true
}

// giveUp pauses a failed call for an operator if one can help, or else ends it.
func (p *people) giveUp(ctx workflow.Context, c *call) {
	if c.dropped {
		return
	}
	c.Record.Status = plait.CallTerminalFailure
	if c.Code == plait.CodeAttemptsExhausted || c.verdict == retry.OutOfRepairs {
		c.Record.Status = plait.CallAttemptsExhausted
	}
	helpable := c.Record.Status == plait.CallAttemptsExhausted || c.Code == plait.CodeModelFailed || c.Code == plait.CodeOutcomeUnknown
	// To retry a sub-agent would be to run all of it again, blind to what it did.
	if !helpable || p.Admission.Tools[c.Tool].Kind == spec.KindAgent && p.tasks.bookkeeper.Book != nil || !p.Admission.Interactive || ctx.Err() != nil {
		p.tasks.callFailed(c)
		return
	}
	ask := protocol.Question{}
	ask.Kind, ask.FailedAttempt = plait.AskRetry, c.Ledger.Attempts
	ask.Prompt = fmt.Sprintf("%s: %s", c.Code, text.Clip(c.Message.Text(), 1000))
	if c.isTask() {
		resolved, ok := p.tasks.resolveCall(ctx, c, c.Override)
		if !ok {
			return
		}
		ask.Args = resolved.Arguments
		p.tasks.Graph.Hold(c.Key)
	}
	p.open(c, ask)
}

func (p *people) open(c *call, ask protocol.Question) {
	ask.Tool, ask.Bound = c.Tool, p.Admission.Tools[c.Tool].Bound
	p.asksChanged()
	if decision, recorded := p.desk.Open(&c.Case, ask); recorded {
		p.settle(c, decision)
	}
}

// settle closes a call's ask, and lets the call go on or ends it.
func (p *people) settle(c *call, decision asks.Decision) {
	p.asksChanged()
	if c.Ask.Kind == plait.AskApproval && decision.Proceed {
		p.tasks.calls.owe(c.Key)
	}
	switch p.desk.Settle(&c.Case, decision) {
	case asks.Refused:
		p.tasks.refuse(c, asks.Denial(decision.Reason))
	case asks.GivenUp:
		p.tasks.callFailed(c)
	case asks.StartAgain:
		c.startAgain()
		fallthrough
	case asks.GoOn:
		if c.isTask() {
			p.tasks.Graph.Release(c.Key)
		}
	}
}
