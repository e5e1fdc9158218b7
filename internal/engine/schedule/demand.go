package schedule

import "cmp"

// Ready counts, up to limit, the calls that lack only a slot. A task that is
// being prepared or gathered counts as one, as a call is likely to follow.
func (g *Graph) Ready(limit int) int {
	ready := len(g.Chores) + g.Busy
	for _, q := range g.Queues {
		most := min(limit, ready+cmp.Or(q.Cap, q.Running+limit)-q.Running)
		for i := 0; i < len(q.Tasks) && ready < most; i++ {
			if t := g.Task(q.Tasks[i]); t.Ordered() {
				ready++
			} else {
				ready = min(most, ready+len(t.Pending))
			}
		}
	}
	return min(ready, limit)
}
