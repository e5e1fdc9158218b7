package agentfile

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait/internal/base/text"
)

// shape is one kind of value: how to read it, and the same rule as JSON Schema.
// Keeping the two together keeps editors and the loader in agreement.
type shape[T any] struct {
	schema jsonSchema
	read   func(r *reader, n *node, path string) T
}

// key is one key of a block, bound to where its value goes.
type key struct {
	name   string
	schema jsonSchema
	read   func(r *reader, n *node, path string)
	// foreign marks another program's spelling, which messages do not advertise.
	foreign bool
	// given refuses an empty value.
	given bool
}

func field[T any](name string, target *T, s shape[T], doc string) key {
	return action(name, s, doc, func(value T) { *target = value })
}

func action[T any](name string, s shape[T], doc string, apply func(T)) key {
	s.schema.Description = doc
	return key{name: name, schema: s.schema.orNull(), read: func(r *reader, n *node, path string) { apply(s.read(r, n, path)) }}
}

func foreign(k key) key {
	k.foreign = true
	return k
}

// given marks a guard, which a slip of indentation must not turn off.
func given(k key) key {
	k.given, k.schema.Type = true, k.schema.Type[:len(k.schema.Type)-1]
	return k
}

// ignored accepts a key of another program that changes nothing here.
func ignored(name, doc string) key {
	return key{name: name, schema: jsonSchema{Description: doc}, read: func(*reader, *node, string) {}, foreign: true}
}

// block is a struct with fixed keys. A null value is the same as no key.
func block[T any](keysOf func(*T) []key) shape[T] {
	schema := jsonSchema{Type: types{"object"}, Properties: map[string]jsonSchema{}, AdditionalProperties: false}
	for _, k := range keysOf(new(T)) {
		schema.Properties[k.name] = k.schema
	}
	return shape[T]{schema, func(r *reader, n *node, path string) (value T) {
		if n.kind == kindNull || !r.expect(n, path, kindMap, string(kindMap)) {
			return value
		}
		keys := keysOf(&value)
		for _, e := range r.distinct(n) {
			i := slices.IndexFunc(keys, func(k key) bool { return k.name == e.key })
			switch {
			case i < 0 && path == "" && strings.HasPrefix(e.key, extensionPrefix):
			case i < 0:
				r.unknownKey(e, path, keys)
			case e.value.kind != kindNull || keys[i].given:
				keys[i].read(r, e.value, join(path, e.key))
			}
		}
		return value
	}}
}

func (r *reader) unknownKey(e entry, path string, keys []key) {
	var ours []string
	for _, k := range keys {
		if !k.foreign {
			ours = append(ours, k.name)
		}
	}
	section, _, _ := strings.Cut(path, ".")
	if section == "servers" {
		section = "mcpServers"
	}
	advice, known := keyHints[join(section, e.key)]
	if !known {
		advice = r.advise(e.key, ours)
	}
	if path != "" {
		path = " in " + path
	}
	r.fail(e.line, "unknown key %s%s; %s", quote(e.key), path, advice)
}

// distinct returns a block's entries, and reports those that repeat a key.
func (r *reader) distinct(n *node) []entry {
	firstLine := make(map[string]int, len(n.entries))
	return slices.DeleteFunc(slices.Clone(n.entries), func(e entry) bool {
		line, repeated := firstLine[e.key]
		if repeated {
			r.fail(e.line, "duplicate key %s, first on line %d; keep one", quote(e.key), line)
		} else {
			firstLine[e.key] = e.line
		}
		return repeated
	})
}

// table is a block whose keys the user chooses. An entry with a null value is left out.
func table[T any](name shape[string], item shape[T]) shape[map[string]T] {
	schema := jsonSchema{Type: types{"object"}, PropertyNames: &name.schema, AdditionalProperties: item.schema.orNull()}
	return shape[map[string]T]{schema, func(r *reader, n *node, path string) map[string]T {
		if !r.expect(n, path, kindMap, "a block of name: value pairs") {
			return nil
		}
		values := map[string]T{}
		for _, e := range r.distinct(n) {
			name.read(r, &node{kind: kindText, line: e.line, text: e.key}, "a key of "+path)
			if e.value.kind != kindNull {
				// Problems of the whole entry belong on its name's line.
				value := *e.value
				if value.kind == kindMap {
					value.line = e.line
				}
				values[e.key] = item.read(r, &value, join(path, text.Clip(e.key, 80)))
			}
		}
		return values
	}}
}

// fullTable is a table that refuses an entry with no value.
func fullTable[T any](name shape[string], item shape[T]) shape[map[string]T] {
	s := then(table(name, item), func(r *reader, n *node, path string, values map[string]T) map[string]T {
		for _, e := range n.entries {
			if e.value.kind == kindNull {
				item.read(r, &node{kind: kindNull, line: e.line}, join(path, text.Clip(e.key, 80)))
			}
		}
		return values
	})
	s.schema.AdditionalProperties = item.schema
	return s
}

func list[T any](item shape[T]) shape[[]T] {
	return shape[[]T]{jsonSchema{Type: types{"array"}, Items: &item.schema}, func(r *reader, n *node, path string) []T {
		if !r.expect(n, path, kindList, "a list such as [a, b]") {
			return nil
		}
		values := make([]T, len(n.items))
		for i, element := range n.items {
			values[i] = item.read(r, element, fmt.Sprintf("%s[%d]", path, i))
		}
		return values
	}}
}

// set is a list in which a repeat adds nothing.
func set(item shape[string]) shape[[]string] {
	return then(list(item), func(_ *reader, _ *node, _ string, values []string) []string {
		seen := map[string]bool{}
		return slices.DeleteFunc(values, func(value string) bool {
			repeated := seen[value]
			seen[value] = true
			return repeated
		})
	})
}

func optional[T any](s shape[T]) shape[*T] {
	return then(s, func(_ *reader, _ *node, _ string, value T) *T { return &value })
}

// then checks or converts a value, if it was read without a problem.
func then[T, U any](s shape[T], next func(r *reader, n *node, path string, value T) U) shape[U] {
	return shape[U]{s.schema, func(r *reader, n *node, path string) (result U) {
		before := len(r.problems)
		if value := s.read(r, n, path); len(r.problems) == before {
			result = next(r, n, path, value)
		}
		return result
	}}
}

// refined adds a rule. The complaint follows the value's path in a message, and
// amend states the rule in the schema as far as that can be done.
func refined[T any](s shape[T], complain func(T) string, amend func(*jsonSchema)) shape[T] {
	s = then(s, func(r *reader, n *node, path string, value T) T {
		if complaint := complain(value); complaint != "" {
			r.fail(n.line, "%s %s", path, complaint)
		}
		return value
	})
	if amend != nil {
		amend(&s.schema)
	}
	return s
}

// oneOf is text from a closed list, each spelling mapped to its meaning.
func oneOf[T ~string](meanings map[string]T) shape[T] {
	spellings := slices.Sorted(maps.Keys(meanings))
	s := then(anyText, func(r *reader, n *node, path, written string) T {
		meaning, known := meanings[written]
		if !known {
			r.fail(n.line, "%s cannot be %s; %s", path, quote(written), r.advise(written, spellings))
		}
		return meaning
	})
	for _, spelling := range spellings {
		s.schema.Enum = append(s.schema.Enum, spelling)
	}
	return s
}

func enum[T ~string](values ...T) shape[T] {
	meanings := map[string]T{}
	for _, value := range values {
		meanings[string(value)] = value
	}
	return oneOf(meanings)
}

func join(path, key string) string {
	if path == "" {
		return key
	}
	return path + "." + key
}
