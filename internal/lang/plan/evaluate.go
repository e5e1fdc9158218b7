package plan

import (
	"encoding/json"
	"fmt"
	"strconv"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/lang/schema"
)

const (
	maxBuiltBytes = 2 * plait.MaxResultBytes
	maxBuiltDepth = 2 * plait.MaxResultDepth
)

// ErrTooLarge means that references add up to more than one call may take.
var ErrTooLarge = fmt.Errorf("with its references filled in, this step is over %d MiB; pass parts of the results, or use a loop", maxBuiltBytes>>20)

// evaluation works out one step's values, for one element at a time.
type evaluation struct {
	*Compiled
	scope Scope
	index int
	item  *Value
	spent int // bytes that this element's references add up to

	// fixed holds the operands that are the same for every element.
	fixed    map[node]*Value
	usedItem bool
}

func (c *Compiled) evaluate(scope Scope) *evaluation { return &evaluation{Compiled: c, scope: scope} }

// missingError is a path that leads nowhere, which a condition may test for.
// It is worded only if it is shown.
type missingError struct {
	from *reference
	in   *Value
	key  string
}

func (m *missingError) Error() string { return m.from.String() + " " + m.in.lacks(m.key) }

func (e *evaluation) length() (int, error) {
	switch over := e.statement.over.(type) {
	case nil:
		return 1, nil
	case *list:
		return len(over.items), nil
	}
	_, items, err := e.items()
	return len(items), err
}

// items is the list that a loop refers to.
func (e *evaluation) items() (*Value, []any, error) {
	value, err := e.value(e.statement.over)
	if err != nil {
		return nil, nil, err
	}
	items, ok := value.content().([]any)
	if !ok {
		return nil, nil, fmt.Errorf("for needs a list, but %s is %s", excerpt(e.statement.over), value.describe())
	}
	return value, items, nil
}

// enter moves to one element of a loop.
func (e *evaluation) enter(index int) error {
	if e.statement.over == nil {
		return nil
	}
	length, err := e.length()
	if err != nil {
		return err
	}
	if index < 0 || index >= length {
		return fmt.Errorf("the loop has no element %d; it has %d", index, length)
	}
	e.index, e.spent = index, 0
	if literal, ok := e.statement.over.(*list); ok {
		e.item, err = e.value(literal.items[index])
		e.spent = 0
		return err
	}
	over, items, err := e.items()
	e.item = over.item(items, index)
	return err
}

func (e *evaluation) runs(index int) (bool, error) {
	if err := e.enter(index); err != nil {
		return false, err
	}
	isNull := e.item != nil && e.item.data == nil
	if e.statement.guard == nil {
		return !isNull, nil
	}
	if isNull && e.item.wraps == "" { // a wrapped null is an answer, which a condition may look for
		return false, nil
	}
	return e.holds(e.statement.guard)
}

// value evaluates n, keeping what a referenced Value remembers.
func (e *evaluation) value(n node) (*Value, error) {
	switch n := n.(type) {
	case *reference:
		return e.resolve(n)
	case *template:
		return e.fill(n)
	}
	data, err := e.build(n, nil)
	return &Value{data: data}, err
}

// build evaluates n, and converts what came from references to the types wanted there.
func (e *evaluation) build(n node, at schema.Place) (data any, err error) {
	switch n := n.(type) {
	case *literal:
		return n.value, nil
	case *list:
		items := make([]any, len(n.items))
		for i, item := range n.items {
			if items[i], err = e.build(item, at.Item(i)); err != nil {
				return nil, err
			}
		}
		return items, nil
	case *object:
		fields := make(map[string]any, len(n.fields))
		for _, field := range n.fields {
			if fields[field.name], err = e.build(field.value, at.Field(field.name)); err != nil {
				return nil, err
			}
		}
		return fields, nil
	case *template:
		if plain, ok := n.plain(); ok {
			return plain, nil
		}
	}
	before := e.spent
	value, err := e.value(n)
	if err != nil {
		return nil, err
	}
	if e.spent = before + value.size(); e.spent > maxBuiltBytes {
		return nil, ErrTooLarge
	}
	if e.statement.tool == nameFinish { // an answer is given as it is
		return value.at(at), nil
	}
	return at.Coerce(value.at(at)), nil
}

// fill evaluates a string. What it puts in is never read for references again.
func (e *evaluation) fill(t *template) (*Value, error) {
	if ref := t.sole(); ref != nil {
		return e.resolve(ref)
	}
	values := make([]*Value, len(t.parts))
	for i, part := range t.parts {
		if part.ref == nil {
			continue
		}
		value, err := e.resolve(part.ref)
		if err != nil {
			return nil, err
		}
		if i == 0 && t.asPath != nil && (!value.isScalar() || value.unwraps(t.asPath.path[len(part.ref.path)].key)) {
			return e.resolve(t.asPath)
		}
		if e.spent += value.size(); e.spent > maxBuiltBytes {
			return nil, ErrTooLarge
		}
		values[i] = value
	}
	var out strings.Builder
	for i, part := range t.parts {
		if values[i] != nil {
			out.WriteString(values[i].text())
		}
		out.WriteString(part.text)
	}
	return &Value{data: out.String()}, nil
}

func (e *evaluation) resolve(ref *reference) (*Value, error) {
	value, err := e.root(ref)
	if err != nil {
		return nil, err
	}
	for i, chosen := range ref.path {
		key, err := e.key(chosen)
		if err != nil {
			return nil, err
		}
		part, ok := value.part(key)
		if !ok {
			return nil, &missingError{&reference{name: ref.name, step: ref.step, path: ref.path[:i]}, value, key}
		}
		value = part
	}
	return value, nil
}

func (e *evaluation) root(ref *reference) (*Value, error) {
	switch ref.name {
	case rootInput:
		return e.inputValue(e.scope.Input), nil
	case rootItem, rootIndex:
		if e.usedItem = true; e.item == nil {
			return nil, fmt.Errorf("$%s exists only in a loop", ref.name)
		}
		if ref.name == rootIndex {
			return &Value{data: json.Number(strconv.Itoa(e.index))}, nil
		}
		return e.item, nil
	}
	value := e.scope.Results[ref.step]
	if value == nil {
		return nil, fmt.Errorf("step %d has no result", ref.step)
	}
	if err := value.load(); err != nil {
		return nil, fmt.Errorf("the result of step %d is not JSON: %w", ref.step, err)
	}
	return value, nil
}

func (e *evaluation) key(chosen selector) (string, error) {
	if chosen.by == nil {
		return chosen.key, nil
	}
	value, err := e.resolve(chosen.by)
	if err != nil {
		return "", err
	}
	switch key := value.data.(type) {
	case string:
		return key, nil
	case json.Number:
		return string(key), nil
	}
	return "", fmt.Errorf("an index must be a number or text, but %s is %s", chosen.by, value.describe())
}
