package schema_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/lang/schema"
)

func TestAFlawedSchemaMeansWhatItsAuthorMeant(t *testing.T) {
	const draft4 = `"$schema":"http://json-schema.org/draft-04/schema#"`
	for _, c := range []struct{ name, schema, fits, breaks string }{
		{"null keywords", `{"type":"object","required":null,"properties":null,"enum":null,"description":null}`, `{}`, `1`},
		{"null const", `{"const":null}`, `null`, `1`},
		{"required on a property", `{"properties":{"a":{"required":true},"b":{"required":false}}}`, `{"a":1}`, `{"b":1}`},
		{"required on an object", `{"properties":{"a":{"required":true,"properties":{"b":{"required":true}}}}}`, `{"a":{"b":1}}`, `{"a":{}}`},
		{"required as a name", `{"required":"a"}`, `{"a":1}`, `{}`},
		{"required twice", `{"required":["a","a"],"properties":{"a":{"required":true}}}`, `{"a":1}`, `{}`},
		{"required among the properties", `{"properties":{"a":{},"required":["a"]}}`, `{"a":1}`, `{}`},
		{"properties named as keywords", `{"properties":{"required":{"type":"bool"},"type":{"type":"int"},"nullable":true}}`, `{"required":true,"type":1}`, `{"type":"a"}`},
		{"empty lists for objects", `{"type":"object","properties":[],"anyOf":[],"additionalProperties":[]}`, `{"a":1}`, `[]`},
		{"a name for a schema", `{"properties":{"a":"str","b":null}}`, `{"a":"x","b":1}`, `{"a":1}`},
		{"Python's types", `{"type":"dict","properties":{"a":{"type":"list","items":{"type":["float","None"]}},"b":{"type":"any"}}}`, `{"a":[1.5,null],"b":1}`, `{"a":["x"]}`},
		{"Python's generic types", `{"items":[{"type":"Optional[List[str]]"},{"type":"int | None"}]}`, `[null,1]`, `["a"]`},
		{"capitals", `{"type":["STRING","string",null]}`, `null`, `1`},
		{"quoted bounds", `{"maximum":"5"}`, `5`, `6`},
		{"YAML's numbers", `{"minimum":".5","maximum":"1_000"}`, `1000`, `0.4`},
		{"numbers for text", `{"type":"string","enum":[2.0,true]}`, `"2.0"`, `"2"`},
		{"text for numbers", `{"items":[{"type":"integer","enum":["1"]},{"type":"boolean","const":"true"}]}`, `[1,true]`, `[2,true]`},
		{"a list with its items' choices", `{"type":"array","items":{"type":"string"},"enum":["a",1]}`, `["a","1"]`, `["b"]`},
		{"a choice of lists", `{"type":"array","items":{},"enum":[["a"]]}`, `["a"]`, `["a","a"]`},
		{"quoted flags", `{"additionalProperties":"false"}`, `{}`, `{"a":1}`},
		{"odd annotations", `{"type":"string","title":1,"examples":"a","format":7,"deprecated":"soon"}`, `"a"`, `1`},
		{"unknown format", `{"type":"string","format":"ulid"}`, `"a"`, `1`},
		{"mixed drafts", `{` + draft4 + `,"items":[{"minimum":1,"exclusiveMinimum":true},{"const":1}]}`, `[2,1]`, `[2,2]`},
		{"not exclusive", `{"maximum":1,"exclusiveMaximum":false}`, `1`, `2`},
		{"closed tuple", `{"items":[{"type":"string"},{"$ref":"#/items/0"}],"additionalItems":false}`, `["a","b"]`, `["a",1]`},
		{"pointers for ids", `{"properties":{"a":{"$id":"#/properties/a","type":"string"}}}`, `{"a":""}`, `{"a":1}`},
		{"anchors for ids", `{"items":{"$ref":"#a"},"definitions":{"a":{"$id":"#a","type":"string"}}}`, `[""]`, `[1]`},
		{"dynamic references", `{"$dynamicAnchor":"n","type":"array","items":{"$dynamicRef":"#n"}}`, `[[]]`, `[1]`},
		{"foreign escapes", `{"pattern":"^[\\u0061-\\u0063]+\\Z"}`, `"abc"`, `"d"`},

		{"dangling reference", `{"items":{"$ref":"#/$defs/gone","type":"string"}}`, `["a"]`, `[1]`},
		{"dangling anchor", `{"items":{"$ref":"#gone"},"maxItems":1}`, `[1]`, `[1,2]`},
		{"dangling under oneOf", `{"type":"string","oneOf":[{"$ref":"#/a"},{"$ref":"#/b"}]}`, `"a"`, `1`},
		{"pasted definitions", `{"properties":{"a":{"items":{"$ref":"#/$defs/N"},"$defs":{"N":{"type":"int"}}}}}`, `{"a":[1]}`, `{"a":["x"]}`},
		{"renamed definitions", `{"items":{"$ref":"#/components/schemas/N"},"$defs":{"N":{"type":"integer"}}}`, `[1]`, `["x"]`},
		{"components", `{"items":{"$ref":"#/components/schemas/N"},"components":{"schemas":{"N":{"type":"int","nullable":true}}}}`, `[null]`, `["x"]`},

		{"nullable", `{"type":"string","minLength":1,"nullable":true}`, `null`, `""`},
		{"not nullable", `{"type":"string","nullable":false}`, `""`, `null`},
		{"nullable enum", `{"type":"string","enum":["a"],"nullable":true}`, `null`, `"b"`},
		{"nullable reference", `{"items":{"allOf":[{"$ref":"#/$defs/a"}],"nullable":true},"$defs":{"a":{"type":"string"}}}`, `[null,"a"]`, `[1]`},
		{"nullable choice", `{"oneOf":[{"type":"string"},{"type":"boolean"}],"x-nullable":true}`, `null`, `1`},
	} {
		t.Run(c.name, func(t *testing.T) {
			s := compile(t, c.schema)
			assert.Empty(t, s.Validate(decode(t, c.fits)))
			assert.NotEmpty(t, s.Validate(decode(t, c.breaks)))
		})
	}
}

