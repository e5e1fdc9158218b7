package workflows

import (
	"errors"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait/internal/engine/protocol"
)

// execute runs one of a step's activities. What is left of the transport
// budget becomes its Temporal retry policy.
func (r *run) execute(ctx workflow.Context, j *job, activity string, input any, label string) protocol.Outcome {
	policy, before := r.Admission.Retry, j.Ledger.Attempts
	allowance := j.Ledger.Allowance(policy)
	if j.Once {
		allowance = 1
	}
	// The activity keeps the real clocks. This one only catches a stuck worker.
	timeout := time.Minute + r.Admission.Absolute + protocol.SlotWait
	if j.isTask() {
		timeout += r.policy(j).Timeout
	}
	if j.Repair != nil {
		label += " (repair)"
	}
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary:             label,
		StartToCloseTimeout: timeout,
		HeartbeatTimeout:    protocol.HeartbeatTimeout,
		WaitForCancellation: true,
		RetryPolicy: &temporal.RetryPolicy{
			InitialInterval: policy.InitialBackoff, MaximumInterval: policy.MaxBackoff, BackoffCoefficient: 2,
			MaximumAttempts: int32(max(allowance, 1)), // 0 would mean unlimited
		},
	})
	var outcome protocol.Outcome
	j.executing = true
	err := workflow.ExecuteActivity(ctx, activity, input).Get(ctx, &outcome)
	r.drainSignals(ctx) // they were sent before the activity returned
	j.executing = false
	if err != nil {
		return r.failedOutcome(j, err, before+allowance)
	}
	return outcome
}

// failedOutcome reads the outcome from an activity's error, or makes one up
// for an activity that could not report. last is its final attempt's number.
func (r *run) failedOutcome(j *job, err error, last int) protocol.Outcome {
	var outcome protocol.Outcome
	failure, isActivity := errors.AsType[*temporal.ActivityError](err)
	if isActivity {
		err = failure.Unwrap()
	}
	switch cause := err.(type) { //nolint:errorlint // a timeout wraps the attempt before it, so only the outermost counts
	case *temporal.TimeoutError:
		if isActivity && failure.RetryState() == enumspb.RETRY_STATE_MAXIMUM_ATTEMPTS_REACHED {
			return r.lost(j, last)
		}
		return r.lost(j, j.Ledger.Attempts+1)
	case *temporal.CanceledError:
		if !cause.HasDetails() || cause.Details(&outcome) != nil {
			return protocol.Outcome{Unattempted: true}
		}
		return outcome
	case *temporal.ApplicationError:
		if cause.Type() != protocol.ErrorType && cause.HasDetails() && cause.Details(&outcome) == nil {
			return outcome
		}
	}
	problem := coded(err)
	return protocol.Outcome{Abort: true, Code: problem.Code, Message: protocol.Inline(j.Step + ": " + problem.Message)}
}
