package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"
)

const (
	functionFirst  = "first"
	functionFailed = "failed"
	functionUnique = "unique"
	functionLines  = "lines"
	functionLen    = "len"
)

// usages says how each function is called.
var usages = map[string]string{
	functionFirst:  "first takes two or more values to choose from, as in first($1, $2); the first item of a list is $1[0]",
	functionFailed: "failed takes one step, as in failed($1); for one element of a loop's results, write $1[$index] == null",
	functionUnique: "unique takes one list, as in unique($1[*].id)",
	functionLines:  "lines takes one text, as in lines($1)",
	functionLen:    "len takes one list, object or text, as in len($1)",
}

func isFunction(name string) bool { return usages[name] != "" }

// opensCall reports whether s starts with a function and its parenthesis.
func opensCall(s string) bool {
	name := leading(s, isWordChar)
	return isFunction(name) && startsWithAny(s[len(name):], "(")
}

// call parses a function, its arguments and any path after them.
func (p *parser) call() *reference {
	defer p.nest()()
	name, before := p.take(), len(p.uses)
	c := &call{function: name.text}
	p.take()
	p.sequence(")", func() { c.args = append(c.args, p.value()) })
	ref := &reference{pos: name.pos, call: c}
	if p.broken != nil {
		return ref
	}
	if after := p.tokens[p.next-1].ref; after != nil {
		ref.path = after.path
	}
	fits := len(c.args) == 1
	switch c.function {
	case functionFirst:
		fits = len(c.args) > 1
		p.watches = append(p.watches, p.uses[before:]...)
	case functionFailed:
		if fits = fits && bareStep(c.args[0]) != 0; fits {
			step := bareStep(c.args[0])
			p.uses, p.watches, p.tested = p.uses[:before], append(p.watches, step), append(p.tested, step)
		}
	}
	if !fits {
		p.fail(name.pos, badSyntax, "%s", usages[c.function])
	}
	return p.admit(ref)
}

// bareStep is N if n is just $N, and else 0.
func bareStep(n node) int {
	if ref, ok := n.(*reference); ok && len(ref.path) == 0 {
		return ref.step
	}
	return 0
}

// startsCall reports whether a string goes on as in "${len($1)}". It takes a reference
// to tell that from the "${len(x)}" of another language, which is text.
func (p *parser) startsCall(s string) bool {
	rest, braced := strings.CutPrefix(s, "${")
	if rest = strings.TrimLeft(rest, " "); !braced || !opensCall(rest) || p.firstEdition {
		return false
	}
	for opensCall(rest) {
		rest = strings.TrimLeft(rest[strings.IndexByte(rest, '(')+1:], " ")
	}
	ref, _ := p.scanReference(rest, 0, false)
	return ref != nil && (!ref.isStep() || p.scope.has(ref.step))
}

// embeddedCall parses such a call, and gives its length with the braces.
func (p *parser) embeddedCall(s string, at pos) (*reference, int) {
	l := lexer{at: len("${"), depth: 1}
	for l.at < len(s) && l.depth > 0 {
		if l.quote != "" {
			l.continueString(s)
		} else {
			l.scan(s[l.at:])
		}
	}
	tokens, next, flawed := p.tokens, p.next, len(p.flaws)
	p.tokens, p.next = l.finish(), 0
	ref := p.call()
	if !p.accept("}") {
		p.expected("`}`")
	}
	p.tokens, p.next = tokens, next
	// Escapes have moved the text, so that only the dollar's place is known.
	for i := range p.flaws[flawed:] {
		p.flaws[flawed+i].at = at
	}
	if p.broken != nil {
		p.broken.at = at
	}
	return ref, l.at
}

func (e *evaluation) apply(c *call) (*Value, error) {
	switch c.function {
	case functionFailed:
		return &Value{data: slices.Contains(e.scope.Failed, bareStep(c.args[0]))}, nil
	case functionFirst:
		return e.first(c)
	}
	value, err := e.value(c.args[0])
	if err != nil {
		return nil, err
	}
	var result *Value
	switch c.function {
	case functionUnique:
		result = value.unique()
	case functionLines:
		result = value.lines()
	case functionLen:
		result = value.length()
	}
	if result == nil {
		return nil, fmt.Errorf("%s is %s, but %s", excerpt(c.args[0]), value.describe(), usages[c.function])
	}
	return result, nil
}

// first passes over what is null, missing, from a step with no result, or a loop that failed in part.
// Only a written null makes its value null.
func (e *evaluation) first(c *call) (*Value, error) {
	var reasons []string
	for _, arg := range c.args {
		value, err := e.value(arg)
		_, missing := errors.AsType[*missingError](err)
		_, absent := errors.AsType[absentError](err)
		switch {
		case missing || absent:
			reasons = append(reasons, err.Error())
		case slices.Contains(e.scope.Failed, bareStep(arg)):
			reasons = append(reasons, "elements of "+excerpt(arg)+" failed")
		case err != nil || value.data != nil:
			return value, err
		default:
			reasons = append(reasons, excerpt(arg)+" is null")
		}
	}
	if isNull(c.args[len(c.args)-1]) {
		return &Value{}, nil
	}
	return nil, fmt.Errorf("first found no value: %s", strings.Join(reasons[:min(len(reasons), maxFlaws)], "; "))
}

// unique keeps the first of each set of equal items, and no null.
func (v *Value) unique() *Value {
	items, ok := v.elements()
	if !ok {
		return nil
	}
	seen := map[string][]*Value{}
	return listOf(slices.DeleteFunc(items, func(item *Value) bool {
		key := fingerprint(item.data)
		if item.data == nil || slices.ContainsFunc(seen[key], item.equals) {
			return true
		}
		seen[key] = append(seen[key], item)
		return false
	}))
}

// lines gives those that are not blank, without their endings.
func (v *Value) lines() *Value {
	whole, ok := v.data.(string)
	if !ok {
		return nil
	}
	items := []any{}
	for line := range strings.Lines(whole) {
		if skipSpace(line) != "" {
			items = append(items, strings.TrimRight(line, "\r\n"))
		}
	}
	return &Value{data: items}
}

// length counts no null in a list, where a loop leaves one for each element that it dropped. A wrapped null is a result.
func (v *Value) length() *Value {
	var n int
	switch container := v.content().(type) {
	case []any:
		for i, item := range container {
			if item != nil || v.itemsWrap[i] != "" {
				n++
			}
		}
	case map[string]any:
		n = len(container)
	default:
		whole, ok := v.data.(string)
		if !ok {
			return nil
		}
		n = utf8.RuneCountInString(whole)
	}
	return &Value{data: json.Number(strconv.Itoa(n))}
}
