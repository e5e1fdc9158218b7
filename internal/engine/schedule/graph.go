// Package schedule decides which task may start: events in, work out. It has
// no clock and does no I/O, and a Graph survives a round trip through JSON.
//
// A task is prepared once everything it waits for has ended. Preparing turns it
// into calls: one for a plain task, one per element for a loop. Calls run within
// the concurrency bounds, and a loop's results are then gathered.
package schedule

import (
	"slices"

	"github.com/plait-run/plait"
)

// Node is a task as the scheduler sees it.
type Node struct {
	ID   int   `json:"id"`
	Deps []int `json:"deps,omitempty"`
	// Whole lists the dependencies whose whole value is an argument.
	Whole []int `json:"whole,omitempty"`
	// Watches lists those that need not succeed, as the task looks at whether they did.
	Watches []int `json:"watches,omitempty"`
	// Over is the one whose items a loop runs over, if it needs nothing else of it.
	Over int    `json:"over,omitempty"`
	Tool string `json:"tool"`
	// Source names the tools that share state, and so keep plan order.
	Source   string `json:"source,omitempty"`
	Read     bool   `json:"read,omitempty"`
	Parallel bool   `json:"parallel,omitempty"`
	// Early lets the task start before its plan is accepted.
	Early bool `json:"early,omitempty"`
	Loop  bool `json:"loop,omitempty"`
	// Cap bounds the tool's running calls. Zero means no bound.
	Cap int `json:"cap,omitempty"`
}

// Key names a call. Item is a loop element's position from 1, else 0.
type Key struct {
	ID   int `json:"id"`
	Item int `json:"item,omitempty"`
}

// Why is the cause of a skip.
type Why string

// The causes of a skip. All but the first have a culprit.
const (
	ConditionFalse    Why = "condition"
	DependencyFailed  Why = "dependency_failed"
	DependencySkipped Why = "dependency_skipped"
	WriteFailed       Why = "write_failed"
	ListIncomplete    Why = "list_incomplete"
	OutcomeUnknown    Why = "outcome_unknown"
	RoundFell         Why = "round_fell"
)

// Task is a node and its progress. Only the Graph changes it.
type Task struct {
	Node
	State   plait.TaskState `json:"state"`
	Why     Why             `json:"why,omitempty"`
	Culprit int             `json:"culprit,omitempty"`
	// Harmless marks a skip that a false condition caused, not a failure.
	Harmless bool `json:"harmless,omitempty"`
	// Lost marks a loop with a failed element, and Partial one whose list has
	// gaps from its own failures or from those of a list that it read.
	Lost    bool `json:"lost,omitempty"`
	Partial bool `json:"partial,omitempty"`
	// Late marks a task that could not start before its plan was accepted, as it
	// is not early or comes after one that is not.
	Late bool `json:"late,omitempty"`
	// Watched marks a task that a later step watches, and Unsure a write that failed but
	// may have taken effect, or a task that was skipped because of one.
	Watched bool `json:"watched,omitempty"`
	Unsure  bool `json:"unsure,omitempty"`
	// Excused marks a task that lacks only what a person left out of a review, which
	// holds back no other write. Amended marks one of which a person had something to say.
	Excused bool `json:"excused,omitempty"`
	Amended bool `json:"amended,omitempty"`
	// Met lists the failures that the task knows of, and so is not held back by.
	Met []int `json:"met,omitempty"`
	// Pipe is set from a loop's first offer until it is expanded.
	Pipe *pipe `json:"pipe,omitempty"`

	Blockers int   `json:"blockers,omitempty"`
	Blocks   []int `json:"blocks,omitempty"`
	Pending  []int `json:"pending,omitempty"`
	Held     []int `json:"held,omitempty"`
	Running  []int `json:"running,omitempty"`
}

// Ordered reports whether the task is a write that keeps its place in line.
func (t *Task) Ordered() bool { return !t.Read && !t.Parallel }

// lane is the plan order of one source within a round.
type lane struct {
	Write int   `json:"write,omitempty"`
	Reads []int `json:"reads,omitempty"`
	// Broken is the first write that did not succeed.
	Broken int `json:"broken,omitempty"`
}

