// Package kinds registers the kinds of tool.
package kinds

import (
	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/tool"
	"github.com/plait-run/plait/internal/tool/activitytool"
	"github.com/plait-run/plait/internal/tool/builtin"
	"github.com/plait-run/plait/internal/tool/gotool"
	"github.com/plait-run/plait/internal/tool/mcptools"
	"github.com/plait-run/plait/internal/tool/openapi"
	"github.com/plait-run/plait/internal/tool/subagent"
)

// All is every kind. Where two offer one name, the earlier keeps it, so a new kind goes last.
var All = []tool.Kind{
	builtin.Kind{},
	activitytool.Kind{},
	gotool.Kind{Reserved: builtin.Names()},
	subagent.Kind{},
	mcptools.Kind{},
	openapi.Kind{},
}

// Sources is all that gives an agent tools.
func Sources(agent plait.Agent) []tool.Source {
	var sources []tool.Source
	for _, kind := range All {
		for _, source := range kind.Sources(agent) {
			source.Kind = kind.Name()
			sources = append(sources, source)
		}
	}
	return sources
}

// Isolate removes the sources that lie outside the worker's own program.
func Isolate(agent *plait.Agent) {
	for _, kind := range All {
		if external, ok := kind.(tool.External); ok {
			external.Remove(agent)
		}
	}
}
