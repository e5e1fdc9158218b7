package testsuite

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// asksAtOnce keeps the signals of one look within the environment's queue of callbacks.
const asksAtOnce = 100

// person settles a run's asks as they open. It runs on the environment's loop.
type person struct {
	*execution
	seen    map[string]bool
	looking bool
}

// lookSoon looks for new asks once the current workflow task is over.
func (p *person) lookSoon() {
	if !p.looking {
		p.looking = true
		p.env.RegisterDelayedCallback(p.look, 0)
	}
}

func (p *person) look() {
	p.looking = false
	settled := func(ask plait.Ask) bool { return p.seen[ask.Step+" "+ask.AskID] }
	snapshot, err := p.snapshot()
	if err != nil || !slices.ContainsFunc(snapshot.Result.Waiting, func(ask plait.Ask) bool { return !settled(ask) }) {
		return // an ask that cannot be read stays open, and is reported at the end
	}
	result, _ := p.fill(context.Background(), snapshot) // at worst, large values are previews
	asks := slices.DeleteFunc(result.Waiting, settled)
	for _, ask := range asks[:min(len(asks), asksAtOnce)] {
		p.seen[ask.Step+" "+ask.AskID] = true
		p.env.SignalWorkflow(signalFor(ask, p.onAsk(ask)))
	}
}

func signalFor(ask plait.Ask, decision plait.Decision) (name string, payload any) {
	answer := plait.AnswerSignal{Step: ask.Step, AskID: ask.AskID, Reason: decision.Reason, By: decision.By}
	switch ask.Kind {
	case plait.AskQuestion:
		answer.Answer = &decision.Answer
		return plait.SignalAnswer, answer
	case plait.AskApproval, plait.AskChanges:
		if decision.Kind != ask.Kind { // one Decision may serve for a call's approval and for its retry
			decision.Arguments = nil
		}
		if answer.Approve = &decision.Proceed; decision.Proceed {
			answer.Amendment = &plait.Amendment{Arguments: decision.Arguments, Drop: decision.Drop, Edits: decision.Edits}
		}
		return plait.SignalAnswer, answer
	default:
		return plait.SignalRetry, plait.RetrySignal{
			Step: ask.Step, ExpectedFailedAttempt: ask.FailedAttempt, Arguments: decision.Arguments, Skip: !decision.Proceed,
		}
	}
}

func (e *execution) snapshot() (*protocol.Snapshot, error) {
	var packed []byte
	value, err := e.env.QueryWorkflow(protocol.QuerySnapshot)
	if err == nil {
		err = value.Get(&packed)
	}
	if err != nil {
		return nil, err
	}
	return protocol.DecodeSnapshot(packed)
}

// unanswered explains a run that was still open when the environment's clock ran out.
func (e *execution) unanswered(ctx context.Context) (plait.Result, error) {
	snapshot, err := e.snapshot()
	if err != nil {
		return plait.Result{}, fmt.Errorf("the run never ended: %w", err)
	}
	result, err := e.fill(ctx, snapshot)
	if err != nil || len(result.Waiting) == 0 {
		return result, fmt.Errorf("the run never ended: %w", e.env.GetWorkflowError())
	}
	ask, advice := result.Waiting[0], "settle it with Harness.OnAsk"
	for _, ignored := range result.IgnoredSignals {
		if ignored.Step == ask.Step {
			advice = "a signal for it was ignored: " + ignored.Reason
		}
	}
	return result, fmt.Errorf("the run still waits for the %s of %s (%s); %s", ask.Kind, ask.Step, strings.TrimSpace(ask.Prompt), advice)
}
