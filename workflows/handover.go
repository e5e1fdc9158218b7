package workflows

import (
	"time"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// A history can end only with nothing in flight. So that a slow call holds up no
// other, a hand-over waits for drainWait and is then put off. When the history is
// too long for that, reads and model calls are cut off, to begin again in the next.
const drainWait = 2 * time.Second

// makeWay deals with the calls that a hand-over is waiting for.
func (r *run) makeWay() {
	p := r.pace
	switch {
	case r.version < protocol.VersionSteady || !p.draining || r.active == 0 || r.ending != nil:
	case !p.timing:
		p.timing = true
		workflow.Go(r.work, func(ctx workflow.Context) {
			if workflow.NewTimerWithOptions(ctx, drainWait, workflow.TimerOptions{Summary: "wait for calls in flight"}).Get(ctx, nil) == nil {
				p.overdue, r.changed = true, true
			}
		})
	case !p.overdue:
	case !p.urgent:
		p.putOff()
	default:
		r.calls.cutOff()
	}
	if p.crammed() && r.version >= protocol.VersionSteady && !p.evicted {
		p.evicted = true
		r.evict()
	}
}

// cutOff frees the history of its calls, once that is all that it waits for.
func (cs *calls) cutOff() {
	open := cs.inOrder()
	for _, c := range open {
		if cs.running[c.Serial] != nil && !c.movable {
			return
		}
	}
	for _, c := range open {
		c.Moved = c.Moved || c.movable
		c.movable = false
	}
}

// await waits for a call's activity, and reports false if the call has left it for
// the next history. That costs no budget. An attempt is cut short once at most, so
// a slow call does get to finish; after that the call leaves only between attempts.
func (cs *calls) await(ctx workflow.Context, c *call, activity workflow.Future) bool {
	if cs.version < protocol.VersionSteady || c.Once {
		return true
	}
	ctx, _ = workflow.NewDisconnectedContext(ctx) // a cancelled activity is waited for too
	movable := !c.Moved && cs.repeatable(c)
	c.movable, cs.changed = movable, cs.changed || cs.pace.urgent
	defer func() { c.movable = false }()
	for {
		booked := c.Ledger.Attempts
		_ = workflow.Await(ctx, func() bool { return activity.IsReady() || c.movable != movable || c.Ledger.Attempts > booked })
		switch {
		case activity.IsReady():
			return true
		case c.movable != movable:
			return false
		case cs.pace.urgent:
			c.NotBefore = workflow.Now(ctx).Add(c.Record.Attempts[len(c.Record.Attempts)-1].ScheduledDelay)
			return false
		}
	}
}

// repeatable reports whether a call changes nothing.
func (cs *calls) repeatable(c *call) bool {
	return c.Role != "" || cs.policy(c).Effect == plait.EffectRead
}

// evict stops the sub-agents, as the signals to and from them have nearly filled the history.
func (r *run) evict() {
	const reason = "its parent's Temporal history is nearly full; give it less to do or to ask"
	for _, c := range r.calls.inOrder() {
		if c.child != nil {
			r.warn("the sub-agent of " + c.Step + " was stopped: " + reason)
			c.child.send(r.lasting, plait.SignalCancel, plait.CancelSignal{Reason: reason})
		}
	}
}
