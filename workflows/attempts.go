package workflows

import (
	"cmp"
	"errors"
	"fmt"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/retry"
)

// fate is where a call's attempts leave it.
type fate int

const (
	again     fate = iota
	succeeded      // with the outcome
	failed         // with its Code and Message
	deferred       // to a later workflow task or history
	stopped        // by someone who has dealt with it
)

// attempts tries until the call succeeds or its budgets are spent. Temporal
// retries transport failures within one activity; repairs, fallbacks and unsent
// writes come back here.
func (cs *calls) attempts(ctx workflow.Context, c *call, attempt func(workflow.Context) protocol.Outcome) (outcome protocol.Outcome, end fate) {
	for end == again {
		if end = cs.waitTurn(ctx, c); end == again {
			outcome = attempt(ctx)
			end = cs.judge(ctx, c, outcome)
		}
	}
	return outcome, end
}

// waitTurn waits out any delay, and says whether the call goes on now.
func (cs *calls) waitTurn(ctx workflow.Context, c *call) fate {
	if wait := c.NotBefore.Sub(workflow.Now(ctx)); wait > 0 && ctx.Err() == nil && !cs.pace.draining {
		_, _ = workflow.AwaitWithTimeout(ctx, wait, func() bool { return cs.pace.draining }) // ctx is checked below
		c.weighed = false
	}
	if c.Role != "" {
		cs.failIf(cs.budget.OutOfTokens())
	}
	// Calls that go again can fall due together, as after a parking or an outage.
	unweighed := c.isTask() && !c.weighed
	switch {
	case ctx.Err() != nil:
		return stopped
	case cs.pace.draining || unweighed && cs.pace.full():
		return deferred
	case unweighed:
		cs.pace.sent().bytes += c.weight
	}
	c.weighed = false
	return again
}

// judge books an outcome, and sets up the next attempt if there is to be one.
func (cs *calls) judge(ctx workflow.Context, c *call, outcome protocol.Outcome) fate {
	cs.setLack(&c.Lack, outcome.Lack)
	switch {
	case c.ended: // the run gave up waiting, and has booked the attempt
		return stopped
	case outcome.Abort:
		cs.abort(c, outcome)
		return again // to find the run stopped
	case outcome.Parked:
		cs.bookLost(c, outcome.Attempt.Number-1)
		c.NotBefore = workflow.Now(ctx).Add(c.parkedFor())
		c.Parks++
		return again
	case outcome.Unattempted && outcome.Code == "": // cancelled before it began
		return again
	case outcome.Unattempted:
		c.Code, c.Message, c.verdict = outcome.Code, outcome.Message, retry.Refused
		return failed
	}
	cs.bookFinal(c, outcome)
	switch cancelled := ctx.Err() != nil; {
	case outcome.Attempt.Status == plait.AttemptSucceeded:
		return succeeded
	case cancelled && (c.verdict.Again() || outcome.Attempt.Status == plait.AttemptCancelled) && outcome.Code != plait.CodeOutcomeUnknown:
		return stopped
	case c.verdict == retry.Repair:
		c.Repair = &protocol.Repair{Reply: outcome.Reply, Defect: outcome.Message.Text()}
	case c.verdict == retry.Retry:
		c.NotBefore = workflow.Now(ctx).Add(outcome.Attempt.ScheduledDelay)
	case c.Model+1 < len(cs.Admission.Models[c.Role]) && !cancelled:
		c.Model, c.Repair = c.Model+1, nil
		c.Ledger.Refresh()
		c.Record.Attempts[len(c.Record.Attempts)-1].WillRetry = true
	default:
		c.Code, c.Message = c.explain(outcome)
		return failed
	}
	return again
}

// lackTries is more than a worker has pollers. Temporal gives a task to the poller
// that has waited longest, so slow single tries can reach the same worker for ever.
const lackTries = 10

// parkedFor is how long a call that was parked waits.
func (c *call) parkedFor() time.Duration {
	switch {
	case c.Lack == "":
		return time.Second << min(c.Parks, 4)
	case c.Parks%lackTries != 0:
		return 0
	default:
		return time.Second << min(c.Parks/lackTries, 6)
	}
}

// abort ends the run over a fault that no retry can mend, such as a full disk.
func (cs *calls) abort(c *call, outcome protocol.Outcome) {
	if outcome.Attempt.Status != "" {
		cs.bookFinal(c, outcome)
		if c.Once {
			c.Code, c.Message = plait.CodeOutcomeUnknown, outcome.Message
		}
	}
	cs.fail(outcome.Code, outcome.Message.Text())
}

