package grammar

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/lang/schema"
)

const (
	// maxDepth is how far a value's schema is followed. Below it any value will do.
	maxDepth = 5
	// maxExact is the most optional fields for which every order is spelt out.
	// More may be repeated, which a repair mends; a fixed order would lose some in silence.
	maxExact = 3
	// maxPlaces is where schemas stop being followed, since references can multiply them without end.
	maxPlaces = 10_000
)

// values writes the rules of values: those of a plan, or else plain JSON.
type values struct {
	*rules
	inPlan bool
	// ref, if set, is the rule of the references that may stand for a value.
	ref string
	// list and count are then the rules of the forms that give only a list, or only a number.
	list, count string
}

// or adds the references to some alternatives, and leaves out those that are not on offer.
func (v values) or(alternatives ...string) []string {
	return slices.DeleteFunc(append(alternatives, v.ref), func(rule string) bool { return rule == "" })
}

func (v values) string() string {
	if !v.inPlan {
		return "string"
	}
	return "text"
}

func (v values) anything() string {
	return v.recursive(func(self string) string {
		list, object := `"[" `+several(self)+` "]"`, `"{" `+several(`string ": " `+self)+` "}"`
		return strings.Join(v.or(v.string(), "number", "boolean", "null", list, object, v.list, v.count), " | ")
	})
}

func (v values) at(place schema.Place, depth int) string {
	if v.places++; depth > maxDepth || v.places > maxPlaces {
		return v.anything()
	}
	var alternatives []string
	for _, form := range place.Forms() {
		for _, value := range form.Values {
			alternatives = append(alternatives, literal(v.spell(value)))
		}
		switch form.Type {
		case "":
		case "string":
			alternatives = append(alternatives, v.string())
		case "array":
			alternatives = append(alternatives, `"[" `+several(v.at(form.Item, depth+1))+` "]"`, v.list)
		case "integer", "number":
			alternatives = append(alternatives, form.Type, v.count)
		case "object":
			key := func(name string) string { return v.spell(name) + ": " }
			alternatives = append(alternatives, `"{" `+v.fields(form, key, `string ": "`, depth+1)+` "}"`)
		default:
			alternatives = append(alternatives, form.Type)
		}
	}
	if alternatives == nil {
		return v.anything()
	}
	return v.rule(v.or(alternatives...)...)
}

// spell writes a value so that it means itself.
func (v values) spell(value any) string {
	if !v.inPlan {
		return string(jsonx.Must(value))
	}
	return strings.ReplaceAll(string(jsonx.Must(value)), "$", `\$`)
}

// fields matches an object's required fields in order, and then its others in any.
func (v values) fields(form schema.Form, key func(name string) string, anyKey string, depth int) string {
	field := func(name string) string { return literal(key(name)) + " " + v.at(form.Fields.Field(name), depth) }
	var required, optional []string
	for _, name := range form.Required {
		required = append(required, field(name))
	}
	for _, name := range form.Optional {
		optional = append(optional, field(name))
	}
	var rest string
	switch {
	case form.Open:
		one := v.rule(append(optional, anyKey+" "+v.anything())...)
		rest = fmt.Sprintf(`%s (", " %[1]s)*`, one)
	case len(optional) > maxExact:
		rest = fmt.Sprintf(`%s (", " %[1]s){0,%d}`, v.rule(optional...), min(len(optional)-1, 100))
	case len(optional) > 0:
		rest = v.someOf(optional)
	case len(required) == 0:
		return `""`
	default:
		return strings.Join(required, ` ", " `)
	}
	if len(required) == 0 {
		return "(" + rest + ")?"
	}
	return strings.Join(required, ` ", " `) + ` (", " ` + rest + ")?"
}

// someOf matches one or more of the elements, each once, in any order.
func (v values) someOf(elements []string) string {
	alternatives := slices.Clone(elements)
	for i := range elements {
		if others := slices.Delete(slices.Clone(elements), i, i+1); len(others) > 0 {
			alternatives[i] += ` (", " ` + v.someOf(others) + ")?"
		}
	}
	return v.rule(alternatives...)
}

// JSON matches a value that fits a schema.
func JSON(shape *schema.Schema) string {
	r := newRules()
	return r.root(values{rules: r}.at(shape.Root(), 0))
}
