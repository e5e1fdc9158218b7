package history

import (
	"context"

	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
)

// Found is the execution that an id stands for.
type Found struct {
	// Reader reads that execution, if it is not the id's current one.
	Reader
	*workflowservice.DescribeWorkflowExecutionResponse
	// Unfired means that it is a cron schedule's, and none of its firings can be read yet.
	Unfired bool
}

// Find describes an id's current execution. Between the firings of a cron schedule
// that is the next, which has nothing to say yet, so Find gives the last one instead.
func (r Reader) Find(ctx context.Context, id string) (Found, error) {
	described, err := r.Client.DescribeWorkflowExecution(ctx, id, r.ExecutionOf(id))
	found := Found{Reader: r, DescribeWorkflowExecutionResponse: described}
	if err != nil || !Delayed(described.GetWorkflowExecutionInfo()) {
		return found, err
	}
	opening, err := r.Opening(ctx, id, false)
	if found.Unfired = opening.Unfired; err != nil || !opening.Unfired || opening.Previous == "" {
		return found, err
	}
	last := r.Pin(id, opening.Previous)
	if described, err = r.Client.DescribeWorkflowExecution(ctx, id, opening.Previous); IsNotFound(err) {
		return found, nil
	}
	return Found{Reader: last, DescribeWorkflowExecutionResponse: described}, err
}

// Delayed reports whether an execution was made ahead of its time, as a firing is.
func Delayed(info *workflowpb.WorkflowExecutionInfo) bool {
	return info.GetExecutionTime().AsTime().After(info.GetStartTime().AsTime())
}

// undisguised is the real end of a firing. To a client that asks for the closing event
// alone, the server shows it as a continue-as-new, though one with no workflow type.
func undisguised(event *historypb.HistoryEvent) *historypb.HistoryEvent {
	shown := event.GetWorkflowExecutionContinuedAsNewEventAttributes()
	switch failure := shown.GetFailure(); { //nolint:staticcheck // the server still sets it in this form of the event
	case shown == nil || shown.GetWorkflowType() != nil:
		return event
	case failure.GetTimeoutFailureInfo() != nil:
		return &historypb.HistoryEvent{EventType: enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_TIMED_OUT}
	case failure != nil:
		return &historypb.HistoryEvent{EventType: enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_FAILED, Attributes: &historypb.HistoryEvent_WorkflowExecutionFailedEventAttributes{
			WorkflowExecutionFailedEventAttributes: &historypb.WorkflowExecutionFailedEventAttributes{Failure: failure},
		}}
	default:
		return &historypb.HistoryEvent{EventType: enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED, Attributes: &historypb.HistoryEvent_WorkflowExecutionCompletedEventAttributes{
			WorkflowExecutionCompletedEventAttributes: &historypb.WorkflowExecutionCompletedEventAttributes{Result: shown.GetLastCompletionResult()},
		}}
	}
}

// Pin returns a Reader for which an id stands for one of its executions.
func (r Reader) Pin(id, execution string) Reader {
	r.pinned, r.execution = id, execution
	return r
}

// ExecutionOf is the run id that an id is pinned to, or "" for its current one.
func (r Reader) ExecutionOf(id string) string {
	if id != r.pinned {
		return ""
	}
	return r.execution
}
