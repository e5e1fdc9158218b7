package plan

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// printer writes nodes as source that means the same under any input and any
// set of earlier steps.
type printer struct {
	strings.Builder
	// canonical spells every reference as ${…}, and drops the quotes around a lone one.
	canonical bool
}

func (s *statement) text() string   { return render(s, false) + "\n" }
func (s *statement) source() string { return render(s, true) }

func render(n node, canonical bool) string {
	p := printer{canonical: canonical}
	n.print(&p)
	return p.String()
}

func (s *statement) print(p *printer) {
	fmt.Fprintf(p, "%d. %s(", s.id, s.tool)
	for i, arg := range s.args {
		p.separate(i, ", ")
		if arg.named {
			p.name(arg.name)
			p.WriteByte('=')
		}
		arg.value.print(p)
	}
	p.WriteByte(')')
	if s.again {
		p.WriteString(" again")
	}
	for _, l := range s.loops {
		p.WriteString(" for $" + l.variable + " in ")
		l.over.print(p)
	}
	if s.guard != nil {
		p.WriteString(" if ")
		s.guard.print(p)
	}
	if len(s.after) > 0 {
		p.WriteString(" after ")
	}
	for i, ref := range s.after {
		p.separate(i, ", ")
		ref.print(p)
	}
}

func (l *literal) print(p *printer) { p.Write(jsonx.Must(l.value)) }

func (l *list) print(p *printer) {
	p.WriteByte('[')
	for i, item := range l.items {
		p.separate(i, ", ")
		item.print(p)
	}
	p.WriteByte(']')
}

func (o *object) print(p *printer) {
	p.WriteByte('{')
	for i, field := range o.fields {
		p.separate(i, ", ")
		p.quoted(field.name)
		p.WriteString(": ")
		field.value.print(p)
	}
	p.WriteByte('}')
}

func (t *template) print(p *printer) {
	if ref := t.sole(); ref != nil && p.canonical {
		ref.print(p)
		return
	}
	p.WriteByte('"')
	for _, part := range t.parts {
		if part.ref != nil {
			p.escaped(part.ref.braced(), false)
		} else {
			p.escaped(part.text, true)
		}
	}
	p.WriteByte('"')
}

// spell is text and references as people read them, with nothing escaped.
func spell(parts []part) string {
	var out strings.Builder
	for _, part := range parts {
		if part.ref != nil {
			out.WriteString(part.ref.braced())
		}
		out.WriteString(part.text)
	}
	return out.String()
}

func (r *reference) print(p *printer) {
	if p.canonical && r.call == nil {
		p.WriteString(r.braced())
	} else {
		p.WriteString(r.String())
	}
}

func (r *reference) braced() string { return "${" + strings.TrimPrefix(r.String(), "$") + "}" }

func (r *reference) String() string {
	var p printer
	switch {
	case r.call != nil:
		p.WriteString(r.call.function + "(")
		for i, arg := range r.call.args {
			p.separate(i, ", ")
			arg.print(&p)
		}
		p.WriteByte(')')
	case r.isStep():
		p.WriteString("$" + strconv.Itoa(r.step))
	default:
		p.WriteString("$" + r.name)
	}
	for _, s := range r.path {
		switch {
		case s.every:
			p.WriteString("[*]")
		case s.by != nil:
			p.WriteString("[" + s.by.String() + "]")
		case s.numeric:
			p.WriteString("[" + s.key + "]")
		case isIdentifier(s.key):
			p.WriteString("." + s.key)
		default:
			p.WriteString(`["`)
			p.escaped(s.key, false)
			p.WriteString(`"]`)
		}
	}
	return p.String()
}

func (c *comparison) print(p *printer) {
	c.left.print(p)
	p.WriteString(" " + c.operator + " ")
	c.right.print(p)
}

func (j *junction) print(p *printer) {
	for i, term := range j.terms {
		p.separate(i, " "+j.operator+" ")
		inner, ok := term.(*junction)
		p.grouped(term, ok && (j.operator == "and" || inner.operator == "or"))
	}
}

func (n *negation) print(p *printer) {
	p.WriteString("not ")
	_, ok := n.term.(*junction)
	p.grouped(n.term, ok)
}

func (p *printer) grouped(n node, parentheses bool) {
	if parentheses {
		p.WriteByte('(')
		defer p.WriteByte(')')
	}
	n.print(p)
}

func (p *printer) separate(index int, separator string) {
	if index > 0 {
		p.WriteString(separator)
	}
}

func (p *printer) name(name string) {
	if isIdentifier(name) {
		p.WriteString(name)
	} else {
		p.quoted(name)
	}
}

func (p *printer) quoted(s string) {
	p.WriteByte('"')
	p.escaped(s, true)
	p.WriteByte('"')
}

// escaped writes the inside of a string on one line, with nothing that a terminal would obey.
func (p *printer) escaped(s string, dollars bool) {
	for _, r := range s {
		switch {
		case r == '"' || r == '\\' || r == '$' && dollars:
			p.WriteByte('\\')
			p.WriteRune(r)
		case r == '\n':
			p.WriteString(`\n`)
		case r == '\r':
			p.WriteString(`\r`)
		case r == '\t':
			p.WriteString(`\t`)
		case unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp):
			fmt.Fprintf(p, `\u%04x`, r)
		default:
			p.WriteRune(r)
		}
	}
}