// explain turns a call's last failure into a code and advice.
func (c *call) explain(outcome protocol.Outcome) (plait.Code, protocol.Value) {
	last, made := outcome.Attempt, c.Ledger.Calls+c.Ledger.Spared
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
	case c.verdict == retry.Exhausted && last.RetryAfter > retry.MaxRetryAfter:
		return plait.CodeAttemptsExhausted, say("%s. The server asked for a wait of %s, and the most allowed is %s", cause, last.RetryAfter, retry.MaxRetryAfter)
	case c.verdict == retry.Exhausted:
		return plait.CodeAttemptsExhausted, say("%s. Gave up after attempt %d; try later, or raise retry.transport_retries and retry.max_attempts", cause, made)
	case c.verdict == retry.OutOfRepairs:
		return cmp.Or(outcome.Code, plait.CodeOutputInvalid), say("%s\nGave up after attempt %d; use a stronger model, or raise retry.output_invalid_retries", cause, made)
	case c.Role != "" && last.Reason == plait.ReasonPermanent:
		return plait.CodeModelFailed, say("%s", cause)
	case outcome.Code != "":
		return outcome.Code, outcome.Message
	default:
		return plait.CodeInternalError, say("%s", cause)
	}
}

// bookFinal records the attempt that ended an activity, unless a signal already has.
func (cs *calls) bookFinal(c *call, outcome protocol.Outcome) {
	if n := outcome.Attempt.Number; n >= 1 && n <= len(c.Record.Attempts) {
		if outcome.Attempt.StartedAt.IsZero() || c.Record.Attempts[n-1].StartedAt.Equal(outcome.Attempt.StartedAt) {
			return
		}
	}
	cs.book(c, outcome)
}

// book charges an attempt to its call's budgets and to the run's.
func (cs *calls) book(c *call, outcome protocol.Outcome) {
	attempt := outcome.Attempt
	cs.bookLost(c, attempt.Number-1)
	if cs.version >= protocol.VersionSteady && c.lostAgain(attempt) && c.Ledger.Spare() {
		c.verdict = retry.Retry
	} else {
		c.verdict = c.Ledger.Record(cs.Admission.Retry, attempt.Reason, attempt.RetryAfter)
	}
	if c.Once && c.verdict == retry.Retry && !outcome.NotSent {
		c.verdict = retry.Exhausted
	}
	attempt.Number, attempt.WillRetry = c.Ledger.Attempts, c.verdict.Again() && (cs.ending == nil || c.Undo != nil)
	if c.verdict != retry.Retry {
		attempt.PolicyBackoff, attempt.ScheduledDelay = 0, 0
	}
	c.Record.Attempts = append(c.Record.Attempts, attempt)
	cs.budget.Charge(c.Role, attempt)
	cs.record(journal.Event{Kind: journal.Attempt, Round: c.Round, Step: c.Step, State: string(attempt.Status)})
	cs.changed = true
}

// lostAgain reports whether an attempt was lost with its worker, as the last one was.
func (c *call) lostAgain(attempt plait.Attempt) bool {
	lost := func(a plait.Attempt) bool { return a.Failure != nil && a.Failure.Kind == plait.KindWorkerLost }
	past := c.Record.Attempts
	return len(past) > 0 && lost(past[len(past)-1]) && lost(attempt)
}

// bookLost fills in the attempts, up to number last, whose records died with a worker.
func (cs *calls) bookLost(c *call, last int) {
	for c.Ledger.Attempts < last {
		cs.book(c, cs.lost(c, c.Ledger.Attempts+1))
	}
}

// writeOff books the attempt under way as lost, as the run has stopped waiting for it.
func (cs *calls) writeOff(c *call) {
	c.executing = false
	outcome := cs.lost(c, c.Ledger.Attempts+1)
	cs.book(c, outcome)
	c.Code, c.Message = c.explain(outcome)
}

func (cs *calls) lost(c *call, number int) protocol.Outcome {
	outcome := protocol.Outcome{Attempt: cs.try(c).Attempt(number)}
	outcome.Attempt.Status, outcome.Attempt.Reason = plait.AttemptTimedOut, plait.ReasonTransient
	outcome.Attempt.Failure = &plait.Failure{Kind: plait.KindWorkerLost, Retryable: !c.Once, SafeMessage: protocol.WorkerLost}
	if c.Once {
		outcome.Code = plait.CodeOutcomeUnknown
	}
	return outcome
}

