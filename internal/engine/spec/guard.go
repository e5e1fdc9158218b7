package spec

import (
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/lang/condition"
	"github.com/plait-run/plait/internal/lang/schema"
)

// guards applies an agent's bind and ask_if to its tools. Where another setting
// that finds no tool is let be, these are refused, since a tool would go unguarded.
type guards struct {
	settings map[string]plait.ToolSettings
	context  map[string]schema.Place
	// matched holds the keys that have met a tool, and bound the parameters that each has bound.
	matched map[string]bool
	bound   map[[2]string]bool
}

func newGuards(agent plait.Agent) *guards {
	g := &guards{settings: agent.Tools, context: map[string]schema.Place{}, matched: map[string]bool{}, bound: map[[2]string]bool{}}
	for name, raw := range agent.Context {
		value, _ := schema.Compile(raw) // the file's reader has checked it
		g.context[name] = value.Root()
	}
	return g
}

// pass notes a tool that is not offered, and so needs no guard.
func (g *guards) pass(names []string) {
	for _, key := range matchingKeys(g.settings, names) {
		g.matched[key] = true
		if !isGlob(key) {
			for param := range g.settings[key].Bind {
				g.bound[[2]string{key, param}] = true
			}
		}
	}
}

// apply guards a tool that has its other settings. approval is its own, apart from the agent's.
func (g *guards) apply(t *Tool, input *schema.Schema, approval plait.Approval, names []string) error {
	for _, key := range matchingKeys(g.settings, names) {
		g.matched[key] = true
		for _, param := range sortedKeys(g.settings[key].Bind) {
			if err := g.bind(t, input, key, param); err != nil {
				return err
			}
		}
	}
	for _, key := range slices.DeleteFunc(matchingKeys(g.settings, names), func(key string) bool { return !isGlob(key) }) {
		for _, param := range sortedKeys(g.settings[key].Bind) {
			if other := t.namesake(input, param); other != "" {
				return SettingFault(key, "bind", "%s has %s, which is not %s and would be left to the model; bind it too, or name the tools in place of %q", t.Name, other, param, key)
			}
		}
	}
	if t.AskIf == "" {
		return nil
	}
	key := SettingKey(g.settings, func(s plait.ToolSettings) bool { return s.AskIf != "" }, names...)
	if t.Policy.Kind == KindQuestion {
		return SettingFault(key, "ask_if", "%s always waits for a person; leave it out of this setting", t.Name)
	}
	test, err := condition.Compile(t.AskIf)
	if err != nil {
		return SettingFault(key, "ask_if", "%v", err)
	}
	if err := test.Check(input.Root(), g.context); err != nil {
		return SettingFault(key, "ask_if", "for %s, %v", t.Name, err)
	}
	t.Policy.Conditional = true
	if sums, tallied := test.Sums(); tallied {
		t.tally(sums)
	}
	switch {
	case t.Policy.Approval == plait.ApprovalDeny || approval == plait.ApprovalAlways:
	case t.Policy.Effect == plait.EffectRead:
		t.Policy.Approval = ""
	default:
		t.Policy.Approval = plait.ApprovalAuto
	}
	return nil
}

func (g *guards) bind(t *Tool, input *schema.Schema, key, param string) error {
	name, path := g.settings[key].Bind[param], input.Path(param)
	value, declared := g.context[name]
	if !declared {
		return SettingFault(key, "bind", "the agent's context has no %q; %s", name, suggest(name, sortedKeys(g.context), "declare it under context"))
	}
	place, err := condition.Find(input.Root(), path)
	if err == nil && !place.Meets(value) {
		return SettingFault(key, "bind", "the parameter %s of %s takes no value of the type that context.%s has", param, t.Name, name)
	}
	switch {
	case err == nil:
		g.bound[[2]string{key, param}] = true
		t.bind(param, name)
	case !isGlob(key):
		return SettingFault(key, "bind", "for %s, %v", t.Name, err)
	case len(path) == 1 && input.Accepts(param): // it may read the parameter all the same
		t.bind(param, "")
	}
	return nil
}

