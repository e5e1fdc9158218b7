package plan

var constants = map[string]any{
	"true": true, "True": true, "false": false, "False": false, "null": nil, "None": nil,
}

// value parses a JSON or Python literal, which may hold references.
func (p *parser) value() node {
	switch t := p.peek(); {
	case t.kind == tokenString:
		return p.template(p.take())
	case t.kind == tokenReference:
		return p.admit(p.take().ref)
	case t.kind == tokenNumber:
		number, ok := readNumber(p.take().text)
		if !ok {
			p.fail(t.pos, badSyntax, "%s is not a decimal number; put text in quotes", quote(t.text))
		}
		return &literal{t.pos, number}
	case isFunction(t.text) && p.ahead(1).is("(") && !p.firstEdition:
		return p.call()
	case t.kind == tokenWord:
		return p.constant()
	case t.is("[", "("):
		return p.list()
	case t.is("{"):
		return p.object()
	}
	p.expected("a value")
	return &literal{}
}

func (p *parser) constant() node {
	t := p.take()
	value, ok := constants[t.text]
	switch {
	case ok:
	case p.peek().is("(") && p.firstEdition:
		p.fail(t.pos, badSyntax, "calls do not nest; make %s a step of its own and pass its result as $N", quote(t.text))
	case p.peek().is("("):
		p.fail(t.pos, badSyntax, "calls do not nest; make %s a step of its own and pass its result as $N. The only functions are %s",
			quote(t.text), "unique, lines, len, first and failed")
	case t.text == "f" && p.peek().kind == tokenString:
		p.fail(t.pos, badSyntax, `there are no f-strings; write "text ${1}"`)
	case p.knows(t.text):
		p.fail(t.pos, badSyntax, "write $%s, with the dollar sign", t.text)
	default:
		p.fail(t.pos, badSyntax, "%s is not a value; put text in quotes, and write a result as $N", quote(t.text))
	}
	return &literal{t.pos, value}
}

// list parses a list, a tuple, or one value in parentheses.
func (p *parser) list() node {
	defer p.nest()()
	opening := p.take()
	closing := "]"
	if opening.is("(") {
		closing = ")"
	}
	node, comma := &list{pos: opening.pos}, false
	p.sequence(closing, func() {
		node.items = append(node.items, p.value())
		comma = comma || p.peek().is(",")
	})
	if closing == ")" && len(node.items) == 1 && !comma {
		return node.items[0]
	}
	return node
}

func (p *parser) object() node {
	defer p.nest()()
	node := &object{pos: p.take().pos}
	seen := map[string]bool{}
	p.sequence("}", func() {
		field := p.field()
		if seen[field.name] {
			p.fail(field.pos, badSyntax, "the field %s is given twice; keep one", quote(field.name))
		}
		seen[field.name] = true
		node.fields = append(node.fields, field)
	})
	return node
}

// condition parses an if clause. As in Python, "or" binds loosest, then "and",
// "not" and the comparisons.
func (p *parser) condition() node {
	return p.junction("or", "||", func() node { return p.junction("and", "&&", p.negation) })
}

func (p *parser) junction(operator, symbol string, term func() node) node {
	terms := []node{term()}
	for p.accept(operator, symbol) {
		terms = append(terms, term())
	}
	if len(terms) == 1 {
		return terms[0]
	}
	return &junction{terms[0].position(), operator, terms}
}

func (p *parser) negation() node {
	t := p.peek()
	if !p.accept("not", "!") {
		return p.comparison()
	}
	defer p.nest()()
	term := p.negation()
	if _, compares := term.(*comparison); compares && t.is("!") && !p.tokens[min(p.next, len(p.tokens))-1].is(")") {
		p.fail(t.pos, badSyntax, "it is unclear what ! applies to; write not, or use parentheses")
	}
	return &negation{t.pos, term}
}

func (p *parser) comparison() node {
	left := p.operand()
	switch left.(type) {
	case *comparison, *junction, *negation:
		return left
	}
	operator := p.operator()
	if operator == "" {
		return left
	}
	return &comparison{left.position(), operator, left, p.value()}
}

func (p *parser) operand() node {
	if !p.accept("(") {
		return p.value()
	}
	defer p.nest()()
	inner := p.condition()
	if !p.accept(")") {
		p.expected("`)`")
	}
	return inner
}

func (p *parser) operator() string {
	switch t := p.peek(); {
	case p.accept("==", "!=", "<", "<=", ">", ">=", "in"):
		return t.text
	case t.is("not") && p.ahead(1).is("in"):
		p.next += 2
		return "not in"
	case p.accept("is"):
		if p.accept("not") {
			return "!="
		}
		return "=="
	}
	return ""
}
