package workflows

import (
	"encoding/json"
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/asks"
	"github.com/plait-run/plait/internal/engine/budget"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/rounds"
)

// stateFormat is the format of the state that passes to the next history. 2 has the
// shape of 1, and stops the first release, which reads no version, from carrying a run on.
const stateFormat = 2

// state is all that survives continue-as-new: the owners' exported fields, as one flat object.
type state struct {
	Format int `json:"version"`
	*scope
	*budget.Budget
	*rounds.Rounds
	*asks.Desk
	*inbox
	*calls
	*tasks
	*bookkeeper
	*reviews
	*dispatcher
	*commands
	*scales
	*pager
}

func (r *run) state() *state {
	format := stateFormat
	if r.version < protocol.VersionSystems {
		format = 1
	}
	return &state{format, r.scope, &r.budget, &r.rounds, &r.desk, r.inbox, r.calls, r.tasks, r.tasks.bookkeeper, r.reviews, r.dispatcher, r.commands, r.dispatcher.scales, r.pager}
}

func continues(info *workflow.Info, carry *protocol.Carry) bool {
	return carry != nil && carry.State != nil && info.ContinuedExecutionRunID != ""
}

// handOver packs the state for the next history. It returns nil if a message
// arrived meanwhile, as the state is then out of date.
func (r *run) handOver(ctx workflow.Context) *protocol.Carry {
	if ended := r.calls.Ended; len(ended) > 0 {
		segment, err := r.chores.save(ctx, protocol.SaveInput{Data: jsonx.Must(ended)})
		if err != nil {
			r.failOn(err)
			return nil
		}
		r.calls.Archive, r.calls.Ended = append(r.calls.Archive, segment.Key), r.calls.Ended[len(ended):]
	}
	_ = workflow.Await(ctx, func() bool { return r.active == 0 && workflow.AllHandlersFinished(ctx) })
	r.changed = false
	if r.version < protocol.VersionRounds { // the state's size decides whether it is stored
		for _, node := range r.tasks.Graph.Tasks {
			r.tasks.ByID[node.ID].Round = 0
		}
	}
	packed, err := pack(ctx, r.chores, jsonx.Must(r.state()))
	r.failOn(err)
	if r.root.Err() != nil {
		r.cancel("")
	}
	r.inbox.drain(ctx)
	if r.changed || r.active > 0 || err != nil || r.ending != nil && r.Unwinding == nil || !workflow.AllHandlersFinished(ctx) {
		return nil
	}
	return &protocol.Carry{
		Version: r.version, State: &packed, Run: r.Run, Accepted: &r.Admission.Accepted, Journal: r.journal.Close(r.info.WorkflowExecution.RunID),
		Started: r.Started, TimeoutSeconds: r.Admission.Controls.TimeoutSeconds,
	}
}

const cronEnded = "this firing grew long and continued as new, which ends a cron schedule; no more will fire, so use a Temporal Schedule"

// resume takes over from the last history. Messages wait until it has.
func (r *run) resume(ctx workflow.Context, carry *protocol.Carry) {
	r.admitted, r.Run, r.journal.Earlier = true, carry.Run, carry.Journal
	r.Started, r.Admission.Controls.TimeoutSeconds = carry.Started, carry.TimeoutSeconds
	loaded := r.state()
	data, err := unpack(ctx, r.chores, *carry.State)
	if err == nil {
		err = json.Unmarshal(data, loaded)
	}
	if loaded.Format > stateFormat { // also when its fields no longer decode
		leaveToNewer(fmt.Sprintf("the run's state has format %d", loaded.Format))
	}
	r.failOn(err)
	if u := r.Unwinding; u != nil {
		r.ending = &ending{status: u.Status, code: u.Code, message: u.Message}
	}
	if r.Parent == nil && r.Run.Firing != "" && !slices.Contains(r.Warnings, cronEnded) {
		r.warn(cronEnded)
	}
	r.configure()
	for _, c := range r.calls.inOrder() {
		r.desk.Enter(c.Step, &c.Case)
	}
	r.reviews.resume()
	r.pace.startEvents, r.pace.startBytes = r.info.GetCurrentHistoryLength(), r.info.GetCurrentHistorySize()
	r.ready = true
}
