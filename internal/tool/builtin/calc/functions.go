package calc

import (
	"cmp"
	"errors"
	"fmt"
	"math"
	"math/big"
	"regexp"
	"regexp/syntax"
	"strconv"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

type function = func(arguments ...any) (any, error)

// functions are the operators, what expr lacks, and replacements for those of
// its own that overflow, take quadratic time or depend on the order of a map.
func functions(m *meter) map[string]function {
	table := map[string]function{
		"+": binary(m.plus), "-": binary(m.operator(subtract)),
		"*": binary(m.operator(multiply)), "/": binary(m.operator(divide)), "%": binary(m.operator(remainder)),
		"^": binary(m.power), "**": binary(m.power), "pow": binary(m.power),
		"matches": binary(m.matches),

		meterName:  unary(func(x any) (any, error) { return x, nil }),
		negateName: unary(func(x any) (any, error) { return m.operator(subtract)(0, x) }),
		sumName:    m.sum, "mean": m.mean, "avg": m.mean, "median": m.median,

		"round": m.round, "abs": unary(abs), "int": unary(toInt), "log": logarithm,
		"string": unary(toString), "str": unary(toString), "fromJSON": unary(fromJSON), "trim": m.trim,
		"uniq": unary(uniq), "keys": unary(keys), "values": unary(values), "toPairs": unary(toPairs),
	}
	for name, fn := range map[string]func(float64) float64{
		"sqrt": math.Sqrt, "exp": math.Exp, "ln": math.Log, "log10": math.Log10,
		"sin": math.Sin, "cos": math.Cos, "tan": math.Tan, "asin": math.Asin, "acos": math.Acos, "atan": math.Atan,
	} {
		table[name] = ofFloat(fn)
	}
	table["floor"], table["ceil"] = keepingInts(math.Floor), keepingInts(math.Ceil)
	for name, fn := range table {
		table[name] = m.charged(fn)
	}
	return table
}

func unary(fn func(any) (any, error)) function {
	return func(arguments ...any) (any, error) {
		if len(arguments) != 1 {
			return nil, fmt.Errorf("expected 1 argument but got %d", len(arguments))
		}
		return fn(arguments[0])
	}
}

func binary(fn func(a, b any) (any, error)) function {
	return func(arguments ...any) (any, error) {
		if len(arguments) != 2 {
			return nil, fmt.Errorf("expected 2 arguments but got %d", len(arguments))
		}
		return fn(arguments[0], arguments[1])
	}
}

func ofFloat(fn func(float64) float64) function {
	return unary(func(value any) (any, error) {
		x, err := toNumber(value)
		if err != nil {
			return nil, err
		}
		return fn(x.float()), nil
	})
}

// keepingInts spares an int the trip through a float, which could change it.
func keepingInts(fn func(float64) float64) function {
	return unary(func(value any) (any, error) {
		if x, ok := value.(float64); ok {
			return fn(tidy(x)), nil
		}
		_, err := toNumber(value)
		return value, err
	})
}

// logarithm is natural, unless a base follows.
func logarithm(arguments ...any) (any, error) {
	ln := ofFloat(math.Log)
	if len(arguments) != 2 {
		return ln(arguments...)
	}
	x, errX := ln(arguments[0])
	base, errBase := ln(arguments[1])
	if err := cmp.Or(errX, errBase); err != nil {
		return nil, err
	} else if !finite(base.(float64)) {
		return nil, errNotFinite
	}
	return x.(float64) / base.(float64), nil
}

func (m *meter) round(arguments ...any) (any, error) {
	if len(arguments) == 1 {
		arguments = []any{arguments[0], 0}
	}
	return binary(m.operator(round))(arguments...)
}

func abs(value any) (any, error) {
	x, err := toNumber(value)
	if err != nil {
		return nil, err
	}
	return number{x.Abs(x.Rat), x.whole}.value()
}

func toInt(value any) (any, error) {
	switch v := value.(type) {
	case string:
		i, err := strconv.Atoi(strings.TrimSpace(v))
		if err != nil {
			return nil, fmt.Errorf("%q is not a whole number of up to 64 bits; try float(text)", text.Clip(v, 50))
		}
		return i, nil
	case float64:
		value = tidy(v)
	}
	x, err := toNumber(value)
	if err != nil {
		return nil, err
	}
	if !x.whole && new(big.Rat).Abs(x.Rat).Cmp(big.NewRat(maxExact, 1)) > 0 {
		return nil, errors.New("the number is approximate, so it has no exact whole value")
	}
	return number{truncate(x.Rat), true}.value()
}

func toString(value any) (any, error) {
	data, err := encode(value)
	return jsonx.Text(data), err
}

func fromJSON(value any) (any, error) {
	source, ok := value.(string)
	if !ok {
		return value, nil // a substituted result has been parsed already
	}
	tree, err := jsonx.Decode([]byte(source))
	if err != nil {
		return nil, fmt.Errorf("fromJSON: %w", err)
	}
	return withNumbers(tree), nil
}

func (m *meter) trim(arguments ...any) (any, error) {
	if len(arguments) == 1 {
		arguments = []any{arguments[0], " \t\r\n\v\f\u00a0"}
	}
	return binary(func(a, b any) (any, error) {
		s, cutset, err := texts("trim", a, b)
		if err = cmp.Or(err, m.spendProduct(len(s), len(cutset)/16)); err != nil {
			return nil, err
		}
		return strings.Trim(s, cutset), nil
	})(arguments...)
}

func (m *meter) matches(a, b any) (any, error) {
	s, pattern, err := texts("matches", a, b)
	if err != nil {
		return nil, err
	} else if len(pattern) > 1000 {
		return nil, errors.New("the pattern is longer than 1000 bytes")
	}
	tree, err := syntax.Parse(pattern, syntax.Perl)
	if err != nil {
		return nil, err
	}
	program, err := syntax.Compile(tree.Simplify())
	if err != nil {
		return nil, err
	}
	if err := m.spendProduct(len(s)+100, len(program.Inst)); err != nil {
		return nil, err
	}
	return regexp.MatchString(pattern, s)
}

func (m *meter) spendProduct(bytes, times int) error {
	return m.spend(int(min(int64(bytes)*int64(times)/bytesPerUnit, budget+1)))
}

func texts(name string, a, b any) (string, string, error) {
	first, ok1 := a.(string)
	second, ok2 := b.(string)
	if !ok1 || !ok2 {
		return "", "", fmt.Errorf("%s takes text", name)
	}
	return first, second, nil
}
