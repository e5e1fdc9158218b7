package workflows

import (
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// halt ends the work of a run that is ending.
func (r *run) halt(ctx workflow.Context) {
	if r.active > 0 {
		// It covers a write's grace, and the time it takes for the cancellation to
		// reach the write's worker, or to notice that the worker has died.
		stopWait := protocol.WriteGrace + r.Run.HeartbeatTimeout()
		wait := stopWait
		if r.pace.children > 0 {
			wait += stopWait + protocol.HookTimeout
		}
		_, _ = workflow.AwaitWithTimeout(ctx, wait, func() bool { return r.active == 0 }) // ctx is never cancelled
	}
	if r.ending.termination != plait.TerminationPlannerComplete {
		r.tasks.abandon(ctx)
		r.reviews.withdraw()
		r.tasks.tellUnsent()
	}
}

// close winds the run up, however it ends, and reports it.
func (r *run) close(ctx workflow.Context) (plait.Result, error) {
	r.remember(ctx)
	if r.admitted {
		r.chores.hook(ctx, protocol.HookEvent{Event: protocol.HookRunEnd, Status: r.ending.status, FailureCode: r.ending.code})
	}
	if r.Parent != nil {
		r.uplink.report(ctx, true)
	}
	_ = workflow.Await(ctx, func() bool { return workflow.AllHandlersFinished(ctx) })
	r.inbox.drain(ctx)
	result := r.finalResult(ctx)
	r.view.final = &result
	r.record(journal.Event{Kind: journal.Status, State: string(result.Status)})
	r.view.describe(ctx)
	r.closeIndex(ctx)
	switch result.Status {
	case plait.StatusOK:
		return result, nil
	case plait.StatusCancelled:
		return plait.Result{}, temporal.NewCanceledError(result)
	default:
		return plait.Result{}, temporal.NewNonRetryableApplicationError(result.Message, string(result.FailureCode), nil, result)
	}
}

// finalResult fills in stored values if they fit, or else stores the rest.
func (r *run) finalResult(ctx workflow.Context) plait.Result {
	snapshot := r.view.snapshot(r.ending.status)
	if r.version < protocol.VersionRounds { // the result's size decides whether it is stored
		protocol.ForgetRounds(&snapshot.Result)
	}
	if snapshot.Whole() && protocol.Fits(snapshot.Result) {
		return snapshot.Result
	}
	var result plait.Result
	input := protocol.ReportInput{Run: r.Run, Snapshot: jsonx.Must(snapshot)}
	if err := r.chores.local(ctx, protocol.ActivityReport, "report", input, &result); err != nil {
		snapshot.Result.Warnings = append(snapshot.Result.Warnings, "the full result could not be stored: "+coded(err).Message)
		return snapshot.Summary()
	}
	return result
}
