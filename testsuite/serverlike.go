package testsuite

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait/internal/engine/protocol"
)

// serverlike makes the test environment act as a server does where a run would
// notice. Left alone, the environment reports an activity as cancelled without
// telling it or waiting for it, so a started write would vanish from the result.
type serverlike struct {
	interceptor.WorkerInterceptorBase
	// onStart and onWorkflowTask follow the top workflow. The second may be nil.
	onStart, onWorkflowTask func()

	// readings counts looks at the clock. Only the environment's loop touches it.
	readings time.Duration

	mu        sync.Mutex
	scheduled int
	// These are by activity id. A resting activity waits to be retried.
	running            map[string]context.CancelCauseFunc
	cancelled, resting map[string]bool
}

func newServerlike() *serverlike {
	return &serverlike{running: map[string]context.CancelCauseFunc{}, cancelled: map[string]bool{}, resting: map[string]bool{}}
}

func isStep(activityType string) bool {
	return slices.Contains([]string{protocol.ActivityPlan, protocol.ActivityReplan, protocol.ActivityTask, protocol.ActivityJoin}, activityType)
}

func (s *serverlike) newID() string {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.scheduled++
	return "step-" + strconv.Itoa(s.scheduled)
}

// interrupt cancels an activity, and reports whether an outcome is worth waiting for.
func (s *serverlike) interrupt(id string) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.cancelled[id] = true
	if cancel := s.running[id]; cancel != nil {
		cancel(temporal.NewCanceledError())
		return true
	}
	return !s.resting[id]
}

// begin gives an attempt a context that interrupt can end.
func (s *serverlike) begin(ctx context.Context, id string) (_ context.Context, done func(error) (cancelled bool)) {
	ctx, cancel := context.WithCancelCause(ctx)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.running[id] = cancel; s.cancelled[id] {
		cancel(temporal.NewCanceledError())
	}
	return ctx, func(err error) bool {
		s.mu.Lock()
		defer s.mu.Unlock()
		failure, failed := errors.AsType[*temporal.ApplicationError](err)
		s.resting[id] = failed && !failure.NonRetryable()
		delete(s.running, id)
		cancel(nil)
		return s.cancelled[id]
	}
}

// wait gives the attempts that outlived the run a moment to stop using its directories.
func (s *serverlike) wait() {
	for range 200 {
		s.mu.Lock()
		running := len(s.running)
		s.mu.Unlock()
		if running == 0 {
			return
		}
		time.Sleep(10 * time.Millisecond)
	}
}

func (s *serverlike) InterceptActivity(_ context.Context, next interceptor.ActivityInboundInterceptor) interceptor.ActivityInboundInterceptor {
	return &activityInbound{interceptor.ActivityInboundInterceptorBase{Next: next}, s}
}

type activityInbound struct {
	interceptor.ActivityInboundInterceptorBase
	server *serverlike
}

func (a *activityInbound) ExecuteActivity(ctx context.Context, input *interceptor.ExecuteActivityInput) (any, error) {
	info := activity.GetInfo(ctx)
	if !isStep(info.ActivityType.Name) {
		return a.Next.ExecuteActivity(ctx, input)
	}
	ctx, done := a.server.begin(ctx, info.ActivityID)
	result, err := a.Next.ExecuteActivity(ctx, input)
	var outcome protocol.Outcome
	// A server does not retry an activity that has been asked to stop.
	if failure, failed := errors.AsType[*temporal.ApplicationError](err); done(err) && failed && !failure.NonRetryable() && failure.Details(&outcome) == nil {
		err = temporal.NewNonRetryableApplicationError(failure.Message(), failure.Type(), nil, outcome)
	}
	// The SDK refuses a cancellation that it did not ask for. The workflow reads
	// the same outcome from a failure.
	if cancelled, ok := errors.AsType[*temporal.CanceledError](err); ok && cancelled.Details(&outcome) == nil {
		err = temporal.NewNonRetryableApplicationError("cancelled", "cancelled", nil, outcome)
	}
	return result, err
}

func (s *serverlike) InterceptWorkflow(_ workflow.Context, next interceptor.WorkflowInboundInterceptor) interceptor.WorkflowInboundInterceptor {
	return &workflowInbound{interceptor.WorkflowInboundInterceptorBase{Next: next}, s}
}

type workflowInbound struct {
	interceptor.WorkflowInboundInterceptorBase
	server *serverlike
}

func (w *workflowInbound) Init(next interceptor.WorkflowOutboundInterceptor) error {
	return w.Next.Init(&workflowOutbound{interceptor.WorkflowOutboundInterceptorBase{Next: next}, w.server})
}

func (w *workflowInbound) ExecuteWorkflow(ctx workflow.Context, input *interceptor.ExecuteWorkflowInput) (any, error) {
	if workflow.GetInfo(ctx).ParentWorkflowExecution != nil {
		return w.Next.ExecuteWorkflow(ctx, input)
	}
	w.server.onStart()
	if notify := w.server.onWorkflowTask; notify != nil {
		workflow.Go(ctx, func(ctx workflow.Context) {
			// A condition is evaluated in every workflow task. It ends with the workflow.
			_ = workflow.Await(ctx, func() bool { notify(); return false })
		})
	}
	return w.Next.ExecuteWorkflow(ctx, input)
}

type workflowOutbound struct {
	interceptor.WorkflowOutboundInterceptorBase
	server *serverlike
}

// Now moves on by a nanosecond each time. The environment's clock stands still
// between timers, and a result lists its calls by when they began.
func (w *workflowOutbound) Now(ctx workflow.Context) time.Time {
	w.server.readings++
	return w.Next.Now(ctx).Add(w.server.readings)
}

func (w *workflowOutbound) ExecuteActivity(ctx workflow.Context, activityType string, args ...any) workflow.Future {
	// No worker can die here, and the environment counts a backoff as silence.
	ctx = workflow.WithHeartbeatTimeout(ctx, 0)
	options := workflow.GetActivityOptions(ctx)
	if !isStep(activityType) || options.ActivityID != "" {
		return w.Next.ExecuteActivity(ctx, activityType, args...)
	}
	options.ActivityID = w.server.newID()
	held, abandon := workflow.NewDisconnectedContext(workflow.WithActivityOptions(ctx, options))
	future := w.Next.ExecuteActivity(held, activityType, args...)
	workflow.Go(ctx, func(ctx workflow.Context) {
		if workflow.Await(ctx, future.IsReady) != nil && !w.server.interrupt(options.ActivityID) {
			abandon()
		}
	})
	return future
}

// ExecuteChildWorkflow spares the environment a cancellation for each sub-agent
// that has long ended, as a thousand of them would block its loop.
func (w *workflowOutbound) ExecuteChildWorkflow(ctx workflow.Context, workflowType string, args ...any) workflow.ChildWorkflowFuture {
	options := workflow.GetChildWorkflowOptions(ctx)
	options.ParentClosePolicy = enumspb.PARENT_CLOSE_POLICY_ABANDON
	return w.Next.ExecuteChildWorkflow(workflow.WithChildOptions(ctx, options), workflowType, args...)
}
