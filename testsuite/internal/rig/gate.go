package rig

import (
	"context"
	"sync"
	"sync/atomic"
	"time"
)

// Gate holds calls until it is opened, so that a test needs no guess at timing.
// It is a [Part] of a reply, and a tool can call [Gate.Wait].
type Gate struct {
	opened   chan struct{}
	once     sync.Once
	arrivals atomic.Int64
}

// NewGate makes a closed gate.
func NewGate() *Gate { return &Gate{opened: make(chan struct{})} }

// Open lets all calls through, now and later.
func (g *Gate) Open() { g.once.Do(func() { close(g.opened) }) }

// Arrivals counts the calls that have come to the gate.
func (g *Gate) Arrivals() int { return int(g.arrivals.Load()) }

// Reached reports whether any call has come to the gate.
func (g *Gate) Reached() bool { return g.Arrivals() > 0 }

// Wait returns when the gate is open or ctx ends.
func (g *Gate) Wait(ctx context.Context) error {
	g.arrivals.Add(1)
	select {
	case <-g.opened:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// Sleep returns after d, or when ctx ends.
func Sleep(ctx context.Context, d time.Duration) error {
	if d <= 0 {
		return ctx.Err()
	}
	select {
	case <-time.After(d):
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}
