package starter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/serviceerror"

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
// Damage to a stored value is reported as by [Client.Wait]. Between the firings of a
// cron schedule, the result is the last one's.
func (c *Client) Status(ctx context.Context, id string) (plait.Result, error) {
	run, err := c.locate(ctx, id)
	switch {
	case err != nil:
		return plait.Result{}, err
	case !run.open:
		return run.Wait(ctx, id)
	case run.unfired:
		result := protocol.Blank(id, plait.StatusAdmitting)
		result.Warnings = []string{"the run has a cron schedule, and waits for it to fire"}
		return result, nil
	}
	summary, err := c.summary(ctx, id, run.mark)
	switch {
	case err != nil || !summary.Truncated:
		return summary, err
	case summary.Status.Done():
		return c.Wait(ctx, id)
	}
	snapshot, err := c.snapshot(ctx, id, run.mark)
	if err != nil || snapshot.Result.Agent == "" { // too large to read whole, or between two histories
		return summary, ctx.Err()
	}
	values := c.read()
	defer values.close(ctx)
	return values.fill(ctx, snapshot)
}

// located is what an id stands for now, and a Client that reads just that.
type located struct {
	*Client
	open, unfired bool
	// mark is the same for as long as the run stands still. It is "" while the run has something to do.
	mark string
}

func (c *Client) locate(ctx context.Context, id string) (located, error) {
	found, err := c.history.Find(ctx, id)
	if err != nil {
		return located{}, notFound(id, err)
	}
	info := found.GetWorkflowExecutionInfo()
	if info.GetType().GetName() != plait.WorkflowType {
		return located{}, notFound(id, history.ErrNotARun)
	}
	run := located{Client: new(*c), open: info.GetStatus() == enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING, unfired: found.Unfired}
	if run.history = found.Reader; found.GetPendingWorkflowTask() == nil {
		run.mark = fmt.Sprint(info.GetExecution().GetRunId(), " ", info.GetHistoryLength())
	}
	return run, nil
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

// keptAnswers bounds the queries whose last answer a Client keeps.
const keptAnswers = 128

type answer struct {
	mark string
	data []byte
}

// recall is a query that goes to a worker only if the run has moved since its last answer.
// So a page or a program may poll a run that waits for days, as Temporal Cloud bills only queries.
func recall[T ~[]byte](ctx context.Context, c *Client, id, name, mark string) (data T, err error) {
	if mark == "" {
		err = c.query(ctx, id, name, &data)
		return data, err
	}
	kept, _ := c.answers.Get(name+" "+id, 1, func() (*atomic.Pointer[answer], error) { return new(atomic.Pointer[answer]), nil })
	if last := kept.Load(); last != nil && last.mark == mark {
		return last.data, nil
	}
	if err = c.query(ctx, id, name, &data); err == nil {
		kept.Store(&answer{mark, data})
	}
	return data, err
}

func (c *Client) summary(ctx context.Context, id, mark string) (result plait.Result, _ error) {
	data, err := recall[json.RawMessage](ctx, c, id, plait.QueryStatus, mark)
	if err == nil {
		err = json.Unmarshal(data, &result)
	}
	protocol.InferRounds(&result)
	return result, err
}

func (c *Client) snapshot(ctx context.Context, id, mark string) (*protocol.Snapshot, error) {
	packed, err := recall[[]byte](ctx, c, id, protocol.QuerySnapshot, mark)
	if err != nil {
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

// fewTasks is the size up to which a summary is as cheap to fetch as the journal's length.
const fewTasks = 100

// follow sends a run's summary at an interval. It fetches that only after a workflow
// task, and a large one only when the journal has grown.
func (c *Client) follow(ctx context.Context, id string, interval time.Duration, summaries chan<- plait.Result) {
	var summary plait.Result
	changes, cursor, current, unready := c.history.Changes(ctx, id), 0, false, false
	for wait := interval; ; {
		select {
		case <-ctx.Done():
			return
		case <-time.After(wait):
		}
		asked, stirred := time.Now(), !current && !unready
		select {
		case _, waits := <-changes:
			if stirred = true; !waits { // the long poll broke
				changes = c.history.Changes(ctx, id)
			}
		default:
		}
		if stirred {
			var page journal.Page
			var err error
			small := current && !summary.Truncated && len(summary.Tasks) < fewTasks
			if !small {
				asking, cancel := context.WithTimeout(ctx, workerWait)
				page, err = c.history.Journal(asking, id, journal.End)
				cancel()
			}
			// A run that is not ready, such as a firing that is not due, has nothing to say until its next workflow task.
			_, unready = errors.AsType[*serviceerror.WorkflowNotReady](err)
			if !unready && (small || !current || err != nil || page.Last != cursor) { // a worker of the first release has no journal
				summary, err = c.summary(ctx, id, "")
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
