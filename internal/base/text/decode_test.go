package text

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/encoding/unicode/utf32"
)

func TestTextIsReadWholeOrRefused(t *testing.T) {
	const written = "plain\r\ncafé €\n"
	for name, c := range map[string]struct {
		encoding encoding.Encoding
		line     int
		cause    string
	}{
		"UTF-8":              {encoding: unicode.UTF8},
		"UTF-8, marked":      {encoding: unicode.UTF8BOM},
		"UTF-16LE":           {encoding: unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)},
		"UTF-16BE":           {encoding: unicode.UTF16(unicode.BigEndian, unicode.UseBOM)},
		"UTF-16LE, unmarked": {unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM), 1, "no byte order mark"},
		"UTF-32LE":           {utf32.UTF32(utf32.LittleEndian, utf32.UseBOM), 1, "UTF-32"},
		"UTF-32BE":           {utf32.UTF32(utf32.BigEndian, utf32.UseBOM), 1, "UTF-32"},
		"Windows-1252":       {charmap.Windows1252, 2, "Windows-1252"},
	} {
		saved, err := c.encoding.NewEncoder().Bytes([]byte(written))
		require.NoError(t, err)
		line, err := Check(Decode(saved))
		assert.Equal(t, c.line, line, name)
		if c.cause == "" {
			assert.NoError(t, err, name)
			assert.Equal(t, written, Decode(saved), name)
		} else {
			assert.ErrorContains(t, err, c.cause, name)
		}
	}
	for _, short := range []string{"", "a", "\xff"} {
		assert.Equal(t, short, Decode([]byte(short)))
	}
}
