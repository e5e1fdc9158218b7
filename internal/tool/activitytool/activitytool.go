// Package activitytool offers Temporal activities, in any language, as tools.
// The workflow calls them, on their own task queues.
package activitytool

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/tool"
)

// Kind is the agent key activities.
type Kind struct{}

// Name implements tool.Kind.
func (Kind) Name() spec.Kind { return spec.KindActivity }

// Sources implements tool.Kind.
func (Kind) Sources(agent plait.Agent) (sources []tool.Source) {
	for _, name := range slices.Sorted(maps.Keys(agent.Activities)) {
		activity := agent.Activities[name]
		effect := cmp.Or(activity.Effect, plait.EffectWrite)
		sources = append(sources, tool.Source{
			Noun: "activity", Name: name, Heading: "Calls these Temporal activities",
			Detail: func(quote func(string) string) string {
				return fmt.Sprintf("on queue %s (%s)", quote(activity.TaskQueue), effect)
			},
			Offers: []spec.Offer{{
				ToolSpec: plait.ToolSpec{Name: name, Description: activity.Description, InputSchema: activity.InputSchema, Effect: effect},
				Alias:    tool.Alias(name), Kind: spec.KindActivity, Source: "queue:" + activity.TaskQueue, TaskQueue: activity.TaskQueue,
			}},
		})
	}
	return sources
}

// Remove implements tool.External.
func (Kind) Remove(agent *plait.Agent) { agent.Activities = nil }

// Open implements tool.Kind.
func (k Kind) Open(tool.Worker) (tool.Driver, error) { return k, nil }

// List implements tool.Driver.
func (Kind) List(_ context.Context, _ tool.Scope, source tool.Source) (tool.Listing, error) {
	return tool.Listing{Offers: source.Offers}, nil
}
