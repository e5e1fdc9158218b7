package report

import (
	"encoding/json"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/outline"
)

const (
	// inView is how many steps, or calls of a loop, are in view. The rest are on
	// closed pages, which a browser does not lay out.
	inView   = 40
	pageSize = 500
	// opened is how many troubled steps start open.
	opened = 4
	// All tasks' values share valueBytes, within bounds for each.
	valueBytes                = 2 << 20
	leastValue, greatestValue = 200, 8000
)

// excerpt is the start of a text, and its length if that is not all.
type excerpt struct{ Text, Clipped string }

func excerptOf(s string, limit int) excerpt {
	head := text.Head(s, limit)
	e := excerpt{Text: text.Safe(head)}
	if len(head) < len(s) {
		e.Clipped = outline.Count(len(head), "byte")
	}
	return e
}

// valueOf shows a string as its text, and other JSON indented if that helps.
func valueOf(value json.RawMessage, limit int) excerpt {
	if len(value) > 120 && len(value) <= limit && value[0] != '"' && json.Valid(value) {
		if indented := jsonx.Indent(jsonx.Unescape(value)); len(indented) <= 2*limit {
			return excerpt{Text: text.Safe(string(indented))}
		}
	}
	return excerptOf(jsonx.Text(jsonx.Unescape(value)), limit)
}

// paged is a list whose head is in view.
type paged[T any] struct {
	Head  []T
	Pages []listPage[T]
}

type listPage[T any] struct {
	Title string
	Items []T
}

// pagedOf shows a short list whole, and of a long one the items that stand out.
func pagedOf[T any](items []T, noun string, name func(T) string, standsOut func(T) bool) paged[T] {
	if len(items) <= inView {
		return paged[T]{Head: items}
	}
	var p paged[T]
	var rest []T
	for _, item := range items {
		if len(p.Head) < inView/2 && standsOut(item) {
			p.Head = append(p.Head, item)
		} else {
			rest = append(rest, item)
		}
	}
	for page := range slices.Chunk(rest, pageSize) {
		p.Pages = append(p.Pages, listPage[T]{outline.Count(len(page), noun) + ": " + name(page[0]) + " to " + name(page[len(page)-1]), page})
	}
	return p
}

// entry is all that is known of a step.
type entry struct {
	Step, Call, Time, Facts, Trouble string
	State                            plait.TaskState
	Open, Model                      bool
	Code, Standing                   string
	Message, Arguments, Output       excerpt
	Failures                         paged[itemFailure]
	Calls                            paged[callRows]
}

type itemFailure struct{ Step, Problem string }

type callRows struct {
	Step, Queue, Note string
	Eventful          bool
	Attempts          []attemptRow
}

type attemptRow struct {
	Number                        int
	Outcome, Service, Tokens, Via string
	Failed                        bool
	Details                       []string
}

func entriesOf(run *outline.Run) paged[entry] {
	steps := run.Steps()
	limit := min(max(valueBytes/max(2*len(steps), 1), leastValue), greatestValue)
	entries, troubled := make([]entry, len(steps)), 0
	for i, step := range steps {
		entries[i] = entryOf(step, limit)
		if entries[i].Trouble != "" {
			troubled++
			entries[i].Open = troubled <= opened
		}
	}
	for _, round := range slices.Backward(run.Rounds) {
		for _, undo := range round.Undos {
			entries = append(entries, entryOfUndo(undo, limit))
		}
	}
	if len(run.Dropped) > 0 {
		entries = append(entries, entry{
			Step: "dropped", Call: "calls of a plan that was not accepted", State: plait.TaskCancelled, Model: true, Calls: callsOf(run.Dropped),
		})
	}
	// Trouble in a long list must not push the model's steps out of view.
	tasks := 0
	return pagedOf(entries, "other step", func(e entry) string { return e.Step }, func(e entry) bool {
		if e.Trouble != "" && !e.Model {
			tasks++
			return tasks <= inView/4
		}
		return e.Model
	})
}

func entryOfUndo(undo outline.Undo, limit int) entry {
	e := entry{
		Step: line(undo.Step), Call: outline.UndoCall(undo.Undo, 160), State: outline.UndoMark(undo.State), Time: timeOf(&undo.Timing),
		Facts: "Takes back " + line(undo.Write) + ", a call of " + line(undo.WriteTool) + ".", Calls: callsOf(undo.Timing.Calls),
		Code: line(undo.FailureCode), Message: excerptOf(undo.Message, limit),
	}
	if undo.Message != "" {
		e.Trouble = outline.UndoVerdict(undo.State)
	}
	return e
}

