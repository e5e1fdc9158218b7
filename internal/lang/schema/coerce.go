package schema

import (
	"encoding/json"
	"maps"
	"math/big"
	"slices"
	"strings"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// Coerce converts a value, at any depth, to the type wanted here when nothing
// is lost: text to the JSON that it holds, anything but null to text, 3.0 to 3.
// What it cannot convert it returns as it is. It never changes its argument.
func (p Place) Coerce(value any) any {
	return (&meter{maxChecks}).rewrite(p, value, func(p Place, value any) any {
		wanted := p.types()
		if typeOf(value)&wanted == 0 {
			value = convert(value, wanted)
		} else if text, ok := value.(string); ok && strings.HasPrefix(text, `"`) && slices.ContainsFunc(p.expand(true), hasNoQuotes) {
			value = convert(text, typeString)
		}
		if number, ok := value.(json.Number); ok && wanted&typeNumber == typeInteger {
			return plainInteger(number)
		}
		return value
	})
}

// hasNoQuotes reports whether a format rules out quotation marks. Python's MCP
// SDK returns a datetime as text in JSON's own quotes.
func hasNoQuotes(node *jsonschema.Schema) bool {
	return node.Format != nil && slices.Contains([]string{"date-time", "date", "time", "duration", "uuid"}, node.Format.Name)
}

// OmitNulls leaves out, at any depth, each optional field that is null and
// takes no null. It never changes its argument.
func (s *Schema) OmitNulls(value any) any {
	if s == nil || s.literal || !holds(value, isNull) {
		return value
	}
	return (&meter{maxChecks}).rewrite(s.root, value, func(p Place, value any) any {
		object, ok := value.(map[string]any)
		if !ok {
			return value
		}
		object = maps.Clone(object)
		maps.DeleteFunc(object, func(name string, field any) bool {
			return field == nil && p.Declares(name) && !slices.Contains(p.required(), name) && !p.takesNull(name)
		})
		return object
	})
}

func isNull(value any) bool { return value == nil }

func (p Place) takesNull(field string) bool {
	return slices.ContainsFunc(p.Field(field), func(node *jsonschema.Schema) bool { return node.Validate(nil) == nil })
}

// rewrite copies a value, changing each part before its own parts. Where the
// meter runs out it changes no more, and leaves the refusal to validation.
func (m *meter) rewrite(p Place, value any, change func(Place, any) any) any {
	if len(p) == 0 || value == nil || m.left < 0 {
		return value
	}
	each := len(p.expand(true)) - checksPerPart
	switch value := change(p, value).(type) {
	case []any:
		list := slices.Clone(value)
		for i := 0; i < len(list) && m.left >= 0; i++ {
			at := p.Item(i)
			m.left -= each + len(at.expand(true))
			list[i] = m.rewrite(at, list[i], change)
		}
		return list
	case map[string]any:
		object := maps.Clone(value)
		for _, name := range slices.Sorted(maps.Keys(value)) {
			if m.left >= 0 {
				at := p.Field(name)
				m.left -= each + len(at.expand(true))
				object[name] = m.rewrite(at, value[name], change)
			}
		}
		return object
	default:
		return value
	}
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