// Graph is the tasks of a run.
type Graph struct {
	Concurrency int `json:"concurrency"`
	// Pipes lets a loop start on another loop's results as they come.
	Pipes bool `json:"pipes,omitempty"`
	// Atomic keeps all writes in plan order, and skips those after one that does not succeed.
	Atomic bool `json:"atomic,omitempty"`
	// Serial hands out one piece of work at a time, in id order.
	Serial bool                   `json:"serial,omitempty"`
	Tasks  []*Task                `json:"tasks,omitempty"`
	Events []plait.SchedulerEvent `json:"events,omitempty"`
	// OnState, if set, hears of each event as it happens.
	OnState func(id int, state plait.TaskState) `json:"-"`

	Round
}

// Round is the part of a Graph that starts afresh with each plan.
type Round struct {
	FirstTask  int              `json:"first_task,omitempty"`
	FirstEvent int              `json:"first_event,omitempty"`
	Accepted   bool             `json:"accepted,omitempty"`
	Open       int              `json:"open,omitempty"`
	Lanes      map[string]*lane `json:"lanes,omitempty"`
	// LastWrite and Fallen, the first write that did not succeed, are set if the graph is atomic.
	LastWrite int `json:"last_write,omitempty"`
	Fallen    int `json:"fallen,omitempty"`
	// Chores are the tasks to prepare, gather or make an offer to, by id.
	Chores []int    `json:"chores,omitempty"`
	Queues []*queue `json:"queues,omitempty"`
	// Yields has an entry for each loop, if the graph pipes.
	Yields map[int]*yield `json:"yields,omitempty"`
	// Calls and Busy count the calls and the chores that are under way.
	Calls int `json:"units,omitempty"`
	Busy  int `json:"busy,omitempty"`
}

// Task finds a task by id, or returns nil.
func (g *Graph) Task(id int) *Task {
	i, found := slices.BinarySearchFunc(g.Tasks, id, func(t *Task, id int) int { return t.ID - id })
	if !found {
		return nil
	}
	return g.Tasks[i]
}

// Current lists the round's tasks.
func (g *Graph) Current() []*Task { return g.Tasks[g.FirstTask:] }

// Completed reports whether a task has a result.
func (g *Graph) Completed(id int) bool { return g.Task(id).State == plait.TaskCompleted }

// Begin starts a round. Every earlier task must have ended.
func (g *Graph) Begin() { g.Round = Round{FirstTask: len(g.Tasks), FirstEvent: len(g.Events)} }

// Drop forgets the round's tasks. Their work must not be reported afterwards.
func (g *Graph) Drop() {
	g.Tasks, g.Events = g.Tasks[:g.FirstTask], g.Events[:g.FirstEvent]
	g.Begin()
}

// Add plans a task. Ids must rise, and dependencies must be earlier tasks.
func (g *Graph) Add(node Node) {
	t := &Task{Node: node, Late: !node.Early}
	g.Tasks = append(g.Tasks, t)
	g.Open++
	g.set(t, plait.TaskPlanned)
	for _, id := range slices.Concat(node.Deps, g.joinWrites(t), g.joinLane(t)) {
		if before := g.Task(id); before != nil && !before.State.Done() {
			before.Blocks = append(before.Blocks, t.ID)
			t.Blockers++
			t.Late = t.Late || before.Late
		}
	}
	g.follow(t)
	if g.unblocked(t) && !g.admit(t) {
		g.end(t, plait.TaskSkipped)
	}
}

// Accept says that the round's plan is whole and valid.
func (g *Graph) Accept() {
	g.Accepted = true
	for _, t := range g.Current() {
		if g.unblocked(t) && !g.admit(t) {
			g.end(t, plait.TaskSkipped)
		} else {
			g.flow(t)
		}
	}
}

// Finished reports whether the round's plan is accepted and all of it has ended.
func (g *Graph) Finished() bool { return g.Accepted && g.Open == 0 }

// Cancel ends every open task, as cancelled unless its id is among the failed.
func (g *Graph) Cancel(failed ...int) {
	for _, t := range g.Current() {
		switch {
		case t.State.Done():
		case slices.Contains(failed, t.ID):
			g.set(t, plait.TaskFailed)
		default:
			g.set(t, plait.TaskCancelled)
		}
	}
	g.Open, g.Chores, g.Queues = 0, nil, nil
}

func (g *Graph) lane(source string) *lane {
	if g.Lanes == nil {
		g.Lanes = map[string]*lane{}
	}
	if g.Lanes[source] == nil {
		g.Lanes[source] = &lane{}
	}
	return g.Lanes[source]
}