func entryOf(step *outline.Step, limit int) entry {
	e := entry{Step: step.Name, State: step.State, Time: timeOf(step), Model: step.Task == nil, Calls: callsOf(step.Calls), Trouble: troubleOf(step)}
	task := step.Task
	if task == nil {
		e.Call = outline.Join(" · ", caption(step), step.Model())
		return e
	}
	e.Call, e.Code = step.Signature(160), line(task.FailureCode)
	e.Message, e.Arguments, e.Output = excerptOf(task.Message, limit), valueOf(task.Arguments, limit), valueOf(task.Output, limit)
	e.Facts, e.Standing = needsOf(task), outline.Standing(task)
	if loop := task.Loop; loop != nil {
		e.Facts = outline.Join(" ", e.Facts, "Elements completed: "+outline.Progress(loop)+".")
		failures := make([]itemFailure, len(loop.Failures))
		for i, f := range loop.Failures {
			failures[i] = itemFailure{fmt.Sprintf("%s.%d", step.Name, f.Index+1), outline.Problem(f.FailureCode, f.Message, 400)}
		}
		e.Failures = pagedOf(failures, "other failure", func(f itemFailure) string { return f.Step }, func(itemFailure) bool { return true })
	}
	return e
}

func needsOf(task *plait.Task) string {
	const most = 20
	var ids []string
	for _, id := range task.Dependencies[:min(len(task.Dependencies), most)] {
		ids = append(ids, "task-"+strconv.Itoa(id))
	}
	if more := len(task.Dependencies) - most; more > 0 {
		ids = append(ids, "and "+outline.Number(more)+" more")
	}
	if len(ids) == 0 {
		return ""
	}
	return "Depends on " + strings.Join(ids, ", ") + "."
}

func troubleOf(step *outline.Step) string {
	failed := 0
	for _, call := range step.Calls {
		for _, attempt := range call.Attempts {
			if outline.Failed(attempt) {
				failed++
			}
		}
	}
	switch {
	case step.Task != nil && step.Task.FailureCode != "":
		return line(step.Task.FailureCode)
	case step.IsLoop() && len(step.Task.Loop.Failures) > 0:
		return outline.Number(len(step.Task.Loop.Failures)) + " failed"
	case failed > 0:
		return outline.Count(failed, "failed attempt")
	default:
		return ""
	}
}

func callsOf(calls []plait.Call) paged[callRows] {
	rows := make([]callRows, len(calls))
	for i, call := range calls {
		rows[i] = callRows{Step: line(call.Step), Queue: outline.Duration(call.QueueTime), Eventful: outline.Eventful(call)}
		for _, attempt := range call.Attempts {
			rows[i].Attempts = append(rows[i].Attempts, attemptOf(attempt))
		}
		switch {
		case call.Reused:
			rows[i].Note = "reused the result of a dropped call"
		case call.InheritedFrom != "":
			rows[i].Note = "not sent: it inherited the result of " + line(call.InheritedFrom)
		case call.Status == "":
			rows[i].Note, rows[i].Queue = "still open", ""
		case call.Status == plait.CallCancelled || call.Status == plait.CallAttemptsExhausted || len(call.Attempts) == 0:
			rows[i].Note = outline.Join(": ", line(call.Status), line(call.CancellationReason))
		}
	}
	return pagedOf(rows, "call", func(c callRows) string { return c.Step }, func(c callRows) bool { return c.Eventful })
}

func attemptOf(a plait.Attempt) attemptRow {
	row := attemptRow{Number: a.Number, Outcome: outline.Outcome(a), Service: outline.Duration(a.ServiceTime), Failed: outline.Failed(a)}
	row.Via = outline.Join(" · ", line(a.Model), line(a.Variant))
	if a.WaitTime.Milliseconds() > 0 {
		row.Via = outline.Join(" · ", row.Via, "waited "+outline.Duration(a.WaitTime)+" for a slot")
	}
	if t := a.Tokens; t != nil {
		row.Tokens = outline.Number(t.Input) + " in, " + outline.Number(t.Output) + " out"
	}
	if f := a.Failure; f != nil {
		row.Details = []string{line(f.SafeMessage)}
		for _, issue := range f.ValidationIssues {
			row.Details = append(row.Details, outline.Issue(issue))
		}
		if f.EnvelopeSHA256 != "" {
			row.Details = append(row.Details, "The provider's own words are in the worker's log, under "+outline.Envelope(f))
		}
	}
	row.Details = slices.DeleteFunc(append(row.Details, outline.Delay(a)), func(s string) bool { return s == "" })
	return row
}
