package asks

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// The bounds of an answer. Each of a loop's decisions has a copy of its reason and its name.
const maxReasonBytes, maxNameBytes, maxEdits = 1000, 200, 500

// Amendment is an answer's, or the empty one.
func Amendment(signal plait.AnswerSignal) (amendment plait.Amendment, amended bool) {
	if signal.Amendment != nil {
		amendment = *signal.Amendment
	}
	if string(amendment.Arguments) == "null" {
		amendment.Arguments = nil
	}
	return amendment, len(amendment.Arguments)+len(amendment.Drop)+len(amendment.Edits) > 0
}

// CheckAnswer says why an answer can settle no ask at all.
func CheckAnswer(signal plait.AnswerSignal) error {
	switch amendment, amended := Amendment(signal); {
	case signal.Step == "" || (signal.Answer == nil) == (signal.Approve == nil):
		return errors.New(`give "step", and one of "answer" and "approve"`)
	case amended && (signal.Approve == nil || !*signal.Approve):
		return errors.New(`"arguments", "drop" and "edits" go only with "approve": true`)
	case len(signal.Reason) > maxReasonBytes || len(signal.By) > maxNameBytes:
		return fmt.Errorf(`"reason" must be at most %d bytes, and "by" at most %d`, maxReasonBytes, maxNameBytes)
	case len(amendment.Edits) > maxEdits || amended && len(jsonx.Must(amendment)) > plait.MaxTextBytes:
		return fmt.Errorf("an answer can edit at most %d calls, in at most 1 MiB; deny with a reason, and the model can plan again", maxEdits)
	}
	return nil
}

// Answered lists the asks that an answer would settle, or says why there are none.
func (d *Desk) Answered(signal plait.AnswerSignal) ([]protocol.Question, error) {
	ask, found := d.find(signal.Step)
	amendment, amended := Amendment(signal)
	if !found && signal.Approve != nil && signal.AskID == "" {
		elements := slices.DeleteFunc(d.Waiting(), func(ask protocol.Question) bool {
			element, ok := strings.CutPrefix(ask.Step, signal.Step+".")
			return !ok || strings.Contains(element, "/") || ask.Kind != plait.AskApproval || ask.Nth != 1
		})
		switch contested := slices.IndexFunc(elements, func(ask protocol.Question) bool { return ask.Contested }); {
		case len(elements) > 0 && amended:
			return nil, fmt.Errorf("%s is a loop: edit or deny one element at a time, such as %s", signal.Step, elements[0].Step)
		case contested >= 0 && *signal.Approve:
			return nil, fmt.Errorf("an answer to %s was ignored: approve or deny that element first", elements[contested].Step)
		case len(elements) > 0:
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
	case ask.Kind != plait.AskQuestion && signal.Approve == nil:
		return nil, fmt.Errorf("%s waits for approval: approve or deny it", ask.Step)
	case ask.Kind == plait.AskChanges && len(amendment.Arguments) > 0:
		return nil, fmt.Errorf(`%s is a review: give arguments by step, in "edits"`, ask.Step)
	case ask.Kind != plait.AskChanges && len(amendment.Drop)+len(amendment.Edits) > 0:
		return nil, fmt.Errorf(`%s is one call, and "drop" and "edits" are for a review: give "arguments", or deny it`, ask.Step)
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

// Contest keeps a step's open approval for an answer that names it. The sender of an
// ignored edit or denial hears nothing, and may go on to approve "the rest".
func (d *Desk) Contest(step string) {
	if c := d.byStep[step]; c != nil && c.Ask != nil && c.Ask.Kind == plait.AskApproval && !c.Ask.Contested {
		c.Ask.Contested, c.Ask.Always, c.Ask.Prompt = true, true, "An answer to this was ignored. "+c.Ask.Prompt
	}
}

// Decide is what an answer makes of one of those asks. Stored stands for a long answer, or for what was edited.
func Decide(ask protocol.Question, signal plait.AnswerSignal, stored protocol.Value) Decision {
	amendment, _ := Amendment(signal)
	decision := Decision{Proceed: signal.Approve == nil || *signal.Approve, Value: stored, Drop: amendment.Drop, Reason: signal.Reason, By: signal.By}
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
