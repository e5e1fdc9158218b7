package screen

import (
	"io"
	"slices"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/outline"
	"github.com/plait-run/plait/starter"
)

// The most that Status shows of each list. The JSON result holds the rest.
const (
	statusSteps   = 60
	statusAsks    = 10
	statusSignals = 10
)

// StatusDetail is how much of each large value [Status] shows.
var StatusDetail = starter.Detail{Answer: starter.All, Request: 4000, Asks: starter.All, Steps: 4000}

// Status explains a run: what was asked, where it stands, and why it was slow
// or failed. logHint says where a provider's own words are.
func Status(w io.Writer, r plait.Result, logHint string) {
	s := open(w)
	s.print(s.status(r, logHint, time.Now())...)
}

func (s screen) status(r plait.Result, logHint string, now time.Time) []string {
	run := outline.Of(r, now)
	lines := s.overview(r, run)
	section := func(title string, body []string) {
		if len(body) > 0 {
			lines = append(lines, "", s.paint(bold, title))
			lines = append(lines, body...)
		}
	}
	section("Steps", s.steps(run))
	if r.Simulated {
		lines = slices.Concat(lines, []string{""}, s.simulation(r))
	}
	section("Undos", s.undos(r.Undos, statusSteps))
	section("Slowest calls", s.slowest(run))
	section("Failures", s.failures(run))
	section("Attempts", s.attempts(run, logHint))
	section("Decisions", s.decisions(r.Decisions))
	section("Ignored signals", ignored(r.IgnoredSignals))
	var warnings []string
	for _, warning := range r.Warnings {
		warnings = append(warnings, labelled("  "+s.paint(yellow, "!")+" ", warning)...)
	}
	section("Warnings", warnings)
	section("Waiting for you", s.waiting(r))
	if r.FinalAnswer != "" {
		section("Answer", block("  ", r.FinalAnswer))
	}
	return lines
}

func (s screen) overview(r plait.Result, run *outline.Run) []string {
	standing := s.standing(r.Status, r.FailureCode, r.Simulated)
	if len(r.Waiting) > 0 {
		standing += ", " + s.paint(magenta, "waiting for you")
	}
	started := ""
	if !run.Start.IsZero() {
		started = "started " + run.Start.UTC().Format("2006-01-02 15:04:05 UTC")
	}
	lines := s.facts(
		"Run", name(r.RequestID), "Fork of", name(r.ForkedFrom), "Agent", name(r.Agent),
		"Session", name(r.Session), "Context", outline.Context(r), "Input", text.Line(r.Input, 600),
		"Status", outline.Join(dot, standing, elapsed(run), started),
	)
	if r.Message != "" {
		lines = append(lines, labelled(s.label("Cause"), r.Message)...)
	}
	tasks := slices.DeleteFunc(run.Steps(), func(step *outline.Step) bool { return step.Task == nil })
	lines = append(lines, s.facts("Time", slowness(r, run), "Tasks", outline.Tally(tasks), "Usage", usage(r))...)
	if r.Truncated {
		lines = append(lines, s.facts("Note", "this is a summary of a large run: only its latest tasks and calls are shown")...)
	}
	return lines
}

func usage(r plait.Result) string {
	u := r.Usage
	if u == (plait.Usage{}) {
		return "nothing spent"
	}
	tokens := outline.Tokens(u) + " (" + outline.TokenParts(u) + ")"
	return outline.Join(dot, outline.Count(u.ModelCalls, "model call"), outline.Count(u.ToolCalls, "tool call"), tokens, outline.Cost(u))
}

