package workflows

import (
	"cmp"
	"fmt"
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/retry"
)

// attempts calls until the step succeeds or its budgets are spent. Temporal
// retries transport failures within one call; repairs, fallbacks and unsent
// writes come back here. Unless it reports success, the step has been dealt
// with: failed, paused, put back in line, or left to whoever cancelled it.
func (r *run) attempts(ctx workflow.Context, j *job, call func(workflow.Context) protocol.Outcome) (protocol.Outcome, bool) {
	for r.mayCall(ctx, j) {
		outcome := call(ctx)
		switch {
		case j.ended: // the run gave up waiting, and has booked the attempt
			return outcome, false
		case outcome.Abort:
			r.abort(j, outcome)
		case outcome.Parked:
			r.bookLost(j, outcome.Attempt.Number-1)
			j.NotBefore = workflow.Now(ctx).Add(time.Second << min(j.Parks, 4))
			j.Parks++
		case outcome.Unattempted && outcome.Code == "": // cancelled before it began
		case outcome.Unattempted:
			j.Code, j.Message, j.verdict = outcome.Code, outcome.Message, retry.Refused
			r.giveUp(ctx, j)
			return outcome, false
		default:
			r.bookFinal(j, outcome)
			if outcome.Attempt.Status == plait.AttemptSucceeded {
				return outcome, true
			}
			if !r.goesAgain(ctx, j, outcome) {
				return outcome, false
			}
		}
	}
	return protocol.Outcome{}, false
}

// abort ends the run over a fault that no retry can mend, such as a full disk.
func (r *run) abort(j *job, outcome protocol.Outcome) {
	if outcome.Attempt.Status != "" {
		r.bookFinal(j, outcome)
		if j.Once {
			j.Code, j.Message = plait.CodeOutcomeUnknown, outcome.Message
		}
	}
	r.fail(outcome.Code, outcome.Message.Text())
}

// mayCall waits out any delay, and reports whether the step goes on now. A task
// that does not goes back in line.
func (r *run) mayCall(ctx workflow.Context, j *job) bool {
	if wait := j.NotBefore.Sub(workflow.Now(ctx)); wait > 0 && ctx.Err() == nil && !r.draining {
		_, _ = workflow.AwaitWithTimeout(ctx, wait, func() bool { return r.draining }) // ctx is checked below
		j.weighed = false
	}
	if j.Role != "" {
		r.checkTokens()
	}
	if ctx.Err() == nil && j.isTask() && (r.draining || !r.weigh(j)) {
		r.Graph.Release(j.Key)
		return false
	}
	return ctx.Err() == nil && !r.draining
}

// goesAgain sets up the next call after a failure, or gives the step up.
func (r *run) goesAgain(ctx workflow.Context, j *job, outcome protocol.Outcome) bool {
	cancelled := ctx.Err() != nil
	switch {
	case cancelled && (j.verdict.Again() || outcome.Attempt.Status == plait.AttemptCancelled) && outcome.Code != plait.CodeOutcomeUnknown:
		return false
	case j.verdict == retry.Repair:
		j.Repair = &protocol.Repair{Reply: outcome.Reply, Defect: outcome.Message.Text()}
		return true
	case j.verdict == retry.Retry:
		j.NotBefore = workflow.Now(ctx).Add(outcome.Attempt.ScheduledDelay)
		return true
	case j.Model+1 < len(r.Admission.Models[j.Role]) && !cancelled:
		j.Model, j.Repair = j.Model+1, nil
		j.Ledger.Refresh()
		j.Call.Attempts[len(j.Call.Attempts)-1].WillRetry = true
		return true
	}
	j.Code, j.Message = r.explain(j, outcome)
	r.giveUp(ctx, j)
	return false
}

// explain turns a step's last failure into a code and advice.
func (r *run) explain(j *job, outcome protocol.Outcome) (plait.Code, protocol.Value) {
	last, calls := outcome.Attempt, j.Ledger.Calls
	cause := outcome.Message.Text()
	if cause == "" && last.Failure != nil {
		cause = last.Failure.SafeMessage
	}
	if last.Model != "" {
		cause = last.Model + ": " + cause
	}
	say := func(format string, args ...any) protocol.Value { return protocol.Inline(fmt.Sprintf(format, args...)) }
	switch {
	case outcome.Code == plait.CodeOutcomeUnknown:
		return outcome.Code, say("%s. It may have taken effect, so check before sending it again", cause)
	case j.verdict == retry.Exhausted && last.RetryAfter > retry.MaxRetryAfter:
		return plait.CodeAttemptsExhausted, say("%s. The server asked for a wait of %s, and the most allowed is %s", cause, last.RetryAfter, retry.MaxRetryAfter)
	case j.verdict == retry.Exhausted:
		return plait.CodeAttemptsExhausted, say("%s. Gave up after attempt %d; try later, or raise retry.transport_retries and retry.max_attempts", cause, calls)
	case j.verdict == retry.OutOfRepairs:
		return cmp.Or(outcome.Code, plait.CodeOutputInvalid), say("%s\nGave up after attempt %d; use a stronger model, or raise retry.output_invalid_retries", cause, calls)
	case j.Role != "" && last.Reason == plait.ReasonPermanent:
		return plait.CodeModelFailed, say("%s", cause)
	case outcome.Code != "":
		return outcome.Code, outcome.Message
	default:
		return plait.CodeInternalError, say("%s", cause)
	}
}

