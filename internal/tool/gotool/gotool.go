// Package gotool offers the functions of the worker's own program as tools.
package gotool

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/tool"
)

// Kind is the agent key go_tools.
type Kind struct {
	// Reserved is the names that no Go tool may have.
	Reserved []string
}

// Name implements tool.Kind.
func (Kind) Name() spec.Kind { return spec.KindGo }

// Sources implements tool.Kind. None is harmless, as only the worker knows whether a tool writes.
func (Kind) Sources(agent plait.Agent) (sources []tool.Source) {
	for _, pattern := range agent.GoTools {
		sources = append(sources, tool.Source{
			Noun: "Go tool", Name: pattern, Heading: "Calls these Go tools of the worker",
			Has: func(t spec.Tool) bool { return t.Policy.Kind == spec.KindGo && spec.Matches(pattern, t.Original) },
		})
	}
	return sources
}

// Open implements tool.Kind.
func (k Kind) Open(worker tool.Worker) (tool.Driver, error) {
	d := driver{}
	for _, own := range worker.Tools {
		described := own.Spec()
		switch name := described.Name; {
		case name == "" || tool.Alias(name) != name || name == "join" || name == "finish":
			return nil, fmt.Errorf("a plan cannot call a tool named %q; use letters, digits and underscores", name)
		case d[name] != nil || slices.Contains(k.Reserved, name):
			return nil, fmt.Errorf("the tool name %q is taken; rename the tool", name)
		case !slices.Contains([]plait.Effect{"", plait.EffectRead, plait.EffectIdempotent, plait.EffectWrite}, described.Effect):
			return nil, fmt.Errorf("tool %s has the effect %q; use read, idempotent or write", name, described.Effect)
		}
		d[described.Name] = own
	}
	return d, nil
}

type driver map[string]plait.Tool

func (d driver) List(_ context.Context, _ tool.Scope, source tool.Source) (listing tool.Listing, err error) {
	for _, name := range slices.Sorted(maps.Keys(d)) {
		if spec.Matches(source.Name, name) {
			listing.Offers = append(listing.Offers, spec.Offer{ToolSpec: d[name].Spec(), Alias: name, Kind: spec.KindGo, Source: "go"})
		}
	}
	if len(listing.Offers) == 0 {
		err = spec.Errorf(plait.CodeEngineNotReady, "this worker has no Go tool %q; run the agent on the worker that registers it", source.Name)
	}
	return listing, err
}

func (d driver) Call(ctx context.Context, call tool.Call) (tool.Result, error) {
	own := d[call.Tool.Original]
	if own == nil {
		return tool.Result{}, &tool.Lack{Err: fmt.Errorf("this worker has no Go tool %s", call.Tool.Original)}
	}
	value, err := own.Call(ctx, call.Arguments)
	if _, coded := errors.AsType[*plait.Error](err); coded { // its code is about something else
		err = errors.New(err.Error())
	}
	return tool.Result{Value: value}, err
}
