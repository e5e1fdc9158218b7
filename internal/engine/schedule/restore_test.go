package schedule

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait"
)

func TestARestoredFailureHoldsBackOnlyTheWritesAfterIt(t *testing.T) {
	g := &Graph{Concurrency: 8}
	write := func(id int) Node { return Node{ID: id, Tool: "put", Source: "a"} }
	g.Add(write(1))
	g.Restore(write(2), Ending{State: plait.TaskCompleted})
	g.Add(write(3))
	g.Restore(write(4), Ending{State: plait.TaskFailed})
	g.Add(write(5))
	g.Accept()
	var ran []int
	for work, ok := g.Next(); ok; work, ok = g.Next() {
		if work.Action == Prepare {
			assert.Empty(t, g.Chores, "a restored write lets none overtake another")
			g.Expand(work.Key.ID, []int{0}, false, false)
		} else {
			ran = append(ran, work.Key.ID)
			g.Done(work.Key, true)
		}
	}
	assert.Equal(t, []int{1, 3}, ran)
	assert.True(t, g.Finished())
	assert.Equal(t, WriteFailed, g.Task(5).Why)
}

func TestARestoredSkipIsAsHarmlessAsItsCause(t *testing.T) {
	g := new(Graph)
	g.Restore(Node{ID: 1}, Ending{State: plait.TaskSkipped, Unneeded: true})
	g.Restore(Node{ID: 2, Deps: []int{1}}, Ending{State: plait.TaskSkipped})
	g.Restore(Node{ID: 3, Read: true}, Ending{State: plait.TaskFailed})
	g.Restore(Node{ID: 4, Deps: []int{3}}, Ending{State: plait.TaskSkipped})
	assert.Equal(t, []bool{true, false}, []bool{g.Task(2).Succeeded(), g.Task(4).Succeeded()})
}
