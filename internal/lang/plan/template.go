package plan

import (
	"slices"
	"strings"
	"unicode"
)

// template reads a string, and decides which of its dollars start a reference.
func (p *parser) template(t token) *template {
	node := &template{pos: t.pos}
	s, bad := unquote(t.text, t.pos)
	if bad != nowhere {
		p.fail(bad, badSyntax, `this escape is malformed; write a backslash as \\ and a character as \uXXXX`)
		return node
	}
	if ref := p.wholeString(s); ref != nil {
		node.parts = []part{{ref: ref}}
		return node
	}
	done := 0
	for _, d := range s.dollars {
		if d.index < done || p.broken != nil {
			continue
		}
		if ref, size := p.embedded(s.text[d.index:], d.at); ref != nil {
			node.addText(s.text[done:d.index])
			node.parts = append(node.parts, part{ref: ref})
			done = d.index + size
		}
	}
	node.addText(s.text[done:])
	node.asPath = p.pathReading(node.parts)
	return node
}

func (t *template) addText(text string) {
	if text != "" {
		t.parts = append(t.parts, part{text: text})
	}
}

// wholeString reads a string that is only a reference without braces, path and all.
func (p *parser) wholeString(s unquoted) *reference {
	if len(s.dollars) == 0 || s.dollars[0].index != 0 || strings.HasPrefix(s.text, "${") {
		return nil
	}
	ref, size := p.scanReference(s.text, s.dollars[0].at, true)
	// "$1[*].id" is left to pathReading, as it is text if $1 is.
	if ref == nil || size < len(s.text) || ref.maps() && (ref.isStep() || isRoot(ref.name)) || ref.name == "" && !p.meansStep(s.text) {
		return nil
	}
	return p.admit(ref)
}

// embedded reads the reference, if it is one, at a dollar inside a string.
func (p *parser) embedded(s string, at pos) (*reference, int) {
	if p.startsCall(s) {
		return p.embeddedCall(s, at)
	}
	ref, size := p.scanReference(s, at, false)
	inner, braced := strings.CutPrefix(s, "${")
	switch {
	case ref == nil:
		if inner = strings.TrimLeft(inner, " $"); braced && (startsWith(inner, isDigit) || p.knows(leading(inner, isWordChar))) {
			p.flaws.add(at, malformedRef, `this reference is malformed; write ${N}, ${N.field} or ${N[0]}, or \$ for a dollar sign`)
		} else if name := leading(strings.TrimLeft(s, "${ "), isWordChar); p.fields != nil && name != "" { // a slip in an undo must not be sent as text
			p.flaws.add(at, unknownRef, `$%s has no value here; the variables are $result and $args, and \$ is a dollar sign`, name)
		} else if braced && p.scope.stray != nil {
			p.refuseStray(inner, at)
		}
		return nil, 0
	case braced, ref.name == rootInput:
	case isRoot(ref.name):
		if !p.indexed && len(p.variables) == 0 {
			return nil, 0
		}
	case ref.name != "":
		if longer, _ := p.scanReference(s, at, true); longer != nil && len(longer.path) > 0 {
			p.flaws.add(at, ambiguousRef, "%s is ambiguous in this string; write %s for that part, or %s before text", longer, longer.braced(), ref.braced())
		}
	case !p.meansStep(s):
		return nil, 0
	case p.writes || p.scope.inputAmounts[ref.step]:
		p.flaws.add(at, ambiguousRef, `%s is ambiguous in this string; write %s for the result of step %d, or \%[1]s for the text`,
			ref, ref.braced(), ref.step)
	}
	return p.admit(ref), size
}

// meansStep reports whether the $N that starts s is an earlier step and not money.
func (p *parser) meansStep(s string) bool {
	id, ok := dollarNumber(s[1:])
	return ok && p.scope.has(id)
}

// dollarNumber reads the N after a dollar, unless it can only be money.
func dollarNumber(s string) (int, bool) {
	digits := leading(s, isDigit)
	if digits == "" || digits[0] == '0' {
		return 0, false
	}
	rest := s[len(digits):]
	if startsWithAny(rest, ".,") && startsWith(rest[1:], isDigit) {
		return 0, false
	}
	rest, spaced := strings.CutPrefix(rest, " ")
	unit := strings.ToLower(leading(rest, unicode.IsLetter))
	return parseID(digits), !slices.Contains(magnitudes, unit) && (spaced || !slices.Contains(shortMagnitudes, unit))
}

var (
	magnitudes      = []string{"thousand", "million", "billion", "trillion"}
	shortMagnitudes = []string{"k", "m", "mm", "mn", "mil", "b", "bn", "t", "tn"}
)

// dollarNumbers finds each $N in the user's input that could pass for a reference.
func dollarNumbers(input string) map[int]bool {
	found := map[int]bool{}
	for _, rest := range strings.Split(input, "$")[1:] {
		if id, ok := dollarNumber(rest); ok {
			found[id] = true
		}
	}
	return found
}

// pathReading reads the text after a string's opening reference as more of its path.
func (p *parser) pathReading(parts []part) *reference {
	if len(parts) < 2 || parts[0].ref == nil || !startsWithAny(parts[1].text, ".[") {
		return nil
	}
	if slices.ContainsFunc(parts, func(piece part) bool { return strings.Contains(piece.text, "$") }) {
		return nil
	}
	ref := *parts[0].ref
	ref.path = slices.Clone(ref.path)
	scanner := referenceScanner{dialect: p.dialect, rest: spell(parts[1:]), at: ref.pos}
	if !scanner.path(&ref) || scanner.rest != "" {
		return nil
	}
	// A reference between a key's quotes would be read as text.
	if slices.ContainsFunc(ref.path[len(parts[0].ref.path):], func(s selector) bool { return strings.Contains(s.key, "$") }) {
		return nil
	}
	return &ref
}
