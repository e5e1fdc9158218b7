package plan

import (
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
)

const maxLoops = 8

// names is what a step's references are resolved against.
type names struct {
	has          func(step int) bool
	inputAmounts map[int]bool
	// stray is set for a model's step. It reports whether an unbound "${name}" was likely meant as a loop's variable.
	stray func(name string) bool
}

// parser builds one statement from its tokens. After a syntax error it sees
// only the end of the step, so its loops unwind without checks of their own.
type parser struct {
	tokens []token
	next   int
	depth  int
	scope  names
	// writes marks a tool whose strings may well hold a $1 of their own, as SQL and awk do.
	writes bool
	// dialect has the variables in scope, and indexed says that $index is.
	dialect
	indexed bool

	broken    *flaw // the syntax error
	flaws     flaws
	uses      []int
	watches   []int // the steps that first or failed looks at
	tested    []int // those that failed looks at
	usesInput bool
	// fields is set for an undo. It has the first key of each path, by variable.
	fields map[string][]string
}

func (p *parser) peek() token { return p.ahead(0) }

func (p *parser) ahead(n int) token {
	if p.broken != nil || p.next+n >= len(p.tokens) {
		return p.tokens[len(p.tokens)-1]
	}
	return p.tokens[p.next+n]
}

func (p *parser) take() token {
	t := p.peek()
	p.next++
	return t
}

func (t token) is(texts ...string) bool {
	return (t.kind == tokenWord || t.kind == tokenSymbol) && slices.Contains(texts, t.text)
}

func (p *parser) accept(texts ...string) bool {
	ok := p.peek().is(texts...)
	if ok {
		p.next++
	}
	return ok
}

func (p *parser) fail(at pos, why reason, format string, args ...any) {
	if p.broken == nil {
		broken := flawf(at, why, format, args...)
		p.broken = &broken
	}
}

// expected fails at the next token.
func (p *parser) expected(what string) {
	if p.broken != nil {
		return
	}
	found, previous := p.peek(), p.tokens[max(min(p.next, len(p.tokens))-1, 0)]
	switch {
	case found.kind == tokenBad:
		p.fail(found.pos, badSyntax, "%s", found.text)
	case found.kind == tokenEnd:
		p.fail(found.pos, badSyntax, "expected %s, but the step ends here", what)
	case previous.kind == tokenString && strings.Contains(previous.text, "\n") && found.kind == tokenWord:
		p.fail(previous.pos, badSyntax, "this string runs past its line into other text; close it, and escape the quotes inside it")
	default:
		p.fail(found.pos, badSyntax, "expected %s, but found `%s`%s", what, text.Clip(found.text, 60), hint(previous, found))
	}
}

func hint(previous, found token) string {
	switch {
	case found.is("“", "”", "‘", "’", "`"):
		return `; write strings in straight quotes, "like this"`
	case found.is("+", "-", "*", "/", "%"):
		return `; a plan has no arithmetic, and joins text as in "a ${1}"`
	case found.is("="):
		return "; compare with =="
	case previous.kind == tokenString && found.kind == tokenWord:
		return `; write a quote inside a string as \"`
	}
	return ""
}

// nest counts one level until the function that it returns is called.
func (p *parser) nest() func() {
	if p.depth++; p.depth > plait.MaxDepth {
		p.fail(p.peek().pos, tooDeep, "this nests more than %d deep; flatten it", plait.MaxDepth)
	}
	return func() { p.depth-- }
}

// statement parses all that follows a step's head.
func (p *parser) statement(h head) *statement {
	s := &statement{pos: h.nameAt, id: h.id, tool: h.name}
	p.declare()
	p.accept("(")
	p.sequence(")", func() { s.args = append(s.args, p.argument()) })
	if p.fields != nil && p.peek().kind != tokenEnd {
		p.fail(p.peek().pos, badSyntax, oneCall)
	}
	for p.clause(s) {
	}
	if p.peek().kind != tokenEnd {
		clauses := "for, if, after, again"
		if p.firstEdition {
			clauses = "for, if, after"
		}
		p.expected(clauses + ", a # comment or the end of the line")
	}
	return s
}

// declare looks ahead for the variables, since "$id" in an argument is text unless a loop binds it.
func (p *parser) declare() {
	for i, t := range p.tokens[1:] {
		switch {
		case !p.tokens[i].is("for"):
		case t.kind == tokenReference:
			p.variables, p.indexed = append(p.variables, t.ref.name), true
		case t.kind == tokenWord && !p.firstEdition && p.tokens[i+2].is("in"):
			p.fail(t.pos, badSyntax, "write this variable as $%s, with the dollar sign, here and wherever it is used", text.Clip(t.text, 60))
		}
	}
}

// sequence parses elements between commas, up to the closing bracket.
func (p *parser) sequence(closing string, element func()) {
	for p.broken == nil && !p.accept(closing) {
		element()
		if !p.accept(",") && !p.peek().is(closing) {
			p.expected("`,` or `" + closing + "`")
		}
	}
}

func (p *parser) argument() argument {
	if p.ahead(1).is("=", ":") {
		return p.field()
	}
	return argument{pos: p.peek().pos, value: p.value()}
}

