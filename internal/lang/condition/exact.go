package condition

import (
	"encoding/json"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/expr-lang/expr/ast"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

// number is a value that no int holds. expr would follow a bare pointer.
type number struct{ exact *big.Rat }

// decimal bounds the exponent, since a number is held with all of its digits.
var decimal = regexp.MustCompile(`^[-+]?(\d{1,200}(\.\d{0,200})?|\.\d{1,200})([eE][-+]?\d{1,3})?$`)

// rational reads a number in any form, text included.
func rational(value any) (*big.Rat, bool) {
	var written string
	switch v := value.(type) {
	case number:
		return v.exact, true
	case int:
		return big.NewRat(int64(v), 1), true
	case float64:
		written = strconv.FormatFloat(v, 'e', -1, 64) // 0.1 as it was written
	case json.Number:
		written = string(v)
	case string:
		written = strings.TrimSpace(v)
	}
	if !decimal.MatchString(written) {
		return nil, false
	}
	return new(big.Rat).SetString(written)
}

// lowest prefers an int, which can index a list.
func lowest(x *big.Rat) any {
	if i, err := strconv.Atoi(x.RatString()); err == nil {
		return i
	}
	return number{x}
}

// imported copies a decoded value, with its numbers made exact.
func imported(value any) any {
	switch v := value.(type) {
	case json.Number:
		if x, ok := rational(v); ok {
			return lowest(x)
		}
	case []any:
		list := make([]any, len(v))
		for i, item := range v {
			list[i] = imported(item)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(v))
		for name, field := range v {
			object[name] = imported(field)
		}
		return object
	}
	return value
}

// exact turns expr's arithmetic, which wraps and rounds, into calls of functions.
type exact struct{}

// hidden is a function's name in a form that a condition cannot spell.
func hidden(name string) string { return "(" + name + ")" }

func (exact) Visit(node *ast.Node) {
	var name string
	var arguments []ast.Node
	switch n := (*node).(type) {
	case *ast.BinaryNode:
		name, arguments = n.Operator, []ast.Node{n.Left, n.Right}
	case *ast.UnaryNode:
		name, arguments = n.Operator, []ast.Node{&ast.IntegerNode{}, n.Node}
	case *ast.BuiltinNode:
		if name, arguments = n.Name, n.Arguments; name == "sum" && len(arguments) == 2 {
			arguments = []ast.Node{&ast.BuiltinNode{Name: "map", Arguments: arguments}}
		}
	}
	if functions[name] != nil {
		ast.Patch(node, &ast.CallNode{Callee: &ast.IdentifierNode{Value: hidden(name)}, Arguments: arguments})
	}
}

type function = func(arguments ...any) (any, error)

// arithmetic lists the functions that a condition calls by name.
var arithmetic = []string{"abs", "float", "max", "min", "sum"}

var functions = map[string]function{
	"==": func(a ...any) (any, error) { return equal(a[0], a[1]), nil },
	"!=": func(a ...any) (any, error) { return !equal(a[0], a[1]), nil },
	"<":  ordering(-1), "<=": ordering(-1, 0), ">": ordering(1), ">=": ordering(0, 1),
	"in": member,
	"+":  plus,
	"-":  numeric(2, func(x []*big.Rat) *big.Rat { return new(big.Rat).Sub(x[0], x[1]) }),
	"*":  numeric(2, func(x []*big.Rat) *big.Rat { return new(big.Rat).Mul(x[0], x[1]) }),
	"/":  numeric(2, func(x []*big.Rat) *big.Rat { return new(big.Rat).Quo(x[0], x[1]) }), // expr makes an error of a panic

	"abs":   numeric(1, func(x []*big.Rat) *big.Rat { return new(big.Rat).Abs(x[0]) }),
	"float": numeric(1, func(x []*big.Rat) *big.Rat { return x[0] }),
	"max":   numeric(0, func(x []*big.Rat) *big.Rat { return slices.MaxFunc(x, (*big.Rat).Cmp) }),
	"min":   numeric(0, func(x []*big.Rat) *big.Rat { return slices.MinFunc(x, (*big.Rat).Cmp) }),
	"sum":   numeric(0, func(x []*big.Rat) *big.Rat { return add(x...) }),
}

// numeric takes so many numbers. With 0 it takes any, or a list of them.
func numeric(count int, compute func([]*big.Rat) *big.Rat) function {
	return func(arguments ...any) (any, error) {
		if count > 0 && len(arguments) != count {
			return nil, fmt.Errorf("a function takes %d arguments, not %d", count, len(arguments))
		}
		if count == 0 && len(arguments) == 1 {
			if list, ok := arguments[0].([]any); ok {
				arguments = list
			}
		}
		numbers, err := rationals(arguments)
		if err != nil {
			return nil, err
		}
		return lowest(compute(numbers)), nil
	}
}

func rationals(values []any) (numbers []*big.Rat, _ error) {
	for _, value := range values {
		x, ok := rational(value)
		if value == nil {
			return nil, errors.New("a value that it needs is absent")
		} else if !ok {
			shown, _ := jsonx.Marshal(value)
			return nil, fmt.Errorf("%s is not a number", text.Line(string(shown), 40))
		}
		numbers = append(numbers, x)
	}
	return numbers, nil
}

// add takes nil for zero.
func add(numbers ...*big.Rat) *big.Rat {
	sum := new(big.Rat)
	for _, x := range numbers {
		if x != nil {
			sum.Add(sum, x)
		}
	}
	return sum
}

// words reports whether both values are text, and neither holds a number.
func words(pair []any) (a, b string, ok bool) {
	a, aText := pair[0].(string)
	b, bText := pair[1].(string)
	_, aNumber := rational(a)
	_, bNumber := rational(b)
	return a, b, aText && bText && !aNumber && !bNumber
}

func plus(pair ...any) (any, error) {
	if a, b, ok := words(pair); ok {
		return a + b, nil
	}
	return numeric(2, func(x []*big.Rat) *big.Rat { return add(x...) })(pair...)
}

func ordering(wanted ...int) function {
	return func(pair ...any) (any, error) {
		if a, b, ok := words(pair); ok {
			return slices.Contains(wanted, strings.Compare(a, b)), nil
		}
		x, err := rationals(pair)
		return err == nil && slices.Contains(wanted, x[0].Cmp(x[1])), err
	}
}

// equal reads text as a number only beside a number, since "007" is not the id "7".
func equal(a, b any) bool {
	_, aText := a.(string)
	_, bText := b.(string)
	if x, err := rationals([]any{a, b}); err == nil && (!aText || !bText) {
		return x[0].Cmp(x[1]) == 0
	}
	return reflect.DeepEqual(a, b)
}

func member(pair ...any) (any, error) {
	if object, ok := pair[1].(map[string]any); ok {
		name, _ := pair[0].(string)
		_, found := object[name]
		return found, nil
	}
	list := reflect.ValueOf(pair[1])
	if list.Kind() != reflect.Slice {
		return nil, errors.New("in needs a list or an object after it")
	}
	for _, item := range list.Seq2() {
		if equal(pair[0], item.Interface()) {
			return true, nil
		}
	}
	return false, nil
}
