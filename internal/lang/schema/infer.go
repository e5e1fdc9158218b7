package schema

import (
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// inferred is a schema of keys and types. It has no place for a value.
type inferred struct {
	Type       any                  `json:"type,omitempty"` // one name, or several
	Items      *inferred            `json:"items,omitempty"`
	Properties map[string]*inferred `json:"properties,omitempty"`
	Required   []string             `json:"required,omitempty"`
	Others     *inferred            `json:"additionalProperties,omitempty"`
}

// dataKey matches a key that is more likely an id, a date or an address than a field's name.
var dataKey = regexp.MustCompile(`^\d|\d{4}|.@|/`)

// Infer gives the schema that decoded values have in common. Text that holds a
// list or an object counts as that, since a reference sees through it.
func Infer(values ...any) json.RawMessage { return jsonx.Must(infer(values, maxWholeDepth)) }

func infer(values []any, depth int) *inferred {
	if len(values) == 0 || depth < 0 {
		return nil
	}
	var names []string
	var items []any
	fields, objects := map[string][]any{}, 0
	for _, value := range values {
		if text, ok := value.(string); ok {
			if held, _ := FromText(text); typeOf(held)&(typeArray|typeObject) != 0 {
				value = held
			}
		}
		name := "null"
		switch value := value.(type) {
		case string:
			name = "string"
		case json.Number:
			name = "number"
		case bool:
			name = "boolean"
		case []any:
			name, items = "array", append(items, value...)
		case map[string]any:
			name, objects = "object", objects+1
			for key, field := range value {
				fields[key] = append(fields[key], field)
			}
		}
		if !slices.Contains(names, name) {
			names = append(names, name)
		}
	}
	slices.Sort(names)
	shape := &inferred{Type: names, Items: infer(items, depth-1), Properties: map[string]*inferred{}}
	if len(names) == 1 {
		shape.Type = names[0]
	}
	keys := slices.Sorted(maps.Keys(fields))
	if depth == 0 || !slices.ContainsFunc(keys, func(key string) bool { return !dataKey.MatchString(key) }) {
		shape.Others = infer(slices.Concat(slices.Collect(maps.Values(fields))...), depth-1)
		return shape
	}
	for _, key := range keys {
		if shape.Properties[key] = infer(fields[key], depth-1); len(fields[key]) == objects {
			shape.Required = append(shape.Required, key)
		}
	}
	return shape
}

var keywords = strings.Fields(`type title description default examples format nullable deprecated readOnly enum const not
	properties required additionalProperties patternProperties propertyNames minProperties maxProperties definitions
	items prefixItems minItems maxItems uniqueItems pattern minLength maxLength
	minimum maximum exclusiveMinimum exclusiveMaximum multipleOf anyOf oneOf allOf`)

// IsSchema tells a schema from an example of a value. A schema has $schema, or else
// has only keywords and says what type it is.
func IsSchema(value any) bool {
	object, _ := value.(map[string]any)
	if object["$schema"] != nil {
		return true
	}
	for key := range object {
		if !slices.Contains(keywords, key) && !strings.HasPrefix(key, "$") && !strings.HasPrefix(key, "x-") {
			return false
		}
	}
	named := object["type"]
	if several, ok := named.([]any); ok && len(several) > 0 {
		named = several[0]
	}
	if name, ok := named.(string); ok {
		return typesByName[name] != 0
	}
	properties, _ := object["properties"].(map[string]any)
	return slices.ContainsFunc(slices.Collect(maps.Values(properties)), IsSchema) ||
		slices.ContainsFunc([]string{"$ref", "anyOf", "oneOf", "allOf"}, func(key string) bool { return object[key] != nil })
}

// OfResult reads what an agent says that a tool returns: a schema, or an example.
func OfResult(raw json.RawMessage) (json.RawMessage, error) {
	value, err := jsonx.Decode(raw)
	if err != nil {
		return nil, err
	}
	if !IsSchema(value) {
		return Infer(value), nil
	}
	_, err = CompileAsWritten(raw)
	return raw, err
}
