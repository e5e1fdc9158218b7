package starter

import (
	"cmp"
	"context"
	"time"

	enumspb "go.temporal.io/api/enums/v1"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/history"
)

// Wait returns a run's whole result once it has ended. A failed or cancelled
// run is a Result too: the error is only for not getting one. If a stored
// value is missing or damaged, the error is a [*plait.Error] with the code
// storage_failed, and the Result, marked as truncated, has all the rest.
func (c *Client) Wait(ctx context.Context, id string) (plait.Result, error) {
	result, err := c.history.Result(ctx, id)
	if err != nil {
		return result, notFound(id, err)
	}
	if result.Rest == "" {
		return result, nil
	}
	values := c.read()
	defer values.close(ctx)
	return values.rest(ctx, result)
}

// Status returns a run's whole result so far. An open run needs a worker to answer.
// Damage to a stored value is reported as by [Client.Wait].
func (c *Client) Status(ctx context.Context, id string) (plait.Result, error) {
	if open, err := c.isOpen(ctx, id); err != nil {
		return plait.Result{}, err
	} else if !open {
		return c.Wait(ctx, id)
	}
	summary, err := c.summary(ctx, id)
	switch {
	case err != nil || !summary.Truncated:
		return summary, err
	case summary.Status.Done():
		return c.Wait(ctx, id)
	}
	snapshot, err := c.snapshot(ctx, id)
	if err != nil || snapshot.Result.Agent == "" { // too large to read whole, or between two histories
		return summary, ctx.Err()
	}
	values := c.read()
	defer values.close(ctx)
	return values.fill(ctx, snapshot)
}

func (c *Client) isOpen(ctx context.Context, id string) (bool, error) {
	description, err := c.temporal.DescribeWorkflowExecution(ctx, id, "")
	if err != nil {
		return false, notFound(id, err)
	}
	info := description.GetWorkflowExecutionInfo()
	if info.GetType().GetName() != plait.WorkflowType {
		return false, notFound(id, history.ErrNotARun)
	}
	return info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, nil
}

// workerWait is how long a query or an Update waits for a worker.
const workerWait = 20 * time.Second

func (c *Client) query(ctx context.Context, id, name string, result any, args ...any) error {
	asking, cancel := context.WithTimeout(ctx, workerWait)
	defer cancel()
	for {
		value, err := c.temporal.QueryWorkflow(asking, id, "", name, args...)
		if err == nil {
			return value.Get(result)
		}
		if !isPassing(err) || asking.Err() != nil {
			return noWorker(ctx, asking, id, err)
		}
		time.Sleep(50 * time.Millisecond)
	}
}

func (c *Client) summary(ctx context.Context, id string) (plait.Result, error) {
	var result plait.Result
	err := c.query(ctx, id, plait.QueryStatus, &result)
	protocol.InferRounds(&result)
	return result, err
}

func (c *Client) snapshot(ctx context.Context, id string) (*protocol.Snapshot, error) {
	var packed []byte
	if err := c.query(ctx, id, protocol.QuerySnapshot, &packed); err != nil {
		return nil, err
	}
	return protocol.DecodeSnapshot(packed)
}

// WatchOptions configure [Client.Watch].
type WatchOptions struct {
	// Interval is the least time between two updates. The default is a second.
	Interval time.Duration
}

// Watch is [Client.Wait] that also calls update, on the caller's goroutine, with
// the result so far. A large result comes to update as a truncated summary.
// While the run stands still no worker is asked, and update gets the same result
// again, so it must not change it.
func (c *Client) Watch(ctx context.Context, id string, options WatchOptions, update func(plait.Result)) (plait.Result, error) {
	following, stop := context.WithCancel(ctx)
	defer stop()
	summaries := make(chan plait.Result)
	go c.follow(following, id, cmp.Or(max(options.Interval, 0), time.Second), summaries)
	var result plait.Result
	ended := make(chan error, 1)
	go func() {
		var err error
		result, err = c.Wait(ctx, id)
		ended <- err
	}()
	for {
		select {
		case summary := <-summaries:
			update(summary)
		case err := <-ended:
			return result, err
		}
	}
}

// follow sends a run's summary at an interval, and fetches it only when the journal has grown.
func (c *Client) follow(ctx context.Context, id string, interval time.Duration, summaries chan<- plait.Result) {
	var summary plait.Result
	changes, cursor, current := c.history.Changes(ctx, id), 0, false
	for wait := interval; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		asked, stirred := time.Now(), !current
		select {
		case <-changes: // once closed it is always ready, and the journal is polled
			stirred = true
		default:
		}
		if stirred {
			asking, cancel := context.WithTimeout(ctx, workerWait)
			page, err := c.history.Journal(asking, id, journal.End)
			cancel()
			if !current || err != nil || page.Last != cursor { // a worker of the first release has no journal
				summary, err = c.summary(ctx, id)
				cursor, current = page.Last, err == nil && (summary.Agent != "" || !summary.Truncated)
			}
		}
		wait = max(interval, min(4*time.Since(asked), 2*time.Second)) // a busy worker is asked less
		if current && !summary.Status.Done() {
			select {
			case summaries <- summary:
			case <-ctx.Done():
			}
		}
	}
}
