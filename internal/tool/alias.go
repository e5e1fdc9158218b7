package tool

import (
	"strings"
	"unicode"
)

// Alias is a name for a tool that a plan can call. Letters and digits of any
// script, "_", "." and "-" stay, and anything else becomes "_". It is never
// empty, never starts with 0 to 9, a dot or a hyphen, and never ends with a dot.
// Two names may share an alias.
func Alias(name string) string {
	alias := strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '.' || r == '-' {
			return r
		}
		return '_'
	}, name)
	if stem, ok := strings.CutSuffix(alias, "."); ok {
		alias = stem + "_"
	}
	if alias == "" || strings.ContainsAny(alias[:1], "0123456789.-") {
		alias = "_" + alias
	}
	return alias
}
