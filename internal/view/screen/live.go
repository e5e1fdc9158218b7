package screen

import (
	"io"
	"slices"
	"strings"
	"time"

	"github.com/charmbracelet/x/ansi"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/outline"
)

const (
	tallest       = 40
	shownAsks     = 3
	shownWarnings = 2
	warningRows   = 5
)

var spinner = strings.Split("⠋⠙⠹⠸⠼⠴⠦⠧⠇⠏", "")

// live redraws a frame in place. It changes no terminal mode, so a killed
// process leaves nothing to repair.
type live struct {
	screen
	now func() time.Time
	// drawn is the frame on the screen. The cursor is on the line below it.
	drawn []string
	ticks int
	// answer is what a model has written of it so far.
	answer string
	// spans holds the times seen so far, by step. The run's are under "".
	spans map[string]span
}

type span struct{ start, end time.Time }

// recall restores the times that a summary has lost with its first calls.
func (l *live) recall(r plait.Result, run *outline.Run) {
	if l.spans == nil || !r.Truncated {
		l.spans = map[string]span{}
	}
	widen := func(name string, start, end *time.Time, open bool) {
		if seen := l.spans[name]; !seen.start.IsZero() && (start.IsZero() || seen.start.Before(*start)) {
			*start = seen.start
			if seen.end.After(*end) {
				*end = seen.end
			}
			if now := l.now(); open && now.After(*end) {
				*end = now
			}
		}
		l.spans[name] = span{*start, *end}
	}
	widen("", &run.Start, &run.End, !r.Status.Done())
	for _, step := range run.Steps() {
		widen(step.Name, &step.Start, &step.End, step.State == plait.TaskRunning)
	}
}

func (l *live) Update(r plait.Result) {
	width, height := l.size()
	l.ticks++
	run := outline.Of(r, l.now())
	l.recall(r, run)
	// The last column and row stay free, so that nothing wraps or scrolls away.
	g := graph{screen: l.screen, run: run, width: width - 1, spinner: spinner[l.ticks%len(spinner)]}
	height = max(min(height-1, tallest), 1)
	foot := l.openAsks(r)
	for _, warning := range r.Warnings[max(0, len(r.Warnings)-shownWarnings):] {
		// Its end often says what to do.
		rows := strings.SplitN(ansi.Wrap(l.warning(warning), max(g.width, 2), ""), "\n", warningRows)
		rows[len(rows)-1] = strings.ReplaceAll(rows[len(rows)-1], "\n", " ")
		foot = append(foot, rows...)
	}
	foot = append(foot, l.summary(r, run))
	// The answer stands where it will be printed, and leaves the graph a third of the room.
	foot = append(foot, lastRows(l.answer, g.width, (height-len(foot))*2/3)...)
	frame := append(g.lines(height-len(foot)), foot...)
	frame = frame[max(0, len(frame)-height):]
	for i, line := range frame {
		frame[i] = cut(line, g.width)
	}
	if !slices.Equal(frame, l.drawn) {
		l.draw(frame)
	}
}

func (l *live) Say(answer string) { l.answer = answer }

// lastRows is the end of a text from outside, wrapped to fit.
func lastRows(content string, width, rows int) []string {
	if content == "" || rows <= 0 {
		return nil
	}
	const indent = "  "
	width = max(width-len(indent), 2)
	lines := strings.Split(strings.TrimRight(content, "\n"), "\n")
	var wrapped []string
	for _, line := range lines[max(0, len(lines)-rows):] {
		line = strings.ReplaceAll(text.Safe(strings.TrimSuffix(line, "\r")), "\t", "    ")
		wrapped = append(wrapped, block(indent, ansi.Wrap(line, width, ""))...)
	}
	return wrapped[max(0, len(wrapped)-rows):]
}

func (l *live) openAsks(r plait.Result) []string {
	var lines []string
	for _, ask := range r.Waiting[:min(len(r.Waiting), shownAsks)] {
		lines = append(lines, l.paint(magenta, "?")+" "+gist(ask))
	}
	if more := len(r.Waiting) - shownAsks; more > 0 {
		lines = append(lines, "  and "+outline.Number(more)+" more")
	}
	if len(lines) > 0 {
		lines = append(lines, l.paint(faint, "  "+remedies(r.RequestID, r.Waiting[0])[0]))
	}
	return lines
}

func (l *live) Clear() {
	if len(l.drawn) > 0 {
		l.draw(nil)
	}
}

func (l *live) Finish(r plait.Result) {
	width, height := l.size()
	run := outline.Of(r, l.now())
	lines := graph{screen: l.screen, run: run, width: width - 1}.lines(max(min(height-2, tallest), 12))
	for _, warning := range r.Warnings {
		lines = append(lines, l.warning(warning))
	}
	l.Clear() // these lines may wrap, onto rows that draw does not erase
	l.draw(append(lines, l.summary(r, run)))
	l.drawn = nil
}

// draw replaces the last frame in one write, line by line so as not to flicker.
func (l *live) draw(frame []string) {
	width, _ := l.size()
	rows := 0
	for _, line := range l.drawn {
		rows += max(1, (cells(line)+width-1)/width) // a window made narrower has wrapped the line
	}
	var out strings.Builder
	if rows > 0 {
		out.WriteString("\r" + ansi.CursorUp(rows))
	}
	for _, line := range frame {
		out.WriteString(ansi.EraseEntireLine + line + "\r\n")
	}
	out.WriteString(ansi.EraseScreenBelow)
	_, _ = io.WriteString(l.out, out.String()) // the run matters more than its picture
	l.drawn = frame
}
