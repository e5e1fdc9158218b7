package schema_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/lang/schema"
)

// chain defines d0 to d40, where each link has @ for a reference to the next.
func chain(root, link string) string {
	var defs strings.Builder
	for i := range 40 {
		fmt.Fprintf(&defs, `"d%d":%s,`, i, strings.ReplaceAll(link, "@", fmt.Sprintf(`{"$ref":"#/$defs/d%d"}`, i+1)))
	}
	return `{` + root + `,"$defs":{` + defs.String() + `"d40":{"type":"integer"}}}`
}

func TestMultiplyingReferencesAreRefused(t *testing.T) {
	for _, root := range []string{`"$ref":"#/$defs/d0"`, `"properties":{"a":{"items":{"$ref":"#/$defs/d0"}}}`} {
		for _, link := range []string{
			`{"allOf":[@,@]}`, `{"anyOf":[@,@]}`, `{"oneOf":[@,@]}`, `{"if":@,"then":@}`, `{"not":@,"allOf":[@]}`,
			`{"dependentSchemas":{"a":@,"b":@}}`, `{"dependencies":{"a":@,"b":@}}`,
		} {
			_, err := schema.Compile(json.RawMessage(chain(root, link)))
			assert.ErrorContains(t, err, "expand to more than 200000 parts", link)
		}
	}
	_, err := schema.Compile(json.RawMessage(`{"properties":{` + listOf(10_001, `"f%d":{}`) + `}}`))
	assert.ErrorContains(t, err, "more than 10000 parts")
}

func TestReferencesThatMultiplyWithTheValueAreRefused(t *testing.T) {
	lists := strings.Repeat("[", 40) + "1" + strings.Repeat("]", 40)
	objects := strings.Repeat(`{"a":`, 40) + "null" + strings.Repeat("}", 40)
	for raw, value := range map[string]string{
		`{"allOf":[{"items":{"$ref":"#"}},{"items":{"$ref":"#"}}]}`:                               lists,
		`{"items":{"$ref":"#"},"contains":{"$ref":"#"}}`:                                          lists,
		chain(`"$ref":"#/$defs/d0"`, `{"properties":{"a":@},"patternProperties":{"a":@}}`):        objects,
		chain(`"$ref":"#/$defs/d0"`, `{"anyOf":[{"properties":{"a":@}},{"properties":{"a":@}}]}`): objects,
	} {
		s := compile(t, raw)
		issues := s.Validate(s.OmitNulls(s.Root().Coerce(decode(t, value))))
		require.Len(t, issues, 1)
		assert.Contains(t, issues[0].Message, "more than 1000000 checks")
		assert.Less(t, len(s.Describe(nil).Signature), 4100)
	}
}

func TestASharedDefinitionCannotMultiplyTheSignature(t *testing.T) {
	d := compile(t, `{"properties":{`+listOf(200, `"f%d":{"$ref":"#/$defs/a"}`)+`},"$defs":{"a":{"enum":[`+listOf(2000, `"value%d"`)+`]}}}`).Describe(nil)
	assert.Less(t, len(d.Signature), 128<<10)
	assert.Equal(t, "187 more such parts", d.Cut[10])
}

func TestALargeValueIsCheckedWhole(t *testing.T) {
	s := compile(t, `{"items":{"anyOf":[{"type":"null"},{"$ref":"#/$defs/n"}]},"$defs":{"n":{"type":"integer"}}}`)
	list := make([]any, 50_000)
	list[len(list)-1] = "7"
	assert.Equal(t, "/49999", s.Validate(list)[0].Location)
	assert.Equal(t, json.Number("7"), s.Root().Coerce(list).([]any)[len(list)-1])
}
