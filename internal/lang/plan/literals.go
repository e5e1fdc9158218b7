package plan

import (
	"encoding/json"
	"strconv"
	"strings"
	"unicode/utf16"
	"unicode/utf8"
)

// readNumber respells a JSON or Python number as JSON, keeping every digit.
func readNumber(written string) (json.Number, bool) {
	number := strings.ReplaceAll(strings.TrimPrefix(written, "+"), "_", "")
	if whole, fraction, ok := strings.Cut(number, "."); ok {
		if whole == "" || whole == "-" {
			whole += "0"
		}
		if !startsWith(fraction, isDigit) {
			fraction = "0" + fraction
		}
		number = whole + "." + fraction
	}
	return json.Number(number), json.Valid([]byte(number))
}

// unquoted is a string's characters, and the dollars among them that were not escaped.
type unquoted struct {
	text    string
	dollars []dollar
}

type dollar struct {
	index int // in the text
	at    pos
}

// unquote reads a string token that starts at start. If an escape is malformed,
// bad is its position, and otherwise nowhere.
func unquote(written string, start pos) (out unquoted, bad pos) {
	prefix := strings.IndexAny(written, `"'`)
	delimiter := len(openingQuote(written[prefix:]))
	body := written[:len(written)-delimiter]
	var chars strings.Builder
	for i := prefix + delimiter; i < len(body); {
		char, size := body[i:i+1], 1
		switch {
		case char == "$":
			out.dollars = append(out.dollars, dollar{chars.Len(), start + pos(i)})
		case char == `\` && prefix > 0:
			size = min(2, len(body)-i)
			char = body[i : i+size]
		case char == `\`:
			if char, size = unescape(body[i:]); size == 0 {
				return out, start + pos(i)
			}
		}
		chars.WriteString(char)
		i += size
	}
	out.text = chars.String()
	return out, nowhere
}

var simpleEscapes = map[byte]string{
	'n': "\n", 't': "\t", 'r': "\r", 'b': "\b", 'f': "\f", '\n': "",
	'\\': `\`, '"': `"`, '\'': "'", '/': "/", '$': "$",
}

// unescape reads the escape that starts s. A size of 0 means that it is malformed.
func unescape(s string) (char string, size int) {
	if len(s) < 2 {
		return "", 0
	}
	if char, ok := simpleEscapes[s[1]]; ok {
		return char, 2
	}
	if !startsWithAny(s[1:], "xuU") {
		return `\`, 1 // as in Python, so that the pattern "\d+" means what it says
	}
	r, size := codePoint(s)
	if utf16.IsSurrogate(r) && strings.HasPrefix(s[size:], `\u`) {
		low, more := codePoint(s[size:])
		if pair := utf16.DecodeRune(r, low); pair != utf8.RuneError {
			r, size = pair, size+more
		}
	}
	if !utf8.ValidRune(r) {
		return "", 0
	}
	return string(r), size
}

// codePoint reads \xHH, \uHHHH or \UHHHHHHHH. It gives -1 for anything else.
func codePoint(s string) (r rune, size int) {
	size = 2 + 2<<strings.IndexByte("xuU", s[1])
	if len(s) < size {
		return -1, 0
	}
	code, err := strconv.ParseUint(s[2:size], 16, 31)
	if err != nil {
		return -1, 0
	}
	return rune(code), size
}
