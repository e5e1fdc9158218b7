// Package modelcall makes one attempt on any model, built in or a user's. It
// runs the stream clocks, bounds the reply and classifies whatever goes wrong.
package modelcall

import (
	"context"
	"fmt"
	"strings"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/sys/failure"
)

const maxEnvelopeBytes = 16 << 10

// Result is the end of one attempt.
type Result struct {
	// Text is the reply without its reasoning, as far as it got.
	Text  string
	Reply plait.ModelReply
	// Reason is empty and Failure is nil on success.
	Reason     plait.Reason
	Failure    *plait.Failure
	RetryAfter time.Duration
	// Envelope is what to log under the Failure's envelope hash.
	Envelope string
	// Err is the model's own error. It is nil when only Do found fault.
	Err error
}

// Do calls the model once. A zero clock takes its default. Each piece of text
// goes to onText, which may be nil, on the caller's goroutine; the time that
// takes does not count as the model being idle. If ctx ends first the Result is
// a failure whose class means nothing, so check ctx.Err().
func Do(ctx context.Context, model plait.Model, request plait.ModelRequest, clocks plait.Timeouts, onText func(string)) Result {
	if ctx.Err() != nil {
		return Result{Err: context.Cause(ctx)}.failed(abandoned)
	}
	a := attempt{stream: open(ctx, model, request), clocks: startClocks(clocks), onText: onText}
	defer a.stream.cancel()
	defer a.clocks.stop()
	return a.follow(ctx)
}

type attempt struct {
	stream   *stream
	clocks   *clocks
	onText   func(string)
	text     strings.Builder
	reasoned bool
}

func (a *attempt) follow(ctx context.Context) Result {
	for {
		select {
		case delta := <-a.stream.deltas:
			if !a.take(delta) {
				return a.hangUp().failed(tooLarge)
			}
			a.clocks.progress(delta.Thinking)
		case end := <-a.stream.ended:
			if ctx.Err() != nil { // the last deltas may have been dropped
				return a.result(end).failed(abandoned)
			}
			return a.judge(end)
		case <-a.clocks.silence.C:
			return a.timedOut(a.clocks.silencePhase())
		case <-a.clocks.absolute.C:
			return a.timedOut(phaseAbsolute)
		case <-ctx.Done():
			return a.hangUp().failed(abandoned)
		}
	}
}

// take adds a delta to the reply and reports whether it fits.
func (a *attempt) take(delta plait.Delta) bool {
	if delta.Reasoning || delta.Text == "" {
		a.reasoned = true
		return true
	}
	room := plait.MaxTextBytes - a.text.Len()
	a.text.WriteString(text.Head(delta.Text, room))
	if len(delta.Text) > room {
		return false
	}
	if a.onText != nil {
		a.onText(delta.Text)
	}
	return true
}

func (a *attempt) judge(end ending) Result {
	result := a.result(end)
	switch {
	case end.err != nil:
		return result.failed(end.err)
	case strings.TrimSpace(result.Text) != "":
		return result
	case a.reasoned:
		return result.failed(onlyReasoning)
	}
	return result.failed(empty)
}

func (a *attempt) timedOut(p phase) Result {
	result := a.hangUp().failed(a.clocks.expired(p))
	result.Failure.StreamTimeoutPhase = string(p)
	return result
}

func (a *attempt) hangUp() Result { return a.result(a.stream.hangUp()) }

func (a *attempt) result(end ending) Result {
	return Result{Text: a.text.String(), Reply: end.reply, Err: end.err}
}

func (r Result) failed(cause error) Result {
	reason, record := failure.FromModel(cause)
	if known := failure.ModelError(cause); known != nil {
		r.RetryAfter, r.Envelope = max(known.RetryAfter, 0), known.Envelope
	} else {
		r.Envelope = fmt.Sprint(cause) // unlike Error, this survives a nil pointer
	}
	if r.Envelope = text.Clip(r.Envelope, maxEnvelopeBytes); r.Envelope != "" {
		record.EnvelopeSHA256 = jsonx.SHA256(r.Envelope)
	}
	r.Reason, r.Failure = reason, &record
	return r
}

var (
	abandoned = &plait.ModelError{Reason: plait.ReasonInternal, Message: "the call was stopped before the model finished"}
	tooLarge  = invalid(plait.OutputTooLarge,
		fmt.Sprintf("the reply is longer than %d MiB; ask for less, or set max_tokens", plait.MaxTextBytes>>20))
	empty = invalid(plait.OutputEmpty,
		"the reply is empty; some servers answer so when the prompt is larger than the model's context size")
	onlyReasoning = invalid(plait.OutputEmpty,
		"the reply has reasoning but no answer; raise max_tokens or the model's context size")
)

func invalid(mode plait.OutputFailureMode, message string) *plait.ModelError {
	return &plait.ModelError{Reason: plait.ReasonOutputInvalid, OutputMode: mode, Message: message}
}
