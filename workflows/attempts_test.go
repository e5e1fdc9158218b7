package workflows_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/testsuite"
)

// try is an attempt as both the model and the result should have seen it.
type try struct {
	model   string
	variant plait.Variant
	reason  plait.Reason
}

// foresee is a simple model of the budgets: the attempts that a run of failures leads to.
func foresee(budget plait.Retry, models []string, draw func() plait.Reason) (tries []try, code plait.Code) {
	for _, model := range models {
		variant, transport, repairs := plait.VariantOriginal, 0, 0
		for calls, again := 1, true; again; calls++ {
			reason := draw()
			tries = append(tries, try{model, variant, reason})
			switch reason {
			case "":
				return tries, ""
			case plait.ReasonPermanent:
				code, again = plait.CodeModelFailed, false
			case plait.ReasonOutputInvalid:
				repairs, variant = repairs+1, plait.VariantRepair
				code, again = plait.CodePlanInvalid, repairs <= *budget.OutputInvalidRetries && calls < budget.MaxAttempts
			default:
				transport++
				code, again = plait.CodeAttemptsExhausted, transport <= *budget.TransportRetries && calls < budget.MaxAttempts
			}
		}
	}
	return tries, code
}

func TestAnyFailuresOfAModelAreBudgetedAndCounted(t *testing.T) {
	reasons := []plait.Reason{"", plait.ReasonPermanent}
	for range 2 {
		reasons = append(reasons, plait.ReasonRateLimit, plait.ReasonTransient, plait.ReasonTimeout, plait.ReasonOutputInvalid, plait.ReasonOutputInvalid)
	}
	for seed := range uint64(60) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random, r := rand.New(rand.NewPCG(seed, 1)), newRig(t)
			r.request.Interactive, r.agent.Model, r.agent.Fallback = false, "a/first", []string{"b/second"}
			r.agent.Retry = plait.Retry{MaxAttempts: 1 + random.IntN(8), TransportRetries: new(random.IntN(5)), OutputInvalidRetries: new(random.IntN(3))}
			r.agent.Controls.DirectFinish = new(true)
			want, code := foresee(r.agent.Retry, []string{"a/first", "b/second"}, func() plait.Reason { return reasons[random.IntN(len(reasons))] })
			for _, try := range want {
				reply := map[plait.Reason]testsuite.Reply{"": testsuite.Text(`1. finish("a")`), plait.ReasonOutputInvalid: testsuite.Text("1. nope()")}[try.reason]
				if reply == nil {
					reply = modelError(try.reason)
				}
				r.model.Queue(plait.RolePlanner, testsuite.Sequence(testsuite.Tokens(10, 1), reply))
			}

			result := r.fails(code, nil)
			attempts, requests := call(t, result, "plan-1").Attempts, r.model.Requests()
			require.Len(t, attempts, len(want))
			require.Len(t, requests, len(want))
			for i, attempt := range attempts {
				require.Equal(t, want[i], try{attempt.Model, attempt.Variant, attempt.Reason})
				require.Equal(t, i < len(want)-1, attempt.WillRetry)
				require.True(t, strings.HasSuffix(attempt.Model, "/"+requests[i].Model))
				require.Equal(t, attempt.Variant == plait.VariantRepair, len(requests[i].Messages) == 3)
			}
			require.Equal(t, plait.Usage{ModelCalls: len(want), InputTokens: 10 * len(want), OutputTokens: len(want)}, result.Usage)
		})
	}
}

func TestRetryAfterIsWaitedOutUpToFiveMinutes(t *testing.T) {
	r := newRig(t)
	r.request.Interactive = false
	for _, wait := range []time.Duration{5 * time.Minute, time.Hour} {
		r.model.Queue(plait.RolePlanner, testsuite.Fail(&plait.ModelError{Reason: plait.ReasonRateLimit, RetryAfter: wait}))
	}
	result := r.fails(plait.CodeAttemptsExhausted, nil)
	planner := call(t, result, "plan-1")
	require.Equal(t, 5*time.Minute, planner.Attempts[0].ScheduledDelay)
	require.Zero(t, planner.Attempts[1].ScheduledDelay)
	require.GreaterOrEqual(t, planner.TotalTime, 5*time.Minute)
	require.Contains(t, result.Message, "a wait of 1h")
}

func TestWhatAToolsFailureLeadsTo(t *testing.T) {
	broken, unsent := &plait.TransportError{}, &plait.TransportError{NotSent: true}
	for name, c := range map[string]struct {
		effect plait.Effect
		err    error
		calls  int
		code   plait.Code
	}{
		"a read is retried":         {plait.EffectRead, broken, 6, plait.CodeAttemptsExhausted},
		"so is an idempotent call":  {plait.EffectIdempotent, broken, 6, plait.CodeAttemptsExhausted},
		"a write is not":            {plait.EffectWrite, broken, 1, plait.CodeOutcomeUnknown},
		"unless it was never sent":  {plait.EffectWrite, unsent, 6, plait.CodeAttemptsExhausted},
		"a refusal is final":        {plait.EffectRead, &plait.TransportError{Reason: plait.ReasonPermanent}, 1, plait.CodeToolError},
		"so is a tool's own answer": {plait.EffectWrite, errors.New("no such row"), 1, plait.CodeToolError},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, `1. put(1)`, `2. get($1)`)
			r.request.Interactive, r.put.ToolSpec.Effect = false, c.effect
			r.put.Returns(c.err)
			result := r.succeeds(nil)
			require.Equal(t, "failed:"+string(c.code)+" skipped", states(result))
			require.Len(t, r.put.Calls(), c.calls)
			require.Len(t, call(t, result, "task-1").Attempts, c.calls)
			require.Equal(t, c.calls, result.Usage.ToolCalls)
			require.Equal(t, r.put.Calls()[0], r.put.Calls()[c.calls-1], "the idempotency key changed")
			require.Contains(t, r.turn(plait.RoleJoiner), "Failed ("+string(c.code)+")")
		})
	}
}

