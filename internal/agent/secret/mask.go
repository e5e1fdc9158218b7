package secret

import (
	"regexp"
	"slices"
	"strings"
)

var literalDefault = regexp.MustCompile(`\$\{(?:env:)?(\w+):-([^${}]+)\}`)

// Mask hides the credentials written in an unexpanded value, such as that of
// the header or variable with the given name. It goes by position, so that a
// file cannot hide a host or a command by also calling it a password, and it
// leaves references and command substitutions readable.
func Mask(name, value string) string {
	suspects := secretSpans(name, value)
	var spans []span
	for _, at := range suspects {
		part := value[at.start:at.end]
		if !unresolved(part) && !strings.Contains(part, "$(") && !strings.Contains(part, "`") {
			spans = append(spans, span{at.start + len(scheme.FindString(part)), at.end})
		}
	}
	for _, at := range literalDefault.FindAllStringSubmatchIndex(value, -1) {
		inSuspect := slices.ContainsFunc(suspects, func(s suspect) bool { return s.start <= at[4] && at[4] < s.end })
		if inSuspect || secretName(value[at[2]:at[3]]) || opaque(value[at[4]:at[5]]) {
			spans = append(spans, span{at[4], at[5]})
		}
	}
	return hide(value, spans)
}

// MaskArgs is Mask for a command's arguments, each named by the flag before it.
func MaskArgs(args []string) []string {
	masked := make([]string, len(args))
	for i, arg := range args {
		masked[i] = Mask(flagOf(args, i), arg)
	}
	return masked
}

// MaskText is Mask for each line of a configuration file.
func MaskText(source string) string {
	var out strings.Builder
	for line := range strings.Lines(source) {
		content := strings.TrimSuffix(line, "\n")
		out.WriteString(Mask("", content) + line[len(content):])
	}
	return out.String()
}
