package workflows

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// maxIgnored bounds the list of ignored signals. The latest are kept.
const maxIgnored = 200

// command is what a person sent, as a signal or as an Update.
type command struct {
	step, requestID string
	// check says why the command cannot apply now. It changes nothing.
	check func() error
	// prepare, if set, does what needs an activity. The command is checked again after it.
	prepare func(workflow.Context) error
	apply   func(workflow.Context)
}

type inbox struct {
	channel workflow.ReceiveChannel
	handle  func(workflow.Context, json.RawMessage)
}

// handleMessages serves queries, signals and Updates.
func (r *run) handleMessages(ctx workflow.Context) error {
	errs := []error{
		workflow.SetQueryHandlerWithOptions(ctx, plait.QueryStatus, r.status, workflow.QueryHandlerOptions{Description: "The result so far."}),
		workflow.SetQueryHandler(ctx, protocol.QuerySnapshot, r.packedSnapshot),
	}
	listen := func(name, about string, handle func(workflow.Context, json.RawMessage)) {
		channel := workflow.GetSignalChannelWithOptions(ctx, name, workflow.SignalChannelOptions{Description: about})
		r.inbox = append(r.inbox, inbox{channel, handle})
	}
	listen(protocol.SignalProgress, "Internal.", decoded(r.progress))
	listen(protocol.SignalChild, "Internal.", decoded(r.childReported))
	for _, c := range []struct {
		name, about string
		parse       func(json.RawMessage) (command, error)
	}{
		{plait.SignalCancel, `Stops the run: {"reason"?}`, r.cancelCommand},
		{plait.SignalAnswer, `Settles a question or approval: {"step", "answer" or "approve", "ask_id"?}`, r.answerCommand},
		{plait.SignalRetry, `Resumes a paused step: {"step", "expected_failed_attempt", "arguments"?, "skip"?}`, r.retryCommand},
		{plait.SignalApproval, `Changes the approval mode: {"mode"}`, r.approvalCommand},
	} {
		listen(c.name, c.about, func(ctx workflow.Context, payload json.RawMessage) { r.signalled(ctx, c.name, c.parse, payload) })
		errs = append(errs, r.handleUpdate(ctx, c.name, c.about, c.parse))
	}
	workflow.Go(ctx, func(ctx workflow.Context) {
		pending := func(in inbox) bool { return in.channel.Len() > 0 }
		for workflow.Await(ctx, func() bool { return r.ready && (slices.ContainsFunc(r.inbox, pending) || len(r.strays(ctx)) > 0) }) == nil {
			r.drainSignals(ctx)
		}
	})
	return errors.Join(errs...)
}

// drainSignals handles every signal that has arrived. Payloads are taken raw,
// as the SDK would drop one that it cannot decode in silence.
func (r *run) drainSignals(ctx workflow.Context) {
	for _, in := range r.inbox {
		for payload := new(converter.RawValue); in.channel.ReceiveAsync(payload); payload = new(converter.RawValue) {
			in.handle(ctx, payload.Payload().GetData())
			r.signals++
			r.changed = true
		}
	}
	for _, name := range r.strays(ctx) {
		for workflow.GetSignalChannel(ctx, name).ReceiveAsync(new(converter.RawValue)) {
			r.ignore(plait.IgnoredSignal{Signal: text.Clip(name, 100), Reason: "there is no such signal; send cancel, answer, retry or approval"})
			r.signals++
			r.changed = true
		}
	}
}

// strays names the waiting signals that nothing listens for, but for Temporal's own.
func (r *run) strays(ctx workflow.Context) []string {
	names := workflow.GetUnhandledSignalNames(ctx) //workflowcheck:ignore
	slices.Sort(names)                             // they come in a map's order
	return slices.DeleteFunc(names, func(name string) bool {
		return strings.HasPrefix(name, "__") || slices.ContainsFunc(r.inbox, func(in inbox) bool { return in.channel.Name() == name })
	})
}

func decoded[T any](handle func(T)) func(workflow.Context, json.RawMessage) {
	return func(_ workflow.Context, payload json.RawMessage) {
		var message T
		if json.Unmarshal(payload, &message) == nil {
			handle(message)
		}
	}
}

func (r *run) signalled(ctx workflow.Context, name string, parse func(json.RawMessage) (command, error), payload json.RawMessage) {
	c, err := parse(payload)
	ignore := func(err error) {
		if err != nil {
			r.ignore(plait.IgnoredSignal{Signal: name, Step: text.Clip(c.step, 100), Reason: text.Clip(err.Error(), 500)})
		}
	}
	switch {
	case err != nil:
		ignore(err)
	case c.prepare == nil:
		ignore(r.obey(ctx, c))
	default:
		r.spawn(r.work, func(ctx workflow.Context) { ignore(r.obey(ctx, c)) })
	}
}

// ignore lists a signal that changed nothing. A parent is told too, as it hid
// the ask when it passed the signal down.
func (r *run) ignore(signal plait.IgnoredSignal) {
	r.Ignored = append(r.Ignored[max(0, len(r.Ignored)+1-maxIgnored):], signal)
	r.toParent.ignored++
	r.asksChanged()
}

func (r *run) handleUpdate(ctx workflow.Context, name, about string, parse func(json.RawMessage) (command, error)) error {
	refuse := func(err error) error {
		if err == nil {
			return nil
		}
		return temporal.NewNonRetryableApplicationError(err.Error(), protocol.RefusedType, nil)
	}
	handler := func(ctx workflow.Context, payload json.RawMessage) (string, error) {
		ctx, _ = workflow.NewDisconnectedContext(ctx)
		_ = workflow.Await(ctx, func() bool { return r.ready }) // ctx is never cancelled
		c, err := parse(payload)
		if err == nil {
			err = r.obey(ctx, c)
		}
		return "applied", refuse(err)
	}
	validator := func(payload json.RawMessage) error {
		c, err := parse(payload)
		if err == nil && r.ready {
			err = r.check(c)
		}
		return refuse(err)
	}
	return workflow.SetUpdateHandlerWithOptions(ctx, name, handler, workflow.UpdateHandlerOptions{Validator: validator, Description: about})
}

func (r *run) check(c command) error {
	switch {
	case len(c.requestID) > 200:
		return errors.New("request_id must be at most 200 bytes")
	case r.Applied[c.requestID]:
		return fmt.Errorf("request %q has been applied already", c.requestID)
	case r.ending != nil:
		return fmt.Errorf("the run is already ending as %s", r.ending.status)
	default:
		return c.check()
	}
}

func (r *run) obey(ctx workflow.Context, c command) error {
	err := r.check(c)
	if err == nil && c.prepare != nil {
		if err = c.prepare(ctx); err == nil {
			err = r.check(c)
		}
	}
	if err != nil {
		return err
	}
	if c.requestID != "" {
		r.Applied[c.requestID] = true
	}
	c.apply(ctx)
	r.changed = true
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
