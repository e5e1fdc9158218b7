package spec

import (
	"cmp"
	"encoding/json"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/lang/schema"
)

// DefaultToolTimeout bounds a call unless the agent says otherwise.
const DefaultToolTimeout = time.Minute

// Offer is a tool as its source describes it.
type Offer struct {
	plait.ToolSpec
	// Alias is the name in a form that a plan can call.
	Alias  string
	Kind   Kind
	Source string
	// Server names the MCP server or API, and TaskQueue the activity's queue.
	Server    string
	TaskQueue string
	Timeout   time.Duration
	// Unhinted means that Effect is a guess, as the source did not say.
	Unhinted bool
	// Undo is set if its writes can be taken back with no setting.
	Undo UndoKind
	// Route is kept for the tool's calls. It enters history, so it holds no secret.
	Route json.RawMessage
}

// Offer undoes the settings, so that others can be applied.
func (t Tool) Offer() Offer {
	if t.Policy.Undo == UndoCall {
		t.Policy.Undo = ""
	}
	return Offer{
		ToolSpec: plait.ToolSpec{
			Name: t.Original, Description: t.Description, InputSchema: t.InputSchema,
			OutputSchema: t.OutputSchema, Effect: t.Declared, Network: t.Network, Offline: t.Offline,
		},
		Alias: t.Name, Kind: t.Policy.Kind, Source: t.Policy.Source, Server: t.Server, TaskQueue: t.Policy.TaskQueue, Undo: t.Policy.Undo, Route: t.Route,
	}
}

// Tools names the offered tools, applies the agent's settings and leaves out
// the disabled. The result is sorted by name. A tool whose input schema is
// unusable is left out too, with a warning: its author is not the agent's.
func Tools(agent plait.Agent, offers []Offer) (tools []Tool, warnings []string, err error) {
	offers = distinct(offers)
	names := uniqueNames(offers)
	if err := checkKeys(agent.Tools, offers, names); err != nil {
		return nil, nil, err
	}
	tools = make([]Tool, 0, len(offers))
	guards, inputs := newGuards(agent), map[string]*schema.Schema{}
	for i, offer := range offers {
		known := []string{names[i], offer.Alias, offer.Name}
		settings := Settings(agent.Tools, known...)
		if !first(true, settings.Enabled) {
			guards.pass(known)
			continue
		}
		input, err := schema.Compile(offer.InputSchema)
		if err != nil {
			warnings = append(warnings, fmt.Sprintf("tool %s is not offered, as its input schema is unusable (%v); fix it at %s, or set enabled: false under tools",
				names[i], err, offer.Source))
			guards.pass(known)
			continue
		}
		tool, err := configure(offer, input, names[i], settings, cmp.Or(agent.Approval, plait.ApprovalAsk))
		if err != nil {
			return nil, nil, Errorf(plait.CodeAgentInvalid, "tool %s: %v", names[i], err)
		}
		if err := guards.apply(&tool, input, settings.Approval, known); err != nil {
			return nil, nil, err
		}
		tool.describe(input)
		tools, inputs[tool.Name] = append(tools, tool), input
	}
	if err := guards.unused(agent.Agents, names); err != nil {
		return nil, nil, err
	}
	slices.SortFunc(tools, func(a, b Tool) int { return strings.Compare(a.Name, b.Name) })
	return tools, few(warnings, "%d more tools are not offered, as their input schemas are unusable"), checkUndos(agent.Tools, tools, inputs)
}

// few keeps the first warnings about a large source's tools, and counts the rest.
func few(warnings []string, rest string) []string {
	const most = 20
	if len(warnings) <= most {
		return warnings
	}
	return append(warnings[:most], fmt.Sprintf(rest, len(warnings)-most))
}

// distinct drops the second offer of a tool, as when two globs match it.
func distinct(offers []Offer) []Offer {
	seen := map[[3]string]bool{}
	return slices.DeleteFunc(slices.Clone(offers), func(offer Offer) bool {
		key := [3]string{offer.Source, offer.Server, offer.Name}
		again := seen[key]
		seen[key] = true
		return again
	})
}

// uniqueNames resolves clashes whatever order servers list their tools in: an
// MCP tool whose name is taken gets its server's name in front.
func uniqueNames(offers []Offer) []string {
	order := make([]int, len(offers))
	wanted := map[string]int{"join": 1, "finish": 1}
	for i, offer := range offers {
		order[i] = i
		if offer.Alias == offer.Name {
			wanted[offer.Alias]++
		}
	}
	renamed := func(i int) int {
		if offers[i].Alias != offers[i].Name {
			return 1
		}
		return 0
	}
	slices.SortFunc(order, func(a, b int) int {
		return cmp.Or(renamed(a)-renamed(b), strings.Compare(offers[a].Server, offers[b].Server),
			strings.Compare(offers[a].Name, offers[b].Name), a-b)
	})
	names, taken := make([]string, len(offers)), map[string]bool{"join": true, "finish": true}
	for _, i := range order {
		base := offers[i].Alias
		if offers[i].Server != "" && renamed(i) == 0 && wanted[base] > 1 {
			base = identifier(offers[i].Server) + "." + base
		}
		names[i] = base
		for n := 2; taken[names[i]]; n++ {
			names[i] = fmt.Sprintf("%s_%d", base, n)
		}
		taken[names[i]] = true
	}
	return names
}

func identifier(name string) string {
	clean := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) {
			return r
		}
		return '_'
	}, name)
	if clean[0] <= '9' {
		return "_" + clean
	}
	return clean
}

