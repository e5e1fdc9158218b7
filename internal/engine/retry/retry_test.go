package retry_test

import (
	"math/rand/v2"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/retry"
)

// history is a simple model of one model's budgets: it keeps every failure and counts afresh.
type history []plait.Reason

func (h history) invalid() (n int) {
	for _, reason := range h {
		if reason == plait.ReasonOutputInvalid {
			n++
		}
	}
	return n
}

func (h history) verdict(p retry.Policy, retryAfter time.Duration) retry.Verdict {
	switch h[len(h)-1] {
	case "":
		return retry.Succeeded
	case plait.ReasonPermanent, plait.ReasonInternal:
		return retry.Refused
	case plait.ReasonOutputInvalid:
		if len(h) == p.MaxAttempts || h.invalid() > p.OutputInvalidRetries {
			return retry.OutOfRepairs
		}
		return retry.Repair
	default:
		if len(h) == p.MaxAttempts || len(h)-h.invalid() > p.TransportRetries || retryAfter > 5*time.Minute {
			return retry.Exhausted
		}
		return retry.Retry
	}
}

// outage is how many more calls are made if every one is a transport failure.
func outage(ledger retry.Ledger, p retry.Policy) int {
	calls := 1
	for ledger.Record(p, plait.ReasonTransient, 0).Again() {
		calls++
	}
	return calls
}

func TestAnyFailuresStayWithinBothBudgets(t *testing.T) {
	reasons := []plait.Reason{"", plait.ReasonPermanent, plait.ReasonInternal}
	for range 6 {
		reasons = append(reasons, plait.ReasonRateLimit, plait.ReasonTransient, plait.ReasonTimeout, plait.ReasonOutputInvalid, plait.ReasonOutputInvalid)
	}
	for seed := range uint64(3000) {
		r := rand.New(rand.NewPCG(seed, 1))
		p := retry.Policy{MaxAttempts: 1 + r.IntN(10), TransportRetries: r.IntN(7), OutputInvalidRetries: r.IntN(4)}
		var ledger retry.Ledger
		attempts := 0
		for range 3 { // a model and two fallbacks
			var past history
			for verdict := retry.Retry; verdict.Again(); {
				require.Equal(t, outage(ledger, p), ledger.Allowance(p), "seed %d: Temporal would count differently, or take 0 for unlimited", seed)
				retryAfter := time.Duration(r.IntN(12)) * 30 * time.Second
				past, attempts = append(past, reasons[r.IntN(len(reasons))]), attempts+1
				verdict = ledger.Record(p, past[len(past)-1], retryAfter)
				require.Equal(t, past.verdict(p, retryAfter), verdict, "seed %d: %+v after %v", seed, p, past)
				require.Equal(t, attempts, ledger.Attempts, "seed %d", seed)
			}
			retried := past[:len(past)-1]
			require.LessOrEqual(t, len(past), p.MaxAttempts, "seed %d", seed)
			require.LessOrEqual(t, retried.invalid(), p.OutputInvalidRetries, "seed %d", seed)
			require.LessOrEqual(t, len(retried)-retried.invalid(), p.TransportRetries, "seed %d", seed)
			ledger.Refresh()
		}
	}
}

func TestBackoff(t *testing.T) {
	p := retry.Policy{InitialBackoff: time.Second, MaxBackoff: 30 * time.Second}
	for _, c := range []struct {
		retry  int
		jitter float64
		want   time.Duration
	}{
		{1, 0, time.Second},
		{2, 0, 2 * time.Second},
		{5, 0, 16 * time.Second},
		{6, 0, 30 * time.Second},
		{100, 0, 30 * time.Second},
		{1, 0.5, 750 * time.Millisecond},
		{100, 1, 15 * time.Second},
	} {
		require.Equal(t, c.want, p.Backoff(c.retry, c.jitter), "%+v", c)
	}
}
