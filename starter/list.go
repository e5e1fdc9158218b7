package starter

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"time"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/runtime/history"
)

// Listing is one line of [Client.List].
type Listing struct {
	RequestID   string       `json:"request_id"`
	Status      plait.Status `json:"status"`
	FailureCode plait.Code   `json:"failure_code,omitempty"`
	Agent       string       `json:"agent"`
	// Input is the start of the question.
	Input     string    `json:"input"`
	StartedAt time.Time `json:"started_at"`
	EndedAt   time.Time `json:"ended_at,omitzero"`
}

// ListOptions configure [Client.List].
type ListOptions struct {
	// Limit is the most runs to return. The default is 20.
	Limit int
}

// List returns the open runs, then the latest to end. It needs no worker.
func (c *Client) List(ctx context.Context, options ListOptions) ([]Listing, error) {
	listings, limit := []Listing{}, cmp.Or(max(options.Limit, 0), 20)
	request := &workflowservice.ListWorkflowExecutionsRequest{
		PageSize: int32(min(limit, 1000)),
		Query:    "WorkflowType = '" + plait.WorkflowType + "' AND ExecutionStatus != 'ContinuedAsNew'",
	}
	for seen := map[string]bool{}; ; {
		page, err := c.temporal.ListWorkflow(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, info := range page.GetExecutions() {
			id := info.GetExecution().GetWorkflowId()
			if len(listings) >= limit || seen[id] {
				continue
			}
			seen[id] = true
			listing := Listing{RequestID: id, StartedAt: info.GetStartTime().AsTime()}
			if info.GetCloseTime() != nil {
				listing.EndedAt = info.GetCloseTime().AsTime()
			}
			if err := c.describe(ctx, &listing); err == nil {
				listings = append(listings, listing)
			} else if !history.IsNotFound(err) && !errors.Is(err, history.ErrNotARun) {
				return nil, err
			}
		}
		if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 || len(listings) >= limit {
			return listings, nil
		}
	}
}

func (c *Client) describe(ctx context.Context, listing *Listing) error {
	opening, err := c.history.Opening(ctx, listing.RequestID, false)
	if err != nil {
		return err
	}
	if accepted := opening.Accepted; accepted != nil {
		listing.Status, listing.Agent, listing.Input, listing.StartedAt = plait.StatusRunning, accepted.Agent, accepted.Question, opening.Run.Started
	} else {
		var request plait.Request
		_ = json.Unmarshal(opening.Request, &request) // show what there is of a bad request
		listing.Status, listing.Agent, listing.Input = plait.StatusAdmitting, cmp.Or(request.Agent, "default"), text.Line(request.Input, 300)
	}
	if listing.EndedAt.IsZero() {
		return nil
	}
	result, err := c.history.Result(ctx, listing.RequestID)
	listing.Status, listing.FailureCode = result.Status, result.FailureCode
	return err
}