// spelling is what may differ between two parameters that mean the same: the object that
// holds one, the place that a REST API's is named after, and separators.
var spelling = regexp.MustCompile(`^.*\.|^(query|header|cookie)_|[-_]`)

// namesake finds a parameter, or a field of one, that is not bound and has much the name of one that is.
func (t *Tool) namesake(input *schema.Schema, param string) string {
	names := slices.Clone(input.Params())
	for _, name := range input.Params() {
		place := input.Root().Field(name)
		for _, field := range place.Fields() {
			names = append(names, name+"."+field)
		}
		for _, field := range place.Item(0).Fields() {
			names = append(names, name+"[*]."+field)
		}
	}
	for _, name := range names {
		holder, _, _ := strings.Cut(strings.Replace(name, "[*]", "", 1), ".")
		if t.Bind[name]+t.Bind[holder] == "" && strings.EqualFold(spelling.ReplaceAllString(name, ""), spelling.ReplaceAllString(param, "")) {
			return name
		}
	}
	return ""
}

func (t *Tool) bind(param, name string) {
	all := map[string]string{}
	maps.Copy(all, t.Bind)
	all[param] = cmp.Or(name, all[param])
	t.Bind = all
}

func suggest(name string, known []string, otherwise string) string {
	if near := text.Closest(name, known); near != "" {
		return `did you mean "` + near + `"?`
	}
	return otherwise
}

// Guarding names a setting that must find its tool, if there is one.
func Guarding(s plait.ToolSettings) string {
	switch {
	case len(s.Bind) > 0:
		return "bind"
	case s.AskIf != "":
		return "ask_if"
	case s.Undo != "":
		return "undo"
	case s.Approval == plait.ApprovalAlways:
		return "approval"
	}
	return ""
}

// unused finds a guard that guards nothing, once every tool has been seen.
func (g *guards) unused(agents, names []string) error {
	for _, agent := range agents { // at the greatest depth they are not offered
		if known := []string{agent, identifier(agent)}; !slices.Contains(names, known[0]) && !slices.Contains(names, known[1]) {
			g.pass(known)
		}
	}
	for _, key := range sortedKeys(g.settings) {
		s := g.settings[key]
		if !g.matched[key] && !first(true, Settings(g.settings, key).Enabled) { // a recording has no disabled tools
			continue
		}
		if setting := Guarding(s); setting != "" && !g.matched[key] {
			return SettingFault(key, setting, "no tool matches %q; %s", key, suggest(key, names, "the agent's tools are: "+text.Clip(strings.Join(names, ", "), 300)))
		}
		for _, param := range sortedKeys(s.Bind) {
			if !g.bound[[2]string{key, param}] {
				return SettingFault(key, "bind", "no tool that matches %q has a parameter %q, so it binds nothing", key, param)
			}
		}
	}
	return nil
}

// Hide is a tool's input schema as a plan meets it, without the bound parameters.
func (t Tool) Hide(input *schema.Schema) *schema.Schema { return input.Hide(sortedKeys(t.Bind)) }

// Input compiles the schema and hides them.
func (t Tool) Input() *schema.Schema {
	input, _ := schema.Compile(t.InputSchema) // a tool whose schema is unusable is not offered
	return t.Hide(input)
}

// describe writes the tool's entry for the planner.
func (t *Tool) describe(input *schema.Schema) {
	t.Policy.Bound = nil
	for _, param := range sortedKeys(t.Bind) {
		if t.Bind[param] != "" {
			t.Policy.Bound = append(t.Policy.Bound, param)
		}
	}
	t.Params = slices.DeleteFunc(slices.Clone(t.Params), func(param string) bool { return slices.Contains(sortedKeys(t.Bind), param) })
	returns := t.OutputSchema
	if len(t.Returns) > 0 {
		returns, _ = schema.OfResult(t.Returns) // configure has checked it
	}
	t.Manual, t.Cuts = manual(*t, t.Hide(input), returns)
	if !json.Valid(t.OutputSchema) { // it could not be stored
		t.OutputSchema = nil
	}
}
