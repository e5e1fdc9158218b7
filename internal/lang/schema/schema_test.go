package schema_test

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/lang/schema"
)

func compile(t *testing.T, raw string) *schema.Schema {
	t.Helper()
	s, err := schema.Compile(json.RawMessage(raw))
	require.NoError(t, err)
	return s
}

// decode reads JSON in which the string "?" stands for an unknown part.
func decode(t *testing.T, raw string) any {
	t.Helper()
	value, err := jsonx.Decode([]byte(raw))
	require.NoError(t, err)
	return withUnknowns(value)
}

func withUnknowns(value any) any {
	switch value := value.(type) {
	case string:
		if value == "?" {
			return schema.Unknown{}
		}
	case []any:
		for i := range value {
			value[i] = withUnknowns(value[i])
		}
	case map[string]any:
		for name := range value {
			value[name] = withUnknowns(value[name])
		}
	}
	return value
}

func TestValidate(t *testing.T) {
	const draft7 = `"$schema":"http://json-schema.org/draft-07/schema#"`
	for _, c := range []struct{ name, schema, value, want string }{
		{"empty", ``, `[1]`, ""},
		{"null", `null`, `[1]`, ""},
		{"no properties", `{"type":"object"}`, `{"a":1}`, ""},
		{"false", `false`, `1`, "false is not allowed"},
		{"type", `{"properties":{"a/b":{"type":"string"}}}`, `{"a/b":1}`, "type /a~1b: must be string, not number"},
		{"required", `{"required":["b","a"]}`, `{}`, `required lacks the required "b", "a"`},
		{"extra", `{"additionalProperties":false}`, `{"b":1,"a":1}`, `additionalProperties must not have "a", "b"`},
		{"enum", `{"enum":["a",1]}`, `"b"`, `enum is "b" but must be one of "a", 1`},
		{"exact bound", `{"maximum":9007199254740992}`, `9007199254740993`, "maximum must be at most 9007199254740992"},
		{"fraction", `{"minimum":0.25}`, `0`, "minimum must be at least 0.25"},
		{"huge number", `{"minimum":0}`, `1e99999999`, "type holds a number too large to check"},
		{"in order", `{"additionalProperties":{"minLength":2}}`, `{"b":"","a":"x"}`,
			"minLength /a: must have at least 2 characters, not 1|minLength /b: must have at least 2 characters, not 0"},
		{"names", `{"propertyNames":{"maxLength":1}}`, `{"ab":1}`, `propertyNames holds a field named "ab", which is not allowed`},
		{"no branch", `{"anyOf":[{"type":"string"},{"type":"null"}]}`, `1`,
			"anyOf fits none of the allowed forms: must be string, not number; or must be null, not number"},
		{"the branch meant", `{"anyOf":[{"type":"object","required":["a"]},{"type":"null"}]}`, `{}`, `required lacks the required "a"`},
		{"cycle", `{"$ref":"#"}`, `1`, "$ref cannot be checked, because the schema refers to itself without end"},

		{"draft 7", `{` + draft7 + `,"items":[{"type":"string"}]}`, `[1]`, "type /0: must be string, not number"},
		{"draft 7 unsaid", `{"items":[{"type":"string"}]}`, `[1]`, "type /0: must be string, not number"},
		{"draft 4 unsaid", `{"minimum":1,"exclusiveMinimum":true}`, `1`, "exclusiveMinimum must be more than 1"},
		{"unknown draft", `{"$schema":"urn:ours","type":"string"}`, `1`, "type must be string, not number"},
		{"format", `{` + draft7 + `,"format":"date-time"}`, `"today"`, ""},

		{"pattern", `{"pattern":"^a"}`, `"b"`, "pattern must match the pattern ^a"},
		{"lookahead", `{"pattern":"^(?!x)","maxLength":1}`, `"ab"`, "maxLength must have at most 1 characters, not 2"},
		{"lookahead under not", `{"not":{"pattern":"^(?=x)"}}`, `"a"`, ""},
		{"lookahead under oneOf", `{"oneOf":[{"pattern":"^(?=x)"},{"pattern":"^a"}]}`, `"a"`, ""},
		{"lookahead in names", `{"patternProperties":{"^(?!n)":{"type":"string"}},"additionalProperties":false}`, `{"n":1}`, ""},

		{"unknown part", `{"additionalProperties":{"type":"integer"}}`, `{"a":"?","b":"x"}`, "type /b: must be integer, not string"},
		{"unknown yet missing", `{"required":["a","b"]}`, `{"a":"?"}`, `required lacks the required "b"`},
		{"unknown in a wrong type", `{"type":"string"}`, `["?"]`, "type must be string, not array"},
		{"unknown in a branch", `{"oneOf":[{"items":{"type":"string"}},{"type":"null"}]}`, `["?"]`, ""},
		{"unknown in an enum", `{"enum":[["a"]]}`, `["?"]`, ""},
		{"unknown twice", `{"uniqueItems":true,"contains":{"const":1}}`, `["?","?"]`, ""},
		{"unknown condition", `{"if":{"properties":{"a":{"const":1}}},"else":{"required":["b"]}}`, `{"a":"?"}`, ""},
		{"unknown evaluated", `{"allOf":[{"properties":{"a":{"type":"string"}}}],"unevaluatedProperties":false}`, `{"a":"?"}`, ""},
	} {
		t.Run(c.name, func(t *testing.T) {
			var got []string
			for _, issue := range compile(t, c.schema).Validate(decode(t, c.value)) {
				got = append(got, issue.Code+" "+issue.String())
			}
			assert.Equal(t, c.want, strings.Join(got, "|"))
		})
	}
}

