package gate

import (
	"context"
	"fmt"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// caller is one Acquire. Its fields are set once it returns.
type caller struct {
	release func()
	err     error
}

func arrive(ctx context.Context, g *Gate, ticket string) *caller {
	c := &caller{}
	go func() { c.release, c.err = g.Acquire(ctx, ticket) }()
	synctest.Wait()
	return c
}

func crowd(t *testing.T, g *Gate, n int) []*caller {
	var callers []*caller
	for i := range n {
		callers = append(callers, arrive(t.Context(), g, fmt.Sprint("crowd/", i)))
	}
	return callers
}

func TestServesInOrder(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(1, 3)
		callers := crowd(t, g, 4)
		assert.JSONEq(t, `{"max_in_flight":1,"max_pending":3,"in_flight":1,"pending":3,"closed":false}`, string(jsonx.Must(g.Stats())))
		for i, c := range callers {
			assert.Equal(t, i == 0, g.Busy())
			require.NotNil(t, c.release)
			for _, later := range callers[i+1:] {
				require.Nil(t, later.release)
			}
			c.release()
			c.release()
			synctest.Wait()
		}
		assert.Equal(t, Stats{MaxInFlight: 1, MaxPending: 3}, g.Stats())
	})
}

func TestACancelledWaiterLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(1, 9)
		ctx, cancel := context.WithCancel(t.Context())
		first, second, third := arrive(t.Context(), g, "a"), arrive(ctx, g, "b"), arrive(t.Context(), g, "c")
		cancel()
		synctest.Wait()
		assert.ErrorIs(t, second.err, context.Canceled)
		first.release()
		synctest.Wait()
		third.release()
		assert.ErrorIs(t, arrive(ctx, g, "d").err, context.Canceled, "even with a slot free")
	})
}

func TestResize(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(1, 9)
		callers := crowd(t, g, 3)
		g.Resize(2, 9)
		synctest.Wait()
		g.Resize(1, 1)
		callers[1].release()
		assert.Equal(t, Stats{MaxInFlight: 1, MaxPending: 1, InFlight: 1, Pending: 1}, g.Stats())
		g.Resize(0, 0)
		assert.Equal(t, Stats{MaxInFlight: 64, MaxPending: 10_000, InFlight: 2}, g.Stats())
	})
}

func TestParking(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(1, maxWaiters+3)
		callers := crowd(t, g, 1+maxWaiters)
		parked := func() int { return g.Stats().Pending - maxWaiters }
		for _, ticket := range []string{"a/1", "a/1", "b/1", "b/2"} {
			assert.ErrorIs(t, arrive(t.Context(), g, ticket).err, ErrParked)
		}
		assert.Equal(t, 3, parked(), "a ticket counts once")
		assert.True(t, g.Busy())

		time.Sleep(ticketLife - time.Second)
		arrive(t.Context(), g, "b/1")
		arrive(t.Context(), g, "c/1")
		assert.Equal(t, 4, parked())
		time.Sleep(time.Second)
		assert.Equal(t, 2, parked(), "only those that came back live on")
		g.Forget("b/")
		assert.Equal(t, 1, parked())

		callers[0].release()
		assert.NoError(t, arrive(t.Context(), g, "c/1").err)
		assert.Equal(t, 0, parked(), "it now counts as a waiter")
	})
}

func TestClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g := New(1, 9)
		callers := crowd(t, g, 2)
		g.Close()
		g.Close()
		synctest.Wait()
		assert.ErrorIs(t, callers[1].err, ErrParked)
		callers[0].release()
		assert.ErrorIs(t, arrive(t.Context(), g, "late").err, ErrParked)
		assert.Equal(t, Stats{MaxInFlight: 1, MaxPending: 9, Closed: true}, g.Stats())
	})
}

// Whole seconds make grants and cancellations land on the same instant.
func TestNoSlotIsLostOrOverspent(t *testing.T) {
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			seconds := func(n int) time.Duration { return time.Duration(random.IntN(n)) * time.Second }
			g := New(4, 999)
			var open, served atomic.Int32
			var callers sync.WaitGroup
			for i := range 200 {
				start, patience, work := seconds(20), seconds(10), seconds(3)
				callers.Go(func() {
					time.Sleep(start)
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					defer cancel()
					if release, err := g.Acquire(ctx, fmt.Sprint(i)); err == nil {
						assert.LessOrEqual(t, open.Add(1), int32(4))
						time.Sleep(work)
						open.Add(-1)
						served.Add(1)
						release()
					}
				})
			}
			callers.Wait()
			assert.Positive(t, served.Load())
			assert.Equal(t, Stats{MaxInFlight: 4, MaxPending: 999}, g.Stats())
		})
	}
}
