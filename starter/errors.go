package starter

import (
	"context"
	"errors"
	"fmt"

	"go.temporal.io/api/serviceerror"

	"github.com/plait-run/plait/internal/runtime/history"
)

// Test for these with errors.Is. The error that wraps one has the details.
var (
	// ErrNotFound means that Temporal retains no run with an id.
	ErrNotFound = errors.New("there is no such run")
	// ErrRefused means that a run could not apply a command.
	ErrRefused = errors.New("the run refused")
	// ErrBadFilter means that a [Filter] has a value that is not valid.
	ErrBadFilter = errors.New("the filter cannot be used")
	// ErrBadCursor means that a run has no event with the id to go on from.
	ErrBadCursor = errors.New("the run has no such event")
	// ErrNoWorker means that a call needs a worker, and none took it in 20 seconds.
	ErrNoWorker = errors.New("no worker answered")
)

func notFound(id string, err error) error {
	switch {
	case history.IsNotFound(err):
		return fmt.Errorf("%w: %q", ErrNotFound, id)
	case errors.Is(err, history.ErrNotARun):
		return fmt.Errorf("%w: %q: %w", ErrNotFound, id, err)
	}
	return err
}

// gone tells a run that has ended from one that never was, which Temporal reports alike.
func (c *Client) gone(ctx context.Context, id string, err error) error {
	if history.IsNotFound(err) {
		if exists, _ := c.history.Exists(ctx, id); exists {
			return fmt.Errorf("%w: it has ended", ErrRefused)
		}
	}
	return notFound(id, err)
}

// isPassing reports whether a query failed only because its workflow is between tasks.
func isPassing(err error) bool {
	_, notReady := errors.AsType[*serviceerror.WorkflowNotReady](err)
	_, unpolled := errors.AsType[*serviceerror.FailedPrecondition](err)
	return notReady || unpolled
}

// noWorker explains a call that outlasted its own deadline.
func noWorker(ctx, asking context.Context, id string, err error) error {
	_, timedOut := errors.AsType[*serviceerror.DeadlineExceeded](err)
	if ctx.Err() == nil && (asking.Err() != nil || timedOut) {
		return fmt.Errorf("%w for run %s; start one on its task queue: %w", ErrNoWorker, id, err)
	}
	return notFound(id, err)
}
