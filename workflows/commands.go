package workflows

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/asks"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
)

// command is what a person sent, as a signal or as an Update.
type command struct {
	step, requestID string
	// check says why the command cannot apply now. It leaves the run as it is, and comes just before apply.
	check func() error
	// prepare, if set, does what needs an activity. The command is checked again after it.
	prepare func(workflow.Context) error
	apply   func(workflow.Context)
	// confirm, if set, keeps an Update waiting until a sub-agent has taken or refused the command.
	confirm func() error
	// ignored, if set, is called when the command came as a signal and did not apply.
	ignored func(workflow.Context)
	// urgent lets it pass those that came earlier. ticket is its place among them, if it must wait.
	urgent bool
	ticket int
}

type parser func(json.RawMessage) (command, error)

// commands checks and applies what people send, each request once.
type commands struct {
	*scope
	inbox     *inbox
	chores    *chores
	calls     *calls
	tasks     *tasks
	people    *people
	subAgents *subAgents

	Applied map[string]bool `json:"applied"`

	turns turns
}

func (cs *commands) serve(ctx workflow.Context) error {
	return errors.Join(
		cs.handle(ctx, plait.SignalCancel, `Stops the run: {"reason"?}`, cs.parseCancel),
		cs.handle(ctx, plait.SignalAnswer, `Settles a question, approval or review: {"step", "answer" or "approve", "ask_id"?, "reason"?, "by"?, "arguments"?, "drop"?, "edits"?}`, cs.parseAnswer),
		cs.handle(ctx, plait.SignalRetry, `Resumes a paused step: {"step", "expected_failed_attempt", "arguments"?, "skip"?, "by"?}`, cs.parseRetry),
		cs.handle(ctx, plait.SignalApproval, `Changes the approval mode: {"mode"}`, cs.parseApproval),
	)
}

// handle takes a command both as a signal and as an Update.
func (cs *commands) handle(ctx workflow.Context, name, about string, parse parser) error {
	cs.inbox.listen(ctx, name, about, func(ctx workflow.Context, payload json.RawMessage) { cs.signalled(ctx, name, parse, payload) })
	refuse := func(err error) error {
		if err == nil {
			return nil
		}
		return temporal.NewNonRetryableApplicationError(err.Error(), protocol.RefusedType, nil)
	}
	handler := func(ctx workflow.Context, payload json.RawMessage) (string, error) {
		ctx, _ = workflow.NewDisconnectedContext(ctx)
		cs.cancelSent = cs.cancelSent || name == plait.SignalCancel
		_ = workflow.Await(ctx, func() bool { return cs.ready }) // ctx is never cancelled
		c, err := cs.receive(parse, payload)
		if err == nil {
			err = cs.obey(ctx, c)
		}
		if err == nil && c.confirm != nil {
			err = c.confirm()
		}
		return "applied", refuse(err)
	}
	validator := func(payload json.RawMessage) error {
		c, err := parse(payload)
		if err == nil && cs.ready {
			err = cs.check(c)
		}
		return refuse(err)
	}
	return workflow.SetUpdateHandlerWithOptions(ctx, name, handler, workflow.UpdateHandlerOptions{Validator: validator, Description: about})
}

func (cs *commands) signalled(ctx workflow.Context, name string, parse parser, payload json.RawMessage) {
	c, err := cs.receive(parse, payload)
	ignore := func(ctx workflow.Context, err error) {
		if err == nil {
			return
		}
		if c.ignored != nil {
			c.ignored(ctx)
		}
		cs.inbox.ignore(plait.IgnoredSignal{Signal: name, Step: text.Clip(c.step, 100), Reason: text.Clip(err.Error(), 500)})
	}
	switch {
	case err != nil:
		ignore(ctx, err)
	case c.prepare == nil && c.ticket == 0:
		ignore(ctx, cs.obey(ctx, c))
	default:
		cs.spawn(cs.work, func(ctx workflow.Context) { ignore(ctx, cs.obey(ctx, c)) })
	}
}

// receive parses a command, and puts it behind any that is being prepared. Otherwise
// "approve the rest" would overtake an edit, and send the call as it was planned.
func (cs *commands) receive(parse parser, payload json.RawMessage) (command, error) {
	c, err := parse(payload)
	if err != nil || cs.version < protocol.VersionTrust || c.urgent || c.prepare == nil && len(cs.turns.line) == 0 {
		return c, err
	}
	if err = cs.check(c); err == nil { // waiting must not make an early one valid
		c.ticket = cs.turns.join()
	}
	return c, err
}

func (cs *commands) check(c command) error {
	switch {
	case len(c.requestID) > 200:
		return errors.New("request_id must be at most 200 bytes")
	case cs.Applied[c.requestID]:
		return fmt.Errorf("request %q has been applied already", c.requestID)
	case cs.ending != nil:
		return fmt.Errorf("the run is already ending as %s", cs.ending.status)
	default:
		return c.check()
	}
}

