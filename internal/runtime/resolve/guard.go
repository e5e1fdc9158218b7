package resolve

import (
	"encoding/json"
	"fmt"
	"maps"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/condition"
	"github.com/plait-run/plait/internal/lang/schema"
)

// CheckValues refuses a context that has a value which a parameter bound to it does not take.
func (a *Agent) CheckValues() error {
	for _, tool := range a.Tools {
		for _, param := range tool.Policy.Bound {
			name := tool.Bind[param]
			if issues := a.Signatures[tool.Name].Schema.Misfits(param, a.Values[name]); len(issues) > 0 {
				return spec.Misfit(name, "the tool "+tool.Name, issues)
			}
		}
	}
	return nil
}

// Bound adds a tool's bound parameters to arguments that have been checked without them.
func (a *Agent) Bound(name string, arguments json.RawMessage) (json.RawMessage, error) {
	tool := a.ByName[name]
	if len(tool.Policy.Bound) == 0 {
		return arguments, nil
	}
	all, err := jsonx.Decode(arguments)
	if err != nil {
		return nil, unusable(err)
	}
	for _, param := range tool.Policy.Bound {
		value := a.Values[tool.Bind[param]]
		if value == nil {
			return nil, unusable(fmt.Errorf("the run lacks a context value that %s needs", name))
		}
		all = a.Signatures[name].Schema.Fill(all, param, value)
	}
	return jsonx.Unescape(jsonx.Must(all)), nil
}

// WithDefaults is a call's arguments as ask_if reads them.
func WithDefaults(parameters schema.Place, arguments json.RawMessage) map[string]any {
	args := map[string]any{}
	for _, param := range parameters.Fields() {
		args[param] = parameters.Field(param).Default()
	}
	decoded, _ := jsonx.Decode(arguments) // they have been checked
	given, _ := decoded.(map[string]any)
	maps.Copy(args, given)
	return args
}

// Weigh adds a call to a tool's totals, and says why it needs a person, if it does.
func (a *Agent) Weigh(name string, arguments json.RawMessage, before condition.Totals) (after condition.Totals, why string) {
	tool, args := a.ByName[name], WithDefaults(a.Signatures[name].Schema.Root(), arguments)
	after = before.Add(args, tool.Sums)
	for _, source := range tool.Conditions() {
		test := a.conditions[source]
		holds, err := test.Holds(condition.Facts{Args: args, Context: a.Values, Totals: after})
		switch source, figures := text.Line(source, 200), strings.Join(test.Figures(after), ", "); {
		case err != nil:
			return after, fmt.Sprintf("ask_if could not test %s: %v", source, err)
		case holds && figures != "":
			return after, fmt.Sprintf("ask_if is true: %s (%s)", source, figures)
		case holds:
			return after, "ask_if is true: " + source
		}
	}
	return after, ""
}
