package workflows

import (
	"encoding/json"
	"slices"
	"strings"

	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/journal"
)

// maxIgnored bounds the list of ignored signals. The latest are kept.
const maxIgnored = 200

// inbox hands each signal to whoever listens for it.
type inbox struct {
	*scope
	pace *pace

	Ignored []plait.IgnoredSignal `json:"ignored,omitempty"`
	// unreported counts those that a parent has not heard of.
	unreported int
	listeners  []listener
}

type listener struct {
	channel workflow.ReceiveChannel
	handle  func(workflow.Context, json.RawMessage)
}

func (in *inbox) listen(ctx workflow.Context, name, about string, handle func(workflow.Context, json.RawMessage)) {
	channel := workflow.GetSignalChannelWithOptions(ctx, name, workflow.SignalChannelOptions{Description: about})
	in.listeners = append(in.listeners, listener{channel, handle})
}

func decoded[T any](handle func(T)) func(workflow.Context, json.RawMessage) {
	return func(_ workflow.Context, payload json.RawMessage) {
		var message T
		if json.Unmarshal(payload, &message) == nil {
			handle(message)
		}
	}
}

// serve handles signals as they come, once the state is loaded.
func (in *inbox) serve(ctx workflow.Context) {
	pending := func(l listener) bool { return l.channel.Len() > 0 }
	for workflow.Await(ctx, func() bool {
		return in.ready && (slices.ContainsFunc(in.listeners, pending) || len(in.strays(ctx)) > 0)
	}) == nil {
		in.drain(ctx)
	}
}

// drain handles every signal that has arrived. Payloads are taken raw, as the
// SDK would drop one that it cannot decode in silence.
func (in *inbox) drain(ctx workflow.Context) {
	for _, l := range in.listeners {
		for payload := new(converter.RawValue); l.channel.ReceiveAsync(payload); payload = new(converter.RawValue) {
			l.handle(ctx, payload.Payload().GetData())
			in.pace.signals++
			in.changed = true
		}
	}
	for _, name := range in.strays(ctx) {
		for workflow.GetSignalChannel(ctx, name).ReceiveAsync(new(converter.RawValue)) {
			in.ignore(plait.IgnoredSignal{Signal: text.Clip(name, 100), Reason: "there is no such signal; send cancel, answer, retry or approval"})
			in.pace.signals++
		}
	}
}

// strays names the waiting signals that nothing listens for, but for Temporal's own.
func (in *inbox) strays(ctx workflow.Context) []string {
	names := workflow.GetUnhandledSignalNames(ctx) //workflowcheck:ignore
	slices.Sort(names)                             // they come in a map's order
	return slices.DeleteFunc(names, func(name string) bool {
		return strings.HasPrefix(name, "__") || slices.ContainsFunc(in.listeners, func(l listener) bool { return l.channel.Name() == name })
	})
}

// ignore lists a signal that did not apply. A parent is told too, as it hid
// the ask when it passed the signal down.
func (in *inbox) ignore(signal plait.IgnoredSignal) {
	in.Ignored = append(in.Ignored[max(0, len(in.Ignored)+1-maxIgnored):], signal)
	in.unreported++
	in.record(journal.Event{Kind: journal.Notice})
	in.asksChanged()
}

// takeUnreported returns the ignored signals that a parent has not heard of.
func (in *inbox) takeUnreported() (signals []plait.IgnoredSignal) {
	signals, in.unreported = in.Ignored[max(0, len(in.Ignored)-in.unreported):], 0
	return signals
}