func isGlob(key string) bool { return strings.ContainsAny(key, "*?[") }

// checkKeys refuses a setting for a misspelt tool, which would leave the real
// one unguarded. A key that resembles nothing may be for a tool that is absent today.
func checkKeys(settings map[string]plait.ToolSettings, offers []Offer, names []string) error {
	known := slices.Clone(names)
	for _, offer := range offers {
		known = append(known, offer.Name, offer.Alias)
	}
	for _, key := range sortedKeys(settings) {
		if isGlob(key) || slices.Contains(known, key) {
			continue
		}
		near := text.Closest(key, known)
		if _, set := settings[near]; near != "" && !set && len(key) > 3 && abs(len(near)-len(key)) <= 1 {
			return &Fault{Path: []string{"tools", key}, Message: fmt.Sprintf("no tool is named %q; did you mean %q?", key, near)}
		}
	}
	return nil
}

func abs(n int) int { return max(n, -n) }

// matchingKeys lists the keys that match any of a tool's names, the weakest
// first. An exact name beats a glob, and a longer glob a shorter one.
func matchingKeys(all map[string]plait.ToolSettings, names []string) []string {
	keys := slices.DeleteFunc(sortedKeys(all), func(key string) bool { return !Matches(key, names...) })
	rank := func(key string) int {
		if isGlob(key) {
			return len(key)
		}
		return plait.MaxTextBytes + len(key)
	}
	slices.SortStableFunc(keys, func(a, b string) int { return rank(a) - rank(b) })
	return keys
}

// Settings merges the entries that match any of a tool's names.
func Settings(all map[string]plait.ToolSettings, names ...string) plait.ToolSettings {
	var merged plait.ToolSettings
	for _, key := range matchingKeys(all, names) {
		s := all[key]
		merged.AskIf, merged.Undo = cmp.Or(s.AskIf, merged.AskIf), cmp.Or(s.Undo, merged.Undo)
		merged.Enabled = cmp.Or(s.Enabled, merged.Enabled)
		merged.Effect = cmp.Or(s.Effect, merged.Effect)
		merged.Approval = cmp.Or(s.Approval, merged.Approval)
		merged.Timeout = cmp.Or(s.Timeout, merged.Timeout)
		merged.Parallel = cmp.Or(s.Parallel, merged.Parallel)
		merged.Network = cmp.Or(s.Network, merged.Network)
		merged.MaxConcurrent = cmp.Or(s.MaxConcurrent, merged.MaxConcurrent)
		if s.ArgumentOrder != nil {
			merged.ArgumentOrder = s.ArgumentOrder
		}
		if s.Returns != nil {
			merged.Returns = s.Returns
		}
		if s.AllowHosts != nil {
			merged.AllowHosts = s.AllowHosts
		}
	}
	return merged
}

// Matches reports whether a name or glob covers any of the names.
func Matches(pattern string, names ...string) bool {
	return slices.ContainsFunc(names, func(name string) bool {
		matched, _ := path.Match(pattern, name)
		return matched || pattern == name
	})
}

func configure(offer Offer, input *schema.Schema, name string, settings plait.ToolSettings, approval plait.Approval) (tool Tool, err error) {
	tool = Tool{
		Name: name, Original: offer.Name, Server: offer.Server, Description: offer.Description,
		InputSchema: offer.InputSchema, OutputSchema: offer.OutputSchema, Route: offer.Route,
		Declared: cmp.Or(offer.Effect, plait.EffectWrite), Unhinted: offer.Unhinted && settings.Effect == "",
		Network: offer.Network, Offline: offer.Offline, NetworkSetting: settings.Network, AllowHosts: settings.AllowHosts,
		AskIf: settings.AskIf, Undo: settings.Undo,
	}
	tool.Policy = Policy{
		Kind: offer.Kind, Effect: cmp.Or(settings.Effect, tool.Declared), Source: offer.Source,
		Timeout:  cmp.Or(settings.Timeout, offer.Timeout, DefaultToolTimeout),
		Parallel: first(false, settings.Parallel), MaxConcurrent: settings.MaxConcurrent, TaskQueue: offer.TaskQueue, Undo: offer.Undo,
	}
	if offer.Kind == KindActivity || offer.Kind == KindAgent {
		tool.Policy.Target = offer.Name
	}
	if offer.Kind == KindLLM || offer.Kind == KindAgent { // they have clocks of their own
		tool.Policy.Timeout = settings.Timeout
	}
	switch {
	case tool.Policy.Effect != plait.EffectRead:
		tool.Policy.Approval = cmp.Or(settings.Approval, approval)
	case settings.Approval != plait.ApprovalAuto && offer.Kind != KindQuestion:
		tool.Policy.Approval = settings.Approval
	}
	if tool.Params, err = order(input.Params(), settings.ArgumentOrder); err != nil {
		return tool, err
	}
	if tool.Returns = settings.Returns; len(tool.Returns) > 0 {
		if _, err = schema.OfResult(tool.Returns); err != nil {
			return tool, fmt.Errorf("returns must be a usable JSON Schema, or an example in JSON: %w", err)
		}
	}
	return tool, nil
}

func order(params, wanted []string) ([]string, error) {
	for _, name := range wanted {
		if len(params) > 0 && !slices.Contains(params, name) {
			return nil, fmt.Errorf("argument_order names %q, but its parameters are %s", name, strings.Join(params, ", "))
		}
	}
	rest := slices.DeleteFunc(slices.Clone(params), func(name string) bool { return slices.Contains(wanted, name) })
	return slices.Concat(wanted, rest), nil
}
