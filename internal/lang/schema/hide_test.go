package schema

import (
	"fmt"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/base/jsonx"
)

func TestAHiddenParameterIsNeitherShownNorTaken(t *testing.T) {
	const flat = `{"properties": {"who": {"type": "string", "description": "Secret."}, "n": {"type": "integer"}}, "required": ["who"]`
	for name, c := range map[string]struct{ schema, hide, signature, good, filled, bad string }{
		"flat":       {flat + `}`, "who", "n?: integer", `{"n":1}`, `{"n":1,"who":"ada"}`, `{"who":"bob"}`},
		"other case": {flat + `, "additionalProperties": true}`, "who", "n?: integer", `{"x":1}`, `{"who":"ada","x":1}`, `{"WHO":"bob"}`},
		"by parts":   {`{"allOf": [{"$ref": "#/$defs/a"}], "$defs": {"a": ` + flat + `}}}`, "who", "n?: integer", `{}`, `{"who":"ada"}`, `{"who":null}`},
		"one of": {`{"properties": {"who": {}, "mail": {}}, "oneOf": [{"required": ["who"]}, {"required": ["mail"]}]}`,
			"who", "mail?: any", `{}`, `{"who":"ada"}`, `{"who":1}`},
		"nested": {`{"properties": {"body": {"anyOf": [{"$ref": "#/$defs/a"}, {"type": "null"}]}}, "$defs": {"a": ` + flat + `, "type": "object"}}}`,
			"body.who", "body?: {n?: integer} | null", `{"body":null}`, `{"body":{"who":"ada"}}`, `{"body":{"who":"bob"}}`},
		"parent in text": {`{"properties": {"body": ` + flat + `}}}`, "body.who", "body?: {n?: integer}", `{}`, `{"body":{"who":"ada"}}`, `{"body":"who=bob"}`},
		"dotted name":    {`{"properties": {"a.b": {}}}`, "a.b", "", `{}`, `{"a.b":"ada"}`, `{"a.b":1}`},
	} {
		t.Run(name, func(t *testing.T) {
			whole, err := Compile([]byte(c.schema))
			require.NoError(t, err)
			before := whole.Signature(nil)
			shown := whole.Hide([]string{c.hide})
			assert.Equal(t, c.signature, shown.Signature(nil))
			assert.Equal(t, before, whole.Signature(nil))
			assert.NotRegexp(t, "who|Secret", fmt.Sprint(shown.Describe(nil), shown.Arguments().Required, shown.Arguments().Optional))

			good, _ := jsonx.Decode([]byte(c.good))
			assert.Empty(t, shown.Validate(good))
			assert.Equal(t, c.filled, string(jsonx.Must(shown.Fill(good, c.hide, "ada"))))
			assert.Equal(t, c.good, string(jsonx.Must(good)))
			bad, _ := jsonx.Decode([]byte(c.bad))
			assert.Len(t, shown.Validate(bad), 1)
		})
	}
}

func TestHidingTheOnlyParameterOpensNoOthers(t *testing.T) {
	whole, err := Compile([]byte(`{"properties": {"who": {"enum": ["ada"]}}}`))
	require.NoError(t, err)
	shown := whole.Hide([]string{"who"})
	assert.False(t, shown.Accepts("other") || shown.Arguments().Open)
	assert.Empty(t, shown.Misfits("who", "ada"))
	assert.Len(t, shown.Misfits("who", "bob"), 1)
}
