package schedule

import "slices"

// joinWrites puts a write of an atomic graph behind the round's last one, whatever its source.
func (g *Graph) joinWrites(t *Task) (ahead []int) {
	if !g.Atomic || t.Read {
		return nil
	}
	if g.LastWrite != 0 {
		ahead = []int{g.LastWrite}
	}
	t.Parallel, g.LastWrite = false, t.ID
	return ahead
}

// Fell says that a write did not succeed, so that an atomic graph's round cannot stand.
func (g *Graph) Fell(id int) {
	if g.Atomic && g.Fallen == 0 {
		g.Fallen = id
	}
}

// holdTogether skips a write of an atomic graph that could only be part of the round's change.
func (g *Graph) holdTogether(t *Task) {
	if !g.Atomic || t.Read || t.Why != "" {
		return
	}
	gaps := func(id int) bool { return g.Task(id).Partial && !g.Task(id).Excused && !slices.Contains(t.Watches, id) }
	if g.Fallen != 0 {
		t.Why, t.Culprit = RoundFell, g.Fallen
	} else if i := slices.IndexFunc(t.Deps, gaps); i >= 0 && t.Loop {
		t.Why, t.Culprit = ListIncomplete, t.Deps[i]
	}
}
