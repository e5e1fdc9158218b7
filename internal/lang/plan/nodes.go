package plan

import "slices"

// node is a value or a condition. It knows where it was written, and prints
// back to source.
type node interface {
	position() pos
	print(*printer)
}

// statement is one line of a plan: a call and its clauses.
type statement struct {
	pos
	id    int
	tool  string
	args  []argument
	loops []loop // outermost first
	guard node
	after []*reference
	again bool
}

// loop is a for clause.
type loop struct {
	variable string
	over     node
}

// argument is a tool's argument, or an object's field.
type argument struct {
	pos
	name  string
	named bool
	value node
}

// literal is null, a bool or a json.Number.
type literal struct {
	pos
	value any
}

type list struct {
	pos
	items []node
}

type object struct {
	pos
	fields []argument
}

// template is a string: text and references in turn.
type template struct {
	pos
	parts []part
	// asPath is the other reading of a string such as "${1}.name". It applies
	// when ${1} has fields or items, which leaves "${item}.txt" a file name.
	asPath *reference
}

// part is a reference, or else text.
type part struct {
	text string
	ref  *reference
}

// sole is the reference that makes up the whole string, if one does.
func (t *template) sole() *reference {
	if len(t.parts) == 1 {
		return t.parts[0].ref
	}
	return nil
}

// The named roots of a reference.
const (
	rootInput = "input"
	rootItem  = "item"
	rootIndex = "index"
)

// reference is a step's result, a named root or a function's value, and a path into it.
type reference struct {
	pos
	name string
	call *call
	step int // if it has neither
	path []selector
}

func (r *reference) isStep() bool { return r.name == "" && r.call == nil }

// maps reports whether the path has a [*].
func (r *reference) maps() bool {
	return slices.ContainsFunc(r.path, func(s selector) bool { return s.every })
}

// call is a use of one of the language's functions.
type call struct {
	function string
	args     []node
}

// selector picks a field or an item, by key or by another reference's value, or else every one.
type selector struct {
	key     string
	numeric bool
	by      *reference
	every   bool
}

type comparison struct {
	pos
	operator    string
	left, right node
}

// junction is terms joined by "and" or by "or".
type junction struct {
	pos
	operator string
	terms    []node
}

type negation struct {
	pos
	term node
}

// visit calls found with each reference whose value goes into n's. It leaves
// out those that only serve as an index, and those inside a function.
func visit(n node, found func(*reference)) {
	switch n := n.(type) {
	case *reference:
		found(n)
	case *template:
		if n.asPath != nil {
			found(n.asPath)
			return
		}
		for _, part := range n.parts {
			if part.ref != nil {
				found(part.ref)
			}
		}
	case *list:
		for _, item := range n.items {
			visit(item, found)
		}
	case *object:
		for _, field := range n.fields {
			visit(field.value, found)
		}
	case *comparison:
		visit(n.left, found)
		visit(n.right, found)
	case *junction:
		for _, term := range n.terms {
			visit(term, found)
		}
	case *negation:
		visit(n.term, found)
	}
}

// tree turns a value's syntax into the value, asking leaf for each string and reference.
func tree(n node, leaf func(node) any) any {
	switch n := n.(type) {
	case *literal:
		return n.value
	case *list:
		items := make([]any, len(n.items))
		for i, item := range n.items {
			items[i] = tree(item, leaf)
		}
		return items
	case *object:
		fields := make(map[string]any, len(n.fields))
		for _, field := range n.fields {
			fields[field.name] = tree(field.value, leaf)
		}
		return fields
	}
	return leaf(n)
}

// plain is the string's text, if it holds no reference.
func (t *template) plain() (string, bool) {
	switch {
	case len(t.parts) == 0:
		return "", true
	case len(t.parts) == 1 && t.parts[0].ref == nil:
		return t.parts[0].text, true
	}
	return "", false
}
