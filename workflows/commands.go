package workflows

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
)

func (r *run) cancelCommand(payload json.RawMessage) (command, error) {
	var signal plait.CancelSignal
	err := parsePayload(payload, &signal)
	return command{
		requestID: signal.RequestID,
		check:     func() error { return nil },
		apply:     func(workflow.Context) { r.cancel(signal.Reason) },
	}, err
}

func (r *run) approvalCommand(payload json.RawMessage) (command, error) {
	var signal plait.ApprovalSignal
	err := parsePayload(payload, &signal)
	if err == nil && !spec.IsApproval(signal.Mode) {
		err = errors.New(`mode must be "ask", "auto" or "deny"`)
	}
	check := func() error { return r.checkMode(signal.Mode) }
	apply := func(ctx workflow.Context) {
		r.Approval = signal.Mode
		for _, j := range r.openJobs() {
			if j.child != nil && j.child.started {
				j.child.send(ctx, plait.SignalApproval, plait.ApprovalSignal{Mode: signal.Mode})
			}
			if j.Ask != nil && j.Ask.Kind == plait.AskApproval && signal.Mode != plait.ApprovalAsk {
				r.settle(j, decision{Proceed: signal.Mode == plait.ApprovalAuto})
			}
		}
	}
	return command{requestID: signal.RequestID, check: check, apply: apply}, err
}

// checkMode says why a signal cannot set an approval mode.
func (r *run) checkMode(mode plait.Approval) error {
	if r.Admission.Denied && mode != plait.ApprovalDeny {
		return errors.New("the agent sets approval: deny, which a signal cannot lift")
	}
	if r.admitted && !r.Admission.Interactive && mode == plait.ApprovalAsk {
		return errors.New("nobody can be asked in a headless run; use auto or deny")
	}
	return nil
}

func (r *run) answerCommand(payload json.RawMessage) (command, error) {
	var raw struct {
		plait.AnswerSignal
		// From a shell, a year arrives as a number.
		Answer json.RawMessage `json:"answer"`
	}
	err := parsePayload(payload, &raw)
	signal := raw.AnswerSignal
	if len(raw.Answer) > 0 && string(raw.Answer) != "null" {
		signal.Answer = new(jsonx.Text(raw.Answer))
	}
	c := command{step: signal.Step, requestID: signal.RequestID}
	switch {
	case err != nil:
		return c, err
	case signal.Step == "" || (signal.Answer == nil) == (signal.Approve == nil):
		return c, errors.New(`give "step", and one of "answer" and "approve"`)
	case len(raw.Answer) > plait.MaxTextBytes:
		return c, errors.New("the answer is over 1 MiB")
	}
	var stored protocol.Value
	if len(raw.Answer) > protocol.InlineBytes {
		c.prepare = func(ctx workflow.Context) (err error) {
			stored, err = r.save(ctx, protocol.SaveInput{Data: jsonx.Must(*signal.Answer)})
			return err
		}
	}
	c.check = func() error {
		_, err := r.answered(signal)
		return err
	}
	c.apply = func(ctx workflow.Context) {
		asks, _ := r.answered(signal) // just checked
		if j, inner := r.subAgent(signal.Step); j != nil {
			signal.Step = inner
			r.forward(ctx, j, plait.SignalAnswer, signal, asks)
			return
		}
		for _, ask := range asks {
			d := decision{Proceed: signal.Approve == nil || *signal.Approve, Value: stored}
			if signal.Answer != nil && stored.IsZero() {
				choice, _ := choose(ask.Choices, *signal.Answer)
				d.Value = protocol.Inline(choice)
			}
			if j := r.Jobs[ask.Step]; j != nil { // denying an ordered write gives up those after it
				r.settle(j, d)
			}
		}
	}
	return c, nil
}

