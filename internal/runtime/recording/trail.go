package recording

import (
	"context"
	"errors"
	"fmt"
	"slices"

	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	failurepb "go.temporal.io/api/failure/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/client"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/history"
)

// trail is what a run's histories say that it did.
type trail struct {
	request plait.Request
	parent  *protocol.Parent
	admit   protocol.AdmitOutput
	// memory is that of a run which waited for its session.
	memory protocol.Value
	// jobs are by serial number. latest has each step's last job: any before it was dropped.
	jobs   map[int]*job
	latest map[string]*job
	// foreign lists the calls to other workers' activities, by idempotency key.
	foreign map[string][]*foreignCall
	// children holds the workflow ids of the sub-agents that started.
	children map[string]bool
}

// job is one use of a step.
type job struct {
	serial     int
	activities []scheduled
	outcomes   []protocol.Outcome
}

// scheduled is a step's activity. One of its inputs is set.
type scheduled struct {
	protocol.Try
	plan *protocol.PlanInput
	join *protocol.JoinInput
	task *protocol.TaskInput
}

// activityFor finds the activity that made an attempt.
func (j *job) activityFor(attempt plait.Attempt) (scheduled, bool) {
	for _, activity := range slices.Backward(j.activities) {
		if activity.Ledger.Attempts < attempt.Number {
			return activity, true
		}
	}
	return scheduled{}, false
}

// outcomeOf finds an attempt's outcome. It has none if it died with its worker.
func (j *job) outcomeOf(attempt plait.Attempt) (found protocol.Outcome, ok bool) {
	for _, outcome := range j.outcomes {
		// The workflow renumbers an attempt that reports after it was given up for lost.
		if made := outcome.Attempt; made.Status != "" && made.StartedAt.Equal(attempt.StartedAt) && (!ok || made.Number == attempt.Number) {
			found, ok = outcome, true
		}
	}
	return found, ok
}

type foreignCall struct {
	// position is the call's place among all such calls of the run.
	position int
	// complaint is the message of the error that the activity reported.
	complaint string
}

// tracer reads events into a trail.
type tracer struct {
	history.Reader
	trail
	foreignCalls int
	// awaited has what to do with each open activity's end, by its scheduled event's id.
	awaited map[int64]func(*commonpb.Payloads, *failurepb.Failure) error
}

// trace reads every history of a run, from the first.
func trace(ctx context.Context, reader history.Reader, id string) (*trail, error) {
	t := &tracer{Reader: reader, trail: trail{
		jobs: map[int]*job{}, latest: map[string]*job{}, foreign: map[string][]*foreignCall{}, children: map[string]bool{},
	}}
	executions, err := t.executions(ctx, id)
	if err != nil {
		return nil, err
	}
	for _, execution := range executions {
		t.awaited = map[int64]func(*commonpb.Payloads, *failurepb.Failure) error{}
		for events := t.events(ctx, id, execution); events.HasNext(); {
			event, err := events.Next()
			if err == nil {
				err = t.read(event)
			}
			if err != nil {
				return nil, err
			}
		}
	}
	return &t.trail, nil
}

func (t *tracer) events(ctx context.Context, id, execution string) client.HistoryEventIterator {
	return t.Client.GetWorkflowHistory(ctx, id, execution, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT)
}

// executions lists a run's Temporal run ids in order. The last may be "", for the current one.
func (t *tracer) executions(ctx context.Context, id string) ([]string, error) {
	for executions := []string{t.ExecutionOf(id)}; ; {
		events := t.events(ctx, id, executions[0])
		if !events.HasNext() {
			return nil, errors.New("a history is empty")
		}
		first, err := events.Next()
		if err != nil {
			return nil, err
		}
		started := first.GetWorkflowExecutionStartedEventAttributes()
		before := started.GetContinuedExecutionRunId()
		if before == "" || started.GetCronSchedule() != "" { // the one before is another firing
			return executions, nil
		}
		executions = slices.Insert(executions, 0, before)
	}
}

func (t *tracer) read(event *historypb.HistoryEvent) error {
	switch event.GetEventType() {
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_STARTED:
		return t.started(event.GetWorkflowExecutionStartedEventAttributes())
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_SCHEDULED:
		return t.scheduled(event)
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_COMPLETED:
		completed := event.GetActivityTaskCompletedEventAttributes()
		return t.ended(completed.GetScheduledEventId(), completed.GetResult(), nil)
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_FAILED:
		failed := event.GetActivityTaskFailedEventAttributes()
		return t.ended(failed.GetScheduledEventId(), nil, failed.GetFailure())
	case enumspb.EVENT_TYPE_ACTIVITY_TASK_CANCELED:
		cancelled := event.GetActivityTaskCanceledEventAttributes()
		return t.ended(cancelled.GetScheduledEventId(), cancelled.GetDetails(), nil)
	case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_SIGNALED:
		t.signalled(event.GetWorkflowExecutionSignaledEventAttributes())
	case enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_STARTED:
		t.children[event.GetChildWorkflowExecutionStartedEventAttributes().GetWorkflowExecution().GetWorkflowId()] = true
	}
	return nil
}

