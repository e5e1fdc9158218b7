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

// How far a history grows before the run continues as new. Temporal ends one
// at 51,200 events or 50 MB. A sub-agent may wait days for a person and cannot
// be carried over, so a run with one holds on for longer, and stops while it
// still has room to wind up.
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

// checkHistory begins draining when the history is long.
func (p *pace) checkHistory() {
	length, size := p.info.GetCurrentHistoryLength(), p.info.GetCurrentHistorySize()
	maxEvents, maxBytes := softEvents, softBytes
	if p.children > 0 {
		maxEvents, maxBytes = hardEvents, hardBytes
	}
	p.draining = p.draining || length-p.startEvents >= maxEvents || max(size-p.startBytes, p.promised) >= maxBytes || p.signals >= manySignals
	if p.children > 0 && (length >= fullEvents || size >= fullBytes || p.signals >= fullSignals) {
		p.fail(plait.CodeInternalError, "the run's Temporal history is nearly full, and it cannot start a new one while a sub-agent runs; give its sub-agents less to do or to ask")
	}
}