// answered lists the asks that an answer settles, or says why there are none.
func (r *run) answered(signal plait.AnswerSignal) ([]protocol.Question, error) {
	ask, found := r.findAsk(signal.Step)
	if !found && signal.Approve != nil && signal.AskID == "" {
		elements := slices.DeleteFunc(r.waiting(), func(ask protocol.Question) bool {
			element, ok := strings.CutPrefix(ask.Step, signal.Step+".")
			return !ok || strings.Contains(element, "/") || ask.Kind != plait.AskApproval || ask.Nth != 1
		})
		if len(elements) > 0 {
			return elements, nil
		}
	}
	switch {
	case !found:
		return nil, r.notWaiting(signal.Step)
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

func (r *run) retryCommand(payload json.RawMessage) (command, error) {
	var signal plait.RetrySignal
	err := parsePayload(payload, &signal)
	c := command{step: signal.Step, requestID: signal.RequestID}
	replaces := len(signal.Arguments) > 0 && string(signal.Arguments) != "null"
	switch {
	case err != nil:
		return c, err
	case signal.Step == "" || signal.ExpectedFailedAttempt < 1:
		return c, errors.New(`give "step" and "expected_failed_attempt"`)
	case replaces && signal.Skip:
		return c, errors.New(`give "arguments" or "skip", not both`)
	}
	c.check = func() error {
		switch ask, found := r.findAsk(signal.Step); {
		case !found:
			return r.notWaiting(signal.Step)
		case ask.Kind != plait.AskRetry:
			return fmt.Errorf("%s has not failed: it waits for an answer to its %s", ask.Step, ask.Kind)
		case ask.FailedAttempt != signal.ExpectedFailedAttempt:
			return fmt.Errorf("%s is paused at attempt %d, not %d", ask.Step, ask.FailedAttempt, signal.ExpectedFailedAttempt)
		case replaces && ask.Tool == "":
			return fmt.Errorf("%s is a model's step, and has no arguments", ask.Step)
		}
		return nil
	}
	d := decision{Proceed: !signal.Skip}
	if replaces && !strings.Contains(signal.Step, "/") {
		c.prepare = func(ctx workflow.Context) (err error) {
			d.Value, err = r.checkArguments(ctx, r.Jobs[signal.Step], signal.Arguments)
			return err
		}
	}
	c.apply = func(ctx workflow.Context) {
		if j, inner := r.subAgent(signal.Step); j != nil {
			ask, _ := r.findAsk(signal.Step)
			signal.Step = inner
			r.forward(ctx, j, plait.SignalRetry, signal, []protocol.Question{ask})
		} else {
			r.settle(r.Jobs[signal.Step], d)
		}
	}
	return c, nil
}

// checkArguments validates an operator's arguments against the tool's schema.
func (r *run) checkArguments(ctx workflow.Context, j *job, arguments json.RawMessage) (protocol.Value, error) {
	override, err := r.save(ctx, protocol.SaveInput{Data: arguments, Inline: protocol.InlineBytes})
	if err != nil {
		return override, err
	}
	unit, ok := r.resolveWith(ctx, j, override)
	if !ok {
		return override, errors.New("the step ended meanwhile")
	}
	if unit.Error != "" {
		return override, errors.New(unit.Error)
	}
	return unit.Arguments, nil
}

func (r *run) findAsk(step string) (protocol.Question, bool) {
	if j := r.Jobs[step]; j != nil && j.Ask != nil {
		return *j.Ask, true
	}
	if j, inner := r.subAgent(step); j != nil {
		for _, ask := range j.child.report.Waiting {
			if ask.Step == inner {
				ask.Step = step
				return ask, true
			}
		}
	}
	return protocol.Question{}, false
}

func (r *run) notWaiting(step string) error {
	var steps []string
	for _, ask := range r.waiting() {
		steps = append(steps, ask.Step)
	}
	if len(steps) == 0 {
		return fmt.Errorf("%.100s is not waiting, and nor is any other step", step)
	}
	return fmt.Errorf("%.100s is not waiting; these are: %s", step, strings.Join(steps[:min(len(steps), 10)], ", "))
}
