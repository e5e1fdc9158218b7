package starter

import (
	"context"
	"errors"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// openRun is a server with one run that never ends. Its result's Replans is its journal's length.
type openRun struct {
	client.Client
	events                   chan *historypb.HistoryEvent
	noJournal                bool
	tasks                    int
	last, journals, statuses atomic.Int32
}

func (o *openRun) QueryWorkflow(_ context.Context, _, _, name string, _ ...any) (converter.EncodedValue, error) {
	var answer any = plait.Result{Status: plait.StatusRunning, Agent: "a", Tasks: make([]plait.Task, o.tasks), Replans: int(o.last.Load())}
	switch {
	case name != protocol.QueryJournal:
		o.statuses.Add(1)
	case o.noJournal:
		return nil, errors.New("unknown queryType")
	default:
		o.journals.Add(1)
		answer = journal.Page{Last: int(o.last.Load())}
	}
	payloads, err := converter.GetDefaultDataConverter().ToPayloads(answer)
	return client.NewValue(payloads), err
}

func (o *openRun) GetWorkflowHistory(ctx context.Context, _, _ string, _ bool, filter enumspb.HistoryEventFilterType) client.HistoryEventIterator {
	if filter == enumspb.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT {
		return longPoll{ctx, nil}
	}
	return longPoll{ctx, o.events}
}

type longPoll struct {
	ctx    context.Context
	events chan *historypb.HistoryEvent
}

func (longPoll) HasNext() bool { return true }

func (l longPoll) Next() (*historypb.HistoryEvent, error) {
	select {
	case event, ok := <-l.events:
		if !ok {
			return nil, errors.New("the poll failed")
		}
		return event, nil
	case <-l.ctx.Done():
		return nil, l.ctx.Err()
	}
}

func TestWatchAsksOnlyWhenTheRunHasChanged(t *testing.T) {
	for _, noJournal := range []bool{false, true} {
		synctest.Test(t, func(t *testing.T) {
			run := &openRun{events: make(chan *historypb.HistoryEvent), noJournal: noJournal, tasks: fewTasks}
			var updates, shown atomic.Int32
			go func() {
				_, _ = New(run, Options{}).Watch(t.Context(), "r", WatchOptions{}, func(now plait.Result) { // it ends with the test
					updates.Add(1)
					shown.Store(int32(now.Replans))
				})
			}()
			task := &historypb.HistoryEvent{EventType: enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED}
			time.Sleep(time.Minute + time.Second/2)
			require.EqualValues(t, 60, updates.Load(), "a view still has its clock to move")
			require.EqualValues(t, 1, run.statuses.Load())
			require.LessOrEqual(t, run.journals.Load(), int32(1))

			run.events <- task
			time.Sleep(time.Minute)
			require.Equal(t, noJournal, run.statuses.Load() == 2, "the journal has not grown")

			run.last.Store(7)
			run.events <- task
			time.Sleep(time.Second)
			require.EqualValues(t, 7, shown.Load())

			close(run.events)
			run.last.Store(8)
			time.Sleep(time.Second)
			require.EqualValues(t, 8, shown.Load(), "with no long poll it polls")
		})
	}
}

func TestWatchLeavesABusyRunsHistoryAloneBetweenUpdates(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run := &openRun{events: make(chan *historypb.HistoryEvent)}
		go func() {
			_, _ = New(run, Options{}).Watch(t.Context(), "r", WatchOptions{}, func(plait.Result) {}) // it ends with the test
		}()
		read := 0
		for range 1000 {
			time.Sleep(10 * time.Millisecond)
			select {
			case run.events <- &historypb.HistoryEvent{EventType: enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED}:
				read++
			default:
			}
		}
		require.Less(t, read, 100)
		require.GreaterOrEqual(t, run.statuses.Load(), int32(9), "each update still looks")
		require.EqualValues(t, 1, run.journals.Load(), "with one query, as the run is small")
	})
}