// field parses name=value or "name": value.
func (p *parser) field() argument {
	field := argument{pos: p.peek().pos, named: true}
	switch t := p.peek(); t.kind {
	case tokenWord, tokenNumber:
		field.name = p.take().text
	case tokenString:
		var ok bool
		if field.name, ok = p.template(p.take()).plain(); !ok {
			p.fail(t.pos, badSyntax, `a name cannot hold a reference; write \$ for a dollar sign`)
		}
	default:
		p.expected("a name in quotes")
	}
	if !p.accept("=", ":") {
		p.expected("`:`")
	}
	field.value = p.value()
	return field
}

// clause parses one clause, or the markdown and punctuation that may trail a step.
func (p *parser) clause(s *statement) bool {
	t := p.peek()
	switch {
	case p.accept("*", "`", ";", ",", ".", "__"):
	case p.firstEdition && (t.is("for") && s.loops != nil || t.is("if") && s.guard != nil):
		p.fail(t.pos, badSyntax, "a step takes only one %s clause", t.text)
	case t.is("if") && s.guard != nil:
		p.fail(t.pos, badSyntax, "a step takes only one if clause; join the conditions with and")
	case p.accept("for"):
		s.loops = append(s.loops, p.loop(s.loops))
	case p.accept("if"):
		s.guard = p.condition()
	case !p.firstEdition && p.accept("again"):
		s.again = true
	case p.accept("after"):
		s.after = append(s.after, p.dependency())
		for p.peek().is(",", "and") && (p.ahead(1).kind == tokenReference || p.ahead(1).kind == tokenNumber) {
			p.take()
			s.after = append(s.after, p.dependency())
		}
	default:
		return false
	}
	return true
}

// loop parses a for clause, whose list may use the variables of those before it.
func (p *parser) loop(outer []loop) loop {
	var known []string
	for _, l := range outer {
		known = append(known, l.variable)
	}
	t, name := p.take(), ""
	if t.kind == tokenReference && len(t.ref.path) == 0 && p.accept("in") {
		name = t.ref.name
	}
	switch {
	case p.firstEdition && name != rootItem:
		p.fail(t.pos, badSyntax, "write a loop as `for $item in LIST`; its variable is always $item")
	case name == "":
		p.fail(t.pos, badSyntax, "write a loop as `for $name in LIST`, with one variable")
	case name == rootInput || name == rootIndex || slices.Contains(known, name):
		p.fail(t.pos, badSyntax, "$%s already has a meaning; give this variable another name", name)
	case len(outer) == maxLoops:
		p.fail(t.pos, tooDeep, "a step takes at most %d for clauses; split it", maxLoops)
	}
	all := p.variables
	p.variables, p.indexed = known, false
	over := p.loopList()
	p.variables, p.indexed = all, true
	return loop{name, over}
}

func (p *parser) loopList() node {
	over := p.value()
	switch over := over.(type) {
	case *list, *reference:
		return over
	case *template:
		if over.sole() != nil {
			return over.sole()
		} else if over.asPath != nil {
			return over
		}
	}
	p.fail(over.position(), badSyntax, "a loop runs over a reference or a list in [brackets]")
	return over
}

func (p *parser) dependency() *reference {
	t := p.peek()
	ref := t.ref
	if t.kind == tokenNumber && leading(t.text, isDigit) == t.text {
		ref = &reference{pos: t.pos, step: parseID(t.text)}
	}
	if ref == nil || t.kind == tokenSymbol || !ref.isStep() || len(ref.path) > 0 {
		p.expected("a step such as $2")
		return &reference{}
	}
	p.take()
	p.checkStep(ref)
	return ref
}

// admit checks that a reference, and any in its path, names something, and notes its use.
func (p *parser) admit(ref *reference) *reference {
	p.noteField(ref)
	switch {
	case ref.call != nil:
	case ref.isStep():
		p.checkStep(ref)
		p.uses = append(p.uses, ref.step)
	case ref.name == rootInput:
		p.usesInput = true
	case ref.name == rootIndex && p.indexed, slices.Contains(p.variables, ref.name):
	case isRoot(ref.name) && len(p.variables) == 0:
		p.flaws.add(ref.pos, unknownRef, `$%s exists only in a loop; add "for $item in LIST" after the call, or write \$ for a dollar sign`, ref.name)
	case ref.name == rootIndex:
		p.flaws.add(ref.pos, unknownRef, "$index counts the elements of all the for clauses together, so the list of one cannot use it")
	case len(p.variables) == 0:
		p.flaws.add(ref.pos, unknownRef,
			`$%s has no value here; write a result as $N, or bind it with "for $%[1]s in LIST" after the call and before any list that uses it`, ref.name)
	default:
		p.flaws.add(ref.pos, unknownRef, "$%s has no value here; the variables are $%s", ref.name, strings.Join(p.variables, ", $"))
	}
	for _, s := range ref.path {
		if s.by != nil {
			p.admit(s.by)
		}
	}
	return ref
}

func (p *parser) checkStep(ref *reference) {
	if !p.scope.has(ref.step) {
		p.flaws.add(ref.pos, unknownRef,
			`$%d is not an earlier step; a step can use only the steps above it, and \$ in a string is a dollar sign`, ref.step)
	}
}
