package mcptools

import "strings"

// Alias is a name for a tool that a plan can call. ASCII letters, digits, "_",
// "." and "-" stay, and anything else becomes "_". It is never empty, never
// starts with a digit, dot or hyphen, and never ends with a dot. Two names may
// share an alias.
func Alias(name string) string {
	alias := strings.Map(func(r rune) rune {
		if 'a' <= r && r <= 'z' || 'A' <= r && r <= 'Z' || '0' <= r && r <= '9' || r == '.' || r == '-' {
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
