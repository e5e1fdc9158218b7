package testsuite

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"sync"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"
	"google.golang.org/protobuf/proto"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/runtime/history"
	"github.com/plait-run/plait/internal/runtime/recording"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/store/blob"
	"github.com/plait-run/plait/internal/sys/atomicfile"
)

// past writes down the histories that the test environment does not keep, as far as
// a fork reads them, and reads them back as a Temporal client would.
type past struct {
	client.Client
	interceptor.WorkerInterceptorBase
	dir string

	mu   sync.Mutex
	open map[string][]*historypb.HistoryEvent
}

func (p *past) path(id string) string { return filepath.Join(p.dir, jsonx.SHA256(id)) }

func (p *past) add(id string, kind enumspb.EventType, event *historypb.HistoryEvent) int64 {
	p.mu.Lock()
	defer p.mu.Unlock()
	event.EventId, event.EventType = int64(len(p.open[id])+1), kind
	p.open[id] = append(p.open[id], event)
	return event.EventId
}

// save keeps the histories of a run and its sub-agents.
func (p *past) save() (err error) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for id, events := range p.open {
		data, _ := proto.Marshal(&historypb.History{Events: events}) // they are well-formed
		err = errors.Join(err, atomicfile.Write(p.path(id), data, 0o600))
	}
	return err
}

func (p *past) sources(setup world.Setup, shelf *blob.Shelf) recording.Sources {
	freezer := recording.Freezer{History: history.NewReader(p, nil), Store: setup.Store, Secrets: setup.World.SecretsOf}
	return recording.Sources{Freezer: freezer, Rollback: setup.Keeper.Rollback, Shelf: shelf}
}

// complete names a fork's agent and model, as the harness must know what to stand in for.
func (p *past) complete(ctx context.Context, request *plait.Request) {
	if request.Fork == nil {
		return
	}
	var was plait.Request
	opening, _ := history.NewReader(p, nil).Opening(ctx, request.Fork.Run, false) // admission refuses a source that cannot be read
	_ = json.Unmarshal(opening.Request, &was)
	request.Agent, request.Model = cmp.Or(request.Agent, was.Agent), cmp.Or(request.Model, was.Model)
}

func payloads(values ...any) *commonpb.Payloads {
	encoded, _ := converter.GetDefaultDataConverter().ToPayloads(values...) // the environment encodes the same
	return encoded
}

func (p *past) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &pastActivity{interceptor.ActivityInboundInterceptorBase{Next: next}, p}
}

type pastActivity struct {
	interceptor.ActivityInboundInterceptorBase
	*past
}

func (p *pastActivity) ExecuteActivity(ctx context.Context, input *interceptor.ExecuteActivityInput) (any, error) {
	info := activity.GetInfo(ctx)
	if info.IsLocalActivity {
		return p.Next.ExecuteActivity(ctx, input)
	}
	id := info.WorkflowExecution.ID
	scheduled := p.add(id, enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED, &historypb.HistoryEvent{Attributes: &historypb.HistoryEvent_ActivityTaskScheduledEventAttributes{
		ActivityTaskScheduledEventAttributes: &historypb.ActivityTaskScheduledEventAttributes{
			ActivityId: info.ActivityID, ActivityType: &commonpb.ActivityType{Name: info.ActivityType.Name}, Input: payloads(input.Args...),
		},
	}})
	result, err := p.Next.ExecuteActivity(ctx, input)
	if err != nil {
		p.add(id, enumspb.EVENT_TYPE_ACTIVITY_TASK_FAILED, &historypb.HistoryEvent{Attributes: &historypb.HistoryEvent_ActivityTaskFailedEventAttributes{
			ActivityTaskFailedEventAttributes: &historypb.ActivityTaskFailedEventAttributes{ScheduledEventId: scheduled, Failure: temporal.GetDefaultFailureConverter().ErrorToFailure(err)},
		}})
	} else {
		p.add(id, enumspb.EVENT_TYPE_ACTIVITY_TASK_COMPLETED, &historypb.HistoryEvent{Attributes: &historypb.HistoryEvent_ActivityTaskCompletedEventAttributes{
			ActivityTaskCompletedEventAttributes: &historypb.ActivityTaskCompletedEventAttributes{ScheduledEventId: scheduled, Result: payloads(result)},
		}})
	}
	return result, err
}

func (p *past) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &pastWorkflow{interceptor.WorkflowInboundInterceptorBase{Next: next}, p}
}

type pastWorkflow struct {
	interceptor.WorkflowInboundInterceptorBase
	*past
}

func (p *pastWorkflow) ExecuteWorkflow(ctx workflow.Context, input *interceptor.ExecuteWorkflowInput) (any, error) {
	info := workflow.GetInfo(ctx)
	id, started := info.WorkflowExecution.ID, &historypb.WorkflowExecutionStartedEventAttributes{WorkflowType: &commonpb.WorkflowType{Name: plait.WorkflowType}, Input: payloads(input.Args...)}
	if parent := info.ParentWorkflowExecution; parent != nil {
		started.ParentWorkflowExecution = &commonpb.WorkflowExecution{WorkflowId: parent.ID}
		p.add(parent.ID, enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_STARTED, &historypb.HistoryEvent{Attributes: &historypb.HistoryEvent_ChildWorkflowExecutionStartedEventAttributes{
			ChildWorkflowExecutionStartedEventAttributes: &historypb.ChildWorkflowExecutionStartedEventAttributes{WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: id}},
		}})
	}
	p.add(id, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED, &historypb.HistoryEvent{
		Attributes: &historypb.HistoryEvent_WorkflowExecutionStartedEventAttributes{WorkflowExecutionStartedEventAttributes: started},
	})
	result, err := p.Next.ExecuteWorkflow(ctx, input)
	ended := payloads(result)
	if failure := temporal.GetDefaultFailureConverter().ErrorToFailure(err); err != nil { // the result is its details
		ended = cmp.Or(failure.GetApplicationFailureInfo().GetDetails(), failure.GetCanceledFailureInfo().GetDetails())
	}
	p.add(id, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED, &historypb.HistoryEvent{Attributes: &historypb.HistoryEvent_WorkflowExecutionCompletedEventAttributes{
		WorkflowExecutionCompletedEventAttributes: &historypb.WorkflowExecutionCompletedEventAttributes{Result: ended},
	}})
	return result, err
}

// DescribeWorkflowExecution describes no run as open.
func (*past) DescribeWorkflowExecution(context.Context, string, string) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	return new(workflowservice.DescribeWorkflowExecutionResponse), nil
}

func (p *past) GetWorkflowHistory(_ context.Context, id, _ string, _ bool, filter enumspb.HistoryEventFilterType) client.HistoryEventIterator {
	var stored historypb.History
	data, err := os.ReadFile(p.path(id))
	if errors.Is(err, fs.ErrNotExist) {
		err = serviceerror.NewNotFound("there is no such run")
	}
	if err = cmp.Or(err, proto.Unmarshal(data, &stored)); err != nil {
		return &events{err: err}
	}
	if filter == enumspb.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT { // an activity may have outlived its run
		stored.Events = slices.DeleteFunc(stored.Events, func(e *historypb.HistoryEvent) bool { return e.GetWorkflowExecutionCompletedEventAttributes() == nil })
	}
	return &events{left: stored.Events}
}

type events struct {
	left []*historypb.HistoryEvent
	err  error
}

func (e *events) HasNext() bool { return len(e.left) > 0 || e.err != nil }

func (e *events) Next() (event *historypb.HistoryEvent, _ error) {
	if e.err == nil {
		event, e.left = e.left[0], e.left[1:]
	}
	return event, e.err
}
