package mcptools

import (
	"bytes"
	"cmp"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/base/jsonx"
)

const (
	image     = `{"type":"image","data":"AAAA","mimeType":"image/png"}`
	imageNote = `[image omitted: image/png, 3 bytes]`
)

func TestToolValue(t *testing.T) {
	for _, test := range []struct{ result, want string }{
		{`{"content":[{"type":"text","text":"a <b> \u00e9"}]}`, `"a <b> é"`},
		{`{"content":[{"type":"text","text":"a"},{"type":"text","text":"b"}]}`, `"a\nb"`},
		{`{"content":[{"type":"text","text":"{\"n\":1}"}]}`, `"{\"n\":1}"`},
		{`{"content":[]}`, `""`},
		{`{"content":[],"structuredContent":{"n":1}}`, `{"n":1}`},
		{`{"content":[{"type":"text","text":"x"}],"structuredContent":{"n": 9007199254740993, "a": 1e400}}`, `{"n":9007199254740993,"a":1e400}`},
		{`{"structuredContent":["\ud83d\ude00", "a\/b", "\\u00e9 \" x", "\u0000"]}`, `["😀","a/b","\\u00e9 \" x","\u0000"]`},
		{"{\"structuredContent\":\"\xff\"}", "\"\ufffd\""},
		{`{"resultType":"complete","structuredContent":false}`, `false`},
		{`{"content":[],"structuredContent":null}`, `null`},
		{`{"content":[{"type":"text","text":"x"}],"structuredContent":null,"isError":null}`, `"x"`},
		{`{"content":[` + image + `]}`, `"` + imageNote + `"`},
		{`{"content":[` + image + `],"structuredContent":{"a":["AAAA","data:image/png;base64,AAAA","AA",""]}}`, `{"a":["` + imageNote + `","` + imageNote + `","AA",""]}`},
		{`{"content":[{"type":"audio","data":"AA=="}]}`, `"[audio omitted: unknown type, 1 bytes]"`},
		{`{"content":[{"type":"resource","resource":{"uri":"f:a","text":"body"}}]}`, `"body"`},
		{`{"content":[{"type":"resource","resource":{"uri":"f:a","blob":"AAAA","mimeType":"x/y"}}]}`, `"[resource f:a omitted: x/y, 3 bytes]"`},
		{`{"content":[{"type":"resource_link","uri":"f:a","name":"a"}]}`, `"[link: f:a]"`},
	} {
		got, err := toolValue(json.RawMessage(test.result), nil)
		require.NoError(t, err, test.result)
		assert.Equal(t, test.want, string(got.Value))
	}
}

// texts writes a text block for each text, and takes one that starts with ! as a block already.
func texts(all ...string) (blocks []json.RawMessage) {
	for _, text := range all {
		if block, ok := strings.CutPrefix(text, "!"); ok {
			blocks = append(blocks, json.RawMessage(block))
		} else {
			blocks = append(blocks, jsonx.Must(map[string]string{"type": "text", "text": text}))
		}
	}
	return blocks
}

