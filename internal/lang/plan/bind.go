package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/lang/schema"
)

// bind names a call's arguments, puts them in the tool's order, and checks all
// that is known of them before the plan runs.
func bind(s *statement, tool Tool, found *flaws) *object {
	before := len(*found)
	args := &object{pos: s.pos, fields: nameArguments(s, tool, found)}
	if len(*found) > before {
		return args
	}
	rank := func(a argument) int {
		if i := slices.Index(tool.Params, a.name); i >= 0 {
			return i
		}
		return len(tool.Params)
	}
	slices.SortStableFunc(args.fields, func(a, b argument) int { return rank(a) - rank(b) })
	known := tool.Schema.OmitNulls(tree(args, knownNow))
	for _, issue := range append(tool.Schema.Validate(known), tool.Schema.Strays(known)...) {
		if found.full() {
			break
		}
		found.add(place(args, issue.Location), schemaMismatch, "%s; the tool is %s", explain(issue), usage(s.tool, tool))
	}
	return args
}

func nameArguments(s *statement, tool Tool, found *flaws) []argument {
	args := slices.Clone(s.args)
	if len(args) == 1 && !args[0].named {
		if lone, ok := args[0].value.(*object); ok && tool.spreads(lone) {
			args = slices.Clone(lone.fields)
		}
	}
	seen := map[string]bool{}
	for i := range args {
		arg := &args[i]
		switch {
		case found.full():
			return args
		case arg.named && !tool.accepts(arg.name):
			found.add(arg.pos, unknownArgument, "%s has no argument %s; %s", s.tool, quote(arg.name), suggest(arg.name, tool.Schema.Params()))
		case arg.named:
		case i > 0 && s.args[i-1].named:
			found.add(arg.pos, badArguments, "an argument without a name follows a named one; write it as name=value")
			return args
		case i >= len(tool.Params):
			found.add(arg.pos, badArguments, "too many arguments without a name; the tool is %s", usage(s.tool, tool))
			return args
		default:
			arg.name, arg.named = tool.Params[i], true
		}
		if seen[arg.name] {
			found.add(arg.pos, badArguments, "the argument %s is given twice; keep one", quote(arg.name))
		}
		seen[arg.name] = true
	}
	return args
}

// spreads reports whether a lone object stands for named arguments. It does
// not when the first parameter is an object, or may be and no field is an argument.
func (t Tool) spreads(lone *object) bool {
	if len(t.Params) == 0 {
		return true
	}
	first := t.Schema.Root().Field(t.Params[0])
	switch {
	case first.WantsObject():
		return false
	case !first.TakesObject():
		return true
	case len(lone.fields) == 0:
		return len(t.Schema.Validate(map[string]any{})) == 0
	}
	return slices.ContainsFunc(lone.fields, func(field argument) bool { return t.accepts(field.name) })
}

func (t Tool) accepts(name string) bool {
	return slices.Contains(t.Params, name) || t.Schema.Accepts(name)
}

func usage(name string, tool Tool) string {
	return name + "(" + text.Clip(tool.Schema.Signature(tool.Params), 400) + ")"
}

// knownNow is a string's text, or a stand-in if it depends on a reference.
func knownNow(n node) any {
	if t, ok := n.(*template); ok {
		if plain, ok := t.plain(); ok {
			return plain
		}
	}
	return schema.Unknown{}
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// place finds the argument that a JSON pointer leads into.
func place(args *object, pointer string) pos {
	name, _, _ := strings.Cut(strings.TrimPrefix(pointer, "/"), "/")
	name = pointerEscapes.Replace(name)
	for _, arg := range args.fields {
		if pointer != "" && arg.name == name {
			return arg.value.position()
		}
	}
	return args.pos
}

func explain(issue schema.Issue) string {
	if issue.Location == "" {
		return "the call " + issue.Message
	}
	return "the argument " + text.Line(issue.Location[1:], 100) + " " + issue.Message
}

// Check validates arguments that a person gave, and returns them with sorted keys.
func (t Tool) Check(arguments json.RawMessage) (json.RawMessage, error) {
	named, err := t.named(arguments)
	if err == nil {
		err = t.validate(named)
	}
	if err != nil {
		return nil, err
	}
	return jsonx.Marshal(named)
}

// named reads a person's arguments, and checks their names.
func (t Tool) named(arguments json.RawMessage) (map[string]any, error) {
	if jsonx.Depth(arguments) > plait.MaxDepth+1 {
		return nil, fmt.Errorf("an argument nests more than %d deep", plait.MaxDepth)
	}
	value, err := jsonx.Decode(arguments)
	if err != nil {
		return nil, fmt.Errorf("the arguments are not JSON: %w", err)
	}
	named, ok := t.Schema.OmitNulls(value).(map[string]any)
	if !ok {
		return nil, errors.New(`the arguments must be a JSON object, as in {"name": "value"}`)
	}
	for _, name := range slices.Sorted(maps.Keys(named)) {
		if !t.accepts(name) {
			return nil, fmt.Errorf("%s has no argument %q; %s", t.Name, text.Clip(name, 60), suggest(name, t.Schema.Params()))
		}
	}
	if strays := t.Schema.Strays(named); len(strays) > 0 {
		return nil, errors.New(explain(strays[0]))
	}
	return named, nil
}

func (t Tool) validate(arguments any) error {
	issues := t.Schema.Validate(arguments)
	if len(issues) == 0 {
		return nil
	}
	var messages []string
	for _, issue := range issues[:min(len(issues), maxFlaws)] {
		messages = append(messages, explain(issue))
	}
	return fmt.Errorf("%s; the tool is %s", strings.Join(messages, "; "), usage(t.Name, t))
}
