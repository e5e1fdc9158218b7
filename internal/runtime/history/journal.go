package history

import (
	"context"
	"time"

	enumspb "go.temporal.io/api/enums/v1"

	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// Journal reads the first of a run's events after a cursor, also once the run has
// ended. Unlike the rest of this package it needs a worker, to replay the history
// that has them.
func (r Reader) Journal(ctx context.Context, id string, after int) (journal.Page, error) {
	read := func(execution string) (page journal.Page, err error) {
		value, err := r.Client.QueryWorkflow(ctx, id, execution, protocol.QueryJournal, after)
		if err == nil {
			err = value.Get(&page)
		}
		return page, err
	}
	page, err := read(r.ExecutionOf(id))
	if err != nil || page.Earlier == "" {
		return page, err
	}
	earlier, err := read(page.Earlier)
	if IsNotFound(err) { // a long run can outlive the retention of its first histories
		return r.Journal(ctx, id, page.Through)
	}
	return journal.Page{Events: earlier.Events, Last: page.Last, Said: page.Said}, err
}

// catchUp is how long Changes reads on before it waits for its signal to be taken.
const catchUp = 20 * time.Millisecond

// Changes signals whenever a run's journal may have grown, which is after each
// workflow task. It waits in the server's long poll of history, so an idle run costs
// no query. While a signal is not taken it stops polling, as each poll holds up a busy
// run's next commit. The channel is closed when the run or ctx ends, or the poll fails.
func (r Reader) Changes(ctx context.Context, id string) <-chan struct{} {
	changes := make(chan struct{}, 1)
	var resumed time.Time
	signal := func() {
		select {
		case changes <- struct{}{}:
		default:
			if time.Since(resumed) < catchUp {
				return
			}
			select {
			case changes <- struct{}{}:
			case <-ctx.Done():
			}
			resumed = time.Now()
		}
	}
	follow := func(execution string) (next string) {
		for events := r.Client.GetWorkflowHistory(ctx, id, execution, true, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
			event, err := events.Next()
			if err != nil {
				return ""
			}
			if event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
				signal()
			}
			next = event.GetWorkflowExecutionContinuedAsNewEventAttributes().GetNewExecutionRunId()
		}
		return next
	}
	go func() {
		defer close(changes)
		for next := follow(r.ExecutionOf(id)); next != ""; {
			next = follow(next)
		}
	}()
	return changes
}
