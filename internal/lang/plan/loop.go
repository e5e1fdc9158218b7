package plan

import (
	"fmt"

	"github.com/plait-run/plait"
)

// maxFlat bounds the elements that several for clauses go through, kept or not.
const maxFlat = 10 * plait.MaxTasks

// variable is a loop variable's value, and those of the clauses before its own.
type variable struct {
	name  string
	value *Value
	outer *variable
}

// named finds a value. The parser has seen to it that there is one.
func (v *variable) named(name string) *Value {
	for v.name != name {
		v = v.outer
	}
	return v.value
}

// flatList is the elements of a step with several for clauses.
type flatList struct {
	elements []*variable
	visited  int
	err      error
}

func (e *evaluation) length() (int, error) {
	loops := e.statement.loops
	switch {
	case loops == nil:
		return 1, nil
	case len(loops) > 1:
		flat := e.flatten()
		return len(flat.elements), flat.err
	}
	if literal, ok := loops[0].over.(*list); ok {
		return len(literal.items), nil
	}
	_, items, err := e.items(loops[0].over)
	return len(items), err
}

// items is the list that a for clause refers to.
func (e *evaluation) items(over node) (*Value, []any, error) {
	value, err := e.value(over)
	if err != nil {
		return nil, nil, err
	}
	items, ok := value.content().([]any)
	if !ok {
		return value, nil, fmt.Errorf("for needs a list, but %s is %s", excerpt(over), value.describe())
	}
	return value, items, nil
}

// enter moves to one element of a loop.
func (e *evaluation) enter(index int) error {
	loops := e.statement.loops
	if loops == nil {
		return nil
	}
	e.index, e.spent, e.element = index, 0, &variable{name: loops[0].variable, value: e.scope.Element}
	if e.scope.Element != nil {
		return e.scope.Element.load()
	}
	length, err := e.length()
	if err != nil {
		return err
	}
	switch literal, isLiteral := loops[0].over.(*list); {
	case index < 0 || index >= length:
		return fmt.Errorf("the loop has no element %d; it has %d", index, length)
	case len(loops) > 1:
		e.element = e.flatten().elements[index]
	case isLiteral:
		e.element.value, err = e.value(literal.items[index])
	default:
		over, items, _ := e.items(loops[0].over) // as length has
		e.element.value = over.item(items, index)
	}
	e.spent = 0
	return err
}

func (e *evaluation) runs(index int) (runs bool, err error) {
	if err = e.enter(index); err == nil {
		runs, err = e.passes()
	}
	if err != nil && e.statement.loops != nil {
		return false, fmt.Errorf("element %d: %w", index, err)
	}
	return runs, err
}

func (e *evaluation) passes() (bool, error) {
	isNull := e.element != nil && e.element.value.data == nil
	if e.statement.guard == nil {
		return !isNull, nil
	}
	if isNull && e.element.value.wraps == "" { // a wrapped null is an answer, which a condition may look for
		return false, nil
	}
	return e.holds(e.statement.guard)
}

func (e *evaluation) flatten() flatList {
	return e.shared.flat.get(func() (flat flatList) {
		flat.err = e.descend(&flat, e.statement.loops, nil)
		return flat
	})
}

// descend adds the elements that the remaining clauses give. As with [*], an inner null has no items.
func (e *evaluation) descend(flat *flatList, loops []loop, outer *variable) error {
	if len(loops) == 0 {
		flat.elements = append(flat.elements, outer)
		return nil
	}
	if outer != nil && outer.value.data == nil {
		return nil
	}
	e.element, e.spent = outer, 0
	values, err := e.listed(loops[0].over, outer != nil)
	if flat.visited += len(values); flat.visited > maxFlat {
		return fmt.Errorf("the for clauses go through more than %d elements; loop over less", maxFlat)
	}
	for i := 0; err == nil && i < len(values); i++ {
		if err = e.descend(flat, loops[1:], &variable{loops[0].variable, values[i], outer}); err != nil {
			err = fmt.Errorf("with item %d as $%s: %w", i, loops[0].variable, err)
		}
	}
	return err
}

// listed gives the items of one for clause's list.
func (e *evaluation) listed(over node, inner bool) (values []*Value, err error) {
	if literal, ok := over.(*list); ok {
		values = make([]*Value, len(literal.items))
		for i := 0; err == nil && i < len(values); i++ {
			values[i], err = e.value(literal.items[i])
		}
		return values, err
	}
	value, _, err := e.items(over)
	switch {
	case value == nil:
		return nil, err
	case inner && value.data == nil:
		return nil, nil
	}
	values, _ = value.elements()
	return values, err
}
