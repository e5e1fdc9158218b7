package schema

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"github.com/santhosh-tekuri/jsonschema/v6"
)

// References multiply: forty lines that each name the next twice ask for 2^40
// checks. The validator cannot be stopped, so its work is counted beforehand.
const (
	// maxSubschemas bounds a schema as written, and maxExpanded with its references followed.
	maxSubschemas = 10_000
	maxExpanded   = 200_000
	// One value may take maxChecks, and checksPerPart more for each of its parts.
	maxChecks     = 1_000_000
	checksPerPart = 20
)

var (
	errTooMany  = fmt.Errorf("the schema has more than %d parts; use a smaller one", maxSubschemas)
	errExpanded = fmt.Errorf("the schema's references expand to more than %d parts; use fewer levels of $ref, allOf and anyOf", maxExpanded)
	tooCostly   = Issue{Code: "$ref", Message: fmt.Sprintf("would take this schema more than %d checks; pass a smaller or flatter value, or simplify the schema", maxChecks)}
)

// meter holds the checks that are left. It counts at least those that the validator makes.
type meter struct{ left int }

// affordable reports whether checking value takes no more than its size allows.
func affordable(root *jsonschema.Schema, value any) bool {
	m := meter{maxChecks + checksPerPart*count(value, func(part any) int { return 1 + textWeight(part) })}
	return m.check(root, value, nil)
}

// expands reports whether every subschema can have its references followed within the limit.
func expands(root *jsonschema.Schema) bool {
	m := meter{maxExpanded}
	seen := map[*jsonschema.Schema]bool{nil: true, root: true}
	for queue := (Place{root}); len(queue) > 0; queue = queue[1:] {
		if !m.check(queue[0], nil, nil) {
			return false
		}
		for _, next := range slices.Concat(beside(queue[0]), beneath(queue[0])) {
			if !seen[next] {
				seen[next], queue = true, append(queue, next)
			}
		}
	}
	return true
}

// check charges for one subschema on one value. open holds those that led to it on the same value.
func (m *meter) check(node *jsonschema.Schema, value any, open Place) bool {
	if node == nil {
		return true
	}
	m.left -= 1 + len(open)/8 + len(node.Required)/8
	if node.Enum != nil {
		m.left -= len(node.Enum.Values) / 64
	}
	if node.Pattern != nil || node.MinLength != nil || node.MaxLength != nil {
		m.left -= textWeight(value)
	}
	if m.left < 0 || slices.Contains(open, node) {
		return m.left >= 0
	}
	for _, next := range beside(node) {
		m.check(next, value, append(open, node))
	}
	switch value := value.(type) {
	case []any:
		m.left -= len(value) / 8
		first, rest := items(node)
		for i, item := range value {
			if i < len(first) {
				m.check(first[i], item, nil)
			} else {
				m.check(cmp.Or(rest, node.UnevaluatedItems), item, nil)
			}
			m.check(node.Contains, item, nil)
		}
	case map[string]any:
		m.left -= len(value) * (1 + len(node.PatternProperties)) / 8
		rest, _ := node.AdditionalProperties.(*jsonschema.Schema)
		for name, field := range value {
			own := node.Properties[name]
			for pattern, sub := range node.PatternProperties {
				if m.left >= 0 && pattern.MatchString(name) {
					m.check(sub, field, nil)
				}
			}
			m.check(cmp.Or(own, rest, node.UnevaluatedProperties), field, nil)
			m.check(node.PropertyNames, name, nil)
		}
	}
	return m.left >= 0
}

func textWeight(value any) int {
	text, _ := value.(string)
	return len(text) / 64
}

// beside lists the subschemas that apply to the same value as node. Some are nil.
func beside(node *jsonschema.Schema) Place {
	all := slices.Concat(Place{node.Ref, node.RecursiveRef, node.Not, node.If, node.Then, node.Else}, node.AllOf, node.AnyOf, node.OneOf)
	if node.DynamicRef != nil {
		all = append(all, node.DynamicRef.Ref)
	}
	for _, sub := range node.DependentSchemas {
		all = append(all, sub)
	}
	for _, dependency := range node.Dependencies {
		sub, _ := dependency.(*jsonschema.Schema)
		all = append(all, sub)
	}
	return all
}

// beneath lists the subschemas that apply to a value's parts. Some are nil.
func beneath(node *jsonschema.Schema) Place {
	first, rest := items(node)
	other, _ := node.AdditionalProperties.(*jsonschema.Schema)
	all := append(Place{rest, other, node.Contains, node.PropertyNames, node.UnevaluatedItems, node.UnevaluatedProperties}, first...)
	return slices.AppendSeq(slices.AppendSeq(all, maps.Values(node.Properties)), maps.Values(node.PatternProperties))
}

// count adds up the weights of a value and all its parts.
func count(value any, weight func(any) int) int {
	total := weight(value)
	switch value := value.(type) {
	case []any:
		for _, item := range value {
			total += count(item, weight)
		}
	case map[string]any:
		for _, field := range value {
			total += count(field, weight)
		}
	}
	return total
}

// subschemaWeight counts what could be a subschema.
func subschemaWeight(value any) int {
	if typeOf(value)&(typeObject|typeBoolean) != 0 {
		return 1
	}
	return 0
}
