package workflows

import (
	"encoding/json"
	"errors"
	"time"

	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// Bounds on what one workflow task may send, which Temporal caps at 4 MB.
const (
	burstBytes  = 1 << 20
	burstLocals = 32
)

// burst counts what the current workflow task has sent.
type burst struct {
	events, bytes, locals int
	resting               bool
}

func (r *run) currentBurst() *burst {
	if events := r.info.GetCurrentHistoryLength(); events != r.burst.events {
		r.burst = burst{events: events, resting: r.burst.resting}
	}
	return &r.burst
}

// choreRetries carries Plait's own activities over a lost worker or a hiccup.
func choreRetries() *temporal.RetryPolicy {
	return &temporal.RetryPolicy{InitialInterval: 200 * time.Millisecond, MaximumInterval: 5 * time.Second, MaximumAttempts: 8}
}

func chore(summary string, timeout time.Duration) workflow.ActivityOptions {
	return workflow.ActivityOptions{
		Summary: summary, StartToCloseTimeout: timeout, HeartbeatTimeout: protocol.HeartbeatTimeout, RetryPolicy: choreRetries(),
	}
}

// local runs an activity inside the workflow task. That saves a round trip and
// keeps its input, however large, out of history.
func (r *run) local(ctx workflow.Context, name, summary string, input, output any) error {
	r.currentBurst().locals++
	ctx = workflow.WithLocalActivityOptions(ctx, workflow.LocalActivityOptions{
		Summary: summary, StartToCloseTimeout: 5 * time.Minute, RetryPolicy: choreRetries(),
	})
	for {
		err := workflow.ExecuteLocalActivity(ctx, name, input).Get(ctx, output)
		if !temporal.IsCanceledError(err) || ctx.Err() != nil {
			return err
		}
		// Its worker is stopping. The timer leaves the next try to another.
		if err := workflow.Sleep(ctx, time.Second); err != nil {
			return err
		}
	}
}

// compute runs an activity locally, unless this workflow task has had its share.
func (r *run) compute(ctx workflow.Context, name, summary string, input, output any) error {
	if r.currentBurst().locals < burstLocals {
		return r.local(ctx, name, summary, input, output)
	}
	ctx = workflow.WithActivityOptions(ctx, chore(summary, 5*time.Minute))
	return workflow.ExecuteActivity(ctx, name, input).Get(ctx, output)
}

func (r *run) save(ctx workflow.Context, input protocol.SaveInput) (protocol.Value, error) {
	var value protocol.Value
	input.Run = r.Run
	err := r.local(ctx, protocol.ActivitySave, "store a value", input, &value)
	return value, err
}

// load reads a stored value with ordinary activities, so that no workflow task
// has to carry more than a page.
func (r *run) load(ctx workflow.Context, key string) ([]byte, error) {
	ctx = workflow.WithActivityOptions(ctx, chore("read a stored value", time.Minute))
	values, err := protocol.Fetch([]string{key}, func(input protocol.LoadInput) (page protocol.Page, err error) {
		input.Store = r.Run.Store
		err = workflow.ExecuteActivity(ctx, protocol.ActivityLoad, input).Get(ctx, &page)
		return page, err
	})
	if err != nil {
		return nil, err
	}
	return values[0], nil
}

func (r *run) read(ctx workflow.Context, value protocol.Value) (json.RawMessage, error) {
	if value.Key == "" {
		return value.JSON, nil
	}
	return r.load(ctx, value.Key)
}

func pack[T any](ctx workflow.Context, r *run, whole T) (protocol.Packed[T], error) {
	data := jsonx.Must(whole)
	if len(data) <= protocol.PackBytes {
		return protocol.Packed[T]{Whole: whole}, nil
	}
	value, err := r.save(ctx, protocol.SaveInput{Data: data})
	return protocol.Packed[T]{Key: value.Key}, err
}

func unpack[T any](ctx workflow.Context, r *run, packed protocol.Packed[T]) (T, error) {
	if packed.Key == "" {
		return packed.Whole, nil
	}
	var whole T
	data, err := r.load(ctx, packed.Key)
	if err == nil {
		err = json.Unmarshal(data, &whole)
	}
	return whole, err
}

// inlineLimit is the largest new value to keep in the workflow. It falls once
// the run holds a megabyte, so that history does not grow with results.
func (r *run) inlineLimit() int {
	if r.InlineBytes < 1<<20 {
		return protocol.InlineBytes
	}
	return 200
}

// failOn ends the run because one of Plait's own activities failed. Being
// cancelled is no failure: whoever cancelled has dealt with it.
func (r *run) failOn(err error) {
	if !temporal.IsCanceledError(err) {
		failure := coded(err)
		r.fail(failure.Code, failure.Message)
	}
}

func coded(err error) plait.Error {
	var failure plait.Error
	if app, ok := errors.AsType[*temporal.ApplicationError](err); ok && app.Type() == protocol.ErrorType && app.Details(&failure) == nil {
		return failure
	}
	return plait.Error{Code: plait.CodeInternalError, Message: err.Error() + "; see the worker's log"}
}
