package eval

import (
	"slices"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/outline"
)

// Latency holds nearest-rank percentiles over the runs that answered without stalling.
type Latency struct {
	Runs int           `json:"runs"`
	P50  time.Duration `json:"p50_ns"`
	P90  time.Duration `json:"p90_ns"`
	P95  time.Duration `json:"p95_ns"`
	P99  time.Duration `json:"p99_ns"`
	Max  time.Duration `json:"max_ns"`
}

func percentiles(times []time.Duration) Latency {
	if len(times) == 0 {
		return Latency{}
	}
	slices.Sort(times)
	at := func(percent int) time.Duration { return times[(len(times)*percent+99)/100-1] }
	return Latency{Runs: len(times), P50: at(50), P90: at(90), P95: at(95), P99: at(99), Max: at(100)}
}

// stallAfter is far longer than a live worker takes to begin a run's next attempt.
const stallAfter = 3 * time.Second

// stalled reports whether a run lost its worker. One that was lost between two
// attempts leaves no record, only a time in which nothing ran or backed off.
func stalled(result plait.Result) bool {
	var attempts []plait.Attempt
	for _, call := range result.Calls {
		attempts = append(attempts, call.Attempts...)
	}
	if slices.ContainsFunc(attempts, func(a plait.Attempt) bool { return a.Failure != nil && a.Failure.Kind == plait.KindWorkerLost }) {
		return true
	}
	attempts = slices.DeleteFunc(attempts, func(a plait.Attempt) bool { return a.StartedAt.IsZero() })
	if len(attempts) == 0 {
		return false
	}
	slices.SortFunc(attempts, func(a, b plait.Attempt) int { return a.StartedAt.Compare(b.StartedAt) })
	span := outline.Of(result, time.Time{})
	busyUntil := span.Start
	for _, a := range append(attempts, plait.Attempt{StartedAt: span.End}) {
		if a.StartedAt.Sub(busyUntil) > stallAfter {
			return true
		}
		if end := a.StartedAt.Add(a.WaitTime + a.ServiceTime + a.ScheduledDelay); end.After(busyUntil) {
			busyUntil = end
		}
	}
	return false
}
