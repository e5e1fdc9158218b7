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
	assert.Equal(t, []string{"query: What to find.", `"sort by": The order.`}, s.Describe(nil).Notes)
}

func TestDescribe(t *testing.T) {
	d := compile(t, `{"$schema":"http://json-schema.org/draft-07/schema#","required":["order"],
		"definitions":{"place":{"type":"object","properties":{"zip":{"type":"string","pattern":"^\\d{5}$"}}}},
		"properties":{
			"order":{"type":"object","properties":{
				"from":{"$ref":"#/definitions/place","description":"The depot."},
				"to":{"$ref":"#/definitions/place"},
				"lines":{"type":"array","minItems":1,"uniqueItems":true,"items":{"properties":{
					"cents":{"type":"integer","exclusiveMinimum":0,"maximum":9007199254740991,"description":"In cents."},
					"count":{"type":"integer","minimum":1,"maximum":99,"default":1}}}},
				"next":{"$ref":"#/properties/order"}}},
			"day":{"anyOf":[{"type":"string","format":"date","pattern":"^2"},{"type":"null"}]},
			"id":{"type":"string","format":"ulid","maxLength":26},
			"mode":{"oneOf":[{"const":"a","description":"Add."},{"const":"b"}]},
			"pair":{"type":"array","items":[{"description":"Latitude."}]},
			"tags":{"type":"object","additionalProperties":{"description":"A label."}}}}`).Describe(nil)
	assert.Equal(t, []string{
		"order.from: The depot.",
		`order.from.zip (matches ^\d{5}$)`,
		"order.lines (min 1 items, no repeats)",
		"order.lines[].cents (over 0): In cents.",
		"order.lines[].count (1 to 99; default 1)",
		"day (date)",
		"id (ulid, max 26 chars)",
		`mode: "a" = Add.`,
		"pair[0]: Latitude.",
		"tags.*: A label.",
	}, d.Notes)
	assert.Empty(t, d.Cut)
}

func listOf(n int, format string) string {
	items := make([]string, n)
	for i := range items {
		items[i] = fmt.Sprintf(format, i)
	}
	return strings.Join(items, ",")
}

func TestEveryEnumValueIsDescribed(t *testing.T) {
	long := strings.Repeat("x", 200)
	s := compile(t, `{"properties":{"a":{"properties":{"zone":{"enum":[`+listOf(600, `"Europe/City%d"`)+`,"`+long+`"]}}}}}`)
	d := s.Describe(nil)
	assert.Equal(t, `a?: {zone?: `+strings.ReplaceAll(listOf(600, `"Europe/City%d"`), ",", " | ")+` | "`+long+`"}`, d.Signature)
	assert.Empty(t, d.Cut)
	assert.Less(t, len(s.Signature(nil)), 900, "error messages stay short")
}

func TestWhatIsCutIsNamed(t *testing.T) {
	described := `{"description":"` + strings.Repeat("word ", 300) + `"}`
	for properties, want := range map[string]string{
		`"a":{"description":"` + strings.Repeat("word ", 500) + `"}`:                    "the end of the description of a",
		`"a":{"pattern":"` + strings.Repeat("x", 300) + `"}`:                            "the pattern of a",
		`"a":{"enum":[` + listOf(9000, `"value%d"`) + `]}`:                              "all of the type of a",
		`"a":{"properties":{` + listOf(900, `"field%d":{}`) + `}}`:                      "all of the type of a",
		strings.Repeat(`"a":{"properties":{`, 12) + `"a":{}` + strings.Repeat("}}", 12): "all of the type of a",
		listOf(12, `"f%02d":`+described):                                                "the notes on 2 fields, from f10 on",
	} {
		assert.Equal(t, []string{want}, compile(t, `{"properties":{`+properties+`}}`).Describe(nil).Cut)
	}
	shape, cut := compile(t, `{"properties":{`+listOf(900, `"field%d":{}`)+`}}`).Returns()
	assert.True(t, cut)
	assert.LessOrEqual(t, len(shape), 2000)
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
