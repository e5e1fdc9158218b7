// Package gate is one worker's queue for one provider. It bounds the open
// requests and serves waiters in order of arrival.
//
// A waiter holds an activity slot, so only a few wait in memory. The rest are
// parked: they give up their slot and come back later with the same ticket.
package gate

import (
	"container/list"
	"context"
	"errors"
	"sync"
	"time"
)

const (
	defaultMaxInFlight = 64
	defaultMaxPending  = 10_000
	maxWaiters         = 256
)

// ErrParked tells a caller to come back later with the same ticket.
var ErrParked = errors.New("the provider queue has no room to wait in; come back later")

// Stats is a gate at one moment. Pending counts waiters and parked tickets.
type Stats struct {
	MaxInFlight int  `json:"max_in_flight"`
	MaxPending  int  `json:"max_pending"`
	InFlight    int  `json:"in_flight"`
	Pending     int  `json:"pending"`
	Closed      bool `json:"closed"`
}

// Gate hands out slots. It is safe for concurrent use.
type Gate struct {
	mu          sync.Mutex
	maxInFlight int
	maxPending  int
	inFlight    int
	waiters     list.List // of *waiter, oldest first; empty while a slot is free
	parked      tickets
	closed      bool
}

// A waiter is settled once, under the gate's lock: with a slot, or by Close.
type waiter struct {
	place   *list.Element
	settled chan struct{}
	granted bool
}

// New makes a gate. A limit below 1 takes its default: 64 and 10,000.
func New(maxInFlight, maxPending int) *Gate {
	g := &Gate{}
	g.Resize(maxInFlight, maxPending)
	return g
}

// Resize changes the limits. Requests that are already open keep their slots.
func (g *Gate) Resize(maxInFlight, maxPending int) {
	if maxInFlight < 1 {
		maxInFlight = defaultMaxInFlight
	}
	if maxPending < 1 {
		maxPending = defaultMaxPending
	}
	g.mu.Lock()
	defer g.mu.Unlock()
	g.maxInFlight, g.maxPending = maxInFlight, maxPending
	g.grant()
}

// Acquire waits for a slot, and fails with [ErrParked] or ctx's error. The
// ticket names the call across visits. Calling release again does nothing.
func (g *Gate) Acquire(ctx context.Context, ticket string) (release func(), err error) {
	w, err := g.enter(ctx, ticket)
	if err != nil {
		return nil, err
	}
	select {
	case <-w.settled:
		if !w.granted {
			return nil, ErrParked
		}
		return sync.OnceFunc(func() { g.leave(w) }), nil
	case <-ctx.Done():
		g.leave(w)
		return nil, ctx.Err()
	}
}

func (g *Gate) enter(ctx context.Context, ticket string) (*waiter, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.parked.remove(ticket)
	switch {
	case ctx.Err() != nil:
		return nil, ctx.Err()
	case g.closed:
		return nil, ErrParked
	case g.waiters.Len() >= maxWaiters:
		g.parked.add(ticket, time.Now())
		return nil, ErrParked
	}
	w := &waiter{settled: make(chan struct{})}
	w.place = g.waiters.PushBack(w)
	g.grant()
	return w, nil
}

// leave gives up w's place in the queue, or its slot if it has one by now.
func (g *Gate) leave(w *waiter) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.waiters.Remove(w.place)
	if w.granted {
		g.inFlight--
		g.grant()
	}
}

func (g *Gate) grant() {
	for g.inFlight < g.maxInFlight && g.waiters.Len() > 0 {
		g.inFlight++
		g.settleOldest(true)
	}
}

func (g *Gate) settleOldest(granted bool) {
	w := g.waiters.Remove(g.waiters.Front()).(*waiter)
	w.granted = granted
	close(w.settled)
}

// Busy reports whether so many calls are pending that new runs should be refused.
func (g *Gate) Busy() bool {
	stats := g.Stats()
	return stats.Pending >= stats.MaxPending
}

// Stats describes the gate now.
func (g *Gate) Stats() Stats {
	g.mu.Lock()
	defer g.mu.Unlock()
	return Stats{
		MaxInFlight: g.maxInFlight,
		MaxPending:  g.maxPending,
		InFlight:    g.inFlight,
		Pending:     g.waiters.Len() + g.parked.count(time.Now()),
		Closed:      g.closed,
	}
}

// Forget drops the parked tickets that start with prefix, such as those of a
// run that has ended.
func (g *Gate) Forget(prefix string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.parked.removePrefix(prefix)
}

// Close sends waiters and later callers away with [ErrParked], so that another
// worker can take them. Open requests keep their slots.
func (g *Gate) Close() {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.closed = true
	g.parked.removePrefix("")
	for g.waiters.Len() > 0 {
		g.settleOldest(false)
	}
}
