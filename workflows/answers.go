package workflows

import (
	"encoding/json"
	"errors"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/asks"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// answer is an answer on its way to the asks that it settles.
type answer struct {
	*commands
	signal    plait.AnswerSignal
	amendment plait.Amendment
	amended   bool
	// outer is the step of the sub-agent that asks, if one does, and inner the ask's step there.
	outer, inner string

	settled []protocol.Question
	// stored is a long answer, or what was edited. edits has a review's by step.
	stored protocol.Value
	edits  map[string]protocol.Value
	// verdict waits for the sub-agent's.
	verdict func() error
}

func (cs *commands) parseAnswer(payload json.RawMessage) (command, error) {
	var raw struct {
		plait.AnswerSignal
		// From a shell, a year arrives as a number.
		Answer json.RawMessage `json:"answer"`
	}
	err := parsePayload(payload, &raw)
	a := &answer{commands: cs, signal: raw.AnswerSignal}
	if len(raw.Answer) > 0 && string(raw.Answer) != "null" {
		a.signal.Answer = new(jsonx.Text(raw.Answer))
	}
	if outer, inner, nested := strings.Cut(raw.Step, "/"); nested {
		a.outer, a.inner = outer, inner
	}
	c := command{step: raw.Step, requestID: raw.RequestID, check: a.check, apply: a.apply, confirm: a.confirm}
	a.amendment, a.amended = asks.Amendment(a.signal)
	if cs.version >= protocol.VersionTrust && (err != nil || a.amended || raw.Approve != nil && !*raw.Approve) {
		c.ignored = func(ctx workflow.Context) { cs.subAgents.contest(ctx, raw.Step) }
	}
	switch {
	case err != nil:
		return c, err
	case cs.version < protocol.VersionTrust && (raw.Amendment != nil || raw.Reason != "" || raw.By != ""):
		return c, errors.New(`the run began under an earlier Plait, and takes no "arguments", "reason" or "by"`)
	case len(raw.Answer) > plait.MaxTextBytes:
		return c, errors.New("the answer is over 1 MiB")
	case len(raw.Answer) > protocol.InlineBytes:
		c.prepare = a.store
	case a.amended && a.outer == "":
		c.prepare = a.checkEdits
	}
	return c, asks.CheckAnswer(a.signal)
}

func (a *answer) check() (err error) {
	if a.settled, err = a.desk.Answered(a.signal); err == nil && a.outer == "" && a.settled[0].Kind == plait.AskChanges {
		return a.people.reviews.Review.Check(a.amendment)
	}
	return err
}

func (a *answer) store(ctx workflow.Context) (err error) {
	a.stored, err = a.chores.save(ctx, protocol.SaveInput{Data: jsonx.Must(*a.signal.Answer)})
	return err
}

func (a *answer) checkEdits(ctx workflow.Context) (err error) {
	if ask := a.settled[0]; ask.Kind == plait.AskApproval {
		a.stored, err = a.tasks.checkEdit(ctx, a.calls.Open[ask.Step].Key, a.amendment.Arguments, ask.Prompt)
	} else if len(a.amendment.Edits) > 0 {
		if a.edits, err = a.people.reviews.checkEdits(ctx, a.amendment.Edits); err == nil {
			a.stored, err = a.chores.save(ctx, protocol.SaveInput{Data: jsonx.Must(a.amendment.Edits), Inline: protocol.InlineBytes})
		}
	}
	return err
}

func (a *answer) apply(ctx workflow.Context) {
	below := a.signal
	switch below.Step = a.inner; {
	case a.outer != "" && a.amended:
		delete(a.Applied, a.signal.RequestID) // the sub-agent may refuse it, and applies it once
		a.verdict = a.subAgents.propose(ctx, a.calls.Open[a.outer], below, a.settled[0])
	case a.outer != "":
		a.subAgents.forward(ctx, a.calls.Open[a.outer], plait.SignalAnswer, below, a.settled...)
	case a.settled[0].Kind == plait.AskChanges:
		a.people.reviews.settle(asks.Decide(a.settled[0], a.signal, a.stored), a.edits)
	default:
		for _, ask := range a.settled {
			if open := a.calls.Open[ask.Step]; open != nil { // in older runs, denying a write gives up those after it
				a.people.settle(open, asks.Decide(ask, a.signal, a.stored))
			}
		}
	}
}

func (a *answer) confirm() error {
	if a.verdict == nil {
		return nil
	}
	return a.verdict()
}
