package starter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"time"

	"go.temporal.io/api/serviceerror"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"golang.org/x/sync/errgroup"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/history"
)

// Listing is one line of [Client.List].
type Listing struct {
	RequestID string       `json:"request_id"`
	Status    plait.Status `json:"status"`
	// Waiting says that a running run needs a person. A sub-agent's ask counts for its top run.
	Waiting     bool       `json:"waiting,omitempty"`
	FailureCode plait.Code `json:"failure_code,omitempty"`
	Agent       string     `json:"agent"`
	Session     string     `json:"session,omitempty"`
	// Simulated marks a run that sends no write.
	Simulated bool `json:"simulated,omitempty"`
	// Input is the start of the question.
	Input     string    `json:"input"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}

// Standing is the run's status, or [StatusWaiting].
func (l Listing) Standing() plait.Status {
	if l.Waiting {
		return StatusWaiting
	}
	return l.Status
}

// ListOptions configure [Client.List].
type ListOptions struct {
	// Limit is the most runs to return. The default is 20.
	Limit int
}

// List returns the open runs, then the latest to end. It needs no worker.
func (c *Client) List(ctx context.Context, options ListOptions) ([]Listing, error) {
	return c.FindAll(ctx, Filter{Limit: options.Limit})
}

// Page is some of the runs that a [Filter] chooses.
type Page struct {
	Runs []Listing `json:"runs"`
	// Next is the next page's [Filter.After]. Only when it is empty are there no more, even after a short page.
	Next string `json:"next"`
}

const (
	defaultLimit, maxLimit = 20, 1000
	// maxRequests bounds the work for one page, where few of the runs without attributes match.
	maxRequests = 10
	// readers is how many runs are read at once.
	readers = 16
	// glance is how long a worker has to say whether a run without attributes waits.
	glance = 2 * time.Second
)

// Find returns a page of runs: the open ones, then the latest to end. It needs
// no worker, except to tell waiting from running in a run without search attributes.
// If none says in time, that run is found under both, as running.
func (c *Client) Find(ctx context.Context, filter Filter) (Page, error) {
	if err := filter.Check(); err != nil {
		return Page{}, err
	}
	runs, limit := []Listing{}, min(cmp.Or(max(filter.Limit, 0), defaultLimit), maxLimit)
	token, _ := decodeCursor(filter.After) // checked above
	query := filter.query(true)
	for range maxRequests {
		request := &workflowservice.ListWorkflowExecutionsRequest{PageSize: int32(limit - len(runs)), NextPageToken: token, Query: query}
		page, err := c.temporal.ListWorkflow(ctx, request)
		if _, refused := errors.AsType[*serviceerror.InvalidArgument](err); refused && query != filter.query(false) {
			query = filter.query(false) // the namespace lacks the attributes
			continue
		} else if err != nil {
			return Page{}, err
		}
		found, err := c.choose(ctx, filter, page.GetExecutions())
		if err != nil {
			return Page{}, err
		}
		if runs, token = distinct(append(runs, found...)), page.GetNextPageToken(); len(token) == 0 || len(runs) >= limit {
			break
		}
	}
	return Page{runs, encodeCursor(token)}, nil
}

// FindAll is [Client.Find] through as many pages as it takes to reach the filter's Limit.
func (c *Client) FindAll(ctx context.Context, filter Filter) ([]Listing, error) {
	runs, limit := []Listing{}, cmp.Or(max(filter.Limit, 0), defaultLimit)
	for {
		filter.Limit = max(limit-len(runs), min(limit, defaultLimit))
		page, err := c.Find(ctx, filter)
		if err != nil {
			return nil, err
		}
		if runs, filter.After = distinct(append(runs, page.Runs...)), page.Next; page.Next == "" || len(runs) >= limit {
			return runs[:min(len(runs), limit)], nil
		}
	}
}

// distinct keeps the first line of each id, which a reset or a cron schedule repeats.
func distinct(runs []Listing) []Listing {
	seen := map[string]bool{}
	return slices.DeleteFunc(runs, func(run Listing) bool {
		again := seen[run.RequestID]
		seen[run.RequestID] = true
		return again
	})
}

// choose describes Temporal's rows, and keeps those that match.
func (c *Client) choose(ctx context.Context, filter Filter, rows []*workflowpb.WorkflowExecutionInfo) ([]Listing, error) {
	if filter.Top {
		rows = slices.DeleteFunc(rows, isSubAgent)
	}
	runs := make([]Listing, len(rows))
	group, ctx := errgroup.WithContext(ctx)
	group.SetLimit(readers)
	for i, row := range rows {
		group.Go(func() error {
			run, err := c.describe(ctx, filter, row)
			if errors.Is(err, errMayWait) || err == nil && filter.matches(run) {
				runs[i], err = run, nil
			} else if history.IsNotFound(err) || errors.Is(err, history.ErrNotARun) {
				return nil
			}
			return err
		})
	}
	err := group.Wait()
	return slices.DeleteFunc(runs, func(run Listing) bool { return run.RequestID == "" }), err
}

// errMayWait marks a running run that nobody could ask. To leave it out could hide an approval.
var errMayWait = errors.New("the run may wait")

func (c *Client) describe(ctx context.Context, filter Filter, row *workflowpb.WorkflowExecutionInfo) (Listing, error) {
	run := Listing{RequestID: row.GetExecution().GetWorkflowId(), StartedAt: row.GetStartTime().AsTime()}
	top := !isSubAgent(row)
	reader := c.history
	if history.Delayed(row) { // each firing of a cron schedule has a row
		reader = reader.Pin(run.RequestID, row.GetExecution().GetRunId())
	}
	opening, err := reader.Opening(ctx, run.RequestID, false)
	if err != nil {
		return run, err
	} else if opening.Unfired && opening.Previous != "" { // the last firing's row stands for it
		return run, history.ErrNotARun
	}
	if accepted := opening.Accepted; accepted != nil {
		run.Status, run.Agent, run.Input, run.StartedAt = plait.StatusRunning, accepted.Agent, accepted.Question, opening.Run.Started
		if run.Simulated = opening.Run.Simulate; top {
			run.Session = opening.Run.Session
		}
	} else {
		var request plait.Request
		_ = json.Unmarshal(opening.Request, &request) // show what there is of a bad request
		run.Status, run.Agent, run.Session, run.Input = plait.StatusAdmitting, agentOf(request), request.Session, text.Line(request.Input, 300)
	}
	if row.GetCloseTime() != nil {
		run.EndedAt = row.GetCloseTime().AsTime()
	}
	switch status := plait.Status(attribute(row, protocol.AttributeStatus)); {
	case !filter.covers(run):
	case run.EndedAt.IsZero() && status == "" && top && run.Status == plait.StatusRunning && (filter.Status == StatusWaiting || filter.Status == plait.StatusRunning):
		asking, cancel := context.WithTimeout(ctx, glance)
		defer cancel()
		summary, err := c.summary(asking, run.RequestID, "")
		if err != nil {
			return run, cmp.Or(ctx.Err(), errMayWait)
		}
		run.Waiting = len(summary.Waiting) > 0
	case run.EndedAt.IsZero():
		run.Waiting = status == StatusWaiting
	case status.Done():
		run.Status, run.FailureCode = status, plait.Code(attribute(row, protocol.AttributeFailure))
	default:
		var result plait.Result
		result, err = c.history.ResultOf(ctx, run.RequestID, row.GetExecution().GetRunId())
		run.Status, run.FailureCode = result.Status, result.FailureCode
	}
	return run, err
}

// isSubAgent is false for a run that a workflow of the user's started as its child.
func isSubAgent(row *workflowpb.WorkflowExecutionInfo) bool {
	parent := row.GetParentExecution().GetWorkflowId()
	return parent != "" && strings.HasPrefix(row.GetExecution().GetWorkflowId(), protocol.ChildID(parent, "task-"))
}

// attribute is "" if it is not set. No codec applies to search attributes.
func attribute(row *workflowpb.WorkflowExecutionInfo, name string) (value string) {
	_ = json.Unmarshal(row.GetSearchAttributes().GetIndexedFields()[name].GetData(), &value)
	return value
}