// giveUp pauses a failed step for an operator if one can help, or else ends it.
func (r *run) giveUp(ctx workflow.Context, j *job) {
	if j.dropped {
		return
	}
	j.Call.Status = plait.CallTerminalFailure
	if j.Code == plait.CodeAttemptsExhausted || j.verdict == retry.OutOfRepairs {
		j.Call.Status = plait.CallAttemptsExhausted
	}
	helpable := j.Call.Status == plait.CallAttemptsExhausted || j.Code == plait.CodeModelFailed || j.Code == plait.CodeOutcomeUnknown
	if helpable && r.Admission.Interactive && ctx.Err() == nil {
		r.askRetry(ctx, j)
	} else {
		r.failJob(j)
	}
}

// failJob ends a step with the failure that it holds.
func (r *run) failJob(j *job) {
	r.endJob(j, cmp.Or(j.Call.Status, plait.CallTerminalFailure))
	if j.isTask() {
		r.unitFailed(j)
	} else {
		r.fail(j.Code, j.Step+" failed: "+j.Message.Text())
	}
}

// bookFinal records the attempt that ended an activity, unless a signal already has.
func (r *run) bookFinal(j *job, outcome protocol.Outcome) {
	if n := outcome.Attempt.Number; n >= 1 && n <= len(j.Call.Attempts) {
		if outcome.Attempt.StartedAt.IsZero() || j.Call.Attempts[n-1].StartedAt.Equal(outcome.Attempt.StartedAt) {
			return
		}
	}
	r.book(j, outcome)
}

// book charges an attempt to its step's budgets and to the run's usage.
func (r *run) book(j *job, outcome protocol.Outcome) {
	attempt := outcome.Attempt
	r.bookLost(j, attempt.Number-1)
	j.verdict = j.Ledger.Record(r.Admission.Retry, attempt.Reason, attempt.RetryAfter)
	if j.Once && j.verdict == retry.Retry && !outcome.NotSent {
		j.verdict = retry.Exhausted
	}
	attempt.Number, attempt.WillRetry = j.Ledger.Attempts, j.verdict.Again() && r.ending == nil
	if j.verdict != retry.Retry {
		attempt.PolicyBackoff, attempt.ScheduledDelay = 0, 0
	}
	j.Call.Attempts = append(j.Call.Attempts, attempt)
	r.changed = true
	if j.Role == "" {
		r.Usage.ToolCalls++
		return
	}
	r.Usage.ModelCalls++
	if tokens := attempt.Tokens; tokens != nil {
		r.Usage.InputTokens += tokens.Input
		r.Usage.OutputTokens += tokens.Output
	} else if f := attempt.Failure; f == nil || f.Kind != plait.KindHTTPStatus && f.Kind != plait.KindConnection {
		r.Usage.Incomplete = true // the model may have worked, and nobody counted
	}
}

// bookLost fills in the attempts, up to number last, whose records died with a worker.
func (r *run) bookLost(j *job, last int) {
	for j.Ledger.Attempts < last {
		r.book(j, r.lost(j, j.Ledger.Attempts+1))
	}
}

func (r *run) lost(j *job, number int) protocol.Outcome {
	try := r.try(j)
	outcome := protocol.Outcome{Attempt: try.Attempt(number)}
	outcome.Attempt.Status, outcome.Attempt.Reason = plait.AttemptTimedOut, plait.ReasonTransient
	outcome.Attempt.Failure = &plait.Failure{Kind: plait.KindWorkerLost, Retryable: !j.Once, SafeMessage: protocol.WorkerLost}
	if j.Once {
		outcome.Code = plait.CodeOutcomeUnknown
	}
	return outcome
}

func (r *run) try(j *job) protocol.Try {
	try := protocol.Try{Run: r.Run, Step: j.Step, Job: j.Serial, Ledger: j.Ledger, Repair: j.Repair}
	if models := r.Admission.Models[j.Role]; len(models) > 0 {
		try.Model = models[j.Model]
	}
	return try
}
