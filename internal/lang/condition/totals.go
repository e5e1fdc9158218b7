package condition

import (
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/plait-run/plait/internal/base/text"
)

// Totals is what some calls of one tool add up to. It is stored in histories.
type Totals struct {
	Count int `json:"count,omitempty"`
	// Sums are by parameter, as [Condition.Sums] names them.
	Sums map[string]Sum `json:"sums,omitempty"`
}

// Sum adds up one parameter, with the amounts above and below zero kept apart.
type Sum struct {
	Above *big.Rat `json:"above,omitempty"`
	Below *big.Rat `json:"below,omitempty"`
	// Unknown says that some amount was not a number.
	Unknown bool `json:"unknown,omitempty"`
}

// sides are the ways to read a sum. One with amounts of a single sign reads the same in all.
var sides = []func(Sum) *big.Rat{
	func(s Sum) *big.Rat { return add(s.Above, s.Below) },
	func(s Sum) *big.Rat { return either(s.Above, s.Below) },
	func(s Sum) *big.Rat { return either(s.Below, s.Above) },
}

func either(wanted, other *big.Rat) *big.Rat {
	if wanted == nil || wanted.Sign() == 0 {
		return add(other)
	}
	return wanted
}

func (s Sum) String() string {
	show := func(x *big.Rat) string {
		digits, _ := x.FloatPrec()
		return text.Clip(x.FloatString(digits), 60)
	}
	switch above, below := add(s.Above), add(s.Below); {
	case s.Unknown:
		return "not known"
	case above.Sign() != 0 && below.Sign() != 0:
		return show(above) + " and " + show(below)
	default:
		return show(add(above, below))
	}
}

// Add returns the totals with one call more. An argument that is absent adds nothing.
func (t Totals) Add(args map[string]any, names []string) Totals {
	next := Totals{Count: t.Count + 1, Sums: map[string]Sum{}}
	maps.Copy(next.Sums, t.Sums)
	for _, name := range names {
		sum := next.Sums[name]
		for _, value := range amounts(args, name) {
			switch x, ok := rational(value); {
			case !ok:
				sum.Unknown = true
			case x.Sign() > 0:
				sum.Above = add(sum.Above, x)
			default:
				sum.Below = add(sum.Below, x)
			}
		}
		next.Sums[name] = sum
	}
	return next
}

// amounts finds what a name with dots stands for, as a field may have dots of its own.
// Case is ignored, as it is by many tools.
func amounts(value any, name string) (found []any) {
	object, ok := value.(map[string]any)
	if !ok && value != nil {
		return []any{nil} // it may be JSON in text
	}
	for _, field := range slices.Sorted(maps.Keys(object)) {
		rest, within := strings.CutPrefix(strings.ToLower(name), strings.ToLower(field)+".")
		if within {
			found = append(found, amounts(object[field], rest)...)
		} else if strings.EqualFold(field, name) && object[field] != nil {
			found = append(found, object[field])
		}
	}
	return found
}