func TestAWriteWhoseWorkerDiesIsNotSentAgain(t *testing.T) {
	r := newRig(t, `1. put(1)`)
	r.request.Interactive = false
	sends := make(chan struct{}, 10)
	r.activities[protocol.ActivityTask] = func(context.Context, protocol.TaskInput) (protocol.Outcome, error) {
		sends <- struct{}{}
		return protocol.Outcome{}, temporal.NewHeartbeatTimeoutError()
	}
	result := r.succeeds(nil)
	require.Equal(t, "failed:outcome_unknown", states(result))
	require.Len(t, sends, 1)
	require.Equal(t, plait.KindWorkerLost, call(t, result, "task-1").Attempts[0].Failure.Kind)
}

func TestAttemptsThatDiedWithTheirWorkerAreCounted(t *testing.T) {
	r := newRig(t, `1. llm("hi")`)
	r.activities[protocol.ActivityTask] = func(ctx context.Context, input protocol.TaskInput) (protocol.Outcome, error) {
		attempt := input.Attempt(int(activity.GetInfo(ctx).Attempt))
		if attempt.Status = plait.AttemptSucceeded; attempt.Number < 3 {
			return protocol.Outcome{}, temporal.NewHeartbeatTimeoutError()
		}
		return protocol.Outcome{Attempt: attempt, Value: protocol.Inline("hello")}, nil
	}
	result := r.succeeds(nil)
	attempts := call(t, result, "task-1").Attempts
	require.Len(t, attempts, 3)
	require.Equal(t, plait.KindWorkerLost, attempts[1].Failure.Kind)
	require.Equal(t, 5, result.Usage.ModelCalls)
	require.True(t, result.Usage.Incomplete)
}

func TestAPausedWorkersPollersCostOneRetry(t *testing.T) {
	for _, c := range []struct {
		lost, retries, attempts int
		want                    string
	}{{9, 1, 10, "completed"}, {9, 0, 1, "failed:attempts_exhausted"}, {99, 5, 16, "failed:attempts_exhausted"}} {
		r := newRig(t, `1. get(1)`)
		r.request.Interactive, r.agent.Retry.TransportRetries = false, &c.retries
		r.activities[protocol.ActivityTask] = func(ctx context.Context, input protocol.TaskInput) (protocol.Outcome, error) {
			attempt := input.Attempt(input.Ledger.Attempts + int(activity.GetInfo(ctx).Attempt))
			if attempt.Status = plait.AttemptSucceeded; attempt.Number <= c.lost {
				return protocol.Outcome{}, temporal.NewHeartbeatTimeoutError()
			}
			return protocol.Outcome{Attempt: attempt, Value: protocol.Inline(1)}, nil
		}
		result := r.succeeds(nil)
		require.Equal(t, c.want, states(result))
		require.Len(t, call(t, result, "task-1").Attempts, c.attempts)
	}
}

func TestCallsBeyondTheProvidersQueueParkAtNoCost(t *testing.T) {
	const calls, inQueue = 270, 1 + 256
	r := newRig(t, fmt.Sprintf(`1. llm("say ${item}") for $item in %s`, numbers(calls)))
	r.agent.Model, r.agent.Providers = "own/model", map[string]plait.Provider{"own": {BaseURL: "https://unused.invalid/v1", MaxInFlight: 1}}
	r.agent.Controls.Concurrency, r.agent.Retry.MaxAttempts = new(calls), 1
	slot, parked := r.stall(), 0
	r.model.Always(plait.RoleLLM, testsuite.Sequence(slot.reply, testsuite.Text("said")))
	r.onHistory = func() {
		r.env.SetOnActivityCompletedListener(func(info *activity.Info, value converter.EncodedValue, err error) {
			var outcome protocol.Outcome
			if info.ActivityType.Name == protocol.ActivityTask && err == nil && value.Get(&outcome) == nil && outcome.Parked {
				parked++
			}
		})
	}
	result := r.succeeds(func() {
		r.until(func() bool { return parked >= calls-inQueue })
		slot.release()
	})
	require.Equal(t, &plait.Loop{Total: calls, Completed: calls}, result.Tasks[0].Loop)
	require.Equal(t, calls+2, result.Usage.ModelCalls)
}

// numbers is a list of 1 to n.
func numbers(n int) string {
	list := make([]string, n)
	for i := range list {
		list[i] = fmt.Sprint(i + 1)
	}
	return "[" + strings.Join(list, ",") + "]"
}
