package starter

import (
	"cmp"
	"context"
	"errors"
	"strings"
	"sync"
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
	"github.com/plait-run/plait/internal/engine/journal"
)

// toldRun is a server with one run, which has ended if it has an answer.
type toldRun struct {
	client.Client
	sync.Mutex
	journal journal.Journal
	answer  *string
	trouble error
	calls   int
	history chan *historypb.HistoryEvent
}

func (r *toldRun) DescribeWorkflowExecution(context.Context, string, string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	r.Lock()
	defer r.Unlock()
	r.calls++
	info := &workflowpb.WorkflowExecutionInfo{Type: &commonpb.WorkflowType{Name: plait.WorkflowType}}
	if r.answer == nil {
		info.Status = enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING
	}
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: info}, nil
}

func payloads(value any) *commonpb.Payloads {
	encoded, _ := converter.GetDefaultDataConverter().ToPayloads(value)
	return encoded
}

func (r *toldRun) QueryWorkflow(_ context.Context, _, execution, _ string, args ...any) (converter.EncodedValue, error) {
	r.Lock()
	defer r.Unlock()
	if r.calls++; execution == "expired" {
		return nil, serviceerror.NewNotFound("gone")
	}
	return client.NewValue(payloads(r.journal.Read(args[0].(int)))), r.trouble
}

func (r *toldRun) GetWorkflowHistory(ctx context.Context, _, _ string, _ bool, filter enumspb.HistoryEventFilterType) client.HistoryEventIterator {
	r.Lock()
	defer r.Unlock()
	if filter != enumspb.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT {
		return longPoll{ctx, r.history}
	}
	last := make(chan *historypb.HistoryEvent, 1)
	last <- &historypb.HistoryEvent{
		EventType: enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED,
		Attributes: &historypb.HistoryEvent_WorkflowExecutionCompletedEventAttributes{
			WorkflowExecutionCompletedEventAttributes: &historypb.WorkflowExecutionCompletedEventAttributes{Result: payloads(plait.Result{FinalAnswer: *r.answer})},
		},
	}
	return longPoll{ctx, last}
}

func (r *toldRun) read(ctx context.Context, after int) (events []Event, err error) {
	for event, err := range New(r, Options{}).Events(ctx, "r", after) {
		if err != nil {
			return events, err
		}
		events = append(events, event)
	}
	return events, nil
}

func gist(events []Event) string {
	var words []string
	for _, event := range events {
		words = append(words, cmp.Or(event.Text, string(event.Type)))
	}
	return strings.Join(words, "|")
}

func TestEventsEndWithTheAnswerFromAnyCursor(t *testing.T) {
	for answer, want := range map[string]string{
		"It is":      "task|It is|result",
		"It is here": "task|It is| here|result",
		"It was":     "task|It is|answer_reset|It was|result",
		"":           "task|It is|answer_reset|result",
	} {
		run := &toldRun{answer: &answer, journal: journal.Journal{Earlier: []journal.Volume{{RunID: "expired", Last: 7}}}}
		run.journal.Add(journal.Event{Kind: journal.Task})
		run.journal.Add(journal.Event{Kind: journal.Call})
		run.journal.Say(1, "It is")
		all, err := run.read(t.Context(), 0)
		require.NoError(t, err)
		require.Equal(t, want, gist(all))
		for i, event := range all {
			rest, err := run.read(t.Context(), event.ID)
			require.NoError(t, err)
			require.Equal(t, all[i+1:], append([]Event{}, rest...))
		}
		for _, cursor := range []int{-1, all[len(all)-1].ID + 1} {
			_, err = run.read(t.Context(), cursor)
			require.ErrorIs(t, err, ErrBadCursor)
		}
	}
}

func TestARunWithNoJournalStillGivesItsAnswer(t *testing.T) {
	for _, trouble := range []error{serviceerror.NewQueryFailed("unknown queryType"), serviceerror.NewWorkflowNotReady("closed before it started")} {
		run := &toldRun{answer: new("yes"), trouble: trouble}
		for cursor, want := range map[int]string{0: "yes|result", 2: "result", 3: "", 40: "answer_reset|yes|result"} {
			events, err := run.read(t.Context(), cursor)
			require.NoError(t, err)
			require.Equal(t, want, gist(events))
		}
	}
}

func TestEventsWaitThroughSilenceAndOutages(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		run := &toldRun{history: make(chan *historypb.HistoryEvent)}
		change := func(do func()) {
			run.Lock()
			do()
			run.Unlock()
			time.Sleep(time.Hour)
		}
		task := &historypb.HistoryEvent{EventType: enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED}
		ended := make(chan string)
		go func() {
			events, err := run.read(t.Context(), 0)
			ended <- gist(events) + "|" + cmp.Or(err, errors.New("end")).Error()
		}()
		run.history <- task
		time.Sleep(time.Hour)
		change(func() { require.Equal(t, 2, run.calls, "an idle run costs nothing") })

		change(func() { run.journal.Say(1, "a"); run.trouble = serviceerror.NewFailedPrecondition("no poller") })
		run.history <- task
		time.Sleep(time.Minute)
		change(func() { run.trouble = nil })
		change(func() { close(run.history); run.history = make(chan *historypb.HistoryEvent); run.journal.Say(1, "ab") })
		run.history <- task
		time.Sleep(time.Minute)
		change(func() { run.answer = new("abc"); close(run.history) })
		require.Equal(t, "a|b|c|result|end", <-ended)

		run.trouble = serviceerror.NewFailedPrecondition("no poller")
		_, err := run.read(t.Context(), 0)
		require.ErrorIs(t, err, ErrNoWorker)
	})
}
