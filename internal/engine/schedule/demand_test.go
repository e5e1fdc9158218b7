package schedule_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/engine/schedule"
)

func TestReadyCountsTheCallsThatMoreSlotsWouldStart(t *testing.T) {
	var g schedule.Graph
	g.Add(schedule.Node{ID: 1, Tool: "ordered", Source: "a", Loop: true})
	g.Add(schedule.Node{ID: 2, Tool: "capped", Source: "b", Loop: true, Read: true, Cap: 2})
	g.Add(schedule.Node{ID: 3, Tool: "free", Source: "b", Loop: true, Read: true})
	g.Add(schedule.Node{ID: 4, Tool: "free", Source: "b", Read: true, Deps: []int{3}})
	g.Accept()
	require.Equal(t, 3, g.Ready(100))
	for work, ok := g.Next(); ok; work, ok = g.Next() {
		g.Expand(work.Key.ID, []int{1, 2, 3, 4}, false, false)
	}
	require.Equal(t, 5, g.Ready(5))
	for left := 1 + 2 + 4; left >= 0; left-- {
		require.Equal(t, left, g.Ready(100))
		g.Concurrency++
		_, started := g.Next()
		require.Equal(t, left > 0, started)
	}
}
