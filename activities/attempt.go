package activities

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/retry"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/tool"
)

// attempt is one execution of a step's activity.
type attempt struct {
	protocol.Try
	protocol.Outcome
	censor
	agent *resolve.Agent
	// once marks a write, which Temporal must not retry.
	once bool
	// key is an undo's idempotency key, which is the same whoever sends it.
	key string
	// holdUntil is set once the call has answered.
	holdUntil atomic.Pointer[time.Time]
}

// step wraps a step's activity with what they all share: heartbeats, numbering,
// and telling Temporal whether and when to retry. An error from run means that
// Plait itself could not go on; a failed call is recorded in the attempt.
func step[In interface{ Header() protocol.Try }](a *activities, run func(context.Context, *attempt, In) error) func(context.Context, In) (protocol.Outcome, error) {
	return func(ctx context.Context, input In) (protocol.Outcome, error) {
		defer a.keepAlive(ctx)()
		t := &attempt{Try: input.Header(), censor: censor{secrets: a.Secrets}}
		t.Outcome.Attempt = t.Try.Attempt(t.Ledger.Attempts + int(activity.GetInfo(ctx).Attempt))
		ctx = resolve.WithPatience(ctx, a.patience(ctx, t))
		err := a.guarded(ctx, t.Step, func() (err error) {
			if t.agent, err = a.Store.Agent(ctx, t.Run); err != nil {
				return err
			}
			t.secrets = a.World.SecretsOf(t.agent.Agent)
			return run(ctx, t, input)
		})
		if errors.Is(err, protocol.ErrNewer) { // parked, even a write comes back for another worker at no cost
			a.log(ctx, t.Step).Warn("left for a newer worker", zap.Error(err))
			t.skip(ctx)
		} else if err != nil {
			a.stumble(ctx, t, err)
		}
		if err := a.noteRedaction(ctx, t.Run, t.censor); err != nil && t.once && t.Outcome.Attempt.Status == plait.AttemptSucceeded {
			_ = a.ranUnread(ctx, t, err) // it only records
		} else if err != nil && t.once && t.Outcome.Attempt.Failure != nil { // its failure stands, without the words that hold the mark
			t.Message = protocol.Inline(t.Outcome.Attempt.Failure.SafeMessage)
		} else if err != nil {
			a.stumble(ctx, t, err)
		}
		return a.conclude(ctx, t)
	}
}

var errPanic = errors.New("panic")

// guarded turns a panic into an error. Its stack goes to the log alone: a model reads the error.
func (a *activities) guarded(ctx context.Context, step string, run func() error) (err error) {
	defer func() {
		if p := recover(); p != nil {
			err = fmt.Errorf("%w: %v", errPanic, p)
			a.log(ctx, step).Error("recovered from a panic", zap.Error(err), zap.Stack("stack"))
		}
	}()
	return run()
}

// stumble records an error that was not the model's or the tool's.
func (a *activities) stumble(ctx context.Context, t *attempt, err error) {
	if _, ok := errors.AsType[*tool.Lack](err); ok {
		t.Outcome = protocol.Outcome{Attempt: t.Try.Attempt(t.Outcome.Attempt.Number)}
		_ = a.lack(ctx, t, err) // it only records
		return
	}
	cause := spec.Coded(err, plait.CodeInternalError)
	abort, meant := errors.AsType[*world.Abort](err)
	if meant {
		cause = &abort.Cause
	}
	t.Code, t.Message = cause.Code, protocol.Inline(text.Clip(t.hide(cause.Message), 4000))
	t.Unattempted = cause.Code == plait.CodeInvalidArguments
	t.Abort = !t.Unattempted
	if t.Abort && !meant {
		a.log(ctx, t.Step).Error("the run cannot go on", zap.Error(err))
	}
}

// fail records a failed call.
func (t *attempt) fail(reason plait.Reason, failure plait.Failure) {
	record := &t.Outcome.Attempt
	failure.Retryable = reason == plait.ReasonOutputInvalid || retry.IsTransport(reason) && (!t.once || t.NotSent)
	record.Reason, record.Failure, record.Status = reason, &failure, plait.AttemptTerminalFailure
	if reason == plait.ReasonTimeout {
		record.Status = plait.AttemptTimedOut
	} else if failure.Retryable {
		record.Status = plait.AttemptRetryableFailure
	}
}

