package plan

import (
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

func isDigit(r rune) bool    { return '0' <= r && r <= '9' }
func isWordChar(r rune) bool { return r == '_' || unicode.IsLetter(r) || unicode.IsDigit(r) }
func isNameChar(r rune) bool { return isWordChar(r) || r == '.' || r == '-' }

func isIdentifier(s string) bool {
	return s != "" && !startsWith(s, unicode.IsDigit) && leading(s, isWordChar) == s
}

func startsWith(s string, is func(rune) bool) bool {
	r, size := utf8.DecodeRuneInString(s)
	return size > 0 && is(r)
}

// startsWithAny reports whether s starts with one of some ASCII characters.
func startsWithAny(s, chars string) bool { return s != "" && strings.IndexByte(chars, s[0]) >= 0 }

// leading is the run of matching characters at the start of s.
func leading(s string, is func(rune) bool) string {
	return s[:len(s)-len(strings.TrimLeftFunc(s, is))]
}

// leadingKey is the word at the start of s, with any hyphens inside it.
func leadingKey(s string) string {
	end := len(leading(s, isWordChar))
	for end > 0 && startsWithAny(s[end:], "-") && startsWith(s[end+1:], isWordChar) {
		end += 1 + len(leading(s[end+1:], isWordChar))
	}
	return s[:end]
}

func skipSpace(s string) string { return strings.TrimLeftFunc(s, unicode.IsSpace) }

func cutPrefixFold(s, prefix string) (string, bool) {
	if len(s) >= len(prefix) && strings.EqualFold(s[:len(prefix)], prefix) {
		return s[len(prefix):], true
	}
	return s, false
}

// maxID bounds a task's id, and leaves room for the join after it.
const maxID = 999_999_999

// parseID reads digits. Too large a number becomes one that no step can have.
func parseID(digits string) int {
	id, err := strconv.Atoi(digits)
	if err != nil {
		return maxID + 2
	}
	return min(id, maxID+2)
}
