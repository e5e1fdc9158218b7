// Package subagent offers other agents as tools. The workflow runs each call as
// a child workflow.
package subagent

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/tool"
)

const input = `{"type":"object","properties":{"input":{"type":"string","minLength":1,` +
	`"description":"The whole request. The agent sees nothing else."}},"required":["input"],"additionalProperties":false}`

// Kind is the agent key agents.
type Kind struct{}

// Name implements tool.Kind.
func (Kind) Name() spec.Kind { return spec.KindAgent }

// Sources implements tool.Kind.
func (Kind) Sources(agent plait.Agent) (sources []tool.Source) {
	for _, name := range agent.Agents {
		sources = append(sources, tool.Source{
			Noun: "sub-agent", Name: name, Harmless: true, Heading: "Calls these agents, each confirmed on its own",
			Has: func(t spec.Tool) bool { return t.Policy.Kind == spec.KindAgent && t.Original == name },
		})
	}
	return sources
}

// Open implements tool.Kind.
func (k Kind) Open(tool.Worker) (tool.Driver, error) { return k, nil }

// List implements tool.Driver. An agent is a read, or offline, only if all its own
// tools are. At the greatest depth there is none, which also ends a cycle.
func (Kind) List(ctx context.Context, scope tool.Scope, source tool.Source) (tool.Listing, error) {
	if scope.Below == nil {
		return tool.Listing{}, nil
	}
	agent, tools, err := scope.Below(ctx, source.Name)
	if err != nil {
		return tool.Listing{}, err
	}
	described := plait.ToolSpec{
		Name: source.Name, Description: cmp.Or(agent.Description, "Another agent, which answers a request in words."),
		InputSchema: json.RawMessage(input), OutputSchema: agent.OutputSchema, Effect: plait.EffectRead, Offline: true,
	}
	for _, t := range tools {
		described.Network = described.Network || t.Online()
		described.Offline = described.Offline && !t.MayBeOnline()
		if t.Policy.Effect != plait.EffectRead {
			described.Effect = plait.EffectWrite
		}
	}
	offer := spec.Offer{ToolSpec: described, Alias: tool.Alias(agent.Name), Kind: spec.KindAgent, Source: "agent:" + source.Name}
	if slices.ContainsFunc(tools, func(t spec.Tool) bool { return t.Policy.Undo != "" }) { // where a write follows it, it may use no others
		offer.Undo = spec.UndoAgent
	}
	return tool.Listing{Offers: []spec.Offer{offer}}, nil
}
