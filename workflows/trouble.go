package workflows

import (
	"errors"
	"slices"
	"strings"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// closeWait is how long a run that has ended by itself waits for the store, in all.
const closeWait = 2 * time.Minute

// lackOf says why a worker could not do one of Plait's activities, if another may.
func lackOf(err error) string {
	switch failure, ok := errors.AsType[*temporal.ApplicationError](err); {
	case !ok:
	case failure.Type() == protocol.LackType:
		return failure.Message()
	case strings.HasPrefix(failure.Message(), protocol.Undecoded):
		return protocol.CodecFailing
	}
	return ""
}

// receive waits for one of Plait's activities. If this worker cannot decode what it
// gave, the workflow task fails, and Temporal offers that again.
func receive(ctx workflow.Context, activity workflow.Future, output any) error {
	err := activity.Get(ctx, nil)
	if err == nil {
		mustDecode(activity.Get(ctx, output))
	}
	return err
}

func mustDecode(err error) {
	if err != nil {
		panic("this worker cannot decode an activity's result, and leaves the run to one that can: " + err.Error())
	}
}

// stuck notes that a call which has answered is waiting for the store.
func (cs *calls) stuck(news protocol.Progress) {
	if c := cs.running[news.Job]; c != nil && c.executing && news.Lack != "" {
		cs.setLack(&c.Lack, news.Lack)
	}
}

// outwait says that a chore has failed for a lack, while retry goes on with it. It
// returns that failure if the run cannot wait any longer.
func (ch *chores) outwait(ctx workflow.Context, failure error, retry func(workflow.Context) error) error {
	if ch.hurried(ctx) {
		return failure
	}
	lack := lackOf(failure)
	ch.noteLacks(append(ch.choreLacks, lack))
	ch.watchDeadline() // the main loop may not have begun
	waiting, giveUp := workflow.WithCancel(ctx)
	defer giveUp()
	workflow.Go(waiting, func(ctx workflow.Context) {
		if workflow.Await(ctx, func() bool { return ch.ending != nil || ch.cancelWaits(ctx) }) == nil && !ch.hurried(ctx) {
			_, _ = workflow.AwaitWithTimeout(ctx, ch.closeBy.Sub(workflow.Now(ctx)), func() bool { return ch.root.Err() != nil })
		}
		giveUp()
	})
	err := retry(waiting)
	at := slices.Index(ch.choreLacks, lack)
	ch.noteLacks(slices.Delete(ch.choreLacks, at, at+1))
	if temporal.IsCanceledError(err) && ctx.Err() == nil {
		return failure
	}
	return err
}

// noteLacks does not wake a main loop that is handing over, which would start again.
func (ch *chores) noteLacks(lacks []string) {
	ch.choreLacks, ch.untold, ch.changed = lacks, true, ch.changed || !ch.pace.draining
	ch.record(journal.Event{Kind: journal.Notice})
}

// cancelWaits reports whether a cancellation is waiting for the state to be loaded.
func (ch *chores) cancelWaits(ctx workflow.Context) bool {
	return !ch.ready && (ch.root.Err() != nil || ch.cancelSent || workflow.GetSignalChannel(ctx, plait.SignalCancel).Len() > 0)
}

// hurried reports whether the run must end now, store or no store.
func (ch *chores) hurried(ctx workflow.Context) bool {
	if ch.cancelWaits(ctx) {
		ch.cancel("")
	}
	if ch.ending == nil {
		return false
	}
	if ch.closeBy.IsZero() {
		ch.closeBy = workflow.Now(ctx).Add(closeWait)
	}
	return ch.ending.code == plait.CodeCancelled || ch.ending.code == plait.CodeRunTimeout || ch.root.Err() != nil || !workflow.Now(ctx).Before(ch.closeBy)
}

// insist has Temporal offer a chore to one worker after another, which adds nothing to the history.
func insist(ctx workflow.Context, options workflow.ActivityOptions, name string, output any, inputs ...any) error {
	options.RetryPolicy = &temporal.RetryPolicy{InitialInterval: 200 * time.Millisecond, MaximumInterval: 16 * time.Second}
	options.DisableEagerExecution = true
	return receive(ctx, workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), name, inputs...), output)
}

// insistLocal goes on with a local chore. One whose input is too large for the history stays with the workflow's worker.
func (ch *chores) insistLocal(ctx workflow.Context, name, summary string, input, output any) error {
	if size := len(jsonx.Must(input)); size <= protocol.SummaryBytes {
		ch.pace.promise(size)
		if err := ch.pace.makeRoom(ctx, size); err != nil {
			return err
		}
		return insist(ctx, chore(summary, 5*time.Minute), name, output, input)
	}
	for wait := time.Second; ; wait = min(2*wait, 10*time.Minute) {
		if err := workflow.Sleep(ctx, wait); err != nil {
			return err
		}
		if err := ch.tryLocal(ctx, name, summary, input, output); lackOf(err) == "" {
			return err
		}
	}
}