func (t *tracer) started(started *historypb.WorkflowExecutionStartedEventAttributes) error {
	if started.GetContinuedExecutionRunId() != "" {
		return nil
	}
	var carry *protocol.Carry
	err := t.Converter.FromPayloads(started.GetInput(), &t.request, &carry)
	if carry != nil && started.GetParentWorkflowExecution() != nil {
		t.parent = carry.Parent
	}
	return err
}

// keyLength is that of an idempotency key, the id of every call to another
// worker's activity. Plait's own activities have shorter ones.
const keyLength = 32

func (t *tracer) scheduled(event *historypb.HistoryEvent) error {
	attributes := event.GetActivityTaskScheduledEventAttributes()
	if len(attributes.GetActivityId()) == keyLength {
		t.scheduledForeign(event.GetEventId(), attributes.GetActivityId())
		return nil
	}
	var activity scheduled
	var input interface{ Header() protocol.Try }
	switch attributes.GetActivityType().GetName() {
	case protocol.ActivityAdmit:
		t.awaited[event.GetEventId()] = func(result *commonpb.Payloads, _ *failurepb.Failure) error {
			return t.Converter.FromPayloads(result, &t.admit)
		}
		return nil
	case protocol.ActivityAwait:
		t.awaited[event.GetEventId()] = func(result *commonpb.Payloads, _ *failurepb.Failure) error {
			return t.Converter.FromPayloads(result, &t.memory)
		}
		return nil
	case protocol.ActivityPlan, protocol.ActivityReplan:
		activity.plan = new(protocol.PlanInput)
		input = activity.plan
	case protocol.ActivityJoin:
		activity.join = new(protocol.JoinInput)
		input = activity.join
	case protocol.ActivityTask:
		activity.task = new(protocol.TaskInput)
		input = activity.task
	default:
		return nil
	}
	if err := t.Converter.FromPayloads(attributes.GetInput(), input); err != nil {
		return fmt.Errorf("event %d: %w", event.GetEventId(), err)
	}
	activity.Try = input.Header()
	j := t.job(activity.Try)
	j.activities = append(j.activities, activity)
	t.awaited[event.GetEventId()] = func(result *commonpb.Payloads, failure *failurepb.Failure) error {
		if info := failure.GetApplicationFailureInfo(); info != nil && info.GetType() != protocol.ErrorType {
			result = info.GetDetails()
		}
		j.outcomes = append(j.outcomes, protocol.Outcome{})
		return t.Converter.FromPayloads(result, &j.outcomes[len(j.outcomes)-1])
	}
	return nil
}

func (t *tracer) job(try protocol.Try) *job {
	j := t.jobs[try.Job]
	if j == nil {
		j = &job{serial: try.Job}
		t.jobs[try.Job] = j
	}
	if last := t.latest[try.Step]; last == nil || last.serial < j.serial {
		t.latest[try.Step] = j
	}
	return j
}

func (t *tracer) scheduledForeign(eventID int64, key string) {
	t.foreignCalls++
	call := &foreignCall{position: t.foreignCalls}
	t.foreign[key] = append(t.foreign[key], call)
	t.awaited[eventID] = func(_ *commonpb.Payloads, failure *failurepb.Failure) error {
		call.complaint = failure.GetMessage()
		return nil
	}
}

func (t *tracer) ended(scheduledID int64, result *commonpb.Payloads, failure *failurepb.Failure) error {
	if end := t.awaited[scheduledID]; end != nil {
		return end(result, failure)
	}
	return nil
}

// signalled keeps the outcome of an attempt that Temporal retried, which leaves no other trace.
func (t *tracer) signalled(signal *historypb.WorkflowExecutionSignaledEventAttributes) {
	var progress protocol.Progress
	if signal.GetSignalName() != protocol.SignalProgress || t.Converter.FromPayloads(signal.GetInput(), &progress) != nil {
		return // the workflow also passes over a signal that it cannot read
	}
	if j := t.jobs[progress.Job]; j != nil && progress.Failed != nil {
		j.outcomes = append(j.outcomes, *progress.Failed)
	}
}
