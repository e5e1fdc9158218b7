package schema

import (
	"maps"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Path splits the name of a parameter, such as body.customer, into its fields.
func (s *Schema) Path(name string) []string {
	if s != nil && s.whole != nil {
		s = s.whole
	}
	if slices.Contains(s.Params(), name) {
		return []string{name}
	}
	return strings.Split(name, ".")
}

// Hide is the schema for a writer who may not set some parameters, which
// [Schema.Fill] adds later. It describes none of them, and refuses a value that has one.
func (s *Schema) Hide(names []string) *Schema {
	if len(names) == 0 {
		return s
	}
	shown := &Schema{root: slices.Clone(s.root), literal: s.literal, whole: s, hidden: names}
	for _, name := range names {
		for i, node := range shown.root {
			shown.root[i] = cut{}.from(node, s.Path(name))
		}
	}
	return shown
}

// cut copies the subschemas on the way to a field, and leaves the field out. It
// remembers its copies, which ends cycles.
type cut map[*jsonschema.Schema]*jsonschema.Schema

func (c cut) from(node *jsonschema.Schema, path []string) *jsonschema.Schema {
	if node == nil || c[node] != nil {
		return c[node]
	}
	kept := new(*node)
	c[node], kept.Properties = kept, maps.Clone(node.Properties)
	kept.Ref, kept.Then, kept.Else = c.from(node.Ref, path), c.from(node.Then, path), c.from(node.Else, path)
	for _, parts := range []*[]*jsonschema.Schema{&kept.AllOf, &kept.AnyOf, &kept.OneOf} {
		*parts = slices.Clone(*parts)
		for i, part := range *parts {
			(*parts)[i] = c.from(part, path)
		}
	}
	switch field := node.Properties[path[0]]; {
	case len(path) == 1:
		delete(kept.Properties, path[0])
		kept.Required = slices.DeleteFunc(slices.Clone(node.Required), func(name string) bool { return name == path[0] })
	case field != nil:
		kept.Properties[path[0]] = cut{}.from(field, path[1:])
	}
	return kept
}

// Fill returns a copy of the arguments with a hidden parameter set. It makes
// the objects on the way, since a tool may read an absent filter as no filter.
func (s *Schema) Fill(arguments any, name string, value any) any {
	return put(arguments, s.Path(name), value)
}

func put(in any, path []string, value any) any {
	if len(path) == 0 {
		return value
	}
	given, ok := in.(map[string]any)
	if !ok && in != nil {
		return in
	}
	object := map[string]any{}
	maps.Copy(object, given)
	object[path[0]] = put(given[path[0]], path[1:], value)
	return object
}

func (s *Schema) validateShown(value any) (issues []Issue) {
	for _, name := range s.hidden {
		issues = append(issues, s.whole.root.intrusions(value, s.Path(name), nil)...)
	}
	if len(issues) > 0 {
		return sorted(issues)
	}
	for _, name := range s.hidden {
		value = s.Fill(value, name, Unknown{})
	}
	return s.whole.Validate(value)
}

const filledIn = "is filled in by the application; leave it out"

// intrusions finds what would take the place of a hidden field, or stand in its way.
// That includes its name in another case, which many JSON decoders read as the same.
func (p Place) intrusions(value any, path, at []string) (issues []Issue) {
	object, ok := value.(map[string]any)
	if !ok && value != nil && !isUnknown(value) {
		return []Issue{issue(at, "type", "must be an object")}
	}
	for name, field := range object {
		here := append(slices.Clip(at), name)
		switch {
		case name == path[0] && len(path) > 1:
			issues = append(issues, p.Field(name).intrusions(field, path[1:], here)...)
		case name == path[0] || strings.EqualFold(name, path[0]) && !p.Declares(name):
			issues = append(issues, issue(here, "bound", filledIn))
		}
	}
	return issues
}

// Strays finds a hidden parameter's name deeper in a value, where the schema has
// no such field: a tool may merge a free-form object into its arguments.
func (s *Schema) Strays(value any) (issues []Issue) {
	if s == nil || s.whole == nil {
		return nil
	}
	var walk func(p Place, value any, at []string)
	walk = func(p Place, value any, at []string) {
		object, _ := value.(map[string]any)
		for name, field := range object {
			here := append(slices.Clip(at), name)
			if len(at) > 0 && !p.Declares(name) && slices.Contains(s.hidden, name) {
				issues = append(issues, issue(here, "bound", filledIn))
			}
			walk(p.Field(name), field, here)
		}
	}
	walk(s.whole.root, value, nil)
	return sorted(issues)
}

// Misfits checks a value for a hidden parameter.
func (s *Schema) Misfits(name string, value any) []Issue {
	at := pointer(s.Path(name)) + "/"
	return slices.DeleteFunc(s.whole.Validate(s.Fill(nil, name, value)), func(i Issue) bool { return !strings.HasPrefix(i.Location+"/", at) })
}

// Fields lists the fields that an object here is said to have.
func (p Place) Fields() []string { return p.fields(true) }

// Takes reports whether a value of one of these JSON types may stand here.
func (p Place) Takes(types ...string) bool {
	return slices.ContainsFunc(types, func(name string) bool { return p.types()&typesByName[name] != 0 })
}

// Meets reports whether some type of value, null apart, may stand in both places.
func (p Place) Meets(other Place) bool { return p.types()&other.types()&^typeNull != 0 }

// Default is the value that stands here when none is given, or nil.
func (p Place) Default() any {
	for _, node := range p.expand(false) {
		if node.Default != nil && *node.Default != nil {
			return *node.Default
		}
	}
	return nil
}
