package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"weak"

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
	scope   Scope
	shared  *shared
	index   int
	element *variable
	spent   int // bytes that this element's references add up to
	// varies says that the value in hand depends on the element.
	varies bool
}

// shared holds what is the same for every element, so that a loop stays linear
// although each of its calls is evaluated apart.
type shared struct {
	scope  Scope
	values sync.Map
	flat   memo[flatList]
}

func (c *Compiled) evaluate(scope Scope) *evaluation {
	var s *shared
	if last := c.last.Load(); last != nil {
		s = last.Value()
	}
	if s == nil || !maps.Equal(s.scope.Results, scope.Results) || !slices.Equal(s.scope.Failed, scope.Failed) || s.scope.Input != scope.Input {
		s = &shared{scope: scope}
		c.last.Store(new(weak.Make(s)))
	}
	return &evaluation{Compiled: c, scope: scope, shared: s}
}

// once computes a value, unless another element has and it is the same for all.
func (e *evaluation) once(key any, compute func() (*Value, error)) (*Value, error) {
	if value, ok := e.shared.values.Load(key); ok {
		return value.(*Value), nil
	}
	outer := e.varies
	e.varies = false
	value, err := compute()
	if err == nil && !e.varies {
		e.shared.values.Store(key, value)
	}
	e.varies = e.varies || outer
	return value, err
}

// absentError is a step that failed or was skipped, which first passes over.
type absentError int

func (a absentError) Error() string { return fmt.Sprintf("step %d has no result", int(a)) }

// missingError is a path that leads nowhere, which a condition may test for.
// It is worded only if it is shown.
type missingError struct {
	from *reference
	in   *Value
	key  string
}

func (m *missingError) Error() string { return m.from.String() + " " + m.in.lacks(m.key) }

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
	if ref.call == nil && !ref.maps() {
		return e.follow(ref)
	}
	return e.once(ref, func() (*Value, error) { return e.follow(ref) })
}

func (e *evaluation) follow(ref *reference) (*Value, error) {
	value, err := e.root(ref)
	if err != nil {
		return nil, err
	}
	for i, chosen := range ref.path {
		if chosen.every {
			return e.project(ref, i, value)
		}
		key, err := e.key(chosen)
		if err != nil {
			return nil, err
		}
		part, ok := value.part(key)
		if !ok {
			return nil, &missingError{ref.with(ref.path[:i]), value, key}
		}
		value = part
	}
	return value, nil
}

func (r reference) with(path []selector) *reference {
	r.path = path
	return &r
}

func (e *evaluation) root(ref *reference) (*Value, error) {
	switch {
	case ref.call != nil:
		return e.apply(ref.call)
	case ref.name == rootInput:
		return e.inputValue(e.scope.Input), nil
	case ref.name == rootIndex:
		e.varies = true
		return &Value{data: json.Number(strconv.Itoa(e.index))}, nil
	case !ref.isStep():
		e.varies = true
		return e.element.named(ref.name), nil
	}
	value := e.scope.Results[ref.step]
	if value == nil {
		return nil, absentError(ref.step)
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
