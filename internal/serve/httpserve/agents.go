package httpserve

import (
	"context"
	"net/http"
	"slices"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/serve/access"
)

// catalog has the workers' agents. It asks at most once in catalogAge, as each asking is a workflow.
type catalog struct {
	fetch func(context.Context) ([]plait.Agent, error)
	// turn is a lock that a request can stop waiting for.
	turn    chan struct{}
	agents  []plait.Agent
	fetched time.Time
}

const catalogAge = 5 * time.Second

// of lists the agents that a caller sees.
func (c *catalog) of(ctx context.Context, caller access.Caller) ([]plait.Agent, error) {
	ctx, cancel := context.WithTimeout(ctx, temporalWait)
	defer cancel()
	select {
	case c.turn <- struct{}{}:
		defer func() { <-c.turn }()
	case <-ctx.Done():
		return nil, ctx.Err()
	}
	if time.Since(c.fetched) > catalogAge {
		agents, err := c.fetch(ctx)
		if err != nil {
			return nil, err
		}
		c.agents, c.fetched = agents, time.Now()
	}
	return slices.DeleteFunc(slices.Clone(c.agents), func(agent plait.Agent) bool { return !caller.Sees(agent.Name) }), nil
}

type model struct {
	ID          string `json:"id"`
	Object      string `json:"object"`
	Created     int    `json:"created"`
	OwnedBy     string `json:"owned_by"`
	Description string `json:"description,omitempty"`
}

type modelList struct {
	Object string  `json:"object"`
	Data   []model `json:"data"`
}

func (s *server) modelsOf(ctx context.Context, caller access.Caller) ([]model, error) {
	if !caller.Has(access.Run) && !caller.Has(access.Read) {
		return nil, caller.Need(access.Read, "listing agents")
	}
	agents, err := s.catalog.of(ctx, caller)
	models := make([]model, len(agents))
	for i, agent := range agents {
		models[i] = model{ID: agent.Name, Object: "model", OwnedBy: "plait", Description: agent.Description}
	}
	return models, err
}

func (s *server) models(w http.ResponseWriter, r *http.Request, runs access.Runs) error {
	models, err := s.modelsOf(r.Context(), runs.Caller)
	if err == nil {
		reply(w, http.StatusOK, modelList{"list", models})
	}
	return err
}

func (s *server) model(w http.ResponseWriter, r *http.Request, runs access.Runs) error {
	models, err := s.modelsOf(r.Context(), runs.Caller)
	if err != nil {
		return err
	}
	i := slices.IndexFunc(models, func(m model) bool { return m.ID == r.PathValue("id") })
	if i < 0 {
		return problemf(http.StatusNotFound, plait.CodeAgentNotFound, "there is no such agent; /v1/models lists them")
	}
	reply(w, http.StatusOK, models[i])
	return nil
}
