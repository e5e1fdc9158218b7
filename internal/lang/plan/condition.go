package plan

import (
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait/internal/base/text"
)

// holds evaluates a condition, left to right and no further than it must.
func (e *evaluation) holds(n node) (bool, error) {
	switch n := n.(type) {
	case *junction:
		decisive := n.operator == "or"
		for _, term := range n.terms {
			if result, err := e.holds(term); err != nil || result == decisive {
				return result, err
			}
		}
		return !decisive, nil
	case *negation:
		result, err := e.holds(n.term)
		return !result, err
	case *comparison:
		return e.compare(n)
	}
	value, err := e.operand(n, true)
	return err == nil && truthy(value.content()), err
}

// operand evaluates one side of a comparison. If it is optional, a missing field is null.
func (e *evaluation) operand(n node, optional bool) (*Value, error) {
	return e.once(operandOf{n}, func() (*Value, error) {
		value, err := e.value(n)
		if _, missing := errors.AsType[*missingError](err); optional && missing {
			return &Value{}, nil
		}
		return value, err
	})
}

type operandOf struct{ node }

func (e *evaluation) compare(c *comparison) (bool, error) {
	equality := c.operator == "==" || c.operator == "!="
	left, err := e.operand(c.left, equality && isNull(c.right))
	if err != nil {
		return false, err
	}
	right, err := e.operand(c.right, equality && isNull(c.left))
	if err != nil {
		return false, err
	}
	result, ok := apply(c.operator, left, right)
	if !ok {
		return false, fmt.Errorf("cannot tell whether %s: the left is %s, and the right is %s", excerpt(c), left.describe(), right.describe())
	}
	return result, nil
}

func excerpt(n node) string { return text.Clip(render(n, false), 200) }

func isNull(n node) bool {
	l, ok := n.(*literal)
	return ok && l.value == nil
}

// apply compares two values. It is not ok when the operator has no meaning for them.
func apply(operator string, left, right *Value) (result, ok bool) {
	switch operator {
	case "==", "!=":
		return left.equals(right) == (operator == "=="), true
	case "in", "not in":
		found, ok := right.contains(left)
		return found == (operator == "in"), ok
	}
	sign, ok := order(left, right)
	return sign < 0 && operator[0] == '<' || sign > 0 && operator[0] == '>' || sign == 0 && len(operator) == 2, ok
}

func truthy(data any) bool {
	switch data := data.(type) {
	case bool:
		return data
	case json.Number:
		return parseDecimal(data).sign != 0
	case string:
		return data != ""
	case []any:
		return len(data) > 0
	case map[string]any:
		return len(data) > 0
	}
	return false
}

// order compares numbers, numeric text included, or else two texts.
func order(left, right *Value) (sign int, ok bool) {
	x, xOK := left.content().(json.Number)
	y, yOK := right.content().(json.Number)
	if xOK && yOK {
		return parseDecimal(x).compare(parseDecimal(y)), true
	}
	a, aOK := left.data.(string)
	b, bOK := right.data.(string)
	return strings.Compare(a, b), aOK && bOK
}

// equals compares two texts as they are, and text with anything else by the JSON that it holds.
func (v *Value) equals(other *Value) bool {
	if a, ok := v.data.(string); ok {
		if b, ok := other.data.(string); ok {
			return a == b
		}
	}
	switch a := v.content().(type) {
	case json.Number:
		b, ok := other.content().(json.Number)
		return ok && parseDecimal(a) == parseDecimal(b)
	case []any:
		b, ok := other.content().([]any)
		return ok && slices.EqualFunc(a, b, equal)
	case map[string]any:
		b, ok := other.content().(map[string]any)
		return ok && maps.EqualFunc(a, b, equal)
	default:
		return a == other.content()
	}
}

func equal(a, b any) bool { return (&Value{data: a}).equals(&Value{data: b}) }

// contains looks for an item of a list, a field of an object, or a piece of a text.
func (v *Value) contains(sought *Value) (found, ok bool) {
	switch container := v.content().(type) {
	case []any:
		// With an index, a loop that filters one list by another stays linear.
		members := v.members.get(func() map[string][]any {
			members := map[string][]any{}
			for _, item := range container {
				key := fingerprint(item)
				members[key] = append(members[key], item)
			}
			return members
		})
		return slices.ContainsFunc(members[fingerprint(sought.data)], func(item any) bool { return equal(item, sought.data) }), true
	case map[string]any:
		_, found = container[sought.text()]
		return found, true
	}
	whole, ok := v.data.(string)
	return ok && sought.data != nil && strings.Contains(whole, sought.text()), ok
}

// fingerprint is the same for any two values that are equal.
func fingerprint(data any) string {
	var parts []string
	switch data := content(data).(type) {
	case json.Number:
		return fmt.Sprint(parseDecimal(data))
	case []any:
		for _, item := range data {
			parts = append(parts, fingerprint(item))
		}
	case map[string]any:
		for _, name := range slices.Sorted(maps.Keys(data)) {
			parts = append(parts, name, fingerprint(data[name]))
		}
	default:
		return fmt.Sprint(data)
	}
	return strings.Join(parts, ",")
}