func TestAResultLosesNothing(t *testing.T) {
	const (
		link     = `!{"type":"resource_link","uri":"f:a","name":"Lease","title":"Lease","description":"Signed"}`
		linkNote = "[link: f:a] Lease; Signed"
		mark     = `,"x-fastmcp-wrap-result":true`
		text     = `{"type":"string"}`
		list     = `{"type":"array"}`
	)
	one := func(name, inner, more string) string {
		return `{"type":"object","required":["` + name + `"],"properties":{"` + name + `":` + inner + `}` + more + `}`
	}
	for name, c := range map[string]struct {
		content             []json.RawMessage
		structured, schema  string
		value, aside, wraps string
	}{
		"text beside":         {content: texts("Closed.", link), structured: `{"a":1}`, aside: "Closed.\n" + linkNote},
		"its own JSON":        {content: texts("{\n \"id\": \"x\"\n}"), structured: `{"id":"x"}`, schema: one("id", text, "")},
		"its own, as result":  {content: texts(`{"result":"x"}`), structured: `{"result":"x"}`, schema: one("result", text, "")},
		"said already":        {content: texts("Found:", `{"n": 1}`, "body\n"), structured: `{"rows":[{"n":1}],"text":"body"}`, aside: "Found:"},
		"an image said twice": {content: texts("!" + image), structured: `{"a":"AAAA"}`, value: `{"a":"` + imageNote + `"}`},
		"no text at all":      {structured: `{"items":[]}`},

		"wrapped text":      {content: texts("a\n"), structured: `{"content":"a\n"}`, wraps: "content"},
		"wrapped JSON text": {content: texts(`{"a": 1}`), structured: `{"result":"{\"a\": 1}"}`, wraps: "result"},
		"wrapped number":    {content: texts("2.0"), structured: `{"result":2.0}`, wraps: "result"},
		"wrapped list":      {content: texts(`["a", "b"]`), structured: `{"result":["a","b"]}`, wraps: "result"},
		"a block an item":   {content: texts("a", `{"b": 1}`), structured: `{"result":[["a"],null,{"b":1}]}`, wraps: "result"},
		"a list of one":     {content: texts("a"), structured: `{"result":["a"]}`, wraps: "result"},
		"an empty list":     {structured: `{"result":[]}`, wraps: "result"},
		"None":              {structured: `{"result":null}`, wraps: "result"},
		"Python's spelling": {content: texts("None"), structured: `{"result":null}`, aside: "None", wraps: "result"},
		"a note beside":     {content: texts("a", "(cached)"), structured: `{"content":"a"}`, aside: "(cached)", wraps: "content"},
		"marked":            {content: texts("Seven."), structured: `{"result":7}`, schema: one("result", "{}", mark), aside: "Seven.", wraps: "result"},

		"JSON blocks":       {content: texts(`{"b": 1, "a": 2}`, link, "3"), value: `[{"b":1,"a":2},3]`, aside: linkNote},
		"JSON and prose":    {content: texts(`{}`, "a"), value: `"{}\na"`},
		"a link":            {content: texts("See", link), value: `"See\n[link: f:a]"`, aside: linkNote},
		"promised text":     {content: texts("10115"), schema: one("result", text, mark), value: `{"result":"10115"}`, wraps: "result"},
		"promised file":     {content: texts(`{"a": 1}`), schema: `{"properties":{"content":` + text + `}}`, value: `{"content":"{\"a\": 1}"}`, wraps: "content"},
		"promised number":   {content: texts("7"), schema: one("count", `{"type":"integer"}`, ""), value: `{"count":7}`, wraps: "count"},
		"promised list":     {content: texts("a", "b"), schema: one("result", list, ""), value: `{"result":["a","b"]}`, wraps: "result"},
		"promised one item": {content: texts(`{"a":1}`), schema: one("result", list, mark), value: `{"result":[{"a":1}]}`, wraps: "result"},
		"promised no items": {schema: one("result", list, mark), value: `{"result":[]}`, wraps: "result"},
		"promised object":   {content: texts(`{"id": "x"}`), schema: one("id", text, ""), value: `{"id":"x"}`},
		"an object astray":  {content: texts(`{"id": 1}`), schema: `{"type":"object","required":["id","name"]}`, value: `{"id":1}`},
		"prose is no id":    {content: texts("Made x."), schema: one("id", text, ""), value: `"Made x."`},
		"no promise":        {content: texts("7"), schema: `{}`, value: `"7"`},
	} {
		raw := jsonx.Must(map[string]any{"content": c.content, "structuredContent": json.RawMessage(cmp.Or(c.structured, "0"))})
		got, err := toolValue(bytes.Replace(raw, []byte(`,"structuredContent":0`), nil, 1), json.RawMessage(c.schema))
		require.NoError(t, err, name)
		assert.Equal(t, []string{cmp.Or(c.value, c.structured), c.aside, c.wraps}, []string{string(got.Value), got.Aside, got.Wraps}, name)
	}
}

func TestToolErrors(t *testing.T) {
	for result, want := range map[string]string{
		`{"isError":true,"content":[{"type":"text","text":"no"}],"structuredContent":{"n":1}}`: "^no$",

		`{"isError":true,"content":[]}`:                `^the tool failed and gave no reason$`,
		`{"isError":true,"structuredContent":{"n":1}}`: `^the tool failed: {"n":1}$`,
		`{"resultType":"input_required"}`:              "input_required",
		`{"resultType":"task"}`:                        `type "task"`,
		`{"content":"text"}`:                           "shape that MCP requires",
	} {
		_, err := toolValue(json.RawMessage(result), nil)
		require.Error(t, err, result)
		assert.Regexp(t, want, err.Error())
	}
}
