package report

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/outline"
)

const (
	// ownLanes is how many tasks of a round get a lane each. Past it, a few
	// notable ones keep theirs and the rest share one.
	ownLanes     = 40
	notableLanes = 8
	barHeight    = 12
	trackHeight  = 5
	tallestLane  = 180
	shownLinks   = 14
)

// timeline is the run against the clock.
type timeline struct {
	Ticks         []tick
	Grid, Shading string
	Pauses        []string
	Lanes         []lane
	Path          []pathStep
}

// lane is one step, or many calls on tracks.
type lane struct {
	Step, Label, Time string
	Critical, Model   bool
	Height            int
	Shapes            []shape
}

// shape is all of a lane's bars of one kind, as one SVG path.
type shape struct{ Kind, Path string }

// The kinds of bar, from back to front.
var barKinds = []string{"wait", "open", "service", "critical", "failed"}

// pathStep is a step of the critical path, or a count of those left out.
type pathStep struct{ Step, Label string }

// painter turns calls into lanes.
type painter struct {
	axis     axis
	critical map[*plait.Call]time.Time
}

func timelineOf(run *outline.Run, path []link, o overlap) *timeline {
	if run.Start.IsZero() {
		return nil
	}
	p := painter{axis: axisOf(run, o), critical: map[*plait.Call]time.Time{}}
	for _, l := range path {
		p.critical[l.call] = l.until
	}
	t := &timeline{Ticks: p.axis.ticks(), Grid: p.axis.grid(), Shading: p.axis.shading(), Path: pathSteps(path)}
	for _, pause := range p.axis.pauses {
		t.Pauses = append(t.Pauses, outline.Duration(pause.length()))
	}
	for _, round := range run.Rounds {
		t.Lanes = append(t.Lanes, p.round(round)...)
	}
	if len(run.Dropped) > 0 {
		t.Lanes = append(t.Lanes, p.lane(lane{Label: outline.Count(len(run.Dropped), "dropped call")}, &outline.Step{Calls: run.Dropped}))
	}
	return t
}

func pathSteps(path []link) []pathStep {
	var steps []pathStep
	for rest := path; len(rest) > 0; {
		n := 1
		for n < len(rest) && rest[n].step == rest[0].step {
			n++
		}
		step := pathStep{Step: rest[0].step.Name, Label: line(rest[0].call.Step)}
		if n > 1 {
			step.Label = line(step.Step) + " (" + outline.Count(n, "call") + " in turn)"
		}
		steps, rest = append(steps, step), rest[n:]
	}
	if hidden := len(steps) - shownLinks; hidden > 1 {
		steps = slices.Replace(steps, shownLinks/2, shownLinks/2+hidden, pathStep{Label: outline.Number(hidden) + " more"})
	}
	return steps
}

func (p painter) round(round outline.Round) []lane {
	ran := slices.DeleteFunc(slices.Clone(round.Tasks), func(s *outline.Step) bool { return s.Start.IsZero() })
	var shared []*outline.Step
	if len(ran) > ownLanes {
		// Loops first, as each is many calls, and then the slowest.
		slices.SortStableFunc(ran, func(a, b *outline.Step) int {
			return cmp.Or(len(b.Calls)-len(a.Calls), cmp.Compare(b.Time(), a.Time()))
		})
		ran, shared = ran[:notableLanes], ran[notableLanes:]
		slices.SortFunc(ran, func(a, b *outline.Step) int { return a.Task.TaskID - b.Task.TaskID })
	}
	var lanes []lane
	own := func(steps ...*outline.Step) {
		for _, step := range steps {
			if step != nil {
				lanes = append(lanes, p.lane(lane{Step: step.Name, Label: caption(step), Time: timeOf(step), Model: step.Task == nil}, step))
			}
		}
	}
	own(round.Planner)
	own(ran...)
	if len(shared) > 0 {
		lanes = append(lanes, p.lane(lane{Label: outline.Number(len(shared)) + " other tasks"}, shared...))
	}
	if len(round.Undos) > 0 {
		var undos []*outline.Step
		for i := range round.Undos {
			undos = append(undos, &round.Undos[i].Timing)
		}
		lanes = append(lanes, p.lane(lane{Label: outline.Count(len(undos), "undo")}, undos...))
	}
	own(round.Joiner)
	return lanes
}

