package schema

import (
	"encoding/json"
	"math/big"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// Coerce converts a value, at any depth, to the type wanted here when nothing
// is lost: text to the JSON that it holds, anything but null to text, 3.0 to 3.
// What it cannot convert it returns as it is. It never changes its argument.
func (p Place) Coerce(value any) any {
	if len(p) == 0 || value == nil {
		return value
	}
	wanted := p.types()
	if typeOf(value)&wanted == 0 {
		value = convert(value, wanted)
	}
	switch value := value.(type) {
	case json.Number:
		if wanted&typeNumber == typeInteger {
			return plainInteger(value)
		}
	case []any:
		list := make([]any, len(value))
		for i, item := range value {
			list[i] = p.Item(i).Coerce(item)
		}
		return list
	case map[string]any:
		object := make(map[string]any, len(value))
		for name, field := range value {
			object[name] = p.Field(name).Coerce(field)
		}
		return object
	}
	return value
}

func convert(value any, wanted typeSet) any {
	if text, ok := value.(string); ok {
		if held, ok := FromText(text); ok && typeOf(held)&wanted != 0 {
			return held
		}
	} else if wanted&typeString != 0 {
		return string(jsonx.Must(value))
	}
	return value
}

// plainInteger spells a whole number without a point or an exponent.
func plainInteger(number json.Number) json.Number {
	if !strings.ContainsAny(string(number), ".eE") || isHugeNumber(number) {
		return number
	}
	if exact, ok := new(big.Rat).SetString(string(number)); ok && exact.IsInt() {
		return json.Number(exact.Num().String())
	}
	return number
}

// FromText decodes text that is one JSON value and nothing else, in a code
// fence or not. Python's True and False count too.
func FromText(text string) (any, bool) {
	text = unfence(strings.TrimSpace(text))
	switch {
	case text == "True" || text == "False":
		return text == "True", true
	case text == "" || !strings.Contains(`{["-0123456789tfn`, text[:1]):
		return nil, false
	}
	value, err := jsonx.Decode([]byte(text))
	return value, err == nil
}

func unfence(text string) string {
	inner, opened := strings.CutPrefix(text, "```")
	inner, closed := strings.CutSuffix(inner, "```")
	if !opened || !closed {
		return text
	}
	if label, body, ok := strings.Cut(inner, "\n"); ok && !strings.ContainsAny(label, `{["`) {
		return strings.TrimSpace(body)
	}
	return strings.TrimSpace(strings.TrimPrefix(inner, "json"))
}
