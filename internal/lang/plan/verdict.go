package plan

import (
	"strings"
	"unicode"

	"github.com/plait-run/plait"
)

// Verdict is the joiner's decision.
type Verdict struct {
	Replan bool
	// Text is the answer, or the reason to plan again.
	Text string
}

const verdictForm = "end the reply with one line, Action: Finish(the answer) or Action: Replan(what is missing)"

// ParseVerdict reads the joiner's reply. In the last round it must finish.
func ParseVerdict(reply string, last bool) (Verdict, *Defect) {
	reply = withoutReasoning(strings.ReplaceAll(reply, "\r\n", "\n"))
	refuse := func(at pos, why reason, message string) (Verdict, *Defect) {
		code := plait.CodeOutputInvalid
		if why == noReplanLeft {
			code = plait.CodeReplanLimitExceeded
		}
		return Verdict{}, newDefect(code, reply, flaw{at, why, message})
	}
	a, ok := findAction(reply)
	if !ok {
		return refuse(nowhere, noAction, "the reply has no action; "+verdictForm)
	}
	body := reply[a.open:]
	end := strings.LastIndexByte(body, ')')
	switch {
	case a.replan && last:
		return refuse(a.at, noReplanLeft, "no replan is left; give the best answer that the results allow, as Action: Finish(the answer)")
	case end < 0 || unclosed(body[:end]) > 0 && strings.ContainsFunc(body[end:], isWordChar):
		return refuse(a.at, badAction, "the action's parenthesis is never closed; "+verdictForm)
	case actsAgain(body):
		return refuse(a.at, badAction, "the reply has more than one action; "+verdictForm)
	}
	verdict := Verdict{Replan: a.replan, Text: strings.TrimSpace(body[:end])}
	if !a.replan && (verdict.Text == "" || verdict.Text == `""` || verdict.Text == "''") {
		return refuse(a.at, emptyAnswer, "the answer is empty; write it between the parentheses of Finish")
	}
	return verdict, nil
}

// withoutReasoning drops reasoning that comes before the action or holds a
// draft of it, and keeps the tags that an answer only talks about.
func withoutReasoning(reply string) string {
	start, end := findTag(reply, thinkClose)
	a, acts := findAction(reply)
	opened, _ := findTag(reply, thinkOpen)
	if acts && opened >= 0 && opened < int(a.at) && start > opened && start > int(a.at) {
		return StripReasoning(reply[end:])
	}
	if acts && start >= a.open && unclosed(reply[a.open:start]) >= 0 && strings.Contains(reply[end:], ")") {
		if _, again := findAction(reply[end:]); !again {
			return reply
		}
	}
	return StripReasoning(reply)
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
			_, again := findAction(body[read:])
			return again
		}
	}
	return false
}