func (cs *calls) try(c *call) protocol.Try {
	try := protocol.Try{Run: cs.Run, Step: c.Step, Job: c.Serial, Ledger: c.Ledger, Repair: c.Repair}
	if c.Undo != nil {
		try.Run = c.Undo.Run
	}
	if models := cs.Admission.Models[c.Role]; len(models) > 0 {
		try.Model = models[c.Model]
	}
	return try
}

// timed makes an attempt that no activity of Plait's reports on, and returns the start of its outcome.
func (cs *calls) timed(ctx workflow.Context, c *call, digest string, attempt func()) protocol.Outcome {
	outcome := protocol.Outcome{Attempt: cs.try(c).Attempt(c.Ledger.Attempts + 1), Digest: digest}
	outcome.Attempt.StartedAt, c.executing = workflow.Now(ctx), true
	attempt()
	outcome.Attempt.ServiceTime, c.executing = workflow.Now(ctx).Sub(outcome.Attempt.StartedAt), false
	return outcome
}

// execute runs one of a call's activities. What is left of the transport
// budget becomes its Temporal retry policy.
func (cs *calls) execute(ctx workflow.Context, c *call, activity string, input any, label string) protocol.Outcome {
	policy, before := cs.Admission.Retry, c.Ledger.Attempts
	allowance := c.Ledger.Allowance(policy)
	if c.Once {
		allowance = 1
	}
	if c.Repair != nil {
		label += " (repair)"
	}
	// The activity keeps the real clocks. This one only catches a stuck worker.
	limit := time.Minute + cs.Admission.Absolute + protocol.SlotWait + cs.policy(c).Timeout
	if !cs.repeatable(c) {
		limit += protocol.StoreWait
	}
	ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{
		Summary:               label,
		StartToCloseTimeout:   limit,
		HeartbeatTimeout:      cs.Run.HeartbeatTimeout(),
		WaitForCancellation:   true,
		DisableEagerExecution: c.Lack != "", // or it would go straight back to the same worker
		RetryPolicy: &temporal.RetryPolicy{
			InitialInterval: policy.InitialBackoff, MaximumInterval: policy.MaxBackoff, BackoffCoefficient: 2,
			NonRetryableErrorTypes: []string{protocol.LackType},
			MaximumAttempts:        int32(max(allowance, 1)), // 0 would mean unlimited
		},
	})
	var outcome protocol.Outcome
	c.executing = true
	future := workflow.ExecuteActivity(ctx, activity, input)
	if !cs.await(ctx, c, future) {
		c.executing = false
		return protocol.Outcome{Unattempted: true}
	}
	err := receive(ctx, future, &outcome)
	cs.inbox.drain(ctx) // its signals were sent before it returned
	c.executing = false
	if err != nil {
		return cs.failedOutcome(c, err, before+allowance)
	}
	return outcome
}

// failedOutcome reads the outcome from an activity's error, or makes one up
// for an activity that could not report. last is its final attempt's number.
func (cs *calls) failedOutcome(c *call, err error, last int) protocol.Outcome {
	var outcome protocol.Outcome
	failure, isActivity := errors.AsType[*temporal.ActivityError](err)
	if isActivity {
		err = failure.Unwrap()
	}
	switch cause := err.(type) { //nolint:errorlint // a timeout wraps the attempt before it, so only the outermost counts
	case *temporal.TimeoutError:
		if isActivity && failure.RetryState() == enumspb.RETRY_STATE_MAXIMUM_ATTEMPTS_REACHED {
			return cs.lost(c, last)
		}
		return cs.lost(c, c.Ledger.Attempts+1)
	case *temporal.CanceledError:
		if !cause.HasDetails() || cause.Details(&outcome) != nil {
			return protocol.Outcome{Unattempted: true}
		}
		return outcome
	case *temporal.ApplicationError:
		if lack := lackOf(cause); lack != "" {
			return protocol.Outcome{Parked: true, Lack: lack}
		}
		if cause.Type() != protocol.ErrorType && cause.HasDetails() {
			mustDecode(cause.Details(&outcome))
			return outcome
		}
	}
	problem := coded(err)
	return protocol.Outcome{Abort: true, Code: problem.Code, Message: protocol.Inline(c.Step + ": " + problem.Message)}
}