func (s screen) steps(run *outline.Run) []string {
	height := statusSteps
	if len(run.Steps()) > statusSteps { // a sample of many rows says no more than a few
		height /= 3
	}
	shown, marks := choose(run, height), graph{screen: s}
	var rows [][]string
	var folded []*outline.Step
	loops := false
	for _, step := range run.Steps() {
		what := step.Model()
		if task := step.Task; task != nil && !shown[step] {
			folded = append(folded, step)
			continue
		} else if task != nil {
			what, loops = s.callCell(step), loops || step.IsLoop()
		}
		queue, service := times(step)
		rows = append(rows, []string{"  " + marks.mark(step.State) + " " + name(step.Name), name(step.State), timeOf(step), queue, service, what})
	}
	if len(rows) == 0 {
		return nil
	}
	lines := s.table([]string{"    STEP", "STATE", "TIME", "QUEUE", "SERVICE", "CALL"}, rows)
	if len(folded) > 0 {
		lines = append(lines, "  … "+outline.Number(len(folded))+" more: "+outline.Tally(folded))
	}
	if loops {
		lines = append(lines, s.paint(faint, "  A loop's queue and service times are sums over its calls."))
	}
	return lines
}

// callCell shortens a task's arguments before its dependencies and counts.
func (s screen) callCell(step *outline.Step) string {
	const otherColumns = 50
	task := step.Task
	detail := s.paint(faint, needs(task))
	if task.Loop != nil {
		detail = outline.Join("  ", detail, outline.Progress(task.Loop))
	}
	detail = outline.Join("  ", detail, s.paint(yellow, outline.Standing(task)))
	return outline.Join(" ", cut(step.Signature(400), max(s.width()-otherColumns-cells(detail), leastLast)), detail)
}

// slowness names the longest step, and any long time when no step was open.
func slowness(r plait.Result, run *outline.Run) string {
	steps := slices.DeleteFunc(run.Steps(), func(step *outline.Step) bool { return step.Start.IsZero() })
	if len(steps) < 2 || r.Truncated {
		return ""
	}
	slices.SortStableFunc(steps, func(a, b *outline.Step) int { return a.Start.Compare(b.Start) })
	longest, reached, idle := steps[0], run.Start, time.Duration(0)
	for _, step := range append(steps, &outline.Step{Start: run.End, End: run.End}) {
		if step.Time() > longest.Time() {
			longest = step
		}
		idle += max(0, step.Start.Sub(reached))
		if step.End.After(reached) {
			reached = step.End
		}
	}
	line := name(longest.Name) + " took longest (" + timeOf(longest) + ")"
	if idle >= time.Second && idle > run.Elapsed()/5 {
		line = outline.Duration(idle) + " between steps, as when a run waits for a person or a worker; " + line
	}
	return line
}

// times is a step's queue and service time. An attempt under way counts in neither.
func times(step *outline.Step) (queue, service string) {
	var queued, served time.Duration
	known := false
	for _, call := range step.Calls {
		if call.Status != "" || len(call.Attempts) > 0 {
			queued, served, known = queued+call.QueueTime, served+call.ServiceTime, true
		}
	}
	if !known {
		return "", ""
	}
	return outline.Duration(queued), outline.Duration(served)
}

func ignored(signals []plait.IgnoredSignal) []string {
	var lines []string
	for _, signal := range signals[max(0, len(signals)-statusSignals):] {
		lines = append(lines, "  "+outline.Join(" for ", name(signal.Signal), name(signal.Step))+": "+name(signal.Reason))
	}
	return append(lines, more(len(signals)-statusSignals)...)
}

func more(n int) []string {
	if n <= 0 {
		return nil
	}
	return []string{"  … and " + outline.Number(n) + " more, which --json lists"}
}

func (s screen) waiting(r plait.Result) []string {
	var lines []string
	for _, ask := range r.Waiting[:min(len(r.Waiting), statusAsks)] {
		lines = append(lines, s.ask(ask)...)
		for _, remedy := range remedies(r.RequestID, ask) {
			lines = append(lines, "  "+s.paint(faint, "$")+" "+remedy)
		}
	}
	for i, line := range lines {
		if line != "" {
			lines[i] = "  " + line
		}
	}
	lines = append(lines, more(len(r.Waiting)-statusAsks)...)
	approvals := map[string]int{}
	for _, ask := range r.Waiting {
		if loop := loopOf(ask); loop != "" {
			if approvals[loop]++; approvals[loop] == 2 {
				lines = append(lines, "  To approve every open call of the loop: "+command("approve", r.RequestID, loop))
			}
		}
	}
	return lines
}
