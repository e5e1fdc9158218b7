package plan

import (
	"regexp"
	"strings"
	"unicode"

	"github.com/plait-run/plait"
)

// Verdict is the joiner's decision.
type Verdict struct {
	Replan bool
	// Text is the answer, or the reason to plan again.
	Text string
	// Literal is the answer with its quotes, if it had them.
	Literal string
}

const (
	verdictForm = "end the reply with one line, Action: Finish(the answer) or Action: Replan(what is missing)"
	noRoundLeft = "no replan is left; give the best answer that the results allow, as Action: Finish(the answer)"
)

// ParseVerdict reads the joiner's reply. In the last round it must finish.
func ParseVerdict(reply string, last bool) (Verdict, *Defect) {
	verdict, _, defect := readVerdict(reply, last)
	return verdict, defect
}

// readVerdict also gives what follows an answer.
func readVerdict(reply string, last bool) (_ Verdict, note string, _ *Defect) {
	reply = withoutReasoning(strings.ReplaceAll(reply, "\r\n", "\n"))
	refuse := func(at pos, why reason, message string) (Verdict, string, *Defect) {
		code := plait.CodeOutputInvalid
		if why == noReplanLeft {
			code = plait.CodeReplanLimitExceeded
		}
		return Verdict{}, "", newDefect(code, reply, flaw{at, why, message})
	}
	a, ok := findAction(reply)
	switch {
	case !ok:
		return refuse(nowhere, noAction, "the reply has no action; "+verdictForm)
	case a.replan && last:
		return refuse(a.at, noReplanLeft, noRoundLeft)
	}
	body := reply[a.open:]
	verdict, end := quotedAnswer(body)
	var unclear bool
	switch {
	case a.replan: // a reason is only read by a model, so a note does it no harm
		end = lastParenthesis(body)
	case end < 0:
		end, unclear = closingParenthesis(body)
	}
	switch {
	case end < 0:
		return refuse(a.at, badAction, "the action's parenthesis is never closed; "+verdictForm)
	case verdict.Literal == "" && actsAgain(body) || acts(body[end:]):
		return refuse(a.at, badAction, "the reply has more than one action; "+verdictForm)
	case unclear:
		return refuse(a.at, badAction, `it is unclear where the answer ends; put it in quotes, as Action: Finish("the answer"), and write nothing after that`)
	case a.replan:
		return Verdict{Replan: true, Text: strings.TrimSpace(body[:end])}, "", nil
	case verdict.Literal == "" && brokenString.MatchString(body[:end]):
		return refuse(a.at, badAction, `Finish takes the answer alone: plain text with no quotes around it, or one string with \" for a quote inside`)
	case nativeCall.MatchString(reply[:a.at]) || nativeCall.MatchString(body[end:]):
		return refuse(a.at, strayCall, "the reply calls a tool, which the joiner cannot; ask for the call with Action: Replan(what to call), or leave it out")
	case verdict.Literal == "":
		verdict.Text = withoutThoughts(answerName.ReplaceAllString(strings.TrimSpace(body[:end]), ""))
	}
	if strings.TrimSpace(verdict.Text) == "" {
		return refuse(a.at, emptyAnswer, "the answer is empty; write it between the parentheses of Finish")
	}
	return verdict, body[end:], nil
}

const anyString = `(?:"(?:[^"\\]|\\.)*"|'(?:[^'\\]|\\.)*')`

var (
	answerName = regexp.MustCompile(`^(?:final_)?answer\s*=\s*`)
	// literalName is looser, since Finish(result=5) may mean all that it says.
	literalName = regexp.MustCompile(`^\s*(?:(?:(?:final_)?answer\s*[=:]|(?:text|message|result|response|output|content)\s*=)\s*)?`)
	// brokenString is an answer that was written as code and is no single string: one with more arguments,
	// a sum, a prefix, or line breaks as escapes and a bare quote. As plain text it would show all that.
	brokenString = regexp.MustCompile(literalName.String() + `(?:` + anyString + `\s*(?:,\s*(?:\w+\s*=|$)|\+\s*(?:\$\d|` + anyString + `\s*(?:\+|$)))|` +
		`[fr]` + anyString + `\s*$|".*\\n.*"\s*$)`)
)

// quotedAnswer reads an answer that is one string, and finds the parenthesis after it, or gives -1.
func quotedAnswer(body string) (Verdict, int) {
	l := lexer{at: len(literalName.FindString(body))}
	if !startsWithAny(body[l.at:], `"'`) {
		return Verdict{}, -1
	}
	l.openString(body[l.at:], 0)
	l.continueString(body)
	rest, closes := strings.CutPrefix(skipSpace(body[l.at:]), ")")
	if l.quote != "" || !closes || startsWithAny(rest, `"'`) {
		return Verdict{}, -1
	}
	mended, _ := withoutSlips(l.tokens[0].text)
	s, bad := unquote(mended, 0)
	if bad != nowhere { // a backslash that is no escape, as in a path
		quote := openingQuote(l.tokens[0].text)
		s.text = l.tokens[0].text[len(quote) : len(l.tokens[0].text)-len(quote)]
	}
	return Verdict{Text: s.text, Literal: l.tokens[0].text}, len(body) - len(rest) - 1
}

