package text_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/base/text"
)

func TestShortening(t *testing.T) {
	for _, c := range []struct {
		source     string
		limit      int
		head, clip string
	}{
		{"abcdef", 6, "abcdef", "abcdef"},
		{"abcdef", 5, "abcde", "ab…"},
		{"日本語です", 8, "日本", "日…"},
		{"日本語です", 4, "日", "…"},
		{"", 0, "", ""},
	} {
		require.Equal(t, c.head, text.Head(c.source, c.limit), "%+v", c)
		require.Equal(t, c.clip, text.Clip(c.source, c.limit), "%+v", c)
	}
	require.Empty(t, text.Head("abc", -1))
}

func TestSafe(t *testing.T) {
	for source, want := range map[string]string{
		"a\tb\r\nc é":    "a\tb\nc é",
		"\x1b[2Jx\ry":    `\u001b[2Jx\u000dy`,
		"\u009b\x7f\x00": `\u009b\u007f\u0000`,
		"abc\u202edef":   `abc\u202edef`,
		"a\x9bb":         "a\uFFFDb",
	} {
		require.Equal(t, want, text.Safe(source))
	}
}

func TestLine(t *testing.T) {
	require.Equal(t, `a b \u001b c`, text.Line(" a\n\tb \x1b\r\nc\n", 20))
	require.Equal(t, `\u0007\…`, text.Line("\a\a\a", 10))
}

func TestClosest(t *testing.T) {
	candidates := []string{"session", "input", "model", "mode", "read_file"}
	for word, want := range map[string]string{
		"inptu": "input", "SESSION": "session", "readfile": "read_file", "modes": "mode",
		"colour": "", "": "", strings.Repeat("input", 50): "",
	} {
		require.Equal(t, want, text.Closest(word, candidates), word)
	}
}
