package calc

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
)

func encode(value any) (json.RawMessage, error) {
	value, err := export(value)
	if err != nil {
		return nil, err
	}
	return jsonx.Marshal(value)
}

// export turns a value into one that encodes as JSON.
func export(value any) (any, error) {
	switch v := value.(type) {
	case nil, bool, int, string:
		return v, nil
	case float64:
		return exportFloat(v)
	}
	var err error
	if items, ok := elements(value); ok {
		for i := 0; i < len(items) && err == nil; i++ {
			items[i], err = export(items[i])
		}
		return items, err
	}
	entries, notObject := pairs(value)
	if notObject != nil {
		return value, nil
	}
	object := make(map[string]any, len(entries))
	for i := 0; i < len(entries) && err == nil; i++ {
		object[entries[i].label], err = export(entries[i].value)
	}
	return object, err
}

func exportFloat(x float64) (any, error) {
	switch {
	case !finite(x):
		return nil, errNotFinite
	case x == 0:
		return 0, nil // not -0
	case math.Abs(x) > maxExact:
		// Written out in full, it would pass for an exact whole number.
		return json.Number(strconv.FormatFloat(tidy(x), 'e', -1, 64)), nil
	}
	return tidy(x), nil
}

// tidy drops an error in the last digits of an otherwise short number, such as
// the one in sqrt(2)^2. Other numbers keep every digit.
func tidy(x float64) float64 {
	if x == math.Trunc(x) && math.Abs(x) <= maxExact {
		return x
	}
	rounded := strconv.FormatFloat(x, 'e', 14, 64)
	if !strings.Contains(rounded, "00000e") {
		return x
	}
	short, _ := strconv.ParseFloat(rounded, 64)
	return short
}

// withNumbers replaces each json.Number in a decoded value with an int or float.
func withNumbers(value any) any {
	switch v := value.(type) {
	case json.Number:
		if i, err := strconv.Atoi(v.String()); err == nil {
			return i
		}
		x, _ := v.Float64()
		return x
	case []any:
		for i := range v {
			v[i] = withNumbers(v[i])
		}
	case map[string]any:
		for key := range v {
			v[key] = withNumbers(v[key])
		}
	}
	return value
}
