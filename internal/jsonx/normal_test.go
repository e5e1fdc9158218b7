package jsonx

import (
	"testing"

	"github.com/stretchr/testify/require"
)

func TestNormalSpellsAStringOneWay(t *testing.T) {
	for written, want := range map[string]string{
		`{"caf\u00e9": ["\u003cb\u003E", 1.50]}`: `{"café":["<b>",1.50]}`,
		`"https:\/\/example.com"`:                `"https://example.com"`,
		`["\ud83d\ude00", "\u2028"]`:             "[\"😀\",\"\u2028\"]",
		`["\u000a\u0001\u0022", "\\u00e9\\"]`:    `["\n\u0001\"","\\u00e9\\"]`,
		`"\ud83d"`:                               "\"\uFFFD\"",
	} {
		normal, err := Normal([]byte(written))
		require.NoError(t, err)
		require.Equal(t, want, string(normal))
	}
}
