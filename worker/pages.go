package worker

import (
	"context"
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/workflows"
)

// paging is a registry that gives the service workflow a query for stored values.
// A query may read the disk, as nothing of it enters the history or is replayed.
type paging struct {
	workflows.Registry
	store *resolve.Store
}

func (p paging) RegisterWorkflowWithOptions(function any, options workflow.RegisterOptions) {
	if options.Name == protocol.WorkflowService {
		service := function.(func(workflow.Context, string, json.RawMessage) (json.RawMessage, error))
		function = func(ctx workflow.Context, activity string, input json.RawMessage) (json.RawMessage, error) {
			if err := workflow.SetQueryHandler(ctx, protocol.QueryPage, p.page); err != nil {
				return nil, err
			}
			return service(ctx, activity, input)
		}
	}
	p.Registry.RegisterWorkflowWithOptions(function, options)
}

func (p paging) page(input protocol.LoadInput) (protocol.Page, error) {
	return p.store.Page(context.Background(), input)
}
