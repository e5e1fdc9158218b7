package asks

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// Answered lists the asks that an answer would settle, or says why there are none.
func (d *Desk) Answered(signal plait.AnswerSignal) ([]protocol.Question, error) {
	ask, found := d.find(signal.Step)
	if !found && signal.Approve != nil && signal.AskID == "" {
		elements := slices.DeleteFunc(d.Waiting(), func(ask protocol.Question) bool {
			element, ok := strings.CutPrefix(ask.Step, signal.Step+".")
			return !ok || strings.Contains(element, "/") || ask.Kind != plait.AskApproval || ask.Nth != 1
		})
		if len(elements) > 0 {
			return elements, nil
		}
	}
	switch {
	case !found:
		return nil, d.notWaiting(signal.Step)
	case ask.Kind == plait.AskRetry:
		return nil, fmt.Errorf("%s is paused after a failure: send retry", ask.Step)
	case ask.Kind == plait.AskQuestion && signal.Answer == nil:
		return nil, fmt.Errorf("%s asks a question: it needs an answer, not an approval", ask.Step)
	case ask.Kind == plait.AskApproval && signal.Approve == nil:
		return nil, fmt.Errorf("%s waits for approval: approve or deny it", ask.Step)
	case signal.AskID != ask.AskID && (signal.AskID != "" || ask.Nth != 1):
		return nil, fmt.Errorf("%s has asked again: read its new ask, and send ask_id %q", ask.Step, ask.AskID)
	}
	if signal.Answer != nil {
		if _, ok := choose(ask.Choices, *signal.Answer); !ok {
			return nil, fmt.Errorf("the answer must be one of: %s", strings.Join(ask.Choices, ", "))
		}
	}
	return []protocol.Question{ask}, nil
}

// Decide is what an answer makes of one of those asks. Stored stands for a long answer.
func Decide(ask protocol.Question, signal plait.AnswerSignal, stored protocol.Value) Decision {
	decision := Decision{Proceed: signal.Approve == nil || *signal.Approve, Value: stored}
	if signal.Answer != nil && stored.IsZero() {
		choice, _ := choose(ask.Choices, *signal.Answer)
		decision.Value = protocol.Inline(choice)
	}
	return decision
}

// choose matches an answer to a question's choices, if it has any.
func choose(choices []string, answer string) (string, bool) {
	if len(choices) == 0 || slices.Contains(choices, answer) {
		return answer, true
	}
	for _, choice := range choices {
		if strings.EqualFold(choice, strings.TrimSpace(answer)) {
			return choice, true
		}
	}
	return answer, false
}

// Retried is the ask that a retry would settle, or says why there is none.
func (d *Desk) Retried(signal plait.RetrySignal) (protocol.Question, error) {
	switch ask, found := d.find(signal.Step); {
	case !found:
		return ask, d.notWaiting(signal.Step)
	case ask.Kind != plait.AskRetry:
		return ask, fmt.Errorf("%s has not failed: it waits for an answer to its %s", ask.Step, ask.Kind)
	case ask.FailedAttempt != signal.ExpectedFailedAttempt:
		return ask, fmt.Errorf("%s is paused at attempt %d, not %d", ask.Step, ask.FailedAttempt, signal.ExpectedFailedAttempt)
	case len(signal.Arguments) > 0 && ask.Tool == "":
		return ask, fmt.Errorf("%s is a model's step, and has no arguments", ask.Step)
	default:
		return ask, nil
	}
}

func (d *Desk) notWaiting(step string) error {
	var steps []string
	for _, ask := range d.Waiting() {
		steps = append(steps, ask.Step)
	}
	if len(steps) == 0 {
		return fmt.Errorf("%.100s is not waiting, and nor is any other step", step)
	}
	return fmt.Errorf("%.100s is not waiting; these are: %s", step, strings.Join(steps[:min(len(steps), 10)], ", "))
}