// joinLane puts t in its source's order and returns the tasks ahead of it.
func (g *Graph) joinLane(t *Task) []int {
	if t.Parallel {
		return nil
	}
	l := g.lane(t.Source)
	var ahead []int
	if l.Write != 0 {
		ahead = append(ahead, l.Write)
	}
	if t.Read {
		l.Reads = append(l.Reads, t.ID)
		return ahead
	}
	ahead = append(ahead, l.Reads...)
	l.Write, l.Reads = t.ID, nil
	return ahead
}

func (g *Graph) unblocked(t *Task) bool {
	return t.State == plait.TaskPlanned && t.Pipe == nil && t.Blockers == 0 && (t.Early || g.Accepted)
}

// admit makes an unblocked task ready, or says why it must be skipped. A skip
// also waits for the task's turn, so that nothing behind it can jump the line.
func (g *Graph) admit(t *Task) bool {
	if g.hinder(t); t.Why != "" {
		return false
	}
	if t.State == plait.TaskPlanned {
		g.set(t, plait.TaskReady)
	}
	g.Chores = insert(g.Chores, t.ID)
	return true
}

// hinder finds why a task cannot run, if there is a reason.
func (g *Graph) hinder(t *Task) {
	for _, id := range t.Deps {
		switch dep, watched := g.Task(id), slices.Contains(t.Watches, id); {
		case watched && dep.Unsure && !t.Read:
			t.Why, t.Culprit, t.Harmless = OutcomeUnknown, id, false
		case watched && dep.State != plait.TaskCompleted:
		case dep.State == plait.TaskSkipped && (t.Why == "" || t.Harmless && !dep.Harmless):
			t.Why, t.Culprit, t.Harmless = DependencySkipped, id, dep.Harmless
		case dep.State != plait.TaskCompleted && dep.State != plait.TaskSkipped:
			t.Why, t.Culprit, t.Harmless = DependencyFailed, id, false
		case dep.Partial && !t.Read && slices.Contains(t.Whole, id):
			t.Why, t.Culprit, t.Harmless = ListIncomplete, id, false
		}
	}
	g.holdTogether(t)
	t.Met, t.Excused = g.met(t.Deps, t.Watches), g.excused(t)
	if t.Why == "" && t.Ordered() {
		if t.Culprit = g.brokenBefore(t); t.Culprit != 0 {
			t.Why = WriteFailed
		}
	}
	if t.Why != "" {
		t.Unsure = g.skippedInDoubt(t)
	}
}

// end closes t and settles what waited for it, without recursion: a chain of
// skips can be as long as the plan.
func (g *Graph) end(t *Task, state plait.TaskState) {
	g.set(t, state)
	for ended := []*Task{t}; len(ended) > 0; ended = ended[1:] {
		t := ended[0]
		g.Open--
		if t.Pipe != nil { // it ends as if it had had no head start
			t.Pipe, t.Lost, t.Partial = nil, false, false
		}
		if t.breaksLane() && g.Lanes[t.Source].Broken == 0 {
			g.Lanes[t.Source].Broken = t.ID
		}
		if t.breaksLane() {
			g.Fell(t.ID)
		}
		for _, id := range t.Blocks {
			next := g.Task(id)
			next.Blockers--
			if g.unblocked(next) && !g.admit(next) {
				g.set(next, plait.TaskSkipped)
				ended = append(ended, next)
			} else {
				g.flow(next)
			}
		}
		t.Blocks = nil
	}
}

func (g *Graph) set(t *Task, state plait.TaskState) {
	if t.State != state {
		t.State = state
		g.Events = append(g.Events, plait.SchedulerEvent{Index: len(g.Events), TaskID: t.ID, State: state})
		if g.OnState != nil {
			g.OnState(t.ID, state)
		}
	}
}

func insert(sorted []int, n int) []int {
	if i, found := slices.BinarySearch(sorted, n); !found {
		return slices.Insert(sorted, i, n)
	}
	return sorted
}

func remove(sorted []int, n int) []int {
	switch i, found := slices.BinarySearch(sorted, n); {
	case !found:
		return sorted
	case i == 0:
		return sorted[1:]
	default:
		return slices.Delete(sorted, i, i+1)
	}
}