// lastParenthesis gives -1 if what follows the last one may still be inside the action.
func lastParenthesis(body string) int {
	end := strings.LastIndexByte(body, ')')
	if end >= 0 && unclosed(body[:end]) > 0 && strings.ContainsFunc(body[end:], isWordChar) {
		return -1
	}
	return end
}

// closingParenthesis finds the end of an answer, which may hold parentheses
// that pair with none, as in "1)" and ":)", and be followed by a note.
func closingParenthesis(body string) (end int, unclear bool) {
	end = -1
	depth, endedLine := 0, false
	for i := range len(body) {
		switch {
		case body[i] == '(':
			depth++
		case body[i] != ')':
		case depth > 0:
			depth--
		default:
			// An earlier one could just as well have been the end.
			unclear = unclear || end >= 0 && !isSmile(body[:end]) && (endedLine || isSmile(body[:i]))
			end, endedLine = i, endsLine(body[i+1:])
		}
	}
	if end < 0 { // as in ":(", which has used it up
		end = lastParenthesis(body)
		first := strings.IndexByte(body, ')')
		return end, first < end && endsLine(body[first+1:])
	}
	note := body[end+1:]
	doubtful := isSmile(body[:end]) || !endedLine && !startsWithAny(skipSpace(note), "(<[")
	return end, unclear || doubtful && strings.Contains(note, ")")
}

func isSmile(before string) bool {
	before = strings.TrimSuffix(before, "-")
	return strings.HasSuffix(before, ":") || strings.HasSuffix(before, ";")
}

// endsLine reports whether only punctuation and markdown stand before the next line.
func endsLine(s string) bool {
	s = strings.TrimLeft(s, " \t.*`")
	return s == "" || s[0] == '\n'
}

// withoutReasoning drops reasoning that comes before the action or holds a
// draft of it, and keeps the tags that an answer only talks about.
func withoutReasoning(reply string) string {
	start, end := findTag(reply, thinkClose)
	a, found := findAction(reply)
	opened, _ := findTag(reply, thinkOpen)
	if found && opened >= 0 && opened < int(a.at) && start > opened && start > int(a.at) {
		if rest, closed := afterThought(reply[opened:]); closed {
			return stripReasoning(rest)
		}
	}
	if found && start >= a.open && unclosed(reply[a.open:start]) >= 0 && strings.Contains(reply[end:], ")") && !acts(reply[end:]) {
		return reply
	}
	return stripReasoning(reply)
}

// unclosed counts the parentheses that s opens, less those that it closes.
func unclosed(s string) int { return strings.Count(s, "(") - strings.Count(s, ")") }

type action struct {
	at     pos
	open   int // just after the parenthesis
	replan bool
}

// findAction prefers the first action that starts a line, since a thought may
// mention one and an answer may quote one.
func findAction(reply string) (first action, found bool) {
	lineStart, inWord := true, false
	for i, r := range reply {
		if !inWord && (r == 'a' || r == 'A') {
			if a, ok := actionAt(reply, i); ok && lineStart {
				return a, true
			} else if ok && !found {
				first, found = a, true
			}
		}
		inWord = unicode.IsLetter(r)
		lineStart = r == '\n' || lineStart && !inWord
	}
	return first, found
}

func acts(reply string) bool {
	_, found := findAction(reply)
	return found
}

func actionAt(reply string, at int) (action, bool) {
	const markup = " \t*_`"
	rest, ok := cutPrefixFold(reply[at:], "action")
	if !ok {
		return action{}, false
	}
	if rest, ok = strings.CutPrefix(strings.TrimLeft(rest, markup), ":"); !ok {
		return action{}, false
	}
	rest = strings.TrimLeft(rest, markup+"\n")
	rest, replan := cutPrefixFold(rest, "replan")
	if !replan {
		rest, ok = cutPrefixFold(rest, "finish")
	}
	rest, opens := strings.CutPrefix(strings.TrimLeft(rest, markup), "(")
	return action{pos(at), len(reply) - len(rest), replan}, ok && opens
}

// actsAgain reports whether an action is complete at the end of a line, and
// another one follows.
func actsAgain(body string) bool {
	depth, read := 1, 0
	for line := range strings.Lines(body) {
		depth, read = depth+unclosed(line), read+len(line)
		if depth == 0 && strings.HasSuffix(strings.TrimRight(line, " \t\n*`"), ")") {
			return acts(body[read:])
		}
	}
	return false
}
