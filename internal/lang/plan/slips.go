package plan

import (
	"regexp"
	"strings"
)

// escaped matches a backslash and what it escapes. The first group is a slip: a model wrote a pattern or TeX and
// forgot that a string has escapes, as it never means a backspace, a form feed, or a tab and "imes". The second may be one.
var escaped = regexp.MustCompile(`(?s)\\(?:([bf]|(?:times|theta|right(?:arrow)?)\b|text(?:bf|it|tt)?\{)|([nrt][a-z]{2})|.)`)

// withoutSlips doubles the backslash of each slip in a string token. It is unsure if there may be more of them.
func withoutSlips(written string) (mended string, unsure bool) {
	if !startsWithAny(written, `"'`) { // it is raw
		return written, false
	}
	mended = escaped.ReplaceAllStringFunc(written, func(escape string) string {
		groups := escaped.FindStringSubmatch(escape)
		if unsure = unsure || groups[2] != ""; groups[1] != "" {
			return `\` + escape
		}
		return escape
	})
	return mended, unsure && mended != written
}

// keepBackslashes keeps a tool from being sent a control character in place of a model's \b or \frac.
func (p *parser) keepBackslashes() {
	for i, t := range p.tokens {
		if t.kind != tokenString {
			continue
		}
		var unsure bool
		if p.tokens[i].text, unsure = withoutSlips(t.text); unsure {
			p.flaws.add(t.pos, badSyntax, `it is unclear which backslashes in this string are text; write each of those as \\`)
		}
	}
}

// refuseStray looks at what follows a "${" that is no reference, since a tool would be sent it as text.
func (p *parser) refuseStray(inner string, at pos) {
	name := leading(inner, isWordChar)
	rest := inner[len(name):]
	if argument, calls := strings.CutPrefix(rest, "($"); calls && p.meansStep("$"+strings.TrimPrefix(argument, "{")) {
		p.flaws.add(at, malformedRef, `there is no function %s; the only ones are unique, lines, len, first and failed, and \$ is a dollar sign`, quote(name))
	} else if name != "" && startsWithAny(rest, ".[}") && p.scope.stray(name) {
		p.flaws.add(at, unknownRef, `no for clause of this step has the variable %s; use one that it has, or write \$ for a dollar sign`, quote("$"+name))
	}
}

// leavesVariableUnused reports whether the step is a loop that names its last variable only in the for clause.
func (p *parser) leavesVariableUnused() bool {
	if len(p.variables) == 0 {
		return false
	}
	name, mentions := p.variables[len(p.variables)-1], 0
	for _, t := range p.tokens {
		for _, rest := range strings.Split(t.text, "$")[1:] {
			if leading(strings.TrimLeft(rest, "{ "), isWordChar) == name {
				mentions++
			}
		}
	}
	return mentions < 2
}
