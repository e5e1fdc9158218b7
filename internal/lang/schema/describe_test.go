package schema_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
)

func TestParameters(t *testing.T) {
	s := compile(t, `{"required":["query","area"],"$defs":{"sort":{"enum":["new","top"],"description":"The order."}},
		"properties":{
			"query":{"type":"string","description":"What to\n  find."},
			"limit":{"type":"integer","default":10},
			"area":{"anyOf":[{"type":"string"},{"type":"null"}],"default":null},
			"sort by":{"$ref":"#/$defs/sort"}}}`)
	assert.Equal(t, []string{"query", "area", "limit", "sort by"}, s.Params())
	assert.Equal(t, `query: string, area: string | null, limit?: integer = 10, "sort by"?: "new" | "top"`, s.Signature(nil))
	assert.Equal(t, `limit?: integer = 10, query: string, area: string | null, "sort by"?: "new" | "top"`, s.Signature([]string{"limit"}))
	assert.Equal(t, []string{"query: What to find.", `"sort by": The order.`}, s.Notes(nil))
}

func TestShape(t *testing.T) {
	for _, c := range []struct{ schema, want string }{
		{`{}`, "any"},
		{`{"type":"object"}`, "object"},
		{`{"type":"array"}`, "any[]"},
		{`{"type":["null","number"]}`, "number | null"},
		{`{"items":{"enum":["a","b"]}}`, `("a" | "b")[]`},
		{`{"prefixItems":[{"type":"string"},{"const":1}]}`, "[string, 1]"},
		{`{"type":"object","additionalProperties":{"type":"integer"}}`, "{[key: string]: integer}"},
		{`{"type":"string","anyOf":[{"minLength":1},{"pattern":"a"}]}`, "string"},
		{`{"allOf":[{"properties":{"b":{"type":"string"}},"required":["b"]},{"properties":{"a":{}}}]}`, "{b: string, a?: any}"},
		{`{"properties":{"hits":{"type":"array","items":{"$ref":"#/$defs/hit"}}},"$defs":{"hit":{"properties":{"url":{"type":"string"}}}}}`,
			"{hits?: {url?: string}[]}"},
		{`{"properties":{"children":{"type":"array","items":{"$ref":"#"}}}}`, "{children?: …[]}"},
	} {
		assert.Equal(t, c.want, compile(t, c.schema).Shape(), c.schema)
	}
}

func TestShapeOfMultiplyingReferencesIsShort(t *testing.T) {
	var defs []string
	for level := range 20 {
		var fields []string
		for field := range 10 {
			fields = append(fields, fmt.Sprintf(`"f%d":{"$ref":"#/$defs/d%d"}`, field, level+1))
		}
		defs = append(defs, fmt.Sprintf(`"d%d":{"properties":{%s}}`, level, strings.Join(fields, ",")))
	}
	shape := compile(t, `{"$ref":"#/$defs/d0","$defs":{`+strings.Join(defs, ",")+`,"d20":{}}}`).Shape()
	assert.LessOrEqual(t, len(shape), 800)
	assert.Contains(t, shape, "f9?: object}")
}
