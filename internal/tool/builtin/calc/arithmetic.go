package calc

import (
	"errors"
	"fmt"
	"math"
	"math/big"
	"strconv"
)

const (
	// maxExact is where a float stops holding every whole number.
	maxExact = 1 << 53
	// operationCost prices one exact operation, in the meter's units.
	operationCost = 10
)

var (
	errOverflow = errors.New("the whole number is too large for 64 bits; for an approximate result, write an operand as a decimal, such as 2.0")
	errZero     = errors.New("division by zero")
)

// number is an operand. A float counts as the decimal that it prints as, so
// that 0.1 + 0.2 is 0.3.
type number struct {
	*big.Rat
	whole bool // it was an int, so results must be exact
}

func toNumber(value any) (number, error) {
	switch v := value.(type) {
	case int:
		return number{new(big.Rat).SetInt64(int64(v)), true}, nil
	case float64:
		if rat, ok := new(big.Rat).SetString(strconv.FormatFloat(v, 'e', -1, 64)); ok {
			return number{rat, false}, nil
		}
		return number{}, errNotFinite
	case string:
		return number{}, errors.New("expected a number but got text; remove the quotes or use float(text)")
	}
	return number{}, fmt.Errorf("expected a number but got %T", value)
}

func (n number) float() float64 {
	x, _ := n.Float64()
	return x
}

// value is n as an int if it is whole and came from ints, else as a float.
func (n number) value() (any, error) {
	if !n.whole || !n.IsInt() {
		return n.float(), nil
	}
	if i := n.Num().Int64(); n.Num().IsInt64() && int64(int(i)) == i {
		return int(i), nil
	}
	return nil, errOverflow
}

// operator makes a function of two values from one of two numbers.
func (m *meter) operator(apply func(a, b number) (*big.Rat, error)) func(a, b any) (any, error) {
	return func(left, right any) (any, error) {
		a, b, err := m.operands(left, right)
		if err != nil {
			return nil, err
		}
		result, err := apply(a, b)
		if err != nil {
			return nil, err
		}
		return number{result, a.whole && b.whole}.value()
	}
}

func (m *meter) operands(left, right any) (a, b number, err error) {
	if a, err = toNumber(left); err != nil {
		return a, b, err
	}
	if b, err = toNumber(right); err != nil {
		return a, b, err
	}
	return a, b, m.spend(operationCost)
}

func (m *meter) plus(left, right any) (any, error) {
	a, aIsText := left.(string)
	b, bIsText := right.(string)
	if aIsText && bIsText {
		return a + b, nil
	}
	return m.operator(add)(left, right)
}

func add(a, b number) (*big.Rat, error)      { return a.Add(a.Rat, b.Rat), nil }
func subtract(a, b number) (*big.Rat, error) { return a.Sub(a.Rat, b.Rat), nil }
func multiply(a, b number) (*big.Rat, error) { return a.Mul(a.Rat, b.Rat), nil }

func divide(a, b number) (*big.Rat, error) {
	if b.Sign() == 0 {
		return nil, errZero
	}
	return a.Quo(a.Rat, b.Rat), nil
}

// remainder has the sign of a.
func remainder(a, b number) (*big.Rat, error) {
	if b.Sign() == 0 {
		return nil, errZero
	}
	if !a.whole && math.Abs(a.float()) >= maxExact {
		return nil, errors.New("the number is approximate, so its remainder is not known")
	}
	times := truncate(new(big.Rat).Quo(a.Rat, b.Rat))
	return a.Sub(a.Rat, times.Mul(times, b.Rat)), nil
}

func truncate(x *big.Rat) *big.Rat {
	return x.SetInt(new(big.Int).Quo(x.Num(), x.Denom()))
}

// power gives a float where an int would overflow, since 6.02 * 10^23 is how
// people write large numbers.
func (m *meter) power(left, right any) (any, error) {
	base, exponent, err := m.operands(left, right)
	if err != nil {
		return nil, err
	}
	if !exponent.IsInt() || exponent.Sign() < 0 && base.Sign() == 0 || math.Abs(exponent.float()) > 64 {
		return math.Pow(base.float(), exponent.float()), nil
	}
	n := new(big.Int).Abs(exponent.Num())
	if err := m.spend(int(n.Int64()) * (base.Num().BitLen() + base.Denom().BitLen()) / 8); err != nil {
		return nil, err
	}
	exact := new(big.Rat).SetFrac(new(big.Int).Exp(base.Num(), n, nil), new(big.Int).Exp(base.Denom(), n, nil))
	if exponent.Sign() < 0 {
		exact.Inv(exact)
	}
	result := number{exact, base.whole && exponent.whole}
	if value, err := result.value(); err == nil {
		return value, nil
	}
	return result.float(), nil
}

// round rounds halves away from zero, to a number of decimal places.
func round(x, places number) (*big.Rat, error) {
	if !places.IsInt() || math.Abs(places.float()) > 30 {
		return nil, errors.New("round takes a whole number of decimal places, from -30 to 30")
	}
	scale, _ := new(big.Rat).SetString("1e" + places.Num().String())
	x.Mul(x.Rat, scale)
	x.Add(x.Rat, big.NewRat(int64(x.Sign()), 2))
	return x.Quo(truncate(x.Rat), scale), nil
}
