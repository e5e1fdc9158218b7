package schedule

import (
	"slices"

	"github.com/plait-run/plait"
)

// Watch says that a step of the round looks at whether these tasks failed.
func (g *Graph) Watch(ids []int) {
	for _, id := range ids {
		g.Task(id).Watched = true
	}
}

// Doubt says that one of a write's calls failed but may have taken effect.
func (g *Graph) Doubt(id int) { g.Task(id).Unsure = true }

// skippedInDoubt reports whether a skip goes back to such a write, and so is no more a sign that it did not happen.
func (g *Graph) skippedInDoubt(t *Task) bool {
	return slices.ContainsFunc(t.Deps, func(id int) bool { return g.Task(id).Unsure })
}

// Amend says that a person changed a task or remarked on it, so the plan's finish may no longer be true.
func (g *Graph) Amend(id int) { g.Task(id).Amended = true }

// excused reports whether t is to be skipped only for want of what was excused.
func (g *Graph) excused(t *Task) bool {
	return t.Why != "" && g.Task(t.Culprit).Excused && !slices.ContainsFunc(t.Deps, func(id int) bool {
		return !g.Task(id).Succeeded() && !g.Task(id).Excused && !slices.Contains(t.Met, id)
	})
}

// Expected reports whether the plan provides for the task's failure.
func (t *Task) Expected() bool { return t.Watched && !t.Unsure }

// Succeeded is the opposite of failed($N), for a task that has ended. It is false if
// the task or an element failed, or was left out because something else did.
func (t *Task) Succeeded() bool { return t.State == plait.TaskCompleted && !t.Partial || t.Harmless }

// Failed reports whether any task of the round, or element of one, failed or was amended. A whole
// task is excused if a step with these uses and watches has met its failure.
func (g *Graph) Failed(uses, watches []int) bool {
	met := g.met(uses, watches)
	return g.Fallen != 0 || slices.ContainsFunc(g.Current(), func(t *Task) bool {
		return t.Lost || t.Amended || t.State == plait.TaskFailed && !slices.Contains(met, t.ID)
	})
}

// LeftOut is the first write of the round that a failure kept from running, and
// that a step with these uses and watches knows nothing of, or 0.
func (g *Graph) LeftOut(uses, watches []int) int {
	met := g.met(uses, watches)
	for _, t := range g.Current() {
		if t.State == plait.TaskSkipped && !t.Read && !t.Harmless && !slices.Contains(met, t.ID) {
			return t.ID
		}
	}
	return 0
}

// met lists the failures that a step looks at, or that a step which it depends on did.
func (g *Graph) met(deps, watches []int) (met []int) {
	for _, id := range watches {
		if t := g.Task(id); !t.Succeeded() && !t.Unsure {
			met = append(met, id)
		}
	}
	for _, id := range deps {
		met = append(met, g.Task(id).Met...)
	}
	slices.Sort(met)
	return slices.Compact(met)
}

// brokenBefore is the first write ahead of t that did not succeed and that t has not met, or 0.
func (g *Graph) brokenBefore(t *Task) int {
	if first := g.Lanes[t.Source].Broken; first == 0 || first < t.ID && !slices.Contains(t.Met, first) { // one that was restored may come after t
		return first
	}
	for _, before := range g.Current() {
		if before.ID < t.ID && before.Source == t.Source && before.breaksLane() && !slices.Contains(t.Met, before.ID) {
			return before.ID
		}
	}
	return 0
}

func (t *Task) breaksLane() bool {
	return t.Ordered() && !t.Harmless && !t.Excused && (t.State != plait.TaskCompleted || t.Lost)
}
