package report

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/plait-run/plait/internal/view/outline"
)

const (
	// axisWidth is the width of a lane in the units of its SVG.
	axisWidth = 1000
	// leastPause is the shortest idle time that may be drawn out of scale.
	leastPause = 30 * time.Second
)

// axis places times. A pause that dwarfs the work, such as a night's wait for
// an approval, is drawn short so that the work can still be seen.
type axis struct {
	whole  interval
	pauses []interval
	// drawnPause is the time that each pause is drawn as.
	drawnPause time.Duration
}

func axisOf(run *outline.Run, o overlap) axis {
	a := axis{whole: interval{run.Start, run.End}}
	from, rest := run.Start, run.Elapsed()
	for _, stretch := range append(slices.Clone(o.stretches), interval{run.End, run.End}) {
		if idle := (interval{from, stretch.from}); idle.length() > max(leastPause, 2*o.busy) && o.busy > 0 {
			a.pauses, rest = append(a.pauses, idle), rest-idle.length()
		}
		from = stretch.to
	}
	a.drawnPause = max(rest/time.Duration(4+len(a.pauses)), 1)
	return a
}

// drawn is the time from the start to t, with the pauses shortened.
func (a axis) drawn(t time.Time) float64 {
	d := float64(t.Sub(a.whole.from))
	for _, pause := range a.pauses {
		inside := min(max(t.Sub(pause.from), 0), pause.length())
		d -= float64(inside) * (1 - float64(a.drawnPause)/float64(pause.length()))
	}
	return d
}

func (a axis) x(t time.Time) float64 {
	return min(max(axisWidth*a.drawn(t)/max(a.drawn(a.whole.to), 1), 0), axisWidth)
}

// tick is a label on the axis.
type tick struct {
	At, Label, Anchor string
	x                 float64
}

// ticks mark round times, or the ends of the pauses if the scale is broken.
func (a axis) ticks() []tick {
	times := []time.Time{a.whole.from}
	for _, pause := range a.pauses {
		times = append(times, pause.from, pause.to)
	}
	if step := roundStep(a.whole.length()); len(a.pauses) == 0 {
		for t := a.whole.from.Add(step); !t.After(a.whole.to); t = t.Add(step) {
			times = append(times, t)
		}
	}
	var ticks []tick
	for _, t := range times {
		next := tick{x: a.x(t), Label: strings.Replace(outline.Duration(t.Sub(a.whole.from)), ".0s", "s", 1), Anchor: "middle"}
		next.At = fmt.Sprintf("%.2f%%", next.x*100/axisWidth)
		switch n := len(ticks); {
		case n == 0:
			next.Label, next.Anchor = "0", "start"
		case next.x-ticks[n-1].x < axisWidth/8:
			continue
		case next.x > axisWidth*0.97:
			next.Anchor = "end"
		}
		ticks = append(ticks, next)
	}
	return ticks
}

// roundStep is a round time that divides span into at most six parts.
func roundStep(span time.Duration) time.Duration {
	const day = 24 * time.Hour
	for _, unit := range []struct {
		size  time.Duration
		steps []time.Duration
	}{
		{time.Millisecond, []time.Duration{1, 2, 5, 10, 20, 50, 100, 200, 500}},
		{time.Second, []time.Duration{1, 2, 5, 10, 15, 30}},
		{time.Minute, []time.Duration{1, 2, 5, 10, 15, 30}},
		{time.Hour, []time.Duration{1, 2, 6, 12}},
	} {
		for _, n := range unit.steps {
			if span < 6*n*unit.size {
				return n * unit.size
			}
		}
	}
	return (span/(5*day) + 1) * day
}

// grid is the path of a line at each tick, one unit high.
func (a axis) grid() string {
	var path strings.Builder
	for _, t := range a.ticks() {
		fmt.Fprintf(&path, "M%.1f 0v1", t.x)
	}
	return path.String()
}

// shading is the path of the pauses, one unit high.
func (a axis) shading() string {
	var path strings.Builder
	for _, pause := range a.pauses {
		fmt.Fprintf(&path, "M%.1f 0H%.1fv1H%.1fz", a.x(pause.from), a.x(pause.to), a.x(pause.from))
	}
	return path.String()
}
