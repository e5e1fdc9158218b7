package mcpserve

import (
	"maps"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/host"
)

// Omission is an agent that is not served.
type Omission struct {
	Name, Reason string
}

// Choose returns the agents that may run, and says why the others may not. With
// names it returns just those, or an error. It only reads files.
func Choose(h *host.Host, names []string) ([]plait.Agent, []Omission, error) {
	var agents []plait.Agent
	for _, name := range names {
		agent, err := h.Runnable(name)
		if err != nil {
			return nil, nil, err
		}
		if agent.Name != name {
			return nil, nil, spec.Errorf(plait.CodeAgentNotFound, "a tool is named after its agent, so give a name from `plait agents` in place of %q", name)
		}
		agents = append(agents, agent)
	}
	if len(names) > 0 {
		return agents, nil, nil
	}
	entries, err := h.Finder.List()
	var omitted []Omission
	for _, entry := range entries {
		if entry.Problem != "" {
			omitted = append(omitted, Omission{entry.Name, entry.Problem})
		} else if agent, err := h.Runnable(entry.Name); err != nil {
			omitted = append(omitted, Omission{entry.Name, spec.Coded(err, plait.CodeAgentInvalid).Message})
		} else {
			agents = append(agents, agent)
		}
	}
	return agents, omitted, err
}

// Supply gives each agent the part of a context that it declares, and leaves out
// those that it does not satisfy. A value that no agent declares is an error.
func Supply(agents []plait.Agent, given plait.Context) (served []plait.Agent, contexts map[string]*plait.Context, omitted []Omission, err error) {
	contexts = map[string]*plait.Context{}
	for name := range given {
		if !slices.ContainsFunc(agents, func(agent plait.Agent) bool { return agent.Context[name] != nil }) {
			return nil, nil, nil, spec.Errorf(plait.CodeInvalidRequest, "no agent to be served has the context value %q", name)
		}
	}
	for _, agent := range agents {
		own := maps.Clone(given)
		maps.DeleteFunc(own, func(name string, _ any) bool { return agent.Context[name] == nil })
		if _, err := (&spec.Agent{Name: agent.Name, Context: agent.Context}).Supply(own); err != nil {
			omitted = append(omitted, Omission{agent.Name, spec.Coded(err, "").Message})
		} else if served = append(served, agent); len(own) > 0 {
			contexts[agent.Name] = &own
		}
	}
	return served, contexts, omitted, nil
}
