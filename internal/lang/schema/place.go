package schema

import (
	"encoding/json"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// Place is what a schema says of one part of a value: the subschemas that may
// apply there. An empty Place takes anything.
type Place []*jsonschema.Schema

// Field is the place of an object's field.
func (p Place) Field(name string) Place {
	var field Place
	for _, node := range p.expand(true) {
		if sub := declared(node, name); sub != nil {
			field = append(field, sub...)
		} else if rest, ok := node.AdditionalProperties.(*jsonschema.Schema); ok {
			field = append(field, rest)
		}
	}
	return field
}

func declared(node *jsonschema.Schema, name string) Place {
	if sub := node.Properties[name]; sub != nil {
		return Place{sub}
	}
	var matched Place
	for pattern, sub := range node.PatternProperties {
		if pattern.MatchString(name) {
			matched = append(matched, sub)
		}
	}
	return matched
}

// Item is the place of a list's item.
func (p Place) Item(index int) Place {
	var item Place
	for _, node := range p.expand(true) {
		if first, rest := items(node); index < len(first) {
			item = append(item, first[index])
		} else if rest != nil {
			item = append(item, rest)
		}
	}
	return item
}

// items gives the schemas of a list's first items and of the rest, in any draft.
func items(node *jsonschema.Schema) (first []*jsonschema.Schema, rest *jsonschema.Schema) {
	switch old := node.Items.(type) {
	case *jsonschema.Schema:
		return nil, old
	case []*jsonschema.Schema:
		rest, _ = node.AdditionalItems.(*jsonschema.Schema)
		return old, rest
	}
	return node.PrefixItems, node.Items2020
}

// TakesObject reports whether an object may stand here.
func (p Place) TakesObject() bool { return p.types()&typeObject != 0 }

// WantsObject reports whether nothing but an object, or null, may stand here.
func (p Place) WantsObject() bool { return p.types()&^typeNull == typeObject }

// Declares reports whether an object that stands here is said to have a field.
func (p Place) Declares(name string) bool {
	return slices.ContainsFunc(p.expand(true), func(node *jsonschema.Schema) bool { return node.Properties[name] != nil })
}

// expand adds the subschemas that apply to the same value: those that always
// do, and with branches also those that may.
func (p Place) expand(branches bool) Place {
	var all Place
	seen := map[*jsonschema.Schema]bool{nil: true}
	var add func(nodes ...*jsonschema.Schema)
	add = func(nodes ...*jsonschema.Schema) {
		for _, node := range nodes {
			if seen[node] {
				continue
			}
			seen[node], all = true, append(all, node)
			add(node.Ref)
			add(node.AllOf...)
			if branches {
				add(node.AnyOf...)
				add(node.OneOf...)
				add(node.Then, node.Else)
			}
		}
	}
	add(p...)
	return all
}

func (p Place) required() []string {
	var required []string
	seen := map[string]bool{}
	for _, node := range p.expand(false) {
		for _, name := range node.Required {
			if !seen[name] {
				seen[name], required = true, append(required, name)
			}
		}
	}
	return required
}

// fields lists the required fields in their order, then the others by name.
func (p Place) fields(branches bool) []string {
	optional := map[string]*jsonschema.Schema{}
	for _, node := range p.expand(branches) {
		maps.Copy(optional, node.Properties)
	}
	required := p.required()
	for _, name := range required {
		delete(optional, name)
	}
	return append(required, slices.Sorted(maps.Keys(optional))...)
}

// Params is the default order of positional arguments: the required properties
// as listed, then the others by name.
func (s *Schema) Params() []string { return s.Root().fields(true) }

// Accepts reports whether name may be an argument. A schema that lists
// properties takes no others unless it says so.
func (s *Schema) Accepts(name string) bool {
	if s != nil && s.whole != nil { // validation says why a hidden one may not
		return s.whole.Accepts(name)
	}
	lists := false
	for _, node := range s.Root().expand(true) {
		if declared(node, name) != nil || slices.Contains(node.Required, name) || invitesMore(node) {
			return true
		}
		lists = lists || len(node.Properties) > 0 || node.AdditionalProperties == false
	}
	return !lists
}

func invitesMore(node *jsonschema.Schema) bool {
	if rest := node.UnevaluatedProperties; rest != nil && (rest.Bool == nil || *rest.Bool) {
		return true
	}
	return node.AdditionalProperties != nil && node.AdditionalProperties != false
}

// typeSet is a set of JSON types. A number is typeInteger or typeFraction.
type typeSet uint8

const (
	typeNull typeSet = 1 << iota
	typeBoolean
	typeInteger
	typeFraction
	typeString
	typeArray
	typeObject
	typeNumber = typeInteger | typeFraction
	typeAny    = typeObject<<1 - 1
)

var typesByName = map[string]typeSet{
	"null": typeNull, "boolean": typeBoolean, "integer": typeInteger, "number": typeNumber,
	"string": typeString, "array": typeArray, "object": typeObject,
}

func typeOf(value any) typeSet {
	switch value.(type) {
	case bool:
		return typeBoolean
	case json.Number:
		return typeNumber
	case string:
		return typeString
	case []any:
		return typeArray
	case map[string]any:
		return typeObject
	}
	return typeNull
}

func (p Place) types() typeSet { return typeWalk{}.union(p) }

// typeWalk remembers each subschema's types, which also ends cycles.
type typeWalk map[*jsonschema.Schema]typeSet

func (w typeWalk) union(nodes []*jsonschema.Schema) (set typeSet) {
	if len(nodes) == 0 {
		return typeAny
	}
	for _, node := range nodes {
		set |= w.of(node)
	}
	return set
}

func (w typeWalk) of(node *jsonschema.Schema) typeSet {
	if node == nil {
		return typeAny
	}
	if set, seen := w[node]; seen {
		return set
	}
	w[node] = typeAny
	set := ownTypes(node) & w.of(node.Ref) & w.union(node.AnyOf) & w.union(node.OneOf)
	for _, part := range node.AllOf {
		set &= w.of(part)
	}
	w[node] = set
	return set
}

func ownTypes(node *jsonschema.Schema) (set typeSet) {
	switch {
	case node.Bool != nil && !*node.Bool:
	case node.Types != nil:
		for _, name := range node.Types.ToStrings() {
			set |= typesByName[name]
		}
	case node.Const != nil:
		set = typeOf(*node.Const)
	case node.Enum != nil:
		for _, value := range node.Enum.Values {
			set |= typeOf(value)
		}
	default:
		set = typeAny
	}
	return set
}
