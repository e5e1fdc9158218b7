package workflows

import (
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// stopWait bounds the wait for cancelled work. It covers a write's grace, and
// the time it takes to notice that the write's worker has died.
const stopWait = protocol.WriteGrace + protocol.HeartbeatTimeout

// close winds the run up, however it ends, and reports it.
func (r *run) close(ctx workflow.Context) (plait.Result, error) {
	if r.active > 0 {
		wait := stopWait
		if r.children > 0 {
			wait += stopWait + protocol.HookTimeout
		}
		_, _ = workflow.AwaitWithTimeout(ctx, wait, func() bool { return r.active == 0 }) // ctx is never cancelled
	}
	if r.ending.termination != plait.TerminationPlannerComplete {
		r.abandon(ctx)
	}
	r.remember(ctx)
	if r.admitted {
		r.hook(ctx, protocol.HookEvent{Event: protocol.HookRunEnd, Status: r.ending.status, FailureCode: r.ending.code})
	}
	if r.Parent != nil {
		r.report(ctx)
	}
	_ = workflow.Await(ctx, func() bool { return workflow.AllHandlersFinished(ctx) })
	r.drainSignals(ctx)
	result := r.finalResult(ctx)
	r.final = &result
	r.describe(ctx)
	switch result.Status {
	case plait.StatusOK:
		return result, nil
	case plait.StatusCancelled:
		return plait.Result{}, temporal.NewCanceledError(result)
	default:
		return plait.Result{}, temporal.NewNonRetryableApplicationError(result.Message, string(result.FailureCode), nil, result)
	}
}

// abandon ends the steps that the run stopped around, and keeps what they had.
func (r *run) abandon(ctx workflow.Context) {
	for _, j := range r.openJobs() {
		if j.executing {
			j.executing = false
			outcome := r.lost(j, j.Ledger.Attempts+1)
			r.book(j, outcome)
			j.Code, j.Message = r.explain(j, outcome)
		}
		if j.Code == plait.CodeOutcomeUnknown {
			r.failJob(j)
		} else {
			r.endJob(j, plait.CallCancelled)
		}
		j.dropped = true // so that a late reply changes nothing
	}
	var failed []int
	for _, node := range r.Graph.Tasks[r.Graph.FirstTask:] {
		t := r.Tasks[node.ID]
		if node.State.Done() {
			continue
		}
		if len(t.Elements) > 0 {
			if err := r.gatherList(ctx, t); err != nil {
				r.warn("a loop's partial list was not kept: " + coded(err).Message)
			}
		}
		if node.Lost && r.ending.code == plait.CodeTaskFailed {
			t.failWithElement()
			failed = append(failed, t.ID)
		}
	}
	r.Graph.Cancel(failed...)
}

// remember adds the answer to the session, or undoes a rejected run's claim on it.
func (r *run) remember(ctx workflow.Context) {
	if r.Run.Session == "" || r.Parent != nil || r.Admission.Replay || r.admitted && r.ending.answer.IsZero() {
		return
	}
	input := protocol.RememberInput{Run: r.Run, Question: r.Admission.Input, Answer: r.ending.answer}
	ctx = workflow.WithActivityOptions(ctx, chore("remember the turn", time.Minute))
	if err := workflow.ExecuteActivity(ctx, protocol.ActivityRemember, input).Get(ctx, nil); err != nil {
		r.warn("the session was not updated: " + coded(err).Message)
	}
}

// finalResult fills in stored values if they fit, or else stores the rest.
func (r *run) finalResult(ctx workflow.Context) plait.Result {
	snapshot := r.snapshot(r.ending.status)
	if snapshot.Whole() && protocol.Fits(snapshot.Result) {
		return snapshot.Result
	}
	var result plait.Result
	input := protocol.ReportInput{Run: r.Run, Snapshot: jsonx.Must(snapshot)}
	if err := r.local(ctx, protocol.ActivityReport, "report", input, &result); err != nil {
		snapshot.Result.Warnings = append(snapshot.Result.Warnings, "the full result could not be stored: "+coded(err).Message)
		return snapshot.Summary()
	}
	return result
}
