package text

import (
	"errors"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Decode reads a file's bytes as UTF-8, or as UTF-16 after a byte order mark.
// It guesses nothing: bytes in another encoding pass unchanged, for [Check] to find.
func Decode(data []byte) string {
	decoded, _, _ := transform.Bytes(unicode.BOMOverride(transform.Nop), data) // its decoders never fail
	return string(decoded)
}

// Check says which line of s is the first that is not text, and why.
func Check(s string) (line int, err error) {
	for content := range strings.Lines(s) {
		line++
		if strings.Contains(content, "\x00") {
			return line, errors.New("this line holds a NUL byte, so the file is binary, UTF-32, or UTF-16 with no byte order mark; save it as UTF-8")
		}
		if !utf8.ValidString(content) {
			return line, errors.New("this line is not UTF-8, and may be in a code page such as Windows-1252; save the file as UTF-8")
		}
	}
	return 0, nil
}
