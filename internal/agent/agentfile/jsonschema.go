package agentfile

import (
	"maps"
	"slices"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// jsonSchema is the part of JSON Schema, draft 7, that describes agent files.
type jsonSchema struct {
	Dialect              string                `json:"$schema,omitempty"`
	Ref                  string                `json:"$ref,omitempty"`
	Title                string                `json:"title,omitempty"`
	Description          string                `json:"description,omitempty"`
	Type                 types                 `json:"type,omitempty"`
	Enum                 []any                 `json:"enum,omitempty"`
	Pattern              string                `json:"pattern,omitempty"`
	MaxLength            *int                  `json:"maxLength,omitempty"`
	Minimum              *float64              `json:"minimum,omitempty"`
	Maximum              *float64              `json:"maximum,omitempty"`
	Items                *jsonSchema           `json:"items,omitempty"`
	MinItems             int                   `json:"minItems,omitempty"`
	MaxItems             *int                  `json:"maxItems,omitempty"`
	UniqueItems          bool                  `json:"uniqueItems,omitempty"`
	Required             []string              `json:"required,omitempty"`
	MinProperties        int                   `json:"minProperties,omitempty"`
	MaxProperties        *int                  `json:"maxProperties,omitempty"`
	PropertyNames        *jsonSchema           `json:"propertyNames,omitempty"`
	Properties           map[string]jsonSchema `json:"properties,omitempty"`
	PatternProperties    map[string]jsonSchema `json:"patternProperties,omitempty"`
	AdditionalProperties any                   `json:"additionalProperties,omitempty"` // false or a jsonSchema
	AllOf                []jsonSchema          `json:"allOf,omitempty"`
	AnyOf                []jsonSchema          `json:"anyOf,omitempty"`
	OneOf                []jsonSchema          `json:"oneOf,omitempty"`
	Not                  *jsonSchema           `json:"not,omitempty"`
	If                   *jsonSchema           `json:"if,omitempty"`
	Then                 *jsonSchema           `json:"then,omitempty"`
	Else                 *jsonSchema           `json:"else,omitempty"`
}

type types []string

func (t types) MarshalJSON() ([]byte, error) {
	if len(t) == 1 {
		return jsonx.Marshal(t[0])
	}
	return jsonx.Marshal([]string(t))
}

func (s jsonSchema) orNull() jsonSchema {
	if s.Type != nil {
		s.Type = append(slices.Clone(s.Type), "null")
	}
	if s.Enum != nil {
		s.Enum = append(slices.Clone(s.Enum), nil)
	}
	return s
}

// having matches a block in which key has a text value.
func having(key string) jsonSchema {
	return jsonSchema{Type: types{"object"}, Required: []string{key}, Properties: map[string]jsonSchema{key: {Type: types{"string"}}}}
}

// fileSchema is what docs/agent.schema.json holds.
func fileSchema() jsonSchema {
	root := agentShape.schema.orNull()
	root.Dialect, root.Title = "http://json-schema.org/draft-07/schema#", "Plait agent file"
	root.PatternProperties = map[string]jsonSchema{"^" + extensionPrefix: {Description: "Ignored. A place for YAML anchors."}}
	root.Properties = maps.Clone(root.Properties)
	root.Properties["servers"] = jsonSchema{Ref: "#/properties/mcpServers"}
	root.Properties["joiner"] = jsonSchema{
		Description: root.Properties["joiner"].Description,
		AllOf:       []jsonSchema{{Ref: "#/properties/planner"}},
	}
	return root
}
