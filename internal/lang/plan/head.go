package plan

import (
	"strings"
	"unicode"
)

// head is the start of a line, read as far as it looks like `N. tool(`.
type head struct {
	numbered bool
	id       int
	name     string
	// rest follows the name, without the markdown that closes it.
	rest                 string
	idAt, nameAt, restAt pos
	comment              bool
}

// readHead reads the line that starts at offset.
func readHead(line string, offset int) head {
	at := func(rest string) pos { return pos(offset + len(line) - len(rest)) }
	rest := skipDecoration(line)
	h := head{comment: strings.HasPrefix(rest, "//") || strings.HasPrefix(rest, "#")}
	number := strings.TrimLeft(rest, "([_")
	if digits := leading(number, isDigit); digits != "" {
		after := strings.TrimLeft(number[len(digits):], "*")
		if startsWithAny(after, ".):]") {
			h.numbered, h.id, h.idAt = true, parseID(digits), at(number)
			rest = strings.TrimPrefix(strings.TrimLeft(after, ".):]"), "__ ")
			rest = strings.TrimLeftFunc(rest, func(r rune) bool { return unicode.IsSpace(r) || r == '*' || r == '`' })
		}
	}
	h.name, h.nameAt = leading(rest, isNameChar), at(rest)
	h.rest = strings.TrimLeft(rest[len(h.name):], "*`")
	h.restAt = at(h.rest)
	return h
}

// skipDecoration passes over bullets, bold, headings and labels. One # starts a comment, and stays.
func skipDecoration(line string) string {
	for {
		rest := strings.TrimLeftFunc(line, func(r rune) bool { return unicode.IsSpace(r) || strings.ContainsRune("*`>+-•\uFEFF", r) })
		if strings.HasPrefix(rest, "##") {
			rest = strings.TrimLeft(rest, "#")
		}
		for _, label := range []string{"plan:", "action:", "step ", "task "} {
			rest, _ = cutPrefixFold(rest, label)
		}
		if len(rest) == len(line) {
			return rest
		}
		line = rest
	}
}

// opens reports whether a parenthesis follows the name at once.
func (h head) opens() bool {
	return startsWithAny(h.rest, "(") && strings.ContainsFunc(h.name, unicode.IsLetter)
}

// parenthesis is the offset of the parenthesis that opens the arguments.
func (h head) parenthesis() int { return int(h.restAt) + strings.IndexByte(h.rest, '(') }

// The names that end a plan.
const (
	nameJoin   = "join"
	nameFinish = "finish"
)

// ending gives nameJoin or nameFinish if that is what name means, and else "".
func (e Env) ending(name string) string {
	lower := strings.ToLower(name)
	if lower != nameJoin && lower != nameFinish || lower != name && e.isTool(name) {
		return ""
	}
	return lower
}

func (e Env) isTool(name string) bool {
	_, ok := e.Tools[name]
	return ok
}

// knows reports whether name, exactly as written, can be called.
func (e Env) knows(name string) bool { return name == nameJoin || name == nameFinish || e.isTool(name) }

// isStep reports whether a line is meant as a step, so that it must parse.
func (e Env) isStep(h head) bool {
	if !h.numbered {
		return h.opens() && e.ending(h.name) != "" && standsAlone(h.rest)
	}
	arguments, ok := strings.CutPrefix(skipSpace(h.rest), "(")
	switch {
	case !ok || h.name == "":
		return false
	case h.opens():
		return true
	case e.knows(h.name):
		return standsAlone(h.rest) || startsWithAny(arguments, `"'$`)
	}
	return startsWithAny(arguments, `"'$`) && standsAlone(h.rest)
}

// standsAlone reports whether the arguments that start s are followed by no
// prose, only punctuation or a clause.
func standsAlone(s string) bool {
	var l lexer
	for l.at < len(s) {
		seen, outside := len(l.tokens), l.depth <= 0
		if l.quote != "" {
			l.continueString(s)
		} else {
			l.scan(s[l.at:])
		}
		if outside && len(l.tokens) > seen && l.tokens[seen].kind == tokenWord {
			return isClause(s[l.tokens[seen].pos:])
		}
	}
	return true
}
