package starter

import (
	"cmp"
	"context"
	"encoding/json"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/history"
)

// Owner names the agent that a run was asked of, which for a sub-agent's run is
// that of its top run. It needs no worker.
func (c *Client) Owner(ctx context.Context, id string) (string, error) {
	if !validID(id, 1000) {
		return "", notFound(id, history.ErrNotARun)
	}
	opening, err := c.history.Opening(ctx, id, false)
	if err == nil && opening.Root != "" && opening.Root != id {
		opening, err = c.history.Opening(ctx, opening.Root, false)
	}
	if err != nil {
		return "", notFound(id, err)
	}
	if opening.Accepted != nil {
		return opening.Accepted.Agent, nil
	}
	var request plait.Request
	_ = json.Unmarshal(opening.Request, &request) // a bad request is its agent's too
	return agentOf(request), nil
}

// agentOf is the agent of a request that has not been accepted. A fork that names none has none yet.
func agentOf(request plait.Request) string {
	if request.Fork != nil {
		return request.Agent
	}
	return cmp.Or(request.Agent, spec.DefaultAgent)
}
