package workflows

import (
	"encoding/json"
	"errors"
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// callActivity makes one attempt at an activity on someone else's worker. That
// worker sends no telemetry, so each attempt is an activity of its own.
func (r *run) callActivity(ctx workflow.Context, j *job, unit protocol.Unit) protocol.Outcome {
	arguments, err := r.outgoing(ctx, unit)
	if err != nil {
		return r.interrupted(err)
	}
	policy := r.policy(j)
	outcome := protocol.Outcome{Attempt: r.try(j).Attempt(j.Ledger.Attempts + 1), Digest: unit.Digest}
	outcome.Attempt.StartedAt = workflow.Now(ctx)
	remote := workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		TaskQueue: policy.TaskQueue, ActivityID: unit.Key, Summary: protocol.Label(j.Step, policy.Target),
		ScheduleToStartTimeout: policy.Timeout, StartToCloseTimeout: policy.Timeout,
		RetryPolicy:         &temporal.RetryPolicy{MaximumAttempts: 1},
		WaitForCancellation: true, DisableEagerExecution: true,
	})
	var result converter.RawValue
	r.openKeys[unit.Key], j.executing = true, true
	err = workflow.ExecuteActivity(remote, policy.Target, arguments).Get(ctx, &result)
	delete(r.openKeys, unit.Key)
	j.executing = false
	outcome.Attempt.ServiceTime = workflow.Now(ctx).Sub(outcome.Attempt.StartedAt)
	if err != nil {
		r.classifyForeign(j, &outcome, err)
		return outcome
	}
	// The call has been made, so its result is kept even if the run is stopping.
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	input := protocol.SaveInput{Data: result.Payload().GetData(), Inline: r.inlineLimit(), Redact: true}
	// It counts as held already, as all that arrive together share one workflow task.
	held := min(len(input.Data), input.Inline)
	r.InlineBytes += held
	if outcome.Value, err = r.save(ctx, input); err != nil {
		r.failOn(err)
	}
	r.InlineBytes -= held
	outcome.Attempt.Status = plait.AttemptSucceeded
	return outcome
}

// outgoing reads arguments that must travel inline, and waits for a workflow
// task that has room for them.
func (r *run) outgoing(ctx workflow.Context, unit protocol.Unit) (json.RawMessage, error) {
	// Stored arguments enter history twice, once as base64. Calls that start
	// together would fill it before it had been seen to grow.
	r.promised += 3 * unit.Arguments.Size
	r.checkHistory()
	arguments, err := r.read(ctx, unit.Arguments)
	if err == nil && r.currentBurst().bytes+len(arguments) > 2*burstBytes {
		for err == nil && r.currentBurst().bytes > 0 {
			err = workflow.Sleep(ctx, time.Millisecond)
			if r.burst.events == 0 { // Temporal's test environment keeps no history
				r.burst.bytes = 0
			}
		}
	}
	r.currentBurst().bytes += len(arguments)
	return arguments, err
}

// classifyForeign follows Temporal's convention: an error is worth retrying
// unless it says otherwise. For a write, any reported error is the tool's answer.
func (r *run) classifyForeign(j *job, outcome *protocol.Outcome, err error) {
	attempt, policy := &outcome.Attempt, r.policy(j)
	// What lies deeper in the chain is about the activity's own calls.
	cause := errors.Unwrap(err)
	timeout, timedOut := cause.(*temporal.TimeoutError)     //nolint:errorlint // only the outermost counts
	failure, reported := cause.(*temporal.ApplicationError) //nolint:errorlint // likewise
	switch {
	case !timedOut && !reported && temporal.IsCanceledError(err):
		attempt.Status = plait.AttemptCancelled
		if cancelled, ok := errors.AsType[*temporal.ActivityError](err); ok && cancelled.StartedEventID() > 0 && j.Once {
			outcome.Code, outcome.Message = plait.CodeOutcomeUnknown, protocol.Inline("the run stopped during the call")
		}
		return
	case timedOut && timeout.TimeoutType() == enumspb.TIMEOUT_TYPE_SCHEDULE_TO_START:
		toolFailed(outcome, fmt.Sprintf("no worker took the call from task queue %q within %s; start one", policy.TaskQueue, policy.Timeout))
		outcome.Code, attempt.Status = plait.CodeAttemptsExhausted, plait.AttemptTimedOut
		return
	case timedOut:
		attempt.Status, attempt.Reason = plait.AttemptTimedOut, plait.ReasonTimeout
		attempt.Failure = &plait.Failure{Kind: plait.KindToolTimeout, Retryable: !j.Once, SafeMessage: protocol.ToolTimedOut(policy.Timeout)}
		if j.Once {
			outcome.Code = plait.CodeOutcomeUnknown
		}
	case !reported:
		toolFailed(outcome, err.Error())
		return
	case failure.NonRetryable() || j.Once:
		toolFailed(outcome, failure.Message())
		return
	default:
		toolFailed(outcome, failure.Message())
		attempt.Status, attempt.Reason, attempt.Failure.Retryable = plait.AttemptRetryableFailure, plait.ReasonTransient, true
		attempt.RetryAfter = failure.NextRetryDelay()
	}
	jitter := float64(j.Serial%16) / 16
	attempt.PolicyBackoff = r.Admission.Retry.Backoff(j.Ledger.Transport+1, jitter)
	attempt.ScheduledDelay = max(attempt.PolicyBackoff, attempt.RetryAfter)
}

func toolFailed(outcome *protocol.Outcome, message string) {
	outcome.Code, outcome.Message = plait.CodeToolError, protocol.Inline(text.Clip(message, 2000))
	outcome.Attempt.Status, outcome.Attempt.Reason = plait.AttemptTerminalFailure, plait.ReasonPermanent
	outcome.Attempt.Failure = &plait.Failure{Kind: plait.KindToolError, SafeMessage: protocol.ToolFailed}
}
