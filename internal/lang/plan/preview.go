package plan

import (
	"bytes"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/lang/schema"
)

// mentions reports whether n reads any of the steps, in any way.
func mentions(n node, steps []int) (found bool) {
	visit(n, func(ref *reference) {
		found = found || ref.isStep() && slices.Contains(steps, ref.step) ||
			ref.call != nil && mentions(&list{items: ref.call.args}, steps) ||
			slices.ContainsFunc(ref.path, func(s selector) bool { return s.by != nil && mentions(s.by, steps) })
	})
	return found
}

// Awaiting names the arguments that read any of the steps. It reports false if a
// for or if clause does, as it is then not known which calls there will be.
func (c *Compiled) Awaiting(steps []int) (names []string, known bool) {
	for _, arg := range c.statement.args {
		if mentions(arg.value, steps) {
			names = append(names, arg.name)
		}
	}
	return names, !mentions(c.statement.guard, steps) && !slices.ContainsFunc(c.statement.loops, func(l loop) bool { return mentions(l.over, steps) })
}

// Preview is Arguments, or with an edit Edited, before the steps in [Scope.Awaited]
// have ended. What comes from them shows as its reference, and is not checked.
func (c *Compiled) Preview(scope Scope, index int, tool Tool, edit json.RawMessage) (json.RawMessage, error) {
	shown, waiting, err := c.evaluate(scope).amend(index, tool, edit)
	if err != nil {
		return nil, err
	}
	known := maps.Clone(shown)
	for _, arg := range waiting {
		known[arg.name] = schema.Unknown{}
	}
	if err := tool.validate(known); err != nil {
		return nil, err
	}
	return encode(shown)
}

// Edited gives a person's arguments, checked. One that was shown as a reference and left alone gets its value.
func (c *Compiled) Edited(scope Scope, index int, tool Tool, edit json.RawMessage) (json.RawMessage, error) {
	if len(scope.Awaited) == 0 {
		return tool.Check(edit)
	}
	e := c.evaluate(scope)
	arguments, waiting, err := e.amend(index, tool, edit)
	for i := 0; err == nil && i < len(waiting); i++ {
		arguments[waiting[i].name], err = e.build(waiting[i].value, tool.Schema.Root().Field(waiting[i].name))
	}
	if err != nil {
		return nil, err
	}
	whole := tool.Schema.OmitNulls(arguments)
	if err := tool.validate(whole); err != nil {
		return nil, err
	}
	return encode(whole)
}

var stepInText = regexp.MustCompile(`\$\{?(\d+)`)

// amend gives an element's arguments as they are shown, or else the edit of them, and those among them that are references.
func (e *evaluation) amend(index int, tool Tool, edit json.RawMessage) (arguments map[string]any, waiting []argument, err error) {
	if err := e.enter(index); err != nil {
		return nil, nil, err
	}
	sketch, err := e.sketch(&object{fields: e.statement.args}, tool.Schema.Root())
	if err != nil {
		return nil, nil, err
	}
	shown := tool.Schema.OmitNulls(sketch).(map[string]any)
	if arguments = shown; len(edit) > 0 {
		if arguments, err = tool.named(edit); err != nil {
			return nil, nil, err
		}
	}
	changed := func(name string) bool {
		return len(edit) > 0 && !bytes.Equal(jsonx.Must(arguments[name]), jsonx.Must(shown[name]))
	}
	for _, name := range slices.DeleteFunc(slices.Sorted(maps.Keys(arguments)), func(name string) bool { return !changed(name) }) {
		for _, match := range stepInText.FindAllSubmatch(jsonx.Must(arguments[name]), -1) {
			if slices.Contains(e.scope.Awaited, parseID(string(match[1]))) {
				return nil, nil, fmt.Errorf("the argument %s was changed and has a reference to step %s, which would be sent as text; leave it as it was shown, or give the value itself", quote(name), match[1])
			}
		}
	}
	return arguments, slices.DeleteFunc(slices.Clone(e.statement.args), func(arg argument) bool {
		return !mentions(arg.value, e.scope.Awaited) || changed(arg.name)
	}), nil
}

// sketch is build, with the references to awaited steps left as they were written.
func (e *evaluation) sketch(n node, at schema.Place) (_ any, err error) {
	if !mentions(n, e.scope.Awaited) {
		return e.build(n, at)
	}
	switch n := n.(type) {
	case *list:
		items := make([]any, len(n.items))
		for i := 0; err == nil && i < len(items); i++ {
			items[i], err = e.sketch(n.items[i], at.Item(i))
		}
		return items, err
	case *object:
		fields := map[string]any{}
		for i := 0; err == nil && i < len(n.fields); i++ {
			fields[n.fields[i].name], err = e.sketch(n.fields[i].value, at.Field(n.fields[i].name))
		}
		return fields, err
	case *template:
		return e.sketchText(n)
	}
	return render(n, false), nil
}

func (e *evaluation) sketchText(t *template) (string, error) {
	var out strings.Builder
	for _, part := range t.parts {
		switch {
		case part.ref == nil:
			out.WriteString(part.text)
		case mentions(part.ref, e.scope.Awaited) || t.asPath != nil && !mentions(t.parts[0].ref, e.scope.Awaited):
			out.WriteString(part.ref.braced())
		default:
			value, err := e.resolve(part.ref)
			if err != nil {
				return "", err
			}
			if e.spent += value.size(); e.spent > maxBuiltBytes {
				return "", ErrTooLarge
			}
			out.WriteString(value.text())
		}
	}
	return out.String(), nil
}
