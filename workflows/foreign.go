package workflows

import (
	"errors"
	"fmt"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// foreign calls activities on someone else's worker. That worker sends no
// telemetry, so each attempt is an activity of its own.
type foreign struct {
	*scope
	chores *chores
	calls  *calls

	// openKeys holds the ids of the activities under way.
	openKeys map[string]bool
}

func (f *foreign) attempt(ctx workflow.Context, c *call, resolved protocol.Unit) protocol.Outcome {
	arguments, err := f.chores.outgoing(ctx, resolved.Arguments)
	if err != nil {
		return f.prevented(err)
	}
	policy := f.calls.policy(c)
	remote := workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue: policy.TaskQueue, ActivityID: resolved.Key, Summary: protocol.Label(c.Step, policy.Target),
		ScheduleToStartTimeout: policy.Timeout, StartToCloseTimeout: policy.Timeout,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
		WaitForCancellation: true, DisableEagerExecution: true,
	})
	var result converter.RawValue
	var stayed bool
	outcome := f.calls.timed(ctx, c, resolved.Digest, func() {
		f.openKeys[resolved.Key] = true
		future := workflow.ExecuteActivity(remote, policy.Target, arguments)
		if stayed = f.calls.await(ctx, c, future); stayed {
			err = future.Get(ctx, &result)
		}
		delete(f.openKeys, resolved.Key)
	})
	if !stayed {
		return protocol.Outcome{Unattempted: true}
	}
	if failure, ok := errors.Unwrap(err).(*temporal.ApplicationError); ok && failure.Type() == protocol.LackType { //nolint:errorlint // only the outermost counts
		return protocol.Outcome{Parked: true, Lack: failure.Message()}
	}
	if err != nil {
		f.classify(c, &outcome, err)
		return outcome
	}
	// The call has been made, so its result is kept even if the run is stopping.
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	input := protocol.SaveInput{Data: result.Payload().GetData(), Inline: f.budget.InlineLimit(), Redact: true}
	// It counts as held already, as all that arrive together share one workflow task.
	held := min(len(input.Data), input.Inline)
	f.budget.Hold(held)
	outcome.Value, err = f.chores.save(ctx, input)
	f.failOn(err)
	f.budget.Hold(-held)
	outcome.Attempt.Status = plait.AttemptSucceeded
	return outcome
}

// workerShutdown is the error with which the Python and TypeScript SDKs report an
// activity that they cut off as their worker stopped. It is no answer of the tool's.
const workerShutdown = "WorkerShutdown"

// classify follows Temporal's convention: an error is worth retrying
// unless it says otherwise. For a write, any reported error is the tool's answer.
func (f *foreign) classify(c *call, outcome *protocol.Outcome, err error) {
	attempt, policy := &outcome.Attempt, f.calls.policy(c)
	// What lies deeper in the chain is about the activity's own calls.
	cause := errors.Unwrap(err)
	timeout, timedOut := cause.(*temporal.TimeoutError)     //nolint:errorlint // only the outermost counts
	failure, reported := cause.(*temporal.ApplicationError) //nolint:errorlint // likewise
	switch {
	case !timedOut && !reported && temporal.IsCanceledError(err):
		attempt.Status = plait.AttemptCancelled
		if cancelled, ok := errors.AsType[*temporal.ActivityError](err); ok && cancelled.StartedEventID() > 0 && c.Once {
			outcome.Code, outcome.Message = plait.CodeOutcomeUnknown, protocol.Inline("the run stopped during the call")
		}
		return
	case timedOut && timeout.TimeoutType() == enumspb.TIMEOUT_TYPE_SCHEDULE_TO_START:
		toolFailed(outcome, fmt.Sprintf("no worker took the call from task queue %q within %s; start one", policy.TaskQueue, policy.Timeout))
		outcome.Code, attempt.Status = plait.CodeAttemptsExhausted, plait.AttemptTimedOut
		return
	case timedOut:
		attempt.Status, attempt.Reason = plait.AttemptTimedOut, plait.ReasonTimeout
		attempt.Failure = &plait.Failure{Kind: plait.KindToolTimeout, Retryable: !c.Once, SafeMessage: protocol.ToolTimedOut(policy.Timeout)}
		if c.Once {
			outcome.Code = plait.CodeOutcomeUnknown
		}
	case !reported:
		toolFailed(outcome, err.Error())
		if temporal.IsPanicError(err) && c.Once && f.version >= protocol.VersionWrites {
			outcome.Code = plait.CodeOutcomeUnknown
		}
		return
	case failure.Type() == workerShutdown && c.Once && f.version >= protocol.VersionSystems:
		toolFailed(outcome, "its worker stopped during the call")
		outcome.Code = plait.CodeOutcomeUnknown
		return
	case failure.NonRetryable() || c.Once:
		toolFailed(outcome, failure.Message())
		return
	default:
		toolFailed(outcome, failure.Message())
		attempt.Status, attempt.Reason, attempt.Failure.Retryable = plait.AttemptRetryableFailure, plait.ReasonTransient, true
		attempt.RetryAfter = failure.NextRetryDelay()
	}
	jitter := float64(c.Serial%16) / 16
	attempt.PolicyBackoff = f.Admission.Retry.Backoff(c.Ledger.Transport+1, jitter)
	attempt.ScheduledDelay = max(attempt.PolicyBackoff, attempt.RetryAfter)
}

func toolFailed(outcome *protocol.Outcome, message string) {
	outcome.Code, outcome.Message = plait.CodeToolError, protocol.Inline(text.Clip(message, 2000))
	outcome.Attempt.Status, outcome.Attempt.Reason = plait.AttemptTerminalFailure, plait.ReasonPermanent
	outcome.Attempt.Failure = &plait.Failure{Kind: plait.KindToolError, SafeMessage: protocol.ToolFailed}
}
