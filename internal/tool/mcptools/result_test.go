package mcptools

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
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
		got, err := toolValue(json.RawMessage(test.result))
		require.NoError(t, err, test.result)
		assert.Equal(t, test.want, string(got))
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
		_, err := toolValue(json.RawMessage(result))
		require.Error(t, err, result)
		assert.Regexp(t, want, err.Error())
	}
}
