package report

import (
	"cmp"
	"slices"
	"sort"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/outline"
)

// handover is how soon after one call's end another must start to count as set
// off by it. Resolving arguments and gathering a loop's list fall in between.
const handover = 100 * time.Millisecond

// link is a call on the critical path.
type link struct {
	step *outline.Step
	call *plait.Call
	// until is when the call stopped holding the run up. For a planner that may
	// be before its end, as tasks start while it streams.
	until time.Time
}

func endOf(call *plait.Call) time.Time { return call.StartedAt.Add(call.TotalTime) }

// tracer walks back from the end of a run, asking what each call waited for.
type tracer struct {
	// byEnd holds the calls that have a time, the last to end last.
	byEnd   []link
	last    map[string]link
	planner map[*outline.Step]*outline.Step
	seen    map[*plait.Call]bool
}

// criticalPath is the chain of calls that set the run's length, in order.
func criticalPath(run *outline.Run) []link {
	t := tracer{last: map[string]link{}, planner: map[*outline.Step]*outline.Step{}, seen: map[*plait.Call]bool{}}
	var joiner *outline.Step // which writes the next plan, if no planner does
	for _, round := range run.Rounds {
		for _, step := range round.Steps() {
			t.planner[step] = cmp.Or(round.Planner, joiner)
			for i := range step.Calls {
				if call := &step.Calls[i]; !call.StartedAt.IsZero() {
					t.byEnd = append(t.byEnd, link{step, call, endOf(call)})
				}
			}
		}
		joiner = round.Joiner
	}
	slices.SortStableFunc(t.byEnd, func(a, b link) int { return a.until.Compare(b.until) })
	for _, l := range t.byEnd {
		t.last[l.step.Name] = l
	}
	var path []link
	for l := t.endedBy(run.End); l.call != nil; l = t.cause(l) {
		t.seen[l.call] = true
		if n := len(path); n > 0 && path[n-1].call.StartedAt.Before(l.until) {
			l.until = path[n-1].call.StartedAt
		}
		path = append(path, l)
	}
	slices.Reverse(path)
	return path
}

// endedBy is the last call to have ended by a time, of those not yet on the path.
func (t *tracer) endedBy(at time.Time) link {
	i := sort.Search(len(t.byEnd), func(i int) bool { return t.byEnd[i].until.After(at) })
	for i--; i >= 0; i-- {
		if !t.seen[t.byEnd[i].call] {
			return t.byEnd[i]
		}
	}
	return link{}
}

// cause is the call that l waited for, if any.
func (t *tracer) cause(l link) link {
	start := l.call.StartedAt
	if l.step.Task == nil {
		// A joiner waits for all of its round, and a new plan for the joiner. An end
		// is timed on two machines' clocks, so it may seem to come after the start.
		return t.startedBefore(start)
	}
	var planner, ready link
	if step := t.planner[l.step]; step != nil && !t.seen[t.last[step.Name].call] {
		planner = t.last[step.Name]
	}
	streaming := planner.until.After(start)
	if !streaming {
		ready = planner
	}
	for _, id := range l.step.Task.Dependencies {
		dependency := t.last[outline.TaskName(id)]
		earlierRound := planner.call != nil && dependency.until.Before(planner.call.StartedAt)
		if dependency.call != nil && !earlierRound && !t.seen[dependency.call] && !dependency.until.Before(ready.until) {
			ready = dependency
		}
	}
	prompt := func(cause link) bool { return cause.call != nil && start.Sub(cause.until) <= handover }
	switch other := t.endedBy(start); {
	case prompt(ready):
		return ready
	case streaming: // the step had not been written yet
		return planner
	case prompt(other): // it waited for a slot, or for an earlier write
		return other
	case other.call != nil && other.until.After(ready.until) && (ready.call == nil || sameTool(other.step, l.step)):
		return other // it stood in the same line, and the line stalled
	default: // it waited for a person or a worker
		return ready
	}
}

func sameTool(a, b *outline.Step) bool { return a.Task != nil && a.Task.ToolName == b.Task.ToolName }

// startedBefore is the last call to end, of those that began before a time.
func (t *tracer) startedBefore(at time.Time) link {
	for _, l := range slices.Backward(t.byEnd) {
		if !t.seen[l.call] && !l.call.StartedAt.After(at) {
			return l
		}
	}
	return link{}
}
