package testsuite

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/interceptor"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	temporaltest "go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/worker"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/activities"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/workflows"
)

// execution is one run on Temporal's test environment.
type execution struct {
	id      string
	request plait.Request
	setup   world.Setup
	onAsk   func(plait.Ask) plait.Decision
	before  func(*temporaltest.TestWorkflowEnvironment)
	// past, if set, keeps the run for its forks.
	past *past
	// paced waits out a model's backoff, which the environment would skip.
	paced bool

	env *temporaltest.TestWorkflowEnvironment
	// interrupted is closed when the caller gives up, and ended once the workflow has.
	interrupted, ended <-chan struct{}
}

func (e *execution) execute(ctx context.Context) (plait.Result, error) {
	var suite temporaltest.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	background, end := context.WithCancel(context.WithoutCancel(ctx))
	e.env, e.interrupted, e.ended, e.setup.Temporal = suite.NewTestWorkflowEnvironment(), ctx.Done(), background.Done(), e

	server := newServerlike()
	defer server.wait()
	defer end()
	if e.onAsk != nil && e.request.Interactive {
		server.onWorkflowTask = (&person{execution: e, seen: map[string]bool{}}).lookSoon
	}
	interceptors := []interceptor.WorkerInterceptor{server}
	if e.past != nil {
		interceptors = []interceptor.WorkerInterceptor{e.past, server}
	}
	e.env.SetWorkerOptions(worker.Options{
		Interceptors: interceptors, BackgroundActivityContext: background, DeadlockDetectionTimeout: time.Minute,
	})
	e.env.SetStartWorkflowOptions(client.StartWorkflowOptions{ID: e.id, TaskQueue: plait.DefaultTaskQueue})
	e.env.SetDetachedChildWait(false).SetTestTimeout(24 * time.Hour) // calls have clocks of their own
	workflows.Register(e.env)
	activities.Register(e.env, e.setup)
	if e.before != nil {
		e.before(e.env)
	}
	stop := func() bool { return false }
	// The cancel handler exists only once the workflow's first task has run.
	server.onStart = func() { stop = context.AfterFunc(ctx, e.env.CancelWorkflow) }
	e.env.ExecuteWorkflow(plait.WorkflowType, e.request, (*protocol.Carry)(nil))
	stop()
	if e.past != nil {
		if err := e.past.save(); err != nil {
			return plait.Result{}, err
		}
	}
	return e.result(background)
}

// result reads the Result from however the workflow ended.
func (e *execution) result(ctx context.Context) (result plait.Result, err error) {
	err = e.env.GetWorkflowError()
	failed, isFailure := errors.AsType[*temporal.ApplicationError](err)
	cancelled, isCancellation := errors.AsType[*temporal.CanceledError](err)
	switch {
	case err == nil:
		err = e.env.GetWorkflowResult(&result)
	case isFailure && failed.HasDetails():
		err = failed.Details(&result)
	case isCancellation && cancelled.HasDetails():
		err = cancelled.Details(&result)
	case temporal.IsTimeoutError(err):
		return e.unanswered(ctx)
	}
	if err != nil || result.Rest == "" {
		return result, err
	}
	var snapshot protocol.Snapshot
	rest, err := e.setup.Store.Read(ctx, protocol.Value{Key: result.Rest})
	if err == nil {
		err = json.Unmarshal(rest, &snapshot)
	}
	if err != nil {
		return result, fmt.Errorf("reading the rest of a large result: %w", err)
	}
	return e.fill(ctx, &snapshot)
}

func (e *execution) fill(ctx context.Context, snapshot *protocol.Snapshot) (plait.Result, error) {
	return snapshot.Fill(func(keys []string) ([][]byte, error) {
		return protocol.Fetch(keys, func(input protocol.LoadInput) (protocol.Page, error) { return e.setup.Store.Page(ctx, input) })
	})
}

// Signal implements world.Temporal. It goes through the environment's own loop,
// as the list of workflows is not safe to read from an activity.
func (e *execution) Signal(ctx context.Context, progress protocol.Progress) error {
	id, sent := activity.GetInfo(ctx).WorkflowExecution.ID, make(chan error, 1)
	if failed := progress.Failed; e.paced && failed != nil && failed.Attempt.Model != "" {
		select {
		case <-time.After(failed.Attempt.ScheduledDelay):
		case <-e.interrupted:
		}
	}
	e.env.RegisterDelayedCallback(func() { sent <- e.env.SignalWorkflowByID(id, protocol.SignalProgress, progress) }, 0)
	select {
	case err := <-sent:
		return err
	case <-e.ended:
		return errors.New("the run has ended")
	}
}

// Heartbeat implements world.Temporal.
func (e *execution) Heartbeat(ctx context.Context) error {
	activity.RecordHeartbeat(ctx)
	return nil
}
