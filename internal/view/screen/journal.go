package screen

import (
	"fmt"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/outline"
)

// loopLines bounds what is said of one loop's elements, which may be thousands.
const loopLines = 10

// journal prints each change once, for logs and pipes.
type journal struct {
	screen
	now func() time.Time
	// said holds what was last printed on each topic.
	said map[string]string
	// told counts the lines about each loop's elements.
	told  map[string]int
	lines []string
}

func newJournal(s screen, now func() time.Time) *journal {
	return &journal{screen: s, now: now, said: map[string]string{}, told: map[string]int{}}
}

func (j *journal) Clear() {}

func (j *journal) Say(string) {}

func (j *journal) Update(r plait.Result) {
	j.note(r, outline.Of(r, j.now()))
	j.flush()
}

func (j *journal) Finish(r plait.Result) {
	run := outline.Of(r, j.now())
	j.note(r, run)
	j.lines = append(j.lines, j.summary(r, run))
	j.flush()
}

func (j *journal) flush() {
	j.print(j.lines...)
	j.lines = nil
}

// news reports whether a topic has changed, and remembers it.
func (j *journal) news(topic, state string) bool {
	last, known := j.said[topic]
	j.said[topic] = state
	return !known || last != state
}

func (j *journal) note(r plait.Result, run *outline.Run) {
	for _, round := range run.Rounds {
		for _, step := range round.Steps() {
			if step == round.Joiner && step.State != plait.TaskFailed && step.State != plait.TaskCancelled {
				j.noteUndos(round.Undos)
			}
			j.noteAttempts(step)
			// A plan's idle tasks are news only when they will never start.
			if idle := step.State == plait.TaskPlanned || step.State == plait.TaskReady; !idle || r.Status.Done() {
				j.noteState(step)
			}
		}
		j.noteUndos(round.Undos)
	}
	for _, ask := range r.Waiting {
		if j.news("ask "+ask.Step, ask.AskID) {
			j.noteAsk(r.RequestID, ask)
		}
	}
	for _, warning := range r.Warnings {
		if j.news("warning "+warning, "") {
			j.lines = append(j.lines, j.warning(warning))
		}
	}
}

// noteAsk gives each ask its commands, until a loop's approvals are too many to read.
func (j *journal) noteAsk(id string, ask plait.Ask) {
	loop, told := loopOf(ask), 0
	if loop != "" {
		j.told["asks of "+loop]++
		told = j.told["asks of "+loop]
	}
	switch {
	case told <= loopLines:
		j.lines = append(j.lines, gist(ask))
	case told == loopLines+1:
		ask.Step = loop
		j.lines = append(j.lines, name(loop)+" has more calls that need approval, which plait status shows. To settle them all:")
	default:
		return
	}
	for _, remedy := range remedies(id, ask) {
		j.lines = append(j.lines, "  "+remedy)
	}
}

func (j *journal) noteAttempts(step *outline.Step) {
	for _, call := range step.Calls {
		for _, attempt := range call.Attempts {
			// A tool's own error is told with its task.
			if !outline.Failed(attempt) || step.Task != nil && !attempt.WillRetry {
				continue
			}
			if j.news(fmt.Sprint("attempt ", call.Step, " ", attempt.Number), "") {
				j.noteWithin(step, name(call.Step)+" "+failedAttempt(attempt))
			}
		}
	}
	if step.IsLoop() {
		for _, failure := range step.Task.Loop.Failures {
			if element := elementName(step, failure); j.news(element, "") {
				j.noteWithin(step, element+" failed: "+outline.Problem(failure.FailureCode, failure.Message, 400))
			}
		}
	}
}

func (j *journal) noteWithin(step *outline.Step, line string) {
	if step.IsLoop() {
		j.told[step.Name]++
	}
	switch told := j.told[step.Name]; {
	case told <= loopLines:
		j.lines = append(j.lines, line)
	case told == loopLines+1:
		j.lines = append(j.lines, step.Name+" has more failures, which are only counted from here on")
	}
}

func (j *journal) noteState(step *outline.Step) {
	state := string(step.State)
	if step.Task != nil && step.Task.ToolName == "" { // the whole result will say more
		return
	} else if step.Task != nil {
		state += " " + step.Task.ToolName // a repaired plan may use a number for another tool
	}
	if step.IsLoop() && !step.State.Done() {
		loop := step.Task.Loop
		state += fmt.Sprint(" ", loopLines*loop.Completed/max(loop.Total, 1))
	}
	if !j.news(step.Name, state) || step.State == plait.TaskWaiting { // its ask says more
		return
	}
	parts := []string{name(step.Name) + " " + name(step.State)}
	if step.State.Done() && !step.Start.IsZero() {
		parts[0] += " in " + timeOf(step)
	}
	if task := step.Task; task != nil {
		if parts = append(parts, outline.Inherited(task)); task.Simulated {
			parts = append(parts, "simulated")
		}
		parts = append(parts, outline.Join(" ", step.Signature(120), needs(task)))
		if task.Loop != nil {
			parts = append(parts, outline.Progress(task.Loop))
		}
		parts = append(parts, outline.Problem(task.FailureCode, task.Message, 400))
	}
	j.lines = append(j.lines, outline.Join(dot, parts...))
}

func failedAttempt(a plait.Attempt) string {
	line := fmt.Sprintf("attempt %d failed: %s", a.Number, outline.Outcome(a))
	switch {
	case a.WillRetry && a.ScheduledDelay > 0:
		return line + ", retry in " + outline.Duration(a.ScheduledDelay)
	case a.WillRetry:
		return line + ", trying again"
	default:
		return line
	}
}
