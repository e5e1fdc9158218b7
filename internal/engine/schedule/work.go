package schedule

import (
	"slices"

	"github.com/plait-run/plait"
)

// maxChores bounds the preparing and gathering under way at once.
const maxChores = 16

// Action is a kind of work.
type Action int

// The kinds of work, and how each is reported back.
const (
	Prepare Action = iota // with Expand, Skip or Fail
	Run                   // with Done, Hold or Release
	Gather                // with Gathered or Fail
	Offer                 // with Answer
)

// Work is something for the driver to do.
type Work struct {
	Action Action
	Key    Key
}

// queue holds one tool's tasks that have a call to start.
type queue struct {
	Tool    string `json:"tool"`
	Cap     int    `json:"cap,omitempty"`
	Running int    `json:"running,omitempty"`
	Tasks   []int  `json:"tasks,omitempty"`
}

// Next hands out the work with the lowest id, if any may start.
func (g *Graph) Next() (Work, bool) {
	if g.Serial && g.Calls+g.Busy > 0 {
		return Work{}, false
	}
	q := g.nextQueue()
	if len(g.Chores) > 0 && g.Busy < maxChores && (q == nil || g.Chores[0] < q.Tasks[0]) {
		t := g.Task(g.Chores[0])
		g.Chores = g.Chores[1:]
		g.Busy++
		switch {
		case t.Pipe != nil && !t.Pipe.Preparing:
			return g.offer(t), true
		case t.Pipe != nil || t.State == plait.TaskReady:
			return Work{Prepare, Key{ID: t.ID}}, true
		}
		return Work{Gather, Key{ID: t.ID}}, true
	}
	if q == nil {
		return Work{}, false
	}
	t := g.Task(q.Tasks[0])
	item := t.Pending[0]
	t.Pending, t.Running = t.Pending[1:], insert(t.Running, item)
	q.Running++
	g.Calls++
	g.update(t)
	return Work{Run, Key{t.ID, item}}, true
}

func (g *Graph) nextQueue() *queue {
	if g.Calls >= g.Concurrency {
		return nil
	}
	var best *queue
	for _, q := range g.Queues {
		if len(q.Tasks) > 0 && (q.Cap == 0 || q.Running < q.Cap) && (best == nil || q.Tasks[0] < best.Tasks[0]) {
			best = q
		}
	}
	return best
}

// Expand gives a prepared task its calls, in rising order: item 0 alone for a
// plain task. Held calls wait for [Graph.Release]. With gaps, the loop's list
// had elements left out. The items leave out those that are [Task.Taken].
func (g *Graph) Expand(id int, items []int, held, gaps bool) {
	t := g.Task(id)
	g.Busy--
	calls := &t.Pending
	if held {
		calls = &t.Held
	}
	*calls = slices.Concat(*calls, items)
	slices.Sort(*calls)
	if y := g.Yields[id]; y != nil {
		y.Most = len(items) + len(t.Taken())
	}
	t.Pipe = nil
	t.Partial = t.Lost || gaps && slices.ContainsFunc(t.Deps, func(dep int) bool { return g.Task(dep).Partial })
	g.update(t)
}

// Skip ends a prepared task whose condition is false.
func (g *Graph) Skip(id int) {
	t := g.Task(id)
	t.Why, t.Harmless = ConditionFalse, true
	g.Busy--
	g.end(t, plait.TaskSkipped)
}

// Fail ends a task that could not be prepared or gathered.
func (g *Graph) Fail(id int) {
	g.Busy--
	g.Task(id).Excused = false
	if t := g.Task(id); t.Pipe != nil {
		t.Pipe.Ends = plait.TaskFailed
		g.flow(t)
	} else {
		g.end(t, plait.TaskFailed)
	}
}

// Gathered completes a loop.
func (g *Graph) Gathered(id int) {
	g.Busy--
	g.end(g.Task(id), plait.TaskCompleted)
}

// Hold sets a call aside for a person, and frees its slot.
func (g *Graph) Hold(key Key) {
	t := g.take(key)
	t.Held = insert(t.Held, key.Item)
	g.update(t)
}

// Release puts a held or running call back in line.
func (g *Graph) Release(key Key) {
	t := g.take(key)
	t.Pending = insert(t.Pending, key.Item)
	g.update(t)
}

// Done ends a call. When an ordered write in a loop fails, the elements after
// it are given up, and returned.
func (g *Graph) Done(key Key, ok bool) (abandoned []int) {
	t := g.take(key)
	if !t.Loop {
		g.enqueue(t)
		if ok {
			g.end(t, plait.TaskCompleted)
		} else {
			g.end(t, plait.TaskFailed)
		}
		return nil
	}
	if ok {
		g.made(key)
	} else {
		t.Partial, t.Lost, t.Excused = true, true, false
		if t.Ordered() {
			p, _ := slices.BinarySearch(t.Pending, key.Item)
			h, _ := slices.BinarySearch(t.Held, key.Item)
			abandoned = slices.Concat(t.Pending[p:], t.Held[h:])
			slices.Sort(abandoned)
			t.Pending, t.Held = t.Pending[:p], t.Held[:h]
		}
	}
	g.update(t)
	return abandoned
}

// PassOver ends a loop's element as failed, and lets those after it go on.
func (g *Graph) PassOver(key Key) {
	t := g.take(key)
	t.Partial, t.Lost, t.Excused = true, true, false
	g.update(t)
}

// Excuse ends a call as failed, and lets every write that does not need it go on.
func (g *Graph) Excuse(key Key) {
	t := g.take(key)
	t.Excused = t.Excused || !t.Lost
	if t.Loop {
		t.Partial, t.Lost = true, true
		g.update(t)
	} else {
		g.Done(key, false)
	}
}

// take removes a call from wherever it is.
func (g *Graph) take(key Key) *Task {
	t := g.Task(key.ID)
	if _, running := slices.BinarySearch(t.Running, key.Item); running {
		g.queue(t).Running--
		g.Calls--
	}
	t.Pending, t.Held, t.Running = remove(t.Pending, key.Item), remove(t.Held, key.Item), remove(t.Running, key.Item)
	return t
}

// update derives a task's state and its place in line from its calls.
func (g *Graph) update(t *Task) {
	g.enqueue(t)
	switch {
	case len(t.Running) > 0:
		g.set(t, plait.TaskRunning)
	case len(t.Held) > 0 && !t.startable():
		g.set(t, plait.TaskWaiting)
	case len(t.Pending) == 0 && t.Pipe == nil:
		g.set(t, plait.TaskRunning)
		g.Chores = insert(g.Chores, t.ID)
	}
	g.flow(t)
}

func (g *Graph) enqueue(t *Task) {
	if q := g.queue(t); t.startable() {
		q.Tasks = insert(q.Tasks, t.ID)
	} else {
		q.Tasks = remove(q.Tasks, t.ID)
	}
}

func (t *Task) startable() bool {
	if len(t.Pending) == 0 {
		return false
	}
	return !t.Ordered() || len(t.Running) == 0 && (len(t.Held) == 0 || t.Pending[0] < t.Held[0])
}

func (g *Graph) queue(t *Task) *queue {
	for _, q := range g.Queues {
		if q.Tool == t.Tool {
			return q
		}
	}
	q := &queue{Tool: t.Tool, Cap: t.Cap}
	g.Queues = append(g.Queues, q)
	return q
}