// caption says in a word or two what a step does.
func caption(step *outline.Step) string {
	switch {
	case step.IsLoop():
		return outline.Number(step.Task.Loop.Total) + " × " + line(step.Task.ToolName)
	case step.Task != nil:
		return line(step.Task.ToolName)
	case strings.HasPrefix(step.Name, "join"):
		return "joiner"
	default:
		return "planner"
	}
}

func (p painter) lane(l lane, steps ...*outline.Step) lane {
	var calls []*plait.Call
	for _, step := range steps {
		for i := range step.Calls {
			if !step.Calls[i].StartedAt.IsZero() {
				calls = append(calls, &step.Calls[i])
			}
		}
	}
	slices.SortStableFunc(calls, func(a, b *plait.Call) int { return a.StartedAt.Compare(b.StartedAt) })
	tracks, count := stack(calls)
	l.Height = min(max(barHeight, trackHeight*count), tallestLane)
	pitch, paths := float64(l.Height)/float64(max(count, 1)), map[string]*strings.Builder{}
	// No bar is too small to see, however short the call or full the lane.
	const leastWidth, leastHeight = 3.0, 1.5
	height := max(pitch-1, leastHeight)
	for i, call := range calls {
		_, critical := p.critical[call]
		l.Critical = l.Critical || critical
		p.bars(call, func(kind string, span interval) {
			if paths[kind] == nil {
				paths[kind] = &strings.Builder{}
			}
			x := min(p.axis.x(span.from), axisWidth-leastWidth)
			width, y := max(p.axis.x(span.to)-x, leastWidth), min(float64(tracks[i])*pitch, float64(l.Height)-height)
			fmt.Fprintf(paths[kind], "M%.1f %.1fh%.1fv%.1fH%.1fz", x, y, width, height, x)
		})
	}
	for _, kind := range barKinds {
		if paths[kind] != nil {
			l.Shapes = append(l.Shapes, shape{kind, paths[kind].String()})
		}
	}
	return l
}

// stack puts calls, which are in order, on tracks. A few get one each. Many take
// the first that is free, so that the lane shows how many ran at once.
func stack(calls []*plait.Call) (tracks []int, count int) {
	var ends []time.Time
	for _, call := range calls {
		track := -1
		if len(calls)*trackHeight > tallestLane {
			track = slices.IndexFunc(ends, func(end time.Time) bool { return !end.After(call.StartedAt) })
		}
		if track < 0 {
			track, ends = len(ends), append(ends, time.Time{})
		}
		tracks, ends[track] = append(tracks, track), endOf(call)
	}
	return tracks, len(ends)
}

// bars draws a call: its whole length as waiting, and its attempts over that.
func (p painter) bars(call *plait.Call, draw func(kind string, span interval)) {
	draw("wait", interval{call.StartedAt, endOf(call)})
	until, critical := p.critical[call]
	idleFrom := call.StartedAt
	for _, attempt := range call.Attempts {
		if attempt.StartedAt.IsZero() { // its record died with its worker
			attempt.StartedAt = idleFrom
		}
		span := serviceOf(attempt)
		idleFrom = span.to.Add(attempt.ScheduledDelay)
		switch {
		case outline.Failed(attempt):
			draw("failed", span)
		case !critical:
			draw("service", span)
		case until.Before(endOf(call)) && until.Before(span.to):
			draw("service", span)
			draw("critical", interval{span.from, until})
		default:
			draw("critical", span)
		}
	}
	if n := len(call.Attempts); call.Status == "" && (n == 0 || call.Attempts[n-1].WillRetry) && idleFrom.Before(endOf(call)) {
		draw("open", interval{idleFrom, endOf(call)})
	}
}

func timeOf(step *outline.Step) string {
	if step.Start.IsZero() {
		return ""
	}
	return outline.Duration(step.Time())
}
