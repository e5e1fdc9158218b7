package plan

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
)

// suspect is a line that reads as prose but has a call, or arguments, under a number. It
// was a garbled step if the plan turns out to have no step of that number.
type suspect struct {
	at        pos
	id        int
	afterStep bool
}

// prose looks in a line that is not a step for what was meant as one, since
// dropping that would change the plan.
func (d *draft) prose(h head, line string, offset int) {
	if h.comment {
		return
	}
	body := line[int(h.nameAt)-offset:]
	name, at := d.findCall(body)
	if len(d.ids) > 0 && !d.env.Fixed && !d.env.FirstEdition && isResult(body) {
		d.imagined = true
	}
	leadingThought := len(d.ids) == 0 && strings.HasPrefix(body, "Thought:") && !strings.HasSuffix(strings.TrimSpace(body), ":")
	if !d.imagined && d.action == nil && !leadingThought && isWordy(body) {
		d.discussed = true
		d.setAside = d.setAside || (d.ended || closingMark.MatchString(line)) && d.writes && !d.env.Fixed && !d.env.FirstEdition
	}
	switch {
	case !h.numbered && !d.env.Fixed && !d.native && !strings.HasPrefix(body, "Thought:") && d.env.nativeCallIn(line):
		d.refuseNative(h.nameAt)
	case d.ended:
	case isClause(body) && d.env.FirstEdition:
		d.flaws.add(h.nameAt, strayClause,
			"a for, if or after clause goes on the line of its step, after the closing parenthesis: 2. tool($item) for $item in $1")
	case isClause(body):
		d.flaws.add(h.nameAt, strayClause,
			"a for, if, after or again clause goes on the line of its step, after the closing parenthesis: 2. tool($item) for $item in $1")
	case h.numbered && d.env.knows(h.name) && startsArguments(h.rest):
		d.flaws.add(h.restAt, badSyntax, "write a step as %d. %s(arguments), with the parentheses", h.id, h.name)
	case d.env.knows(name) && !isWordy(body[:at]) && standsAlone(body[at+len(name):]):
		d.flaws.add(h.nameAt+pos(at), strayCall, "write this call as a numbered step with nothing before it: N. %s(arguments)", name)
	case name == nameJoin:
	case h.numbered && (name != "" || d.env.isTool(h.name) || strings.ContainsAny(body, `"{<$`)):
		d.suspects = append(d.suspects, suspect{h.nameAt, h.id, len(d.ids) > 0})
	case name != "":
		if id, ok := numberBefore(body[:at]); ok {
			d.suspects = append(d.suspects, suspect{h.nameAt + pos(at), id, len(d.ids) > 0})
		}
	}
}

func (d *draft) refuseNative(at pos) {
	d.native = true
	d.flaws.add(at, strayCall, `write each call as a numbered step, N. tool(name="value"), and not as JSON or in tags`)
}

var closingMark = regexp.MustCompile(`^\s*(?:</[\w:-]+>|\[/\w+\])`)

// isResult reports whether a line gives a result, as Plait's prompts do or as ReAct's do.
func isResult(line string) bool {
	return line == "Results:\n" || strings.HasPrefix(line, "Observation:") || strings.Contains(line, "<result>") && !strings.HasPrefix(line, "Thought:")
}

// settleSuspects runs once all of the steps are known.
func (d *draft) settleSuspects() {
	for _, s := range d.suspects {
		if !d.ids[s.id] && s.id > d.floor && (s.afterStep || s.id < d.last) {
			d.flaws.add(s.at, badSyntax, "this looks like step %d but is not a call; start its line with %[1]d. tool(arguments), or remove it", s.id)
		}
	}
}

// findCall finds the first name before a parenthesis that is a tool's, or is
// given a string or a reference.
func (d *draft) findCall(line string) (name string, at int) {
	for from := 0; ; {
		i := strings.IndexByte(line[from:], '(')
		if i < 0 {
			return "", 0
		}
		open := from + i
		before := strings.TrimRight(line[from:open], "*`")
		name = before[len(strings.TrimRightFunc(before, isNameChar)):]
		if d.env.knows(name) || name != "" && startsWithAny(line[open+1:], `"'$`) {
			return name, from + len(before) - len(name)
		}
		from = open + 1
	}
}

// isClause reports whether s starts like a clause, or the rest of a condition.
func isClause(s string) bool {
	word := leading(s, isWordChar)
	rest := strings.TrimLeft(s[len(word):], " \t(!")
	if strings.EqualFold(word, "for") {
		variable := strings.TrimPrefix(rest, "$")
		over, isLoop := strings.CutPrefix(variable[len(leading(variable, isWordChar)):], " in ")
		return isLoop && (startsWithAny(over, "$[") || opensCall(over)) || word == "for" && startsWithAny(rest, "$")
	}
	if word == "again" {
		return skipSpace(rest) == "" || isClause(rest)
	}
	// "If $1 is empty, …" starts a sentence.
	if !slices.Contains([]string{"if", "after", "and", "or", "IF", "AFTER"}, word) {
		return false
	}
	rest = strings.TrimLeft(strings.TrimPrefix(rest, "not"), " (")
	if word == "after" && startsWith(rest, isDigit) {
		return !isWordy(rest)
	}
	return startsWithAny(rest, "$") || opensCall(rest) || startsWithAny(rest, `"'[0123456789`) && strings.Contains(rest, "$")
}

// startsArguments reports whether what follows a tool's name is an attempt at
// its arguments, or nothing at all.
func startsArguments(s string) bool {
	s = skipSpace(strings.TrimPrefix(s, ":"))
	return s == "" || startsWithAny(s, `"'$[{`) || startsWithAny(s[len(leading(s, isWordChar)):], "=")
}

// isWordy reports whether s holds a word, other than a variable being assigned.
func isWordy(s string) bool {
	if strings.HasSuffix(strings.TrimSpace(s), "=") {
		return false
	}
	words := strings.FieldsFunc(s, func(r rune) bool { return !unicode.IsLetter(r) })
	return slices.ContainsFunc(words, func(word string) bool { return len(word) > 1 })
}

// numberBefore reads the "N. " that ends s.
func numberBefore(s string) (int, bool) {
	s = strings.TrimRight(s, " *`")
	number := strings.TrimRight(s, ".):")
	digits := number[len(strings.TrimRightFunc(number, isDigit)):]
	return parseID(digits), digits != "" && len(number) < len(s)
}
