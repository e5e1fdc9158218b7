package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"
)

// turns lets coroutines through one at a time, in the order in which they joined.
type turns struct {
	line    []int
	tickets int
}

// join returns a ticket, which is never 0 and must be given back with leave.
func (t *turns) join() int {
	t.tickets++
	t.line = append(t.line, t.tickets)
	return t.tickets
}

func (t *turns) await(ctx workflow.Context, ticket int) error {
	return workflow.Await(ctx, func() bool { return t.line[0] == ticket })
}

func (t *turns) leave(ticket int) {
	t.line = slices.DeleteFunc(t.line, func(other int) bool { return other == ticket })
}
