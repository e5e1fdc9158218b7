// Package history reads what a run's Temporal history says about it. That takes
// no worker, and gives the same answer for as long as the run is retained.
package history

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
)

// Reader reads histories.
type Reader struct {
	Client    client.Client
	Converter converter.DataConverter

	pinned, execution string
}

// NewReader reads through codec, which may be nil.
func NewReader(c client.Client, codec converter.PayloadCodec) Reader {
	if codec == nil {
		return Reader{Client: c, Converter: converter.GetDefaultDataConverter()}
	}
	return Reader{Client: c, Converter: converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), codec)}
}

// IsNotFound reports whether err means that Temporal has no such run.
func IsNotFound(err error) bool {
	_, ok := errors.AsType[*serviceerror.NotFound](err)
	return ok
}

// IsOpen reports whether a run is open. An execution, if given, is the first
// run id and the firing that it must have, as a workflow id can be used again.
func (r Reader) IsOpen(ctx context.Context, id, execution string) (bool, error) {
	found, err := r.Find(ctx, id)
	if IsNotFound(err) {
		return false, nil
	} else if err != nil {
		return false, err
	}
	info := found.GetWorkflowExecutionInfo()
	first, firing := protocol.CutFiring(execution)
	same := first == "" || info.GetFirstRunId() == "" || info.GetFirstRunId() == first
	open := same && !found.Unfired && info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING
	if !open || firing == "" {
		return open, nil
	}
	opening, err := r.Opening(ctx, id, false)
	return opening.firing == firing, err
}

