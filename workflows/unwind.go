package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// unwinding is the ending of a run that first has writes to undo, which can take more than one history.
type unwinding struct {
	Status plait.Status `json:"status"`
	plait.Error
}

// unwind halts a run that is ending and, if it is atomic and has no answer, undoes all
// that stands. It returns the state to continue as new from, if that must come first.
func (r *run) unwind(ctx workflow.Context) *protocol.Carry {
	u := r.dispatcher.undoer
	if !r.Admission.Controls.Atomic || r.ending.status == plait.StatusOK {
		r.halt(ctx)
		return nil
	}
	if r.Unwinding == nil {
		// Sub-agents undo their own writes, which are later than any here.
		_ = workflow.Await(ctx, func() bool { return r.pace.children == 0 && u.busy == 0 }) // ctx is never cancelled
		r.halt(ctx)
		r.Unwinding = &unwinding{r.ending.status, plait.Error{Code: r.ending.code, Message: r.ending.message}}
		u.fall(1)
	}
	for {
		if r.pace.checkHistory(); r.pace.draining && r.active == 0 && r.Undos.Owes() {
			if next := r.handOver(ctx); next != nil {
				return next
			}
		}
		if r.pace.draining = false; !u.advance() {
			return nil
		}
		_ = workflow.Await(ctx, func() bool { return u.busy == 0 })
	}
}

// rollback runs its activity, which deals with files, and then sends the undos that are pending.
func rollback(ctx workflow.Context, activity workflow.Future) (json.RawMessage, error) {
	var output protocol.RollbackOutput
	if err := activity.Get(ctx, &output); err != nil {
		return nil, err
	}
	if len(output.Deeds) == 0 {
		return jsonx.Must(output.Rollback), nil
	}
	r := newRun(newScope(ctx, readVersion(ctx, nil)))
	for i := range output.Deeds {
		r.Undos.Deeds = append(r.Undos.Deeds, &output.Deeds[i])
	}
	r.Undos.Fall(0)
	// The workflow's timeout must not cut an undo off. Repeating the rollback sends the rest.
	until := r.info.WorkflowStartTime.Add(protocol.ServiceTimeout / 2)
	for u := r.dispatcher.undoer; output.Applied && ctx.Err() == nil && workflow.Now(ctx).Before(until) && u.advance(); r.pace.draining = false {
		_ = workflow.Await(r.lasting, func() bool { return u.busy == 0 })
	}
	for _, d := range r.Undos.Fallen() {
		output.Undos = append(output.Undos, d.Shown())
	}
	return jsonx.Must(output.Rollback), nil
}
