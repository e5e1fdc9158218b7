package plan

import (
	"regexp"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Answering reads a reply that is still arriving, and gives as much of its answer as
// is unlikely to change. Only the whole reply decides, so the rest can still prove it
// wrong. conversing says that the reply could have been steps.
func Answering(reply string, conversing bool) string {
	for cut := 1; cut < utf8.UTFMax && cut <= len(reply); cut++ {
		if last := reply[len(reply)-cut:]; utf8.RuneStart(last[0]) && !utf8.FullRuneInString(last) {
			reply = reply[:len(reply)-cut]
			break
		}
	}
	reply = strings.ReplaceAll(strings.ToValidUTF8(reply, "\uFFFD"), "\r\n", "\n")
	body := answerBody(reply)
	if mayBeName(body) {
		return ""
	}
	text, quoted := quotedSoFar(body)
	if !quoted {
		text = plainSoFar(body)
		if conversing {
			text = escapedPrice.ReplaceAllString(strings.TrimSuffix(strings.TrimSuffix(text, `\$`), `\`), "$1$2")
		}
	}
	// A tag may open reasoning, or show that all of this was.
	start, _, _ := nextTag(text, 0)
	return strings.TrimRightFunc(withoutEnd(text[:start], openTag), unicode.IsSpace)
}

var (
	labelled = regexp.MustCompile(`^[^\pL]*(?:$|(?i:thought)[*_ ]*:)`)
	stepLine = regexp.MustCompile(`(?m)^\W*\d+\.\s*\w+\(`)
	// openTag and openEscape match what the next bytes may complete.
	openTag    = regexp.MustCompile(`(?:<(?:[^\s<>][^<>\n]*)?|\[/?[A-Z]*|◁/?[a-z]*|\bassistant[a-z]*)$`)
	openEscape = regexp.MustCompile(`(?:\\(?:[bfrtuUx]\w{0,10})?)+$`)
	listMarker = regexp.MustCompile(`(?:^[1a]|\n[ \t]*(?:\d{1,2}|[a-z]))$`)
)

// answerBody is what follows the parenthesis of a Finish that is surely no part of a thought.
func answerBody(reply string) string {
	spoken := withoutReasoning(reply)
	a, found := findAction(spoken)
	if !found || a.replan {
		return ""
	}
	before := spoken[:a.at]
	if opened, _ := findTag(before, thinkOpen); opened >= 0 {
		if _, closed := afterThought(before[opened:]); !closed {
			return ""
		}
	}
	// Some templates open the reasoning themselves, so prose with no label may be that until a tag closes it.
	closed, _ := findTag(reply, thinkClose)
	mentioned := strings.ContainsFunc(before[strings.LastIndexByte(before, '\n')+1:], unicode.IsLetter)
	if mentioned || stepLine.MatchString(before) || closed < 0 && !labelled.MatchString(before) {
		return ""
	}
	return spoken[a.open:]
}

// mayBeName reports whether a body may yet begin as answer= does.
func mayBeName(body string) bool {
	word := strings.TrimRight(strings.TrimSpace(body), "=: ")
	return slices.ContainsFunc([]string{"answer", "final_answer", "text", "message", "result", "response", "output", "content"},
		func(name string) bool { return strings.HasPrefix(name, word) })
}

func quotedSoFar(body string) (text string, quoted bool) {
	l := lexer{at: len(literalName.FindString(body))}
	if !startsWithAny(body[l.at:], `"'`) {
		return "", false
	}
	l.openString(body[l.at:], 0)
	opened, quote := l.at, l.quote
	l.continueString(body)
	switch {
	case l.quote != "":
		body = body[:opened] + withoutEnd(strings.TrimRight(body[opened:], quote[:1]), openEscape) + quote + ")"
	case skipSpace(body[l.at:]) == "":
		body += ")"
	}
	verdict, end := quotedAnswer(body)
	return verdict.Text, end >= 0 || l.quote != ""
}

// plainSoFar stops at the first parenthesis that may end the action.
func plainSoFar(body string) string {
	text, depth := withoutThoughts(answerName.ReplaceAllString(strings.TrimSpace(body), "")), 0
	for i := range len(text) {
		switch {
		case text[i] == '(' && !isSmile(text[:i]):
			depth++
		case text[i] != ')':
		case depth > 0:
			depth--
		case endsLine(text[i+1:]) || !isSmile(text[:i]) && !listMarker.MatchString(text[max(0, i-20):i]):
			return text[:i]
		}
	}
	return text
}

// withoutEnd cuts what pattern matches in the last few bytes.
func withoutEnd(s string, pattern *regexp.Regexp) string {
	const longest = 80
	return s[:len(s)-len(pattern.FindString(s[max(0, len(s)-longest):]))]
}
