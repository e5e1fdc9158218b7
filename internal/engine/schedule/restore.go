package schedule

import (
	"slices"

	"github.com/plait-run/plait"
)

// Ending is how a task ended in another run.
type Ending struct {
	State plait.TaskState
	// Lost marks a loop with a failed element, and Gaps one whose list had elements left out.
	Lost, Gaps bool
	// Unneeded marks a task whose condition was false.
	Unneeded        bool
	Unsure, Excused bool
}

// Restore adds a task that has ended, as have all that it depends on. It takes no place in
// its source's order, but if it is a write that did not succeed, it holds back those after it.
func (g *Graph) Restore(node Node, end Ending) {
	t := &Task{Node: node}
	g.Tasks = append(g.Tasks, t)
	if !t.Parallel {
		g.lane(t.Source)
	}
	if g.hinder(t); end.State != plait.TaskSkipped || end.Unneeded {
		t.Why, t.Culprit, t.Harmless, t.Unsure, t.Excused = "", 0, end.Unneeded, end.Unsure, end.Excused
	}
	if end.Unneeded {
		t.Why = ConditionFalse
	}
	t.Lost = end.Lost
	t.Partial = end.Lost || end.Gaps && slices.ContainsFunc(t.Deps, func(dep int) bool { return g.Task(dep).Partial })
	if g.set(t, end.State); t.breaksLane() && g.Lanes[t.Source].Broken == 0 {
		g.Lanes[t.Source].Broken = t.ID
	}
}
