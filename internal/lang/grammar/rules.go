// Package grammar writes GBNF for a model's replies, so that a server can hold
// a small model to real tools, arguments, types and values.
//
// A grammar is a help and no check: it allows some replies that are invalid,
// and every reply is still parsed.
package grammar

import (
	"fmt"
	"strings"
)

// lexical is the rules that every grammar starts with. Every repetition of
// digits is bounded, since a small model can get stuck in one.
const lexical = `string ::= "\"" ([^"\\\x00-\x1f] | "\\" (["\\/bfnrt] | "u" [0-9a-fA-F]{4}))* "\""
integer ::= "-"? ("0" | [1-9] [0-9]{0,19})
number ::= integer ("." [0-9]{1,20})? ([eE] [-+]? [0-9]{1,2})?
boolean ::= "true" | "false"
null ::= "null"
thought ::= "Thought: " [^\n<]{1,400} "\n"
`

// rules is a grammar being written.
type rules struct {
	text  strings.Builder
	named map[string]string // by body
	// places counts the parts of schemas that were followed.
	places int
}

func newRules() *rules {
	r := &rules{named: map[string]string{}}
	r.text.WriteString(lexical)
	return r
}

func (r *rules) define(name, body string) { fmt.Fprintf(&r.text, "%s ::= %s\n", name, body) }

// rule names a choice. The same choice is written once.
func (r *rules) rule(alternatives ...string) string {
	return r.recursive(func(string) string { return strings.Join(alternatives, " | ") })
}

// recursive names a rule that may hold itself.
func (r *rules) recursive(body func(self string) string) string {
	key := body("\x00")
	if r.named[key] == "" {
		r.named[key] = fmt.Sprint("r", len(r.named))
		r.define(r.named[key], body(r.named[key]))
	}
	return r.named[key]
}

func (r *rules) root(body string) string {
	r.define("root", body)
	return r.text.String()
}

// literal matches text exactly.
func literal(text string) string {
	var out strings.Builder
	for _, c := range text {
		switch {
		case c == '"' || c == '\\':
			out.WriteString(`\` + string(c))
		case c < ' ' || c == 0x7f:
			fmt.Fprintf(&out, `\x%02x`, c)
		default:
			out.WriteRune(c)
		}
	}
	return `"` + out.String() + `"`
}

// several matches any number of an element, between commas.
func several(element string) string { return fmt.Sprintf(`(%s (", " %[1]s)*)?`, element) }
