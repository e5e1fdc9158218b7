package host

import (
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
)

// Agents implements world.Keeper.
func (h *Host) Agents(context.Context, struct{}) ([]plait.Agent, error) {
	entries, err := h.Finder.List()
	if err != nil {
		return nil, err
	}
	names := slices.Collect(maps.Keys(h.coded))
	for _, entry := range entries {
		names = append(names, entry.Name)
	}
	slices.Sort(names)
	var agents []plait.Agent
	for _, name := range slices.Compact(names) {
		if agent, err := h.Runnable(name); err == nil && agent.Name == name {
			agents = append(agents, plait.Agent{Name: name, Description: agent.Description, Context: agent.Context, OutputSchema: agent.OutputSchema})
		}
	}
	return agents, nil
}

// Runnable loads an agent if it and its sub-agents are confirmed, as admission will demand.
func (h *Host) Runnable(name string) (plait.Agent, error) { return h.runnable(name, 0) }

func (h *Host) runnable(name string, depth int) (plait.Agent, error) {
	file, err := h.Load(name, "")
	if err == nil {
		_, err = h.Confirmed(file)
	}
	if err != nil {
		return plait.Agent{}, err
	}
	for _, sub := range file.Agent.Agents {
		if depth == protocol.MaxAgentDepth {
			break
		}
		if _, err := h.runnable(sub, depth+1); err != nil {
			coded := spec.Coded(err, plait.CodeAgentInvalid)
			return plait.Agent{}, &plait.Error{Code: coded.Code, Message: fmt.Sprintf("sub-agent %s: %s", sub, coded.Message)}
		}
	}
	return file.Agent, nil
}
