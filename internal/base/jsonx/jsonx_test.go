package jsonx_test

import (
	"encoding/json"
	"net/netip"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/base/jsonx"
)

func TestDecodeKeepsNumbersExact(t *testing.T) {
	const source = `[9007199254740993,1.10,1e400]`
	value, err := jsonx.Decode([]byte(source))
	require.NoError(t, err)
	require.Equal(t, source, string(jsonx.Must(value)))
}

func TestStrict(t *testing.T) {
	for source, problem := range map[string]string{
		` {"a":1} `:   "",
		`{"b":1}`:     `unknown field "b"`,
		`{"a":"1"}`:   "expected an integer but got string",
		`{"a":1} {}`:  "unexpected text",
		`{"a":1}]`:    "unexpected text",
		`{"a":1} etc`: "unexpected text",
		``:            "EOF",
	} {
		var target struct{ A int }
		if err := jsonx.Strict([]byte(source), &target); problem == "" {
			require.NoError(t, err, source)
			require.Equal(t, 1, target.A)
		} else {
			require.ErrorContains(t, err, problem, source)
		}
	}
}

func TestCanonical(t *testing.T) {
	data, err := jsonx.Canonical(json.RawMessage(`{"z": [1.0, {"b": "\u00e9\u2028<", "a": "\n\u0001"}], "A": null}`))
	require.NoError(t, err)
	require.Equal(t, `{"A":null,"z":[1.0,{"a":"\n\u0001","b":"é`+"\u2028"+`<"}]}`, string(data))
	_, err = jsonx.Canonical(func() {})
	require.Error(t, err)
}

func TestNormal(t *testing.T) {
	for source, want := range map[string]string{
		"{ \"z\": 1,\n\"a\": \" \" }": `{"z":1,"a":" "}`,
		`"\u003cb\u003e \u0026"`:      `"<b> &"`,
		`"\\u003c \\\u003c \u0001"`:   `"\\u003c \\< \u0001"`,
		"\"a\xffb\"":                  "\"a\uFFFDb\"",
	} {
		normal, err := jsonx.Normal([]byte(source))
		require.NoError(t, err, source)
		require.Equal(t, want, string(normal))

		converted, err := json.Marshal(normal) // as Temporal's converter does
		require.NoError(t, err)
		require.Equal(t, want, string(jsonx.Unescape(converted)))
	}
	_, err := jsonx.Normal([]byte(`{"a":`))
	require.Error(t, err)
}

func TestText(t *testing.T) {
	for source, want := range map[string]string{`"a\nb"`: "a\nb", `""`: "", `{"a":"b"}`: `{"a":"b"}`, `null`: "null", `"cut`: `"cut`, ``: ""} {
		require.Equal(t, want, jsonx.Text(json.RawMessage(source)))
	}
}

func TestDepth(t *testing.T) {
	for source, want := range map[string]int{`1`: 0, `[]`: 1, `[[],{"a":[]}]`: 3, `"[[["`: 0, `["\"[[","\\",[]]`: 2} {
		require.Equal(t, want, jsonx.Depth([]byte(source)), source)
	}
}

func TestSHA256(t *testing.T) {
	require.Equal(t, "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad", jsonx.SHA256("abc"))
}

func TestNormalSpellsAStringOneWay(t *testing.T) {
	for written, want := range map[string]string{
		`{"caf\u00e9": ["\u003cb\u003E", 1.50]}`: `{"café":["<b>",1.50]}`,
		`"https:\/\/example.com"`:                `"https://example.com"`,
		`["\ud83d\ude00", "\u2028"]`:             "[\"😀\",\"\u2028\"]",
		`["\u000a\u0001\u0022", "\\u00e9\\"]`:    `["\n\u0001\"","\\u00e9\\"]`,
		`"\ud83d"`:                               "\"\uFFFD\"",
	} {
		normal, err := jsonx.Normal([]byte(written))
		require.NoError(t, err)
		require.Equal(t, want, string(normal))
	}
}

func TestAMismatchNamesNoGoType(t *testing.T) {
	type Embedded struct {
		Flag *bool `json:"flag"`
	}
	for source, want := range map[string]string{
		`[]`:                   "expected an object but got array",
		`{"flag":"true"}`:      `in "flag", expected true or false but got string`,
		`{"rows":[{"n":"1"}]}`: `in "rows.n", expected an integer but got string`,
		`{"names":"a"}`:        `in "names", expected an array but got string`,
		`{"names":[1]}`:        `in "names", expected a string but got number`,
		`{"host":1}`:           `in "host", expected a string but got number`,
		`{"sizes":[]}`:         `in "sizes", expected an object but got array`,
		`{"sizes":{"a":"1"}}`:  `in "sizes", expected a number but got string`,
		`{"count":-1}`:         `in "count", expected an integer of 0 or more but got number -1`,
	} {
		var target struct {
			Embedded
			Names []string           `json:"names"`
			Host  netip.Addr         `json:"host"`
			Sizes map[string]float64 `json:"sizes"`
			Count uint               `json:"count"`
			Rows  []struct {
				N int `json:"n"`
			} `json:"rows"`
		}
		require.EqualError(t, jsonx.Strict([]byte(source), &target), want, source)
	}
}
