package plan

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"sync"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/lang/schema"
)

// Value is a result, or a part of one. It does each costly thing once, so that
// many tasks can share it, and is safe for concurrent use.
type Value struct {
	raw    json.RawMessage
	decode sync.Once
	data   any // shared, so never changed
	err    error

	// wraps names the one field of the object that data was taken out of, and
	// itemsWrap does so for the items of a list, by position.
	wraps     string
	itemsWrap map[int]string

	parsed  memo[any]
	bytes   memo[int]
	members memo[map[string][]any]
	parts   sync.Map // key to *Value
}

type memo[T any] struct {
	once  sync.Once
	value T
}

func (m *memo[T]) get(compute func() T) T {
	m.once.Do(func() { m.value = compute() })
	return m.value
}

// NewValue holds a result, which it decodes when it is first used. No bytes mean null.
func NewValue(raw json.RawMessage) *Value { return &Value{raw: raw} }

// NewWrapped holds a result that is, or a list whose items are, wrappers such as
// {"result": 7}. A wrapper stands for its one field, which stays reachable by name.
func NewWrapped(raw json.RawMessage, field string, items map[int]string) *Value {
	return &Value{raw: raw, wraps: field, itemsWrap: maps.Clone(items)}
}

func (v *Value) load() error {
	v.decode.Do(func() {
		if len(v.raw) == 0 {
			return
		}
		v.data, v.err = jsonx.Decode(v.raw)
		v.raw = nil
		v.data, v.wraps = unwrap(v.data, v.wraps)
		if list, ok := v.data.([]any); ok && len(v.itemsWrap) > 0 {
			for i := range list {
				list[i], v.itemsWrap[i] = unwrap(list[i], v.itemsWrap[i])
			}
		}
	})
	return v.err
}

// unwrap takes out a wrapper's field. It gives no name back if data is no such wrapper.
func unwrap(data any, field string) (any, string) {
	object, _ := data.(map[string]any)
	if inner, ok := object[field]; ok && field != "" && len(object) == 1 {
		return inner, field
	}
	return data, ""
}

// item is one of the items that content has given.
func (v *Value) item(items []any, index int) *Value {
	return &Value{data: items[index], wraps: v.itemsWrap[index]}
}

// elements gives the items of a list.
func (v *Value) elements() ([]*Value, bool) {
	items, ok := v.content().([]any)
	values := make([]*Value, len(items))
	for i := range items {
		values[i] = v.item(items, i)
	}
	return values, ok
}

// listOf is the reverse of elements.
func listOf(values []*Value) *Value {
	items, wraps := make([]any, len(values)), map[int]string{}
	for i, value := range values {
		if items[i] = value.data; value.wraps != "" {
			wraps[i] = value.wraps
		}
	}
	return &Value{data: items, itemsWrap: wraps}
}

// at is the data to put in a place. A wrapper stays on only where the place
// names its field, or wants an object and the wrapper is the only one there is.
func (v *Value) at(place schema.Place) any {
	if items, ok := v.data.([]any); ok && len(v.itemsWrap) > 0 && len(place) > 0 {
		placed := make([]any, len(items))
		for i := range items {
			if placed[i] = items[i]; items[i] != nil {
				placed[i] = v.item(items, i).at(place.Item(i))
			}
		}
		return placed
	}
	if v.wraps == "" || !place.TakesObject() {
		return v.data
	}
	inner, isObject := v.content().(map[string]any)
	_, repeats := inner[v.wraps]
	if place.Declares(v.wraps) && !repeats || place.WantsObject() && !isObject && v.data != nil {
		return map[string]any{v.wraps: v.data}
	}
	return v.data
}

// content is the value, or the JSON that it holds if it is such text.
func (v *Value) content() any {
	if _, ok := v.data.(string); !ok {
		return v.data
	}
	return v.parsed.get(func() any { return content(v.data) })
}

func content(data any) any {
	if s, ok := data.(string); ok {
		if held, ok := schema.FromText(s); ok {
			if _, quoted := held.(string); !quoted {
				return held
			}
		}
	}
	return data
}

// isScalar reports whether v is text, a number or a boolean, with no parts to select.
func (v *Value) isScalar() bool {
	switch v.content().(type) {
	case []any, map[string]any:
		return false
	}
	return v.data != nil
}

// part selects a field, or an item from either end of a list.
func (v *Value) part(key string) (*Value, bool) {
	if part, ok := v.parts.Load(key); ok {
		return part.(*Value), true
	}
	part := v.find(key)
	if part == nil {
		return nil, false
	}
	shared, _ := v.parts.LoadOrStore(key, part)
	return shared.(*Value), true
}

func (v *Value) find(key string) *Value {
	if v.unwraps(key) {
		return &Value{data: v.data}
	}
	switch container := v.content().(type) {
	case map[string]any:
		if data, ok := container[key]; ok {
			return &Value{data: data}
		}
	case []any:
		index, err := strconv.Atoi(key)
		if index < 0 {
			index += len(container)
		}
		if err == nil && index >= 0 && index < len(container) {
			return v.item(container, index)
		}
	}
	return nil
}

func (v *Value) unwraps(key string) bool { return v.wraps != "" && key == v.wraps }

// lacks says why part failed, and what is there instead.
func (v *Value) lacks(key string) string {
	_, notIndex := strconv.Atoi(key)
	switch container := v.content().(type) {
	case map[string]any:
		if len(container) > 0 {
			return "has no field " + quote(key) + "; it has: " + listing(slices.Sorted(maps.Keys(container)))
		}
	case []any:
		if notIndex != nil {
			return "has no field " + quote(key) + "; it is " + v.describe() + ", so pick one with [0] or go through them with for"
		}
	}
	if notIndex == nil {
		return "has no item " + key + "; it is " + v.describe()
	}
	return "has no field " + quote(key) + "; it is " + v.describe()
}

func (v *Value) describe() string {
	switch data := v.content().(type) {
	case string:
		return `the text "` + text.Line(data, 80) + `"`
	case []any:
		return fmt.Sprintf("a list of %d", len(data))
	case map[string]any:
		if len(data) == 0 {
			return "an empty object"
		}
		return "an object with the fields " + listing(slices.Sorted(maps.Keys(data)))
	default:
		return text.Clip(string(jsonx.Must(data)), 80)
	}
}

// text is how the value reads inside a string.
func (v *Value) text() string {
	if s, ok := v.data.(string); ok {
		return s
	}
	return string(jsonx.Must(v.data))
}

// size is the length of the value as JSON, found without encoding it.
func (v *Value) size() int { return v.bytes.get(func() int { return encodedSize(v.data) }) }

func encodedSize(data any) int {
	size := 2 // quotes or brackets
	switch data := data.(type) {
	case string:
		size += len(data)
		for i := range len(data) {
			if c := data[i]; c == '"' || c == '\\' || c == '\n' || c == '\r' || c == '\t' || c == '\b' || c == '\f' {
				size++
			} else if c < ' ' {
				size += len(`u0000`)
			}
		}
	case []any:
		for i, item := range data {
			size += min(i, 1) + encodedSize(item)
		}
	case map[string]any:
		size += max(len(data)-1, 0)
		for name, field := range data {
			size += encodedSize(name) + 1 + encodedSize(field)
		}
	case json.Number:
		return len(data)
	default:
		return len("null")
	}
	return size
}
