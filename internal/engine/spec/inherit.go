package spec

import (
	"fmt"
	"maps"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/lang/schema"
)

// Guard is what holds for a tool in every agent below the one that set it, so
// that a model cannot get round it by handing the call to a sub-agent.
type Guard struct {
	Bind   map[string]string `json:"bind,omitempty"`
	AskIf  []string          `json:"ask_if,omitempty"`
	Always bool              `json:"always,omitempty"`
	// Tallied and Sums hold for the whole run, as any agent's calls count towards another's total.
	Tallied bool     `json:"tallied,omitempty"`
	Sums    []string `json:"sums,omitempty"`
}

// identity tells a tool from others whatever an agent calls it or its server. An
// activity's schema is no part of that, since each agent writes its own.
func (t Tool) identity() string {
	if t.Policy.Kind == KindActivity {
		return t.Original
	}
	return t.Original + " " + jsonx.SHA256(t.InputSchema)[:8]
}

func (t *Tool) tally(sums []string) { t.Policy.Tally, t.Sums = t.identity(), union(t.Sums, sums) }

func union(a, b []string) []string {
	return slices.Compact(slices.Sorted(slices.Values(slices.Concat(a, b))))
}

// Lead makes the agent the top one of a run. It must declare all of the context
// that its team does, as only its request supplies any.
func (a *Agent) Lead(team Team) error {
	tools, tallies := a.Tools, map[string]Guard{}
	for _, m := range team {
		tools = slices.Concat(tools, m.Tools)
		for _, name := range sortedKeys(m.Agent.Context) {
			if a.Context[name] == nil {
				return &Fault{Path: []string{"agents"}, Message: fmt.Sprintf("the sub-agent %s needs the context value %q; declare it under context here too", m.Name, name)}
			}
		}
	}
	for _, t := range tools {
		if id := t.Policy.Tally; id != "" {
			tallies[id] = Guard{Tallied: true, Sums: union(tallies[id].Sums, t.Sums)}
		}
	}
	a.Inherit(tallies)
	return a.checkUndosBelow(team)
}

// Inherit puts the agent's tools under the guards of those above it, and adds
// their own for those below.
func (a *Agent) Inherit(above map[string]Guard) {
	a.Tools, a.Guards = slices.Clone(a.Tools), map[string]Guard{}
	maps.Copy(a.Guards, above)
	for i := range a.Tools {
		t := &a.Tools[i]
		if len(above) > 0 {
			t.submit(above[t.identity()])
		}
		if len(t.Bind) == 0 && t.AskIf == "" && t.Policy.Approval != plait.ApprovalAlways {
			continue
		}
		guard := a.Guards[t.identity()]
		bind := map[string]string{}
		maps.Copy(bind, guard.Bind)
		maps.Copy(bind, t.Bind)
		guard.Bind, guard.AskIf, guard.Always = bind, union(guard.AskIf, t.Conditions()), guard.Always || t.Policy.Approval == plait.ApprovalAlways
		a.Guards[t.identity()] = guard
	}
}

func (t *Tool) submit(guard Guard) {
	if guard.Tallied {
		t.tally(guard.Sums)
	}
	if guard.Always && t.Policy.Approval != plait.ApprovalDeny {
		t.Policy.Approval = plait.ApprovalAlways
	}
	t.AskIfAbove, t.Policy.Conditional = guard.AskIf, t.Policy.Conditional || len(guard.AskIf) > 0
	if len(guard.Bind) > 0 {
		for param, name := range guard.Bind {
			t.bind(param, name)
		}
		input, _ := schema.Compile(t.InputSchema) // a tool whose schema is unusable is not offered
		t.describe(input)
	}
}

// Conditions lists the tool's ask_if, and those that it inherited. Any one makes a call ask.
func (t Tool) Conditions() []string {
	return slices.DeleteFunc(union(t.AskIfAbove, []string{t.AskIf}), func(source string) bool { return source == "" })
}
