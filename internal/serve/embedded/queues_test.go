package embedded

import (
	"context"
	"os"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func serve(t *testing.T, link *Link, queue string) func() {
	t.Helper()
	release, err := link.Serve(queue)
	require.NoError(t, err)
	return release
}

func TestQueues(t *testing.T) {
	state := newState(t)
	link := join(t, Options{State: state})

	t.Run("are served until the last worker leaves", func(t *testing.T) {
		for _, queue := range []string{"plait", "", "../a/b", "日本\x00", strings.Repeat("long", 500)} {
			assert.False(t, link.Served(queue))
			first, second := serve(t, link, queue), serve(t, link, queue)
			assert.False(t, link.Served(queue+"x"))
			first()
			first()
			assert.True(t, link.Served(queue))
			second()
			assert.False(t, link.Served(queue))
		}
	})

	t.Run("are released by Close", func(t *testing.T) {
		other := join(t, Options{State: state})
		serve(t, other, "q")
		assert.True(t, link.Served("q"))
		require.NoError(t, other.Close())
		assert.False(t, link.Served("q"))
	})

	t.Run("do not take a probe for a worker", func(t *testing.T) {
		var group sync.WaitGroup
		for range 8 {
			group.Go(func() {
				for range 100 {
					assert.False(t, link.Served("q"))
				}
			})
		}
		group.Wait()
	})

	t.Run("are adopted by one at a time when the worker dies", func(t *testing.T) {
		worker := spawn(t, role{Options: Options{State: state}, Serve: "q"})
		assert.True(t, link.Served("q"))
		var workers atomic.Int32
		workers.Add(1)
		var group sync.WaitGroup
		for range 6 {
			group.Go(func() {
				release, err := link.Adopt(limit(t), "q")
				if assert.NoError(t, err) {
					defer release()
					assert.EqualValues(t, 1, workers.Add(1))
					assert.True(t, link.Served("q"))
					workers.Add(-1)
				}
			})
		}
		brief, cancel := context.WithTimeout(limit(t), 10*often)
		defer cancel()
		_, err := link.Adopt(brief, "q")
		assert.ErrorIs(t, err, context.DeadlineExceeded)
		workers.Add(-1)
		worker.kill()
		group.Wait()
	})

	t.Run("leave no files", func(t *testing.T) {
		spawn(t, role{Options: Options{State: state}, Serve: "killed"}).kill()
		serve(t, link, "next")()
		entries, err := os.ReadDir(link.queues.dir)
		require.NoError(t, err)
		assert.Empty(t, entries)
	})
}
