package workflows

import (
	"encoding/json"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// mark is a history's length and size.
type mark struct{ events, bytes int }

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

// checkHistory stops new work when the history is long, so that it can end
// with nothing in flight.
func (r *run) checkHistory() {
	events := r.info.GetCurrentHistoryLength() - r.history.events
	bytes := max(r.info.GetCurrentHistorySize()-r.history.bytes, r.promised)
	if r.children == 0 {
		r.draining = r.draining || events >= softEvents || bytes >= softBytes
	} else {
		r.draining = r.draining || events >= hardEvents || bytes >= hardBytes
	}
	r.draining = r.draining || r.signals >= manySignals
	full := r.info.GetCurrentHistoryLength() >= fullEvents || r.info.GetCurrentHistorySize() >= fullBytes || r.signals >= fullSignals
	if full && r.children > 0 {
		r.fail(plait.CodeInternalError, "the run's Temporal history is nearly full, and it cannot start a new one while a sub-agent runs; give its sub-agents less to do or to ask")
	}
}

// handOver packs the state for the next history. It returns nil if a message
// arrived meanwhile, as the state is then out of date.
func (r *run) handOver(ctx workflow.Context) *protocol.Carry {
	if len(r.Calls) > 0 {
		archived := len(r.Calls)
		segment, err := r.save(ctx, protocol.SaveInput{Data: jsonx.Must(r.Calls)})
		if err != nil {
			r.failOn(err)
			return nil
		}
		r.Archive, r.Calls = append(r.Archive, segment.Key), r.Calls[archived:]
	}
	_ = workflow.Await(ctx, func() bool { return r.active == 0 && workflow.AllHandlersFinished(ctx) })
	r.changed = false
	packed, err := pack(ctx, r, jsonx.Must(&r.state))
	if err != nil {
		r.failOn(err)
	}
	if r.root.Err() != nil {
		r.cancel("")
	}
	r.drainSignals(ctx)
	if r.changed || r.active > 0 || r.ending != nil || !workflow.AllHandlersFinished(ctx) {
		return nil
	}
	return &protocol.Carry{State: &packed, Run: r.Run, Accepted: &r.Admission.Accepted}
}

// resume takes over from the last history. Messages wait until it has.
func (r *run) resume(ctx workflow.Context, carry *protocol.Carry) {
	r.admitted, r.Run = true, carry.Run
	data, err := unpack(ctx, r, *carry.State)
	if err == nil {
		err = json.Unmarshal(data, &r.state)
	}
	if r.Version > stateVersion {
		r.fail(plait.CodeInternalError, fmt.Sprintf("the run's state has format %d; upgrade this worker", r.Version))
	} else if err != nil {
		r.failOn(err)
	}
	r.loadScript()
	r.history = mark{r.info.GetCurrentHistoryLength(), r.info.GetCurrentHistorySize()}
	r.ready = true
}
