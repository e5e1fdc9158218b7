package workflows

import (
	"encoding/json"
	"errors"
	"slices"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/retry"
)

// chores runs Plait's own activities.
type chores struct {
	*scope
	pace *pace
	// closeBy is when a run that is ending stops waiting for the store.
	closeBy time.Time
}

// choreRetries carries a chore over a lost worker or a hiccup.
func choreRetries() *temporal.RetryPolicy {
	return &temporal.RetryPolicy{
		InitialInterval: 200 * time.Millisecond, MaximumInterval: 5 * time.Second, MaximumAttempts: 8, NonRetryableErrorTypes: []string{protocol.LackType},
	}
}

func chore(summary string, timeout time.Duration) workflow.ActivityOptions {
	retries := choreRetries()
	retries.MaximumAttempts = 2 + retry.MaxSpared // enough to pass all the pollers of a paused worker
	return workflow.ActivityOptions{Summary: summary, StartToCloseTimeout: timeout, HeartbeatTimeout: protocol.MinHeartbeatTimeout, RetryPolicy: retries}
}

// remote runs a chore as an ordinary activity, for as long as it takes to reach
// a worker that can do it.
func (ch *chores) remote(ctx workflow.Context, options workflow.ActivityOptions, name string, output any, inputs ...any) error {
	for {
		err := receive(ctx, workflow.ExecuteActivity(workflow.WithActivityOptions(ctx, options), name, inputs...), output)
		if lackOf(err) != "" {
			return ch.outwait(ctx, err, func(ctx workflow.Context) error { return insist(ctx, options, name, output, inputs...) })
		}
		if !needsNewer(err) {
			return err
		}
		if err := workflow.Sleep(ctx, time.Minute); err != nil {
			return err
		}
	}
}

// local runs a chore inside the workflow task. That saves a round trip and
// keeps its input, however large, out of history.
func (ch *chores) local(ctx workflow.Context, name, summary string, input, output any) error {
	err := ch.tryLocal(ctx, name, summary, input, output)
	if lackOf(err) == "" {
		return err
	}
	return ch.outwait(ctx, err, func(ctx workflow.Context) error { return ch.insistLocal(ctx, name, summary, input, output) })
}

func (ch *chores) tryLocal(ctx workflow.Context, name, summary string, input, output any) error {
	ch.pace.sent().locals++
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		Summary: summary, StartToCloseTimeout: 5 * time.Minute, RetryPolicy: choreRetries(),
	})
	for {
		err := receive(ctx, workflow.ExecuteLocalActivity(ctx, name, input), output)
		if needsNewer(err) {
			leaveToNewer(err.Error())
		}
		if !temporal.IsCanceledError(err) || ctx.Err() != nil {
			return err
		}
		// Its worker is stopping. The timer leaves the next try to another.
		if err := workflow.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

// compute runs a chore locally, unless this workflow task has had its share.
func (ch *chores) compute(ctx workflow.Context, name, summary string, input, output any) error {
	if ch.pace.sent().locals < sendLocals {
		return ch.local(ctx, name, summary, input, output)
	}
	return ch.remote(ctx, chore(summary, 5*time.Minute), name, output, input)
}

func (ch *chores) save(ctx workflow.Context, input protocol.SaveInput) (protocol.Value, error) {
	var value protocol.Value
	input.Run = ch.Run
	err := ch.local(ctx, protocol.ActivitySave, "store a value", input, &value)
	return value, err
}

// load reads a stored value with ordinary activities, so that no workflow task
// has to carry more than a page.
func (ch *chores) load(ctx workflow.Context, key string) ([]byte, error) {
	values, err := protocol.Fetch([]string{key}, func(input protocol.LoadInput) (page protocol.Page, err error) {
		input.Store = ch.Run.Store
		err = ch.remote(ctx, chore("read a stored value", time.Minute), protocol.ActivityLoad, &page, input)
		return page, err
	})
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

// outgoing reads arguments that must travel inline, and waits for a workflow
// task that has room for them.
func (ch *chores) outgoing(ctx workflow.Context, value protocol.Value) (arguments json.RawMessage, err error) {
	// Stored arguments enter history twice, once as base64. Calls that start
	// together would fill it before it had been seen to grow.
	ch.pace.promise(3 * value.Size)
	if arguments = value.JSON; value.Key != "" {
		if arguments, err = ch.load(ctx, value.Key); err != nil {
			return nil, err
		}
	}
	return arguments, ch.pace.makeRoom(ctx, len(arguments))
}

func pack[T any](ctx workflow.Context, ch *chores, whole T) (protocol.Packed[T], error) {
	data := jsonx.Must(whole)
	if len(data) <= protocol.PackBytes {
		return protocol.Packed[T]{Whole: whole}, nil
	}
	value, err := ch.save(ctx, protocol.SaveInput{Data: data})
	return protocol.Packed[T]{Key: value.Key}, err
}

func unpack[T any](ctx workflow.Context, ch *chores, packed protocol.Packed[T]) (T, error) {
	if packed.Key == "" {
		return packed.Whole, nil
	}
	var whole T
	data, err := ch.load(ctx, packed.Key)
	if err == nil {
		err = json.Unmarshal(data, &whole)
	}
	return whole, err
}

// hook runs the agent's command for an event. Its failure is only a warning.
func (ch *chores) hook(ctx workflow.Context, event protocol.HookEvent, asks ...protocol.Question) {
	if !slices.Contains(ch.Admission.Hooks, event.Event) || ctx.Err() != nil {
		return
	}
	event.RequestID, event.Agent, event.Session = ch.info.WorkflowExecution.ID, ch.Admission.Agent, ch.Run.Session
	shown := new(protocol.Snapshot)
	shown.Put(protocol.FieldInput, 0, ch.Admission.Input)
	putWaiting(shown, asks)
	if event.Event == protocol.HookRunEnd {
		event.Usage = new(ch.budget.Usage)
		ch.putAnswer(shown)
	}
	var warning string
	input := protocol.HookInput{Run: ch.Run, Event: event, Shown: shown}
	options := chore("hook "+event.Event, 2*protocol.HookTimeout)
	options.HeartbeatTimeout = ch.Run.HeartbeatTimeout()
	err := ch.remote(ctx, options, protocol.ActivityHook, &warning, input)
	if err != nil && !temporal.IsCanceledError(err) {
		warning = "the " + event.Event + " hook did not run: " + coded(err).Message
	}
	ch.warn(warning)
}

func needsNewer(err error) bool {
	failure, ok := errors.AsType[*temporal.ApplicationError](err)
	return ok && failure.Type() == protocol.NewerType
}

func coded(err error) *plait.Error {
	var failure plait.Error
	if app, ok := errors.AsType[*temporal.ApplicationError](err); ok && protocol.HasCode(app.Type()) && app.Details(&failure) == nil {
		return &failure
	}
	return &plait.Error{Code: plait.CodeInternalError, Message: err.Error() + "; see the worker's log"}
}
