package screen

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/outline"
)

// The most that Status shows of what went wrong.
const (
	slowCalls      = 5
	failedTasks    = 20
	elementsOfLoop = 3
)

// slowest names the calls that the table of steps has no row for.
func (s screen) slowest(run *outline.Run) []string {
	var calls []plait.Call
	steps := run.Steps()
	for _, step := range steps {
		if len(step.Calls) > slowCalls || len(steps) > statusSteps/2 {
			calls = append(calls, step.Calls...)
		}
	}
	slices.SortStableFunc(calls, func(a, b plait.Call) int { return cmp.Compare(b.TotalTime, a.TotalTime) })
	var rows [][]string
	for _, call := range calls[:min(len(calls), slowCalls)] {
		split := "queue " + outline.Duration(call.QueueTime) + ", service " + outline.Duration(call.ServiceTime)
		if call.Status == "" {
			split = "still open"
		}
		rows = append(rows, []string{"  " + name(call.Step), outline.Duration(call.TotalTime), split})
	}
	return s.table(nil, rows)
}

// failures gives the tasks' own messages: the failed first, as they explain the skipped.
func (s screen) failures(run *outline.Run) []string {
	var failed, skipped [][]string
	entry := func(step string, look style, code plait.Code, message string) []string {
		return labelled("  "+step+" "+s.paint(look, name(cmp.Or(code, "skipped"))+":")+" ", text.Clip(message, 1000))
	}
	for _, step := range run.Steps() {
		switch task := step.Task; {
		case task == nil:
		case task.State == plait.TaskSkipped:
			skipped = append(skipped, entry(step.Name, faint, "", task.Message))
		case task.FailureCode != "":
			failed = append(failed, entry(step.Name, red, task.FailureCode, task.Message))
		}
		if step.IsLoop() && len(step.Task.Loop.Failures) > 0 {
			var lines []string
			all, codes := step.Task.Loop.Failures, map[string]int{}
			for i, failure := range all {
				if i < elementsOfLoop {
					lines = append(lines, entry(elementName(step, failure), red, failure.FailureCode, failure.Message)...)
				} else {
					codes[name(cmp.Or(failure.FailureCode, "skipped"))]++
				}
			}
			failed = append(failed, append(lines, rest("elements of "+step.Name, codes)...))
		}
	}
	entries := slices.Concat(failed, skipped)
	return append(slices.Concat(entries[:min(len(entries), failedTasks)]...), more(len(entries)-failedTasks)...)
}

// rest counts by cause what there was no room for.
func rest(what string, causes map[string]int) []string {
	if len(causes) == 0 {
		return nil
	}
	var parts []string
	for _, cause := range slices.Sorted(maps.Keys(causes)) {
		parts = append(parts, outline.Number(causes[cause])+" × "+cause)
	}
	return []string{"  … other " + what + ": " + outline.Join(", ", parts...)}
}

// attempts tells the story of each call that failed or tried again.
func (s screen) attempts(run *outline.Run, logHint string) []string {
	var lines []string
	told, logged, untold := 0, false, map[string]int{}
	for _, step := range run.Steps() {
		ofStep := 0
		for _, call := range step.Calls {
			switch {
			case !outline.Eventful(call):
			case step.Task == nil || told < failedTasks && ofStep < elementsOfLoop:
				told, ofStep = told+1, ofStep+1
				lines = append(lines, "  "+outline.Join(dot, name(call.Step), name(call.Status), name(call.CancellationReason)))
				for _, attempt := range call.Attempts {
					lines = append(lines, s.attempt(attempt)...)
					logged = logged || attempt.Failure != nil && attempt.Failure.EnvelopeSHA256 != ""
				}
			default:
				for _, attempt := range call.Attempts {
					if outline.Failed(attempt) {
						untold[outline.Outcome(attempt)]++
					}
				}
			}
		}
	}
	lines = append(lines, rest("failed attempts", untold)...)
	if n := len(run.Dropped); n > 0 {
		lines = append(lines, "  Dropped with a plan that was not accepted: "+outline.Count(n, "call")+".")
	}
	if logged && logHint != "" {
		lines = append(lines, s.paint(faint, "  For each envelope, "+name(logHint)))
	}
	return lines
}

func (s screen) attempt(a plait.Attempt) []string {
	look := green
	if a.Status != plait.AttemptSucceeded {
		look = red
	}
	facts := []string{s.paint(look, outline.Outcome(a)) + " after " + outline.Duration(a.ServiceTime), name(a.Model), name(a.Variant)}
	if a.WaitTime.Milliseconds() > 0 {
		facts = append(facts, "waited "+outline.Duration(a.WaitTime)+" for a slot")
	}
	details := []string{outline.Delay(a)}
	if f := a.Failure; f != nil {
		details = []string{name(f.SafeMessage)}
		for _, issue := range f.ValidationIssues {
			details = append(details, "- "+outline.Issue(issue))
		}
		envelope := ""
		if f.EnvelopeSHA256 != "" {
			envelope = "envelope " + outline.Envelope(f)
		}
		details = append(details, s.paint(faint, outline.Join(dot, outline.Delay(a), envelope)))
	}
	lines := []string{fmt.Sprintf("  %3d. %s", a.Number, outline.Join(dot, facts...))}
	for _, detail := range details {
		if detail != "" {
			lines = append(lines, "       "+detail)
		}
	}
	return lines
}
