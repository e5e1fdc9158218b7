package calc

import (
	"cmp"
	"errors"
	"fmt"
	"math/big"
	"reflect"
	"slices"
)

var errNoNumbers = errors.New("the list is empty")

// elements returns the items of any kind of list.
func elements(value any) ([]any, bool) {
	list := reflect.ValueOf(value)
	if list.Kind() != reflect.Slice && list.Kind() != reflect.Array {
		return nil, false
	}
	items := make([]any, list.Len())
	for i := range items {
		items[i] = list.Index(i).Interface()
	}
	return items, true
}

// numbers flattens arguments, so that mean(1, 2) and mean([1, 2]) agree.
func (m *meter) numbers(arguments []any) ([]number, error) {
	var all []number
	for _, argument := range arguments {
		if items, ok := elements(argument); ok {
			inner, err := m.numbers(items)
			if err != nil {
				return nil, err
			}
			all = append(all, inner...)
			continue
		}
		x, err := toNumber(argument)
		if err = cmp.Or(err, m.spend(operationCost)); err != nil {
			return nil, err
		}
		all = append(all, x)
	}
	return all, nil
}

func total(terms []number) number {
	sum := number{new(big.Rat), true}
	for _, term := range terms {
		sum = number{sum.Add(sum.Rat, term.Rat), sum.whole && term.whole}
	}
	return sum
}

func average(terms []number) (any, error) {
	if len(terms) == 0 {
		return nil, errNoNumbers
	}
	sum := total(terms)
	sum.Quo(sum.Rat, big.NewRat(int64(len(terms)), 1))
	return sum.value()
}

func (m *meter) sum(arguments ...any) (any, error) {
	terms, err := m.numbers(arguments)
	if err != nil {
		return nil, err
	}
	return total(terms).value()
}

func (m *meter) mean(arguments ...any) (any, error) {
	terms, err := m.numbers(arguments)
	if err != nil {
		return nil, err
	}
	return average(terms)
}

func (m *meter) median(arguments ...any) (any, error) {
	terms, err := m.numbers(arguments)
	if err = cmp.Or(err, m.spend(10*operationCost*len(terms))); err != nil {
		return nil, err
	} else if len(terms) == 0 {
		return nil, errNoNumbers
	}
	slices.SortFunc(terms, func(a, b number) int { return a.Cmp(b.Rat) })
	return average(terms[(len(terms)-1)/2 : len(terms)/2+1])
}

func uniq(value any) (any, error) {
	items, ok := elements(value)
	if !ok {
		return nil, errors.New("uniq takes a list")
	}
	seen, kept := map[string]bool{}, []any{}
	for _, item := range items {
		key, err := encode(item)
		if err != nil {
			return nil, err
		}
		if !seen[string(key)] {
			seen[string(key)], kept = true, append(kept, item)
		}
	}
	return kept, nil
}

type pair struct {
	label      string // the key as text
	key, value any
}

// pairs returns an object's entries in a fixed order.
func pairs(value any) ([]pair, error) {
	object := reflect.ValueOf(value)
	if object.Kind() != reflect.Map {
		return nil, fmt.Errorf("expected an object but got %T", value)
	}
	var all []pair
	for key, element := range object.Seq2() {
		all = append(all, pair{fmt.Sprint(key.Interface()), key.Interface(), element.Interface()})
	}
	slices.SortFunc(all, func(a, b pair) int {
		if a.label != b.label {
			return cmp.Compare(a.label, b.label)
		}
		return cmp.Compare(fmt.Sprintf("%T", a.key), fmt.Sprintf("%T", b.key))
	})
	return all, nil
}

func mapPairs(object any, pick func(pair) any) (any, error) {
	all, err := pairs(object)
	picked := make([]any, len(all))
	for i, p := range all {
		picked[i] = pick(p)
	}
	return picked, err
}

func keys(object any) (any, error)   { return mapPairs(object, func(p pair) any { return p.key }) }
func values(object any) (any, error) { return mapPairs(object, func(p pair) any { return p.value }) }

func toPairs(object any) (any, error) {
	return mapPairs(object, func(p pair) any { return []any{p.key, p.value} })
}
