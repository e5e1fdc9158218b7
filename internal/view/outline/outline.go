// Package outline arranges a result by round and puts its records into words,
// for the terminal and the report alike.
package outline

import (
	"cmp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plait-run/plait"
)

// Run is a result arranged by round.
type Run struct {
	Rounds []Round
	// Dropped holds the calls of plans that were not accepted.
	Dropped []plait.Call
	// Partial marks a summary that lacks the first tasks.
	Partial bool
	// Start and End span every call. They are zero if no call has a time.
	Start, End time.Time
}

// Round is one plan. A fixed plan has no Planner, and an open one no Joiner.
type Round struct {
	Number          int
	Planner, Joiner *Step
	Tasks           []*Step
	// Undos take back its writes, latest first.
	Undos []Undo
}

// Step is a planner call, a joiner call or a task.
type Step struct {
	Name string
	// Task is nil for the planner and the joiner.
	Task  *plait.Task
	State plait.TaskState
	// Calls holds the step's call, or one for each element of a loop. An open
	// call is timed up to the present.
	Calls      []plait.Call
	Start, End time.Time
	// Edited counts the calls whose arguments a person replaced. A plain Task then has the new ones.
	Edited int
}

// Time is how long the step has taken.
func (s *Step) Time() time.Duration { return s.End.Sub(s.Start) }

// IsLoop reports whether the step is a loop whose list is known.
func (s *Step) IsLoop() bool { return s.Task != nil && s.Task.Loop != nil }

// Elapsed is the time from the first call's start to the last one's end, or to
// the present if the run is open.
func (r *Run) Elapsed() time.Duration { return r.End.Sub(r.Start) }

// Steps lists the round's steps in plan order.
func (r Round) Steps() []*Step {
	steps := slices.Concat([]*Step{r.Planner}, r.Tasks, []*Step{r.Joiner})
	return slices.DeleteFunc(steps, func(s *Step) bool { return s == nil })
}

// Steps lists every step in plan order.
func (r *Run) Steps() []*Step {
	var steps []*Step
	for _, round := range r.Rounds {
		steps = append(steps, round.Steps()...)
	}
	return steps
}

// Of arranges a result, which may be a summary that lacks tasks or calls.
func Of(r plait.Result, now time.Time) *Run {
	run, calls := &Run{}, map[string]*Step{}
	run.Partial = r.Truncated && len(r.Tasks) > 0 && r.Tasks[0].TaskID > 1
	for _, call := range r.Calls {
		if call.Status == "" && !r.Status.Done() {
			call = upTo(call, now)
		}
		widen(&run.Start, &run.End, call)
		if call.Dropped {
			run.Dropped = append(run.Dropped, call)
			continue
		}
		name := Owner(call.Step)
		step := calls[name]
		if step == nil {
			step = &Step{Name: name, State: stateOf(call)}
			calls[name] = step
			run.addModelStep(step, call.Round)
		}
		step.Calls = append(step.Calls, call)
		widen(&step.Start, &step.End, call)
	}
	if !r.Status.Done() && !run.Start.IsZero() && now.After(run.End) {
		run.End = now
	}
	for _, ask := range r.Waiting {
		if step := calls[ask.Step]; step != nil {
			step.State = plait.TaskWaiting
		}
	}
	if run.Partial {
		r.Tasks = append(unlisted(calls, r.Tasks[0].TaskID), r.Tasks...)
	}
	for i, task := range r.Tasks {
		name := TaskName(task.TaskID)
		step, round := cmp.Or(calls[name], &Step{Name: name}), run.round(task.Round)
		step.Task, step.State = &r.Tasks[i], task.State
		round.Tasks = append(round.Tasks, step)
	}
	run.addEdits(r.Decisions, r.ForkEdits)
	run.addUndos(r.Undos, calls)
	slices.SortFunc(run.Rounds, func(a, b Round) int { return a.Number - b.Number })
	return run
}

// Owner is the step that an element or a sub-agent's step belongs to: task-2
// for task-2.7 and for task-2/task-1.
func Owner(step string) string {
	if i := strings.IndexAny(step, "./"); i >= 0 {
		return step[:i]
	}
	return step
}

// TaskName is the step of a task.
func TaskName(id int) string { return "task-" + strconv.Itoa(id) }

// upTo brings an open call up to date, as a run's clock stands still between events.
func upTo(call plait.Call, now time.Time) plait.Call {
	if !call.StartedAt.IsZero() {
		call.TotalTime = max(call.TotalTime, now.Sub(call.StartedAt))
	}
	return call
}

func widen(start, end *time.Time, call plait.Call) {
	if call.StartedAt.IsZero() {
		return
	}
	if start.IsZero() || call.StartedAt.Before(*start) {
		*start = call.StartedAt
	}
	if last := call.StartedAt.Add(call.TotalTime); last.After(*end) {
		*end = last
	}
}

func stateOf(call plait.Call) plait.TaskState {
	switch call.Status {
	case "":
		return plait.TaskRunning
	case plait.CallSucceeded:
		return plait.TaskCompleted
	case plait.CallCancelled:
		return plait.TaskCancelled
	default:
		return plait.TaskFailed
	}
}

func (r *Run) round(number int) *Round {
	i := slices.IndexFunc(r.Rounds, func(round Round) bool { return round.Number == number })
	if i < 0 {
		i, r.Rounds = len(r.Rounds), append(r.Rounds, Round{Number: number})
	}
	return &r.Rounds[i]
}

func (r *Run) addModelStep(step *Step, number int) {
	switch kind, _, _ := strings.Cut(step.Name, "-"); kind {
	case "plan", "replan":
		r.round(number).Planner = step
	case "join":
		r.round(number).Joiner = step
	}
}

// unlisted makes tasks, with no tool name, for the calls of those before first.
// They are where the work is, in a summary that lists only tasks still to come.
func unlisted(calls map[string]*Step, first int) []plait.Task {
	var tasks []plait.Task
	for name, step := range calls {
		id, err := strconv.Atoi(strings.TrimPrefix(name, "task-"))
		if err != nil || id >= first {
			continue
		}
		task := plait.Task{TaskID: id, Round: step.Calls[0].Round, State: step.State}
		if slices.ContainsFunc(step.Calls, func(call plait.Call) bool { return call.Status == "" }) {
			task.State = plait.TaskRunning
		}
		tasks = append(tasks, task)
	}
	slices.SortFunc(tasks, func(a, b plait.Task) int { return a.TaskID - b.TaskID })
	return tasks
}
