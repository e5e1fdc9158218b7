package history

import (
	"context"
	"fmt"

	"go.temporal.io/api/workflowservice/v1"

	"github.com/plait-run/plait"
)

// List has the ids of the runs and sub-agents that Temporal retains, perhaps without the very latest.
func (r Reader) List(ctx context.Context) (map[string]bool, error) {
	ids := map[string]bool{}
	request := &workflowservice.ListWorkflowExecutionsRequest{PageSize: 1000, Query: "WorkflowType = '" + plait.WorkflowType + "'"}
	for {
		page, err := r.Client.ListWorkflow(ctx, request)
		if err != nil {
			return nil, err
		}
		for _, info := range page.GetExecutions() {
			ids[info.GetExecution().GetWorkflowId()] = true
		}
		if request.NextPageToken = page.GetNextPageToken(); len(request.NextPageToken) == 0 {
			return ids, nil
		}
	}
}

// AgentOf is the key of the agent that a run was admitted with, or "" if there is none.
func (r Reader) AgentOf(ctx context.Context, id string) (string, error) {
	opening, err := r.Opening(ctx, id, false)
	if err != nil && !IsNotFound(err) {
		return "", fmt.Errorf("run %s: %w", id, err)
	}
	return opening.Run.Agent, nil
}
