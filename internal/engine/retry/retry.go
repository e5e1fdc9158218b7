// Package retry keeps a step's two budgets apart: one for transport failures
// and one for invalid output.
package retry

import (
	"time"

	"github.com/plait-run/plait"
)

// MaxRetryAfter is the longest wait that a server may ask for. A longer one is
// a quota in disguise, and ends that model's attempts.
const MaxRetryAfter = 5 * time.Minute

// Policy is an agent's budgets for each step.
type Policy struct {
	MaxAttempts          int           `json:"max_attempts"`
	TransportRetries     int           `json:"transport_retries"`
	OutputInvalidRetries int           `json:"output_invalid_retries"`
	InitialBackoff       time.Duration `json:"initial_backoff_ns"`
	MaxBackoff           time.Duration `json:"max_backoff_ns"`
}

// Ledger is what one step has spent.
type Ledger struct {
	// Attempts numbers every call of the step, and is never reset.
	Attempts int `json:"attempts,omitempty"`
	// Calls, Transport and Repairs count against the current model's budgets.
	Calls     int `json:"calls,omitempty"`
	Transport int `json:"transport,omitempty"`
	Repairs   int `json:"repairs,omitempty"`
	// Spared counts the attempts that cost nothing.
	Spared int `json:"spared,omitempty"`
}

// Verdict is what follows an attempt.
type Verdict string

// The verdicts. The last three end a model's attempts.
const (
	Succeeded    Verdict = "succeeded"
	Retry        Verdict = "retry"
	Repair       Verdict = "repair"
	Exhausted    Verdict = "exhausted"
	OutOfRepairs Verdict = "out_of_repairs"
	Refused      Verdict = "refused"
)

// Again reports whether the same model is called again.
func (v Verdict) Again() bool { return v == Retry || v == Repair }

// IsTransport reports whether reason draws on the transport budget.
func IsTransport(reason plait.Reason) bool {
	return reason == plait.ReasonRateLimit || reason == plait.ReasonTransient || reason == plait.ReasonTimeout
}

// Allowance is how many attempts the next activity may make: Temporal's
// MaximumAttempts. It is at least 1 after a verdict that says to go again.
func (l *Ledger) Allowance(p Policy) int {
	return min(p.TransportRetries-l.Transport+1, p.MaxAttempts-l.Calls)
}

// Record books one attempt. An empty reason is a success.
func (l *Ledger) Record(p Policy, reason plait.Reason, retryAfter time.Duration) Verdict {
	l.Attempts++
	l.Calls++
	spent := l.Calls >= p.MaxAttempts
	switch {
	case reason == "":
		return Succeeded
	case IsTransport(reason):
		if spent || l.Transport >= p.TransportRetries || retryAfter > MaxRetryAfter {
			return Exhausted
		}
		l.Transport++
		return Retry
	case reason == plait.ReasonOutputInvalid:
		if spent || l.Repairs >= p.OutputInvalidRetries {
			return OutOfRepairs
		}
		l.Repairs++
		return Repair
	default:
		return Refused
	}
}

// MaxSpared is more than a worker has pollers. Temporal gives a task to the poller that has
// waited longest, so one paused worker can take that many attempts in a row, beside a sound one.
const MaxSpared = 10

// Spare books, at no cost, an attempt that was lost with its worker just as the one before it was.
// It reports false, and books nothing, once that has happened too often.
func (l *Ledger) Spare() bool {
	if l.Transport == 0 || l.Spared >= MaxSpared {
		return false
	}
	l.Attempts++
	l.Spared++
	return true
}

// Refresh restores the budgets, for a fallback model or an operator's retry.
func (l *Ledger) Refresh() { *l = Ledger{Attempts: l.Attempts} }

// Backoff is the wait before transport retry number n, from 1. It doubles up
// to MaxBackoff, and jitter in [0, 1) takes off up to half.
func (p Policy) Backoff(n int, jitter float64) time.Duration {
	wait := p.InitialBackoff
	for ; n > 1 && wait < p.MaxBackoff; n-- {
		wait *= 2
	}
	return time.Duration(float64(min(wait, p.MaxBackoff)) * (1 - jitter/2))
}