// interrupt records a call that was cut off because ctx ended: by the
// workflow, or else because this worker is stopping or has lost the activity.
func (t *attempt) interrupt(ctx context.Context) {
	if cancelled(ctx) {
		t.Outcome.Attempt.Status = plait.AttemptCancelled
	} else {
		t.fail(plait.ReasonTransient, plait.Failure{Kind: plait.KindWorkerLost, SafeMessage: protocol.WorkerLost})
	}
}

// skip records that no call was made because ctx ended or the queue was long.
// Unless the step was cancelled, the workflow comes back at no cost.
func (t *attempt) skip(ctx context.Context) {
	t.Unattempted = cancelled(ctx)
	t.Parked = !t.Unattempted
}

const leftToAnother = "this worker lacks what a step needs, and leaves it to one that has it"

// lack parks a step that this worker cannot run, and says why.
func (a *activities) lack(ctx context.Context, t *attempt, err error) error {
	t.skip(ctx)
	t.Lack = text.Clip(t.hide(spec.Coded(err, "").Message), 512)
	a.log(ctx, t.Step).Warn(leftToAnother, zap.String("lack", t.Lack))
	return nil
}

func cancelled(ctx context.Context) bool { return temporal.IsCanceledError(context.Cause(ctx)) }

// conclude hands the outcome to Temporal. A failure is an error, so that the Web
// UI shows it as one, and only a transport failure with budget left is retryable.
func (a *activities) conclude(ctx context.Context, t *attempt) (protocol.Outcome, error) {
	record := &t.Outcome.Attempt
	switch {
	case record.Status == plait.AttemptCancelled || t.Unattempted && t.Code == "":
		return protocol.Outcome{}, temporal.NewCanceledError(t.Outcome)
	case t.Abort || t.Unattempted:
		return protocol.Outcome{}, temporal.NewNonRetryableApplicationError(string(t.Code), string(t.Code), nil, t.Outcome)
	case record.Failure == nil:
		return t.Outcome, nil
	}
	policy, ledger := t.agent.Retry, t.Ledger
	for ledger.Attempts < record.Number-1 { // Temporal retries only transport failures
		ledger.Record(policy, plait.ReasonTransient, 0)
	}
	again := ledger.Record(policy, record.Reason, record.RetryAfter) == retry.Retry && record.Failure.Retryable
	if again {
		record.PolicyBackoff = policy.Backoff(ledger.Transport, rand.Float64())
		record.ScheduledDelay = max(record.PolicyBackoff, record.RetryAfter)
	}
	if again && !t.once {
		a.reportFailure(ctx, t)
	}
	return protocol.Outcome{}, temporal.NewApplicationErrorWithOptions(record.Failure.SafeMessage, string(record.Reason),
		temporal.ApplicationErrorOptions{NonRetryable: !again || t.once, NextRetryDelay: record.ScheduledDelay, Details: []any{t.Outcome}})
}

// reportFailure tells the workflow of an attempt that Temporal would retry unseen.
func (a *activities) reportFailure(ctx context.Context, t *attempt) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), 5*time.Second)
	defer cancel()
	if err := a.Temporal.Signal(ctx, protocol.Progress{Job: t.Job, Failed: &t.Outcome}); err != nil {
		a.log(ctx, t.Step).Warn("a failed attempt's record was lost", zap.Error(err))
	}
}

// repeat fails an attempt just as a recording says that it failed.
func (a *activities) repeat(ctx context.Context, t *attempt, past *world.Recorded) (err error) {
	t.Code, t.NotSent, t.Outcome.Attempt.RetryAfter = past.Code, past.NotSent, past.RetryAfter
	t.fail(past.Reason, past.Failure)
	if past.Message != "" {
		t.Message, err = a.Store.KeepText(ctx, t.Run, past.Message)
	}
	if past.Reply != "" && err == nil {
		t.Reply, err = a.Store.KeepText(ctx, t.Run, past.Reply)
	}
	return err
}