func TestASchemaAsWritten(t *testing.T) {
	for raw, want := range map[string]string{`{"required":null}`: "/required", `{"type":"str"}`: "/type", `{"$ref":"#/$defs/no"}`: "#/$defs/no"} {
		_, err := schema.CompileAsWritten(json.RawMessage(raw))
		assert.ErrorContains(t, err, want)
	}
	s, err := schema.CompileAsWritten(json.RawMessage(`{"properties":{"a":{"type":"string","nullable":true}}}`))
	require.NoError(t, err)
	assert.Len(t, s.Validate(s.OmitNulls(decode(t, `{"a":null}`))), 1)
}

func TestOmitNulls(t *testing.T) {
	s := compile(t, `{"required":["must"],"additionalProperties":{"type":"string"},"properties":{
		"must":{"type":"string"},"may":{"type":"string"},"any":{},"clear":{"type":"string","nullable":true},
		"mode":{"type":["string","null"],"enum":["a"]},
		"rows":{"anyOf":[{"type":"array","items":{"$ref":"#"}},{"type":"null"}]}}}`)
	for value, want := range map[string]string{
		`{"may":null,"mode":null}`:                `{}`,
		`{"may":"","must":null}`:                  `{"may":"","must":null}`,
		`{"any":null,"clear":null,"rows":null}`:   `{"any":null,"clear":null,"rows":null}`,
		`{"undeclared":null}`:                     `{"undeclared":null}`,
		`{"any":{"may":null}}`:                    `{"any":{"may":null}}`,
		`{"rows":[null,{"rows":[{"may":null}]}]}`: `{"rows":[null,{"rows":[{}]}]}`,
	} {
		given := decode(t, value)
		assert.Equal(t, want, string(jsonx.Must(s.OmitNulls(given))))
		assert.Equal(t, decode(t, value), given, "the argument changed")
	}
}
