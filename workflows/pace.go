package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// Bounds on what one workflow task may send, which Temporal caps at 4 MB.
const (
	sendBytes  = 1 << 20
	sendLocals = 32
)

// How far a history grows before the run tries to continue as new, and before it
// must. Temporal ends one at 51,200 events or 50 MB. A sub-agent cannot be carried
// over, so it is stopped while there is still room to do so.
const (
	softEvents, softBytes = 4000, 8 << 20
	hardEvents, hardBytes = 30_000, 24 << 20
	fullEvents, fullBytes = 45_000, 42 << 20
)

// Temporal also refuses signals after a history's 10,000th.
const manySignals, fullSignals = 5000, 9000

// pace keeps a run within Temporal's limits.
type pace struct {
	*scope
	// draining stops new work, so that the history can end with nothing in flight.
	draining bool
	// urgent says that it can no longer be put off.
	urgent bool
	// timing and overdue follow the wait for the calls in flight, and evicted says that the sub-agents were stopped.
	timing, overdue, evicted bool
	// offEvents and offBytes are how far the history had grown when its end was last put off.
	offEvents, offBytes int
	// startEvents and startBytes are what it took to load the state.
	startEvents, startBytes int
	// signals counts those received, children the sub-agents that run, and
	// promised the bytes of large calls begun.
	signals, children, promised int

	tally   tally
	resting bool
}

// tally is what the workflow task that began at a history's length has sent.
type tally struct{ events, bytes, locals int }

func (p *pace) sent() *tally {
	if events := p.info.GetCurrentHistoryLength(); events != p.tally.events {
		p.tally = tally{events: events}
	}
	return &p.tally
}

// full reports whether this workflow task should start no more calls.
func (p *pace) full() bool { return p.sent().bytes >= sendBytes }

// rest brings on the next workflow task, with one timer for all who wait for it.
func (p *pace) rest() {
	if p.resting {
		return
	}
	p.resting = true
	p.spawn(p.lasting, func(ctx workflow.Context) {
		_ = workflow.Sleep(ctx, time.Millisecond) // ctx is never cancelled
		p.tally.bytes, p.resting = 0, false
	})
}

// makeRoom waits for a workflow task that can carry a large payload, and counts it there.
func (p *pace) makeRoom(ctx workflow.Context, bytes int) (err error) {
	crowded := func() bool { return p.sent().bytes > 0 && p.sent().bytes+bytes > 2*sendBytes }
	if p.version >= protocol.VersionSharedRest {
		for err == nil && (p.resting || crowded()) {
			p.rest()
			err = workflow.Await(ctx, func() bool { return !p.resting })
		}
	} else if crowded() {
		for err == nil && p.sent().bytes > 0 {
			err = workflow.Sleep(ctx, time.Millisecond)
		}
	}
	p.sent().bytes += bytes
	return err
}

// promise counts bytes that are about to enter the history.
func (p *pace) promise(bytes int) {
	if p.version >= protocol.VersionSteady {
		_, p.promised = p.grown()
	}
	p.promised += bytes
	p.checkHistory()
}

// grown is what this history has added to its start.
func (p *pace) grown() (events, bytes int) {
	return p.info.GetCurrentHistoryLength() - p.startEvents, max(p.info.GetCurrentHistorySize()-p.startBytes, p.promised)
}

// checkHistory begins draining when the history is long.
func (p *pace) checkHistory() {
	events, bytes := p.grown()
	due := p.children == 0 && (events-p.offEvents >= softEvents || bytes-p.offBytes >= softBytes)
	p.urgent = events >= hardEvents || bytes >= hardBytes || p.signals >= manySignals
	p.draining = p.draining || due || p.urgent
	if p.version < protocol.VersionSteady && p.crammed() {
		p.fail(plait.CodeInternalError, "the run's Temporal history is nearly full, and it cannot start a new one while a sub-agent runs; give its sub-agents less to do or to ask")
	}
}

// putOff lets work go on, until the history has grown as much again.
func (p *pace) putOff() {
	p.offEvents, p.offBytes = p.grown()
	p.draining, p.timing, p.overdue = false, false, false
}

// crammed reports whether sub-agents hold open a history that is nearly full.
func (p *pace) crammed() bool {
	return p.children > 0 && (p.info.GetCurrentHistoryLength() >= fullEvents || p.info.GetCurrentHistorySize() >= fullBytes || p.signals >= fullSignals)
}
