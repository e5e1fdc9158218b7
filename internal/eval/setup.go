package eval

import (
	"maps"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/engine/spec"
)

// Setup lists what decides a request's answers besides the request itself: the
// digest and the models of its agent and of each sub-agent. It is for [DefaultID].
func Setup(load func(name string) (*agentfile.File, error), request plait.Request, defaultModel string) ([]string, error) {
	described := map[string]string{}
	for names := []string{request.Agent}; len(names) > 0; names = names[1:] {
		if _, seen := described[names[0]]; seen {
			continue
		}
		file, err := load(names[0])
		if err != nil {
			return nil, err
		}
		agent, err := spec.Build(file.Agent, request, defaultModel)
		if err != nil {
			return nil, err
		}
		described[names[0]] = file.Digest + " " + agent.Model
		// The request speaks to the first agent only, whose model is the others' default.
		if len(described) == 1 {
			request, defaultModel = plait.Request{}, agent.Model
		}
		names = append(names, file.Agent.Agents...)
	}
	return slices.Sorted(maps.Values(described)), nil
}
