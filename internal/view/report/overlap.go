package report

import (
	"slices"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/outline"
)

type interval struct{ from, to time.Time }

func (i interval) length() time.Duration { return i.to.Sub(i.from) }

// serviceOf is when a model or tool was at work on an attempt.
func serviceOf(a plait.Attempt) interval {
	from := a.StartedAt.Add(a.WaitTime)
	return interval{from, from.Add(a.ServiceTime)}
}

// overlap compares a run with the same attempts made one at a time. Time when
// nothing was being served is on neither side.
type overlap struct {
	// sequence is the sum of the service times, and busy the time that they cover.
	sequence, busy time.Duration
	// stretches are the busy times, in order.
	stretches []interval
}

func (o overlap) saved() time.Duration { return o.sequence - o.busy }

// overlapOf leaves out dropped calls, which a run in sequence would not have made.
func overlapOf(run *outline.Run) overlap {
	var o overlap
	var served []interval
	for _, step := range run.Steps() {
		for _, call := range step.Calls {
			for _, attempt := range call.Attempts {
				if !attempt.StartedAt.IsZero() && attempt.ServiceTime > 0 {
					served, o.sequence = append(served, serviceOf(attempt)), o.sequence+attempt.ServiceTime
				}
			}
		}
	}
	slices.SortFunc(served, func(a, b interval) int { return a.from.Compare(b.from) })
	for _, next := range served {
		if n := len(o.stretches); n == 0 || next.from.After(o.stretches[n-1].to) {
			o.stretches = append(o.stretches, next)
		} else if next.to.After(o.stretches[n-1].to) {
			o.stretches[n-1].to = next.to
		}
	}
	for _, stretch := range o.stretches {
		o.busy += stretch.length()
	}
	return o
}