func (cs *commands) obey(ctx workflow.Context, c command) error {
	if c.ticket != 0 {
		defer cs.turns.leave(c.ticket)
		_ = cs.turns.await(ctx, c.ticket) // only the run's end cancels ctx, and check says so
	}
	err := cs.check(c)
	if err == nil && c.prepare != nil {
		if err = c.prepare(ctx); err == nil {
			err = cs.check(c)
		}
	}
	if err != nil {
		return err
	}
	if c.requestID != "" {
		cs.Applied[c.requestID] = true
	}
	c.apply(ctx)
	cs.changed = true
	return nil
}

// parsePayload refuses unknown fields. An absent payload is an empty one.
func parsePayload(payload json.RawMessage, target any) error {
	if len(bytes.TrimSpace(payload)) == 0 {
		return nil
	}
	if jsonx.Depth(payload) > plait.MaxDepth {
		return fmt.Errorf("the payload nests deeper than %d levels", plait.MaxDepth)
	}
	if err := jsonx.Strict(payload, target); err != nil {
		return fmt.Errorf("the payload is malformed: %w", err)
	}
	return nil
}

func (cs *commands) parseCancel(payload json.RawMessage) (command, error) {
	var signal plait.CancelSignal
	err := parsePayload(payload, &signal)
	return command{
		requestID: signal.RequestID,
		urgent:    true,
		check:     func() error { return nil },
		apply:     func(workflow.Context) { cs.cancel(signal.Reason) },
	}, err
}

func (cs *commands) parseApproval(payload json.RawMessage) (command, error) {
	var signal plait.ApprovalSignal
	err := parsePayload(payload, &signal)
	if err == nil && !spec.IsApproval(signal.Mode) {
		err = errors.New(`mode must be "ask", "auto" or "deny"`)
	}
	check := func() error { return cs.desk.CheckMode(signal.Mode, cs.admitted) }
	apply := func(ctx workflow.Context) {
		cs.desk.Approval = signal.Mode
		for _, c := range cs.calls.inOrder() {
			cs.subAgents.passMode(ctx, c)
			if decision, ok := cs.desk.ByMode(&c.Case); ok {
				c.Waived = cs.Admission.Tools[c.Tool].Conditional
				cs.people.settle(c, decision)
			}
		}
		cs.people.reviews.byMode()
	}
	return command{requestID: signal.RequestID, check: check, apply: apply}, err
}

func (cs *commands) parseRetry(payload json.RawMessage) (command, error) {
	var signal plait.RetrySignal
	err := parsePayload(payload, &signal)
	if string(signal.Arguments) == "null" {
		signal.Arguments = nil
	}
	c := command{step: signal.Step, requestID: signal.RequestID}
	switch {
	case err != nil:
		return c, err
	case signal.Step == "" || signal.ExpectedFailedAttempt < 1:
		return c, errors.New(`give "step" and "expected_failed_attempt"`)
	case len(signal.Arguments) > 0 && signal.Skip:
		return c, errors.New(`give "arguments" or "skip", not both`)
	case signal.By != "" && cs.version < protocol.VersionTrust:
		return c, errors.New(`the run began under an earlier Plait, and takes no "by"`)
	case len(signal.By) > 200:
		return c, errors.New(`"by" must be at most 200 bytes`)
	}
	var ask protocol.Question
	c.check = func() (err error) {
		ask, err = cs.desk.Retried(signal)
		return err
	}
	outer, inner, nested := strings.Cut(signal.Step, "/")
	decision := asks.Decision{Proceed: !signal.Skip, By: signal.By}
	if len(signal.Arguments) > 0 && !nested {
		c.prepare = func(ctx workflow.Context) (err error) {
			decision.Value, err = cs.checkArguments(ctx, cs.calls.Open[outer], signal.Arguments)
			return err
		}
	}
	c.apply = func(ctx workflow.Context) {
		if nested {
			signal.Step = inner
			cs.subAgents.forward(ctx, cs.calls.Open[outer], plait.SignalRetry, signal, ask)
		} else {
			cs.people.settle(cs.calls.Open[outer], decision)
		}
	}
	return c, nil
}

// checkArguments validates a person's arguments against the tool's schema.
func (cs *commands) checkArguments(ctx workflow.Context, c *call, arguments json.RawMessage) (protocol.Value, error) {
	override, err := cs.chores.save(ctx, protocol.SaveInput{Data: arguments, Inline: protocol.InlineBytes})
	if err != nil {
		return override, err
	}
	resolved, ok := cs.tasks.resolveCall(ctx, c, override)
	if !ok {
		return override, errors.New("the step ended meanwhile")
	}
	if resolved.Error != "" {
		return override, errors.New(resolved.Error)
	}
	return resolved.Free(), nil
}
