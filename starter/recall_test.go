package starter

import (
	"context"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/plait-run/plait"
)

// describedRun is an openRun whose history is as long as its journal.
type describedRun struct {
	openRun
	pending *workflowpb.PendingWorkflowTaskInfo
}

func (d *describedRun) DescribeWorkflowExecution(context.Context, string, string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	return &workflowservice.DescribeWorkflowExecutionResponse{PendingWorkflowTask: d.pending, WorkflowExecutionInfo: &workflowpb.WorkflowExecutionInfo{
		Type: &commonpb.WorkflowType{Name: plait.WorkflowType}, Status: enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, HistoryLength: int64(d.last.Load()),
	}}, nil
}

func TestStatusAsksAWorkerOnlyWhenTheRunHasMoved(t *testing.T) {
	run := new(describedRun)
	runs := New(run, Options{})
	look := func(id string, replans, queries int) {
		t.Helper()
		result, err := runs.Showing(Detail{}).Status(t.Context(), id)
		require.NoError(t, err)
		require.Equal(t, replans, result.Replans)
		require.EqualValues(t, queries, run.statuses.Load())
	}
	look("r", 0, 1)
	look("r", 0, 1)
	look("another", 0, 2)
	run.last.Store(3)
	look("r", 3, 3)
	look("r", 3, 3)
	run.pending = new(workflowpb.PendingWorkflowTaskInfo) // a signal may be in the server's buffer
	look("r", 3, 4)
	look("r", 3, 5)
}

// shakyRun is an openRun whose first long poll breaks, and which takes no query until it is ready.
type shakyRun struct {
	openRun
	polls, refusals atomic.Int32
	ready           atomic.Bool
}

func (s *shakyRun) GetWorkflowHistory(ctx context.Context, id, execution string, wait bool, filter enumspb.HistoryEventFilterType) client.HistoryEventIterator {
	if filter == enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT && s.polls.Add(1) == 1 {
		broken := make(chan *historypb.HistoryEvent)
		close(broken)
		return longPoll{ctx, broken}
	}
	return s.openRun.GetWorkflowHistory(ctx, id, execution, wait, filter)
}

func (s *shakyRun) QueryWorkflow(ctx context.Context, id, execution, name string, args ...any) (converter.EncodedValue, error) {
	if !s.ready.Load() {
		s.refusals.Add(1)
		return nil, serviceerror.NewWorkflowNotReady("it has not begun")
	}
	return s.openRun.QueryWorkflow(ctx, id, execution, name, args...)
}

func TestWatchWaitsAgainAfterABrokenPollAndForARunThatHasNotBegun(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run := &shakyRun{openRun: openRun{events: make(chan *historypb.HistoryEvent)}}
		go func() {
			_, _ = New(run, Options{}).Watch(t.Context(), "r", WatchOptions{}, func(plait.Result) {}) // it ends with the test
		}()
		time.Sleep(time.Hour)
		require.EqualValues(t, 1, run.refusals.Load())

		run.ready.Store(true)
		run.events <- &historypb.HistoryEvent{EventType: enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED}
		time.Sleep(time.Hour)
		require.EqualValues(t, 1, run.journals.Load())
		require.EqualValues(t, 1, run.statuses.Load())
	})
}
