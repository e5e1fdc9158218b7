package testsuite

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/model/provider"
	"github.com/plait-run/plait/internal/runtime/host"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/tool"
	"github.com/plait-run/plait/internal/tool/builtin"
	"github.com/plait-run/plait/internal/tool/kinds"
)

// cast is the agents that a request can reach: its own and the sub-agents below.
type cast struct {
	finder agentfile.Finder
	coded  []plait.Agent
	// names maps a name or path to the agent's name.
	names  map[string]string
	agents []plait.Agent
}

// add finds an agent and its sub-agents, and returns its name. One that cannot
// be loaded is left for admission to reject.
func (c *cast) add(nameOrPath string) string {
	nameOrPath = cmp.Or(nameOrPath, spec.DefaultAgent)
	if name, seen := c.names[nameOrPath]; seen {
		return name
	}
	var agent plait.Agent
	if i := slices.IndexFunc(c.coded, named(nameOrPath)); i >= 0 {
		agent = c.coded[i]
	} else if file, err := loadUnstarted(c.finder, nameOrPath); err == nil {
		agent = file.Agent
	} else {
		return nameOrPath
	}
	c.names[nameOrPath], agent.Agents = agent.Name, slices.Clone(agent.Agents)
	for i, below := range agent.Agents {
		agent.Agents[i] = c.add(below)
	}
	if !slices.ContainsFunc(c.agents, named(agent.Name)) {
		c.agents = append(c.agents, agent)
	}
	return agent.Name
}

func named(name string) func(plait.Agent) bool {
	return func(agent plait.Agent) bool { return agent.Name == name }
}

// providers lists the built-in providers, and those of the agents' models and the given ones.
func (c *cast) providers(models ...string) []string {
	for _, agent := range c.agents {
		models = slices.Concat(models, agent.Fallback, []string{agent.Model, agent.Planner.Model, agent.Joiner.Model})
	}
	names := slices.Clone(provider.Names())
	for _, model := range models {
		if name, _, ok := strings.Cut(model, "/"); ok {
			names = append(names, name)
		}
	}
	return names
}

// fakedWorld is a real host, but for the built-in tools that have a fake.
type fakedWorld struct {
	*host.Host
	builtins map[string]plait.Tool
}

// fake rewrites the agents to use the fakes, and nothing that would have to be started.
func (w *fakedWorld) fake(config *host.Config, involved cast, fakes []plait.Tool) {
	var offered, own []string
	config.Tools = slices.Clone(config.Tools)
	for _, tool := range config.Tools {
		own = append(own, tool.Spec().Name)
	}
	for _, tool := range fakes {
		if name := tool.Spec().Name; slices.Contains(builtin.Names(), name) {
			w.builtins[name] = tool
		} else {
			offered, config.Tools = append(offered, name), append(config.Tools, tool)
		}
	}
	config.Agents = involved.agents
	for i := range config.Agents {
		agent := &config.Agents[i]
		sources := len(kinds.Sources(*agent))
		if kinds.Isolate(agent); len(kinds.Sources(*agent)) < sources || len(agent.GoTools) > 0 {
			// A guard that matches no tool is a mistake, but a test need not fake every tool.
			present := slices.Concat(offered, own, agent.Builtin)
			for _, name := range slices.Concat(present, agent.Agents) {
				present = append(present, name, tool.Alias(name))
			}
			agent.Tools = maps.Clone(agent.Tools)
			maps.DeleteFunc(agent.Tools, func(key string, s plait.ToolSettings) bool {
				return spec.Guarding(s) != "" && !spec.Matches(key, present...)
			})
		}
		agent.Hooks = plait.Hooks{}
		kept := slices.DeleteFunc(slices.Clone(agent.GoTools), func(pattern string) bool { return !spec.Matches(pattern, own...) })
		agent.GoTools = append(kept, offered...)
	}
}

// Call implements world.World.
func (w *fakedWorld) Call(ctx context.Context, call world.Call) (tool.Result, error) {
	if fake := w.builtins[call.Tool.Name]; fake != nil && call.Undo != nil && call.Undo.Reverts {
		return tool.Result{}, nil // the fake changed no file
	} else if fake != nil {
		value, err := fake.Call(ctx, call.Arguments)
		return tool.Result{Value: value}, err
	}
	return w.Host.Call(ctx, call)
}
