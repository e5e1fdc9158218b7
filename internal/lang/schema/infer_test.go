package schema_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/lang/schema"
)

func TestAResultsShapeComesFromASchemaOrAnExample(t *testing.T) {
	for given, want := range map[string]string{
		`{"type": "array", "items": {"enum": ["a", "b"]}}`: `("a" | "b")[]`,
		`{"properties": {"id": {"type": "integer"}}}`:      `{id?: integer}`,
		`{"type": ["string", "null"]}`:                     `string | null`,

		`"secret"`:                                                `string`,
		`{"type": "lamp"}`:                                        `{type: string}`,
		`{"type": "string", "name": "city"}`:                      `{name: string, type: string}`,
		`{"items": [], "title": null}`:                            `{items: any[], title: null}`,
		`{"properties": {"enum": ["x"]}}`:                         `{properties: {enum: string[]}}`,
		`[{"id": 1, "gift": true}, {"id": 2.5}]`:                  `{id: number, gift?: boolean}[]`,
		`{"body": "{\"ok\": [1]}", "zip": "10115"}`:               `{body: {ok: number[]}, zip: string}`,
		`{"ada@example.com": {"n": 1}, "card_4242": {"n": null}}`: `{[key: string]: {n: number | null}}`,
	} {
		raw, err := schema.OfResult(json.RawMessage(given))
		require.NoError(t, err, given)
		compiled, err := schema.Compile(raw)
		require.NoError(t, err, given)
		shape, _ := compiled.Returns()
		assert.Equal(t, want, shape, given)

		again, err := schema.OfResult(raw)
		require.NoError(t, err, given)
		assert.Equal(t, raw, again, "what was inferred must read back as a schema")
	}
	_, err := schema.OfResult(json.RawMessage(`{"type": "object", "properties": 7}`))
	assert.Error(t, err)

	deep, err := schema.OfResult(json.RawMessage(strings.Repeat(`{"a":`, 50) + "1" + strings.Repeat("}", 50)))
	require.NoError(t, err)
	_, err = schema.Compile(deep)
	assert.NoError(t, err)
}
