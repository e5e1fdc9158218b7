// Package asks decides what needs a person, keeps the open asks, and judges the
// replies. Events go in and verdicts come out, with no clock or I/O.
package asks

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// Desk is a run's dealings with people. Its exported fields survive a round trip
// through JSON, after which it needs Configure, and Enter for each case.
type Desk struct {
	// Approval overrides the agent's mode: the request's, or a later signal's.
	Approval  plait.Approval `json:"approval,omitempty"`
	Count     int            `json:"ask_count"`
	Decisions []Decision     `json:"decisions,omitempty"`
	// OnAsk hears of each ask that opens or closes.
	OnAsk func(ask protocol.Question, open bool) `json:"-"`
	// Now dates the decisions. Without it they have no time.
	Now func() time.Time `json:"-"`

	interactive, denied bool
	requested           plait.Approval
	script              map[string][]plait.Decision
	// cases are in the order that their steps began.
	cases  []*Case
	byStep map[string]*Case
}

// Case is what one step has been asked and told. It is stored with the step's call.
type Case struct {
	Ask      *protocol.Question `json:"ask,omitempty"`
	Asks     int                `json:"asks,omitempty"`
	Approved bool               `json:"approved,omitempty"`
	Answer   protocol.Value     `json:"answer,omitzero"`
	// Override is an operator's replacement for the arguments.
	Override protocol.Value `json:"override,omitzero"`
	// Reviewed says that the round's review approved the call, and Reason is what its approver said.
	Reviewed bool   `json:"reviewed,omitempty"`
	Reason   string `json:"reason,omitempty"`

	step string
	// below holds the asks of the sub-agent that the step runs.
	below []protocol.Question
}

// Consented reports whether a person has approved the call with its present arguments.
func (c *Case) Consented() bool { return c.Approved || c.Reviewed }

// Decision is how an ask was settled. Value is the answer, new arguments, or a review's edits.
type Decision struct {
	Step    string         `json:"step"`
	Kind    plait.AskKind  `json:"kind"`
	Proceed bool           `json:"proceed,omitempty"`
	Value   protocol.Value `json:"value,omitzero"`
	Drop    []string       `json:"drop,omitempty"`
	Reason  string         `json:"reason,omitempty"`
	By      string         `json:"by,omitempty"`
	At      time.Time      `json:"at,omitzero"`
}

// Configure gives the desk a run's rules, and a recording's decisions if it has any.
func (d *Desk) Configure(run *protocol.Admission) {
	d.interactive, d.denied, d.requested = run.Interactive, run.Denied, run.Approval
	d.script = map[string][]plait.Decision{}
	for _, decision := range run.Script {
		d.script[decision.Step] = append(d.script[decision.Step], decision)
	}
}

// Enter opens the case of a step that has begun.
func (d *Desk) Enter(step string, c *Case) {
	if d.byStep == nil {
		d.byStep = map[string]*Case{}
	}
	c.step, d.byStep[step], d.cases = step, c, append(d.cases, c)
}

// Leave closes the case of a step that has ended, with whatever it still asks.
func (d *Desk) Leave(c *Case) {
	d.withdraw(c)
	d.show(c, nil)
	delete(d.byStep, c.step)
	i := slices.Index(d.cases, c)
	d.cases = slices.Delete(d.cases, i, i+1)
}

// Open asks about a step. If a recording has the decision it is returned, to be settled at once.
func (d *Desk) Open(c *Case, ask protocol.Question) (Decision, bool) {
	d.Count++
	c.Asks++
	ask.Step, ask.AskID, ask.Nth = c.step, fmt.Sprintf("ask-%d", d.Count), c.Asks
	c.Ask = &ask
	d.OnAsk(ask, true)
	return d.scripted(c.step, ask.Kind)
}

// Verdict is what a settled ask means for its step.
type Verdict string

// The verdicts.
const (
	GoOn       Verdict = "go on"
	StartAgain Verdict = "start again" // with fresh budgets
	Refused    Verdict = "refused"     // it fails with [Denial]
	GivenUp    Verdict = "given up"    // it fails as it had
)

// Settle closes a step's ask.
func (d *Desk) Settle(c *Case, decision Decision) Verdict {
	decision.Step, decision.Kind = c.step, c.Ask.Kind
	d.keep(decision)
	d.withdraw(c)
	switch {
	case decision.Kind == plait.AskChanges:
		return GoOn // to what the review makes of it
	case !decision.Proceed && decision.Kind == plait.AskApproval:
		return Refused
	case !decision.Proceed:
		return GivenUp
	case decision.Kind == plait.AskQuestion:
		c.Answer = decision.Value
		return GoOn
	case decision.Kind == plait.AskApproval:
		c.approve(decision)
		return GoOn
	case !decision.Value.IsZero():
		c.Override, c.Approved, c.Reviewed = decision.Value, false, false
	}
	return StartAgain
}

func (c *Case) approve(decision Decision) {
	if c.Approved, c.Reason = true, cmp.Or(decision.Reason, c.Reason); !decision.Value.IsZero() {
		c.Override = decision.Value
	}
}

func (d *Desk) keep(decision Decision) {
	if d.Now != nil {
		decision.At = d.Now().UTC()
	}
	d.Decisions = append(d.Decisions, decision)
}

func (d *Desk) withdraw(c *Case) {
	if c.Ask != nil {
		d.OnAsk(*c.Ask, false)
		c.Ask = nil
	}
}

// Relay shows a sub-agent's asks, in place of its earlier ones, under the step that runs it.
func (d *Desk) Relay(c *Case, asks []protocol.Question) {
	asks = slices.Clone(asks)
	for i := range asks {
		asks[i].Step = c.step + "/" + asks[i].Step
	}
	d.show(c, asks)
}

// Hide takes down a sub-agent's asks whose reply is on its way, until it next reports.
func (d *Desk) Hide(c *Case, asks []protocol.Question) { d.show(c, without(c.below, asks)) }

func (d *Desk) show(c *Case, asks []protocol.Question) {
	for _, gone := range without(c.below, asks) {
		d.OnAsk(gone, false)
	}
	for _, fresh := range without(asks, c.below) {
		d.OnAsk(fresh, true)
	}
	c.below = asks
}

func without(asks, others []protocol.Question) []protocol.Question {
	return slices.DeleteFunc(slices.Clone(asks), func(ask protocol.Question) bool {
		return slices.ContainsFunc(others, func(other protocol.Question) bool { return other.Step == ask.Step && other.AskID == ask.AskID })
	})
}

// Waiting lists the open asks, those of sub-agents included.
func (d *Desk) Waiting() []protocol.Question {
	var asks []protocol.Question
	for _, c := range d.cases {
		asks = append(asks, c.open()...)
	}
	return asks
}

// Waits reports whether any ask is open.
func (d *Desk) Waits() bool {
	return slices.ContainsFunc(d.cases, func(c *Case) bool { return c.Ask != nil || len(c.below) > 0 })
}

func (c *Case) open() []protocol.Question {
	if c.Ask != nil {
		return []protocol.Question{*c.Ask}
	}
	return c.below
}

// IsOpen reports whether an ask still waits.
func (d *Desk) IsOpen(ask protocol.Question) bool {
	open, found := d.find(ask.Step)
	return found && open.AskID == ask.AskID
}

func (d *Desk) find(step string) (protocol.Question, bool) {
	outer, _, _ := strings.Cut(step, "/")
	if c := d.byStep[outer]; c != nil {
		for _, ask := range c.open() {
			if ask.Step == step {
				return ask, true
			}
		}
	}
	return protocol.Question{}, false
}