func TestCompileRefuses(t *testing.T) {
	for raw, want := range map[string]string{
		`{`:                      "not JSON",
		`{"type":"strng"}`:       "/type",
		`[]`:                     "not a valid JSON Schema",
		`{"minimum":1e99999999}`: "too large",
		strings.Repeat(`{"not":`, 300) + "{}" + strings.Repeat("}", 300): "nests",
	} {
		_, err := schema.Compile(json.RawMessage(raw))
		assert.ErrorContains(t, err, want)
	}
}

func TestOutsideReferencesAreNeverLoaded(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) { t.Error("fetched") }))
	defer server.Close()
	file := filepath.Join(t.TempDir(), "never.json")
	require.NoError(t, os.WriteFile(file, []byte("false"), 0o600))

	for _, ref := range []string{server.URL + "/s.json#/a", "file://" + filepath.ToSlash(file), "never.json"} {
		s := compile(t, fmt.Sprintf(`{"properties":{"a":{"$ref":%q}},"required":["a"]}`, ref))
		assert.Empty(t, s.Validate(decode(t, `{"a":1}`)), ref)
		assert.Len(t, s.Validate(decode(t, `{}`)), 1, ref)
	}
}

func TestNilAcceptsAnything(t *testing.T) {
	var s *schema.Schema
	assert.Empty(t, s.Validate("x"))
	assert.Empty(t, s.Params())
	assert.Empty(t, s.Signature(nil))
	assert.Equal(t, "any", s.Shape())
	assert.True(t, s.Accepts("x"))
}

func TestAccepts(t *testing.T) {
	for raw, want := range map[string]bool{
		`{"type":"object"}`:                                           true,
		`{"properties":{}}`:                                           true,
		`{"properties":{"x":{}}}`:                                     true,
		`{"properties":{"a":{}}}`:                                     false,
		`{"additionalProperties":false}`:                              false,
		`{"properties":{"a":{}},"additionalProperties":true}`:         true,
		`{"properties":{"a":{}},"additionalProperties":{}}`:           true,
		`{"properties":{"a":{}},"patternProperties":{"^x":{}}}`:       true,
		`{"anyOf":[{"properties":{"a":{}}},{"properties":{"x":{}}}]}`: true,
	} {
		assert.Equal(t, want, compile(t, raw).Accepts("x"), raw)
	}
}

func TestCoerce(t *testing.T) {
	for _, c := range []struct{ schema, value, want string }{
		{`{}`, `"7"`, `"7"`},
		{`{"type":"integer"}`, `" 9007199254740993\n"`, `9007199254740993`},
		{`{"type":"integer"}`, `1.5e3`, `1500`},
		{`{"type":"integer"}`, `1.5`, `1.5`},
		{`{"type":"integer"}`, `"007"`, `"007"`},
		{`{"type":"number"}`, `"7 apples"`, `"7 apples"`},
		{`{"type":"boolean"}`, `"False"`, `false`},
		{`{"type":"boolean"}`, `1`, `1`},
		{`{"type":"string"}`, `1.50`, `"1.50"`},
		{`{"type":"string"}`, `{"b":1,"a":"<"}`, `"{\"a\":\"<\",\"b\":1}"`},
		{`{"type":"string"}`, `null`, `null`},
		{`{"type":["string","integer"]}`, `"7"`, `"7"`},
		{`{"type":"string"}`, `"\"2026-03-04\""`, `"\"2026-03-04\""`},
		{`{"anyOf":[{"type":"string","format":"date"},{"type":"null"}]}`, `"\"2026-03-04\""`, `"2026-03-04"`},
		{`{"enum":[1,2]}`, `"2"`, `2`},
		{`{"anyOf":[{"type":"integer"},{"type":"null"}]}`, `"7"`, `7`},
		{`{"type":"array","items":{"type":"string"}}`, "\"```json\\n[1]\\n```\"", `["1"]`},
		{`{"$ref":"#/$defs/a","$defs":{"a":{"properties":{"n":{"type":"number"}}}}}`, `{"n":"1","m":"1"}`, `{"m":"1","n":1}`},
	} {
		value := decode(t, c.value)
		assert.Equal(t, c.want, string(jsonx.Must(compile(t, c.schema).Root().Coerce(value))), c)
		assert.Equal(t, decode(t, c.value), value, "the argument changed")
	}
}
