package calc

import (
	"context"
	"errors"
	"math"
	"reflect"

	"github.com/plait-run/plait"
)

const (
	// budget is in units of one value, or of bytesPerUnit bytes of text.
	budget       = 10_000_000
	bytesPerUnit = 8
)

var (
	errBudget    = errors.New("the expression needs too much time or memory; use smaller ranges, lists or texts")
	errNotFinite = errors.New("the result is undefined or too large to be a number")
)

// meter counts work, so that an expression is refused the same way on any machine.
type meter struct {
	ctx  context.Context
	left int
}

func (m *meter) spend(units int) error {
	if m.left -= units; m.left < 0 {
		return errBudget
	}
	if m.ctx.Err() != nil {
		return context.Cause(m.ctx)
	}
	return nil
}

// weigh charges for all of a value, counting shared parts each time, since that
// is what comparing or printing it costs.
func (m *meter) weigh(value reflect.Value, depth int) error {
	if depth > plait.MaxDepth {
		return errors.New("a value is nested too deeply")
	}
	switch value.Kind() {
	case reflect.Interface:
		return m.weigh(value.Elem(), depth)
	case reflect.String:
		return m.spend(1 + value.Len()/bytesPerUnit)
	case reflect.Float64:
		if !finite(value.Float()) {
			return errNotFinite
		}
	case reflect.Slice, reflect.Array:
		for i := range value.Len() {
			if err := m.weigh(value.Index(i), depth+1); err != nil {
				return err
			}
		}
	case reflect.Map:
		for key, element := range value.Seq2() {
			if err := errors.Join(m.weigh(key, depth+1), m.weigh(element, depth+1)); err != nil {
				return err
			}
		}
	}
	return m.spend(1)
}

// charged wraps a function so that its result is weighed.
func (m *meter) charged(fn function) function {
	return func(arguments ...any) (any, error) {
		result, err := fn(arguments...)
		if err != nil {
			return nil, err
		}
		return result, m.weigh(reflect.ValueOf(result), 0)
	}
}

func finite(x float64) bool { return !math.IsNaN(x) && !math.IsInf(x, 0) }
