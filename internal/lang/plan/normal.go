package plan

import (
	"encoding/json"
	"fmt"
)

// Normal respells the numbers of decoded JSON in place, so that equal values encode alike.
func Normal(data any) any {
	switch data := data.(type) {
	case json.Number:
		d := parseDecimal(data)
		sign := ""
		if d.sign < 0 {
			sign = "-"
		}
		return json.Number(fmt.Sprintf("%s0.%s0e%d", sign, d.digits, d.exponent))
	case []any:
		for i, item := range data {
			data[i] = Normal(item)
		}
	case map[string]any:
		for name, field := range data {
			data[name] = Normal(field)
		}
	}
	return data
}
