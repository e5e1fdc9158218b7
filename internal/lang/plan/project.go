package plan

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
)

// project follows a path from its first [*], at position from, and gives all that it leads to in one list.
func (e *evaluation) project(ref *reference, from int, value *Value) (*Value, error) {
	p := projection{evaluation: e, ref: ref, trail: slices.Clone(ref.path[:from])}
	if err := p.spread(value); err != nil {
		return nil, err
	}
	return listOf(p.found), nil
}

type projection struct {
	*evaluation
	ref *reference
	// trail is the path so far, with the item in hand in place of each [*].
	trail []selector
	found []*Value
}

// spread takes a [*]: a list's items in order, or an object's values by their names.
func (p *projection) spread(value *Value) error {
	switch container := value.content().(type) {
	case []any:
		for i := range container {
			if err := p.walk(selector{key: strconv.Itoa(i), numeric: true, every: true}, value.item(container, i)); err != nil {
				return err
			}
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(container)) {
			if err := p.walk(selector{key: name, every: true}, &Value{data: container[name]}); err != nil {
				return err
			}
		}
	default:
		return fmt.Errorf("[*] needs a list or an object, but %s is %s", p.here(), value.describe())
	}
	return nil
}

// walk goes on from a value, which the selector taken led to.
func (p *projection) walk(taken selector, value *Value) error {
	isItem := taken.every
	taken.every = false
	p.trail = append(p.trail, taken)
	defer func() { p.trail = p.trail[:len(p.trail)-1] }()
	rest := p.ref.path[len(p.trail):]
	switch {
	case value.data == nil && len(rest) > 0 && (isItem || rest[0].every) && p.ref.with(rest).maps():
		return nil // null has no items
	case len(rest) == 0, value.data == nil && isItem: // an element that failed keeps its place, so that $index still pairs lists
		p.found = append(p.found, value)
		return nil
	case rest[0].every:
		return p.spread(value)
	}
	key, err := p.key(rest[0])
	if err != nil {
		return err
	}
	part := value.find(key)
	if part == nil { // no missingError, which a condition or first would take for the lack of the whole list
		return errors.New(p.here().String() + " " + value.lacks(key))
	}
	return p.walk(rest[0], part)
}

func (p *projection) here() *reference { return p.ref.with(p.trail) }