// Exists reports whether Temporal still retains a run.
func (r Reader) Exists(ctx context.Context, id string) (bool, error) {
	_, err := r.Client.DescribeWorkflowExecution(ctx, id, "")
	if IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// Namespace is the id of the namespace of the activity that ctx belongs to.
func (r Reader) Namespace(ctx context.Context) (string, error) {
	described, err := r.Client.WorkflowService().DescribeNamespace(ctx, &workflowservice.DescribeNamespaceRequest{Namespace: activity.GetInfo(ctx).Namespace})
	return described.GetNamespaceInfo().GetId(), err
}

// Opening is how a run began.
type Opening struct {
	TaskQueue string
	// Request is absent once the run has continued as new.
	Request       json.RawMessage
	RequestDigest string
	// Accepted is nil for a run that was rejected or has not been answered.
	Accepted *protocol.Accepted
	Run      protocol.Run
	// Root is the id of the top run. A top run has it only once it has continued as new.
	Root string
	// Unfired marks a firing of a cron schedule that has not begun. Previous is the run id of the one before.
	Unfired  bool
	Previous string

	firing string
}

// Opening reads a run's start. With wait, it waits for the request to be answered.
func (r Reader) Opening(ctx context.Context, id string, wait bool) (Opening, error) {
	var opening Opening
	for events := r.Client.GetWorkflowHistory(ctx, id, r.ExecutionOf(id), wait, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); opening.Accepted == nil && events.HasNext(); {
		event, err := events.Next()
		if err == nil {
			err = r.open(&opening, event)
		}
		if err != nil {
			return opening, err
		}
	}
	return opening, nil
}

// ErrNotARun means that a workflow id belongs to some other workflow.
var ErrNotARun = errors.New("the id belongs to a workflow that is not a Plait run")

func (r Reader) open(opening *Opening, event *historypb.HistoryEvent) error {
	if started := event.GetWorkflowExecutionStartedEventAttributes(); started != nil {
		if started.GetWorkflowType().GetName() != plait.WorkflowType {
			return ErrNotARun
		}
		var carry *protocol.Carry
		// A request that cannot be decoded is still a request, and admission says what is wrong.
		_ = r.Converter.FromPayloads(started.GetInput(), &opening.Request, &carry)
		opening.TaskQueue, opening.RequestDigest = started.GetTaskQueue().GetName(), spec.RequestDigest(opening.Request)
		if carry != nil && carry.Parent != nil {
			opening.Root = carry.Parent.Run.Root
		} else if carry != nil {
			opening.Root = carry.Run.Root
		}
		if started.GetContinuedExecutionRunId() != "" && carry != nil && carry.Accepted != nil {
			opening.Accepted, opening.Run, opening.RequestDigest = carry.Accepted, carry.Run, carry.Accepted.RequestDigest
		}
		if opening.firing = opening.Run.Firing; started.GetCronSchedule() != "" {
			opening.firing, opening.Unfired, opening.Previous = started.GetOriginalExecutionRunId(), true, started.GetContinuedExecutionRunId()
		}
	}
	if event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_SCHEDULED {
		opening.Unfired = false
	}
	if completed := event.GetActivityTaskCompletedEventAttributes(); completed != nil && opening.Run.Store == "" {
		var output struct {
			Run protocol.Run `json:"run"`
		}
		if err := r.decode(completed.GetResult(), &output); err != nil {
			return err
		}
		opening.Run = output.Run
	}
	if marker := event.GetMarkerRecordedEventAttributes(); marker.GetMarkerName() == "SideEffect" {
		var accepted protocol.Accepted
		// A worker's interceptors may record side effects of their own.
		if r.decode(marker.GetDetails()["data"], &accepted) == nil && accepted.RequestDigest != "" {
			opening.Accepted = &accepted
		}
	}
	return nil
}

func (r Reader) decode(payloads *commonpb.Payloads, target any) error {
	if err := r.Converter.FromPayloads(payloads, target); err != nil {
		return fmt.Errorf("the run's history cannot be read; if its worker has a payload codec, this client needs the same: %w", err)
	}
	return nil
}

// Result waits for a run to end, through any number of histories, and returns
// what Temporal holds of its result.
func (r Reader) Result(ctx context.Context, id string) (plait.Result, error) {
	return r.ResultOf(ctx, id, r.ExecutionOf(id))
}

// ResultOf is Result from one of an id's histories on. A later use of the id does not hold it up.
func (r Reader) ResultOf(ctx context.Context, id, execution string) (plait.Result, error) {
	for {
		events := r.Client.GetWorkflowHistory(ctx, id, execution, true, enumspb.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT)
		if !events.HasNext() {
			return plait.Result{}, fmt.Errorf("run %s has no closing event", id)
		}
		event, err := events.Next()
		if err != nil {
			return plait.Result{}, err
		}
		event = undisguised(event)
		if execution = event.GetWorkflowExecutionContinuedAsNewEventAttributes().GetNewExecutionRunId(); execution == "" {
			return r.closing(id, event)
		}
	}
}

// closing reads the result from a history's last event. A run that Temporal
// ended from outside has none, and gets one that says so.
func (r Reader) closing(id string, event *historypb.HistoryEvent) (plait.Result, error) {
	result := protocol.Blank(id, plait.StatusError)
	result.FailureCode, result.Truncated = plait.CodeInternalError, true
	var payloads *commonpb.Payloads
	switch event.GetEventType() {
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED:
		payloads = event.GetWorkflowExecutionCompletedEventAttributes().GetResult()
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED:
		failure := event.GetWorkflowExecutionFailedEventAttributes().GetFailure()
		payloads, result.Message = failure.GetApplicationFailureInfo().GetDetails(), failure.GetMessage()
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CANCELED:
		payloads = event.GetWorkflowExecutionCanceledEventAttributes().GetDetails()
		result.Status, result.FailureCode, result.Message = plait.StatusCancelled, plait.CodeCancelled, "the run was cancelled"
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TERMINATED:
		result.Status, result.FailureCode = plait.StatusCancelled, plait.CodeCancelled
		result.Message = "the workflow was terminated: " + event.GetWorkflowExecutionTerminatedEventAttributes().GetReason()
	default:
		result.FailureCode, result.Message = plait.CodeRunTimeout, "the workflow's own timeout passed; use controls.timeout_seconds, which keeps the result"
	}
	if len(payloads.GetPayloads()) == 0 {
		return result, nil
	}
	result = plait.Result{}
	err := r.decode(payloads, &result)
	protocol.InferRounds(&result)
	return result, err
}
