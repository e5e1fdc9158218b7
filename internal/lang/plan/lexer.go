package plan

import (
	"strings"
	"unicode"
	"unicode/utf8"
)

type tokenKind uint8

const (
	tokenEnd tokenKind = iota
	tokenWord
	tokenNumber
	tokenString
	tokenReference
	tokenSymbol // an operator, a bracket, or any other character
	tokenBad    // text says what is wrong
)

type token struct {
	pos
	kind tokenKind
	text string // as written, with a string's prefix and quotes
	// ref is the reference, or for the parenthesis that closes a function, the path after it.
	ref *reference
}

// lexer cuts one step into tokens, from its opening parenthesis on. It is fed
// whole lines and looks at each once, so a step may arrive over any number.
type lexer struct {
	firstEdition bool

	tokens []token
	at     int
	depth  int
	calls  []int // the depths at which functions are open
	// quote closes the string that has been open since quoteAt.
	quote   string
	quoteAt int
}

// feed reads src from where the lexer stopped to its end, the end of a line. It
// reports whether the step is over: its line ended outside brackets, or a tag came.
func (l *lexer) feed(src string) (done bool) {
	for l.at < len(src) {
		if l.quote != "" {
			l.continueString(src)
			continue
		}
		rest := src[l.at:]
		if kind, _ := tagAt(rest); kind != noTag {
			return true
		}
		l.scan(rest)
	}
	// Outside brackets an open quote is more likely an apostrophe than a long string.
	return l.depth <= 0 && len(l.quote) < 3
}

// finish gives the step's tokens, closed by one of tokenEnd.
func (l *lexer) finish() []token {
	if l.quote != "" {
		l.tokens = append(l.tokens, token{pos: pos(l.quoteAt), kind: tokenBad, text: "this string is never closed; end it with " + l.quote})
	}
	last := l.tokens[len(l.tokens)-1]
	if last.kind != tokenBad {
		last.pos += pos(len(last.text))
	}
	return append(l.tokens, token{pos: last.pos, kind: tokenEnd})
}

func (l *lexer) scan(rest string) {
	r, size := utf8.DecodeRuneInString(rest)
	switch {
	case unicode.IsSpace(r):
		l.at += size
	case r == '#' || strings.HasPrefix(rest, "//"):
		comment, _, _ := nextTag(rest, 0)
		l.at += comment
	case r == '"' || r == '\'':
		l.openString(rest, 0)
	case (r == 'r' || r == 'R') && startsWithAny(rest[1:], `"'`):
		l.openString(rest, 1)
	case r == '$':
		l.reference(rest)
	case startsNumber(rest):
		l.emit(tokenNumber, leadingNumber(rest))
	case isWordChar(r):
		l.emit(tokenWord, leadingKey(rest))
	default:
		l.symbol(rest, size)
	}
}

func (l *lexer) emit(kind tokenKind, text string) {
	l.tokens = append(l.tokens, token{pos: pos(l.at), kind: kind, text: text})
	l.at += len(text)
}

func (l *lexer) symbol(rest string, size int) {
	switch rest[0] {
	case '(', '[', '{':
		if n := len(l.tokens); rest[0] == '(' && n > 0 && isFunction(l.tokens[n-1].text) && !l.firstEdition {
			l.calls = append(l.calls, l.depth)
		}
		l.depth++
	case ')', ']', '}':
		l.depth--
		if n := len(l.calls); n > 0 && l.calls[n-1] == l.depth {
			l.calls = l.calls[:n-1]
			l.closeCall(rest)
			return
		}
	}
	for _, pair := range []string{"==", "!=", "<=", ">=", "&&", "||"} {
		if strings.HasPrefix(rest, pair) {
			size = len(pair)
		}
	}
	l.emit(tokenSymbol, rest[:size])
}

// closeCall takes a function's closing parenthesis, and the path in first($1, $2).id.
func (l *lexer) closeCall(rest string) {
	l.emit(tokenSymbol, rest[:1])
	ref, scanner := &reference{}, referenceScanner{dialect: dialect{anyName: true}, rest: rest[1:], at: pos(l.at)}
	if scanner.path(ref) {
		l.tokens[len(l.tokens)-1].ref = ref
		l.at += len(rest[1:]) - len(scanner.rest)
	}
}

func (l *lexer) reference(rest string) {
	ref, size := dialect{firstEdition: l.firstEdition, anyName: true}.scanReference(rest, pos(l.at), true)
	digits := leading(rest[1:], isDigit)
	after := rest[1+len(digits):]
	if ref == nil || digits != "" && startsWithAny(after, ".") && startsWith(after[1:], isDigit) {
		message := "this is not a reference; write $N, $N.field, $N[0], $item, $index or $input, and put text in quotes"
		l.tokens = append(l.tokens, token{pos: pos(l.at), kind: tokenBad, text: message})
		l.at++
		return
	}
	l.emit(tokenReference, rest[:size])
	l.tokens[len(l.tokens)-1].ref = ref
}

func (l *lexer) openString(rest string, prefix int) {
	l.quote, l.quoteAt = openingQuote(rest[prefix:]), l.at
	l.at += prefix + len(l.quote)
}

func openingQuote(s string) string {
	if len(s) >= 3 && s[1] == s[0] && s[2] == s[0] {
		return s[:3]
	}
	return s[:1]
}

func (l *lexer) continueString(src string) {
	for l.at < len(src) {
		switch rest := src[l.at:]; {
		case rest[0] == '\\':
			l.at = min(l.at+2, len(src))
		case strings.HasPrefix(rest, l.quote):
			end := l.at + len(l.quote)
			l.at, l.quote = l.quoteAt, ""
			l.emit(tokenString, src[l.at:end])
			return
		case strings.HasPrefix(rest, "${"):
			// As in a JavaScript template, the quotes in "${1["a b"]}" need no escape.
			_, size := dialect{firstEdition: l.firstEdition}.scanReference(rest, 0, false)
			l.at += max(size, 1)
		default:
			l.at++
		}
	}
}

func startsNumber(s string) bool {
	if startsWithAny(s, "+-") {
		s = s[1:]
	}
	return startsWith(strings.TrimPrefix(s, "."), isDigit)
}

// leadingNumber takes in whatever is stuck to a number, so that 0x1F and 5kg are refused whole.
func leadingNumber(s string) string {
	previous := rune(s[0])
	return s[:1] + leading(s[1:], func(r rune) bool {
		sign := (r == '+' || r == '-') && (previous == 'e' || previous == 'E')
		previous = r
		return sign || r == '.' || isWordChar(r)
	})
}
