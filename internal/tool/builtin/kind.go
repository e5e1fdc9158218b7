package builtin

import (
	"cmp"
	"context"
	"errors"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/sys/workspace"
	"github.com/plait-run/plait/internal/tool"
)

// Kind is the agent key builtin.
type Kind struct{}

// Name implements tool.Kind.
func (Kind) Name() spec.Kind { return spec.KindBuiltin }

// engineRuns is the tools that need a model or a person, which a driver cannot reach.
var engineRuns = map[string]spec.Kind{"llm": spec.KindLLM, "ask_user": spec.KindQuestion}

// Sources implements tool.Kind. What is harmless goes by what a tool does,
// whatever effect the agent claims for it.
func (Kind) Sources(agent plait.Agent) (sources []tool.Source) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(agent.Builtin))) {
		described, _ := Spec(name) // the loader has checked the name
		kind := cmp.Or(engineRuns[name], spec.KindBuiltin)
		source := tool.Source{
			Noun: "built-in tool", Name: name, Harmless: described.Effect == plait.EffectRead, Heading: "Has these built-in tools that write",
			Offers: []spec.Offer{{ToolSpec: described, Alias: name, Kind: kind, Source: Source(name)}},
			Has:    func(t spec.Tool) bool { return t.Policy.Kind == kind && t.Original == name },
		}
		if Tracked(name) {
			source.Offers[0].Undo = spec.UndoFile
		}
		if source.Harmless {
			source.Heading = "Has these other built-in tools"
		}
		sources = append(sources, source)
	}
	return sources
}

// Open implements tool.Kind.
func (Kind) Open(worker tool.Worker) (tool.Driver, error) { return driver{worker}, nil }

type driver struct{ worker tool.Worker }

func (driver) List(_ context.Context, _ tool.Scope, source tool.Source) (tool.Listing, error) {
	return tool.Listing{Offers: source.Offers}, nil
}

func (d driver) Call(ctx context.Context, call tool.Call) (tool.Result, error) {
	value, err := Call(ctx, d.env(call), call.Tool.Original, call.Arguments)
	if errors.Is(err, ErrTooLarge) {
		err = tool.TooLarge()
	}
	return tool.Result{Value: value}, err
}

func (driver) Tracks(t spec.Tool) bool { return Tracked(t.Original) }

func (d driver) Preview(call tool.Call) string {
	return Preview(d.env(call), call.Tool.Original, call.Arguments)
}

func (d driver) env(call tool.Call) Env {
	return Env{
		Workspace: workspace.Workspace{Dir: call.Run.Workspace, Forbidden: d.worker.Forbidden},
		Undo:      d.worker.Undo, Run: call.Run, AllowHosts: call.Tool.AllowHosts, Environ: call.Environ,
	}
}
