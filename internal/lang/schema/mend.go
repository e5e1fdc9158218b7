package schema

import (
	"cmp"
	"encoding/json"
	"fmt"
	"maps"
	"net/url"
	"reflect"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// mender rewrites a schema as its author meant it, in the words of draft 2020-12.
type mender struct {
	root   any
	mended map[uintptr]bool
	// pointers holds the references met so far.
	pointers []string
	// homes says where each name is defined, as references.
	homes   map[string][]string
	anchors map[string]bool
}

func mend(doc any) *mender {
	m := &mender{root: doc, mended: map[uintptr]bool{}, homes: map[string][]string{}, anchors: map[string]bool{}}
	m.schema(doc, "#")
	// A target may lie under a keyword that means nothing, such as OpenAPI's components.
	for len(m.pointers) > 0 {
		refs := slices.Sorted(slices.Values(m.pointers))
		m.pointers = nil
		for _, ref := range refs {
			m.schema(m.find(ref), ref)
		}
	}
	return m
}

// schema mends a subschema, in place if it is an object.
func (m *mender) schema(value any, at string) any {
	switch value := value.(type) {
	case nil:
		return true
	case string:
		return m.schema(map[string]any{"type": value}, at)
	case []any:
		if len(value) == 0 { // how PHP writes an empty object
			return true
		}
	case map[string]any:
		identity := reflect.ValueOf(value).Pointer()
		if m.mended[identity] {
			break
		}
		m.mended[identity] = true
		mendKeywords(value)
		mendValues(value)
		mendDraft(value)
		mendRequired(value)
		m.below(value, at)
		mendNullable(value)
	}
	return value
}

func (m *mender) below(node map[string]any, at string) {
	for keyword, value := range node {
		switch keyword {
		case "items", "additionalProperties", "unevaluatedItems", "unevaluatedProperties", "propertyNames", "contains", "not", "if", "then", "else":
			node[keyword] = m.schema(value, at+"/"+keyword)
		case "allOf", "anyOf", "oneOf", "prefixItems":
			list, _ := value.([]any)
			for i, sub := range list {
				list[i] = m.schema(sub, at+"/"+keyword+"/"+strconv.Itoa(i))
			}
		case "properties", "patternProperties", "dependentSchemas", "$defs", "definitions":
			named, _ := value.(map[string]any)
			for name, sub := range named {
				here := at + "/" + keyword + "/" + url.PathEscape(pointerEscapes.Replace(name))
				if named[name] = m.schema(sub, here); keyword == "$defs" || keyword == "definitions" {
					m.homes[name] = append(m.homes[name], here)
				}
			}
		}
	}
	if anchor, ok := node["$anchor"].(string); ok {
		m.anchors["#"+anchor] = true
	}
	if ref, _ := node["$ref"].(string); strings.HasPrefix(ref, "#/") {
		m.pointers = append(m.pointers, ref)
	}
}

var pointerUnescapes = strings.NewReplacer("~1", "/", "~0", "~")

func refKeys(ref string) []string {
	keys := strings.Split(ref, "/")[1:]
	for i, key := range keys {
		key, _ = url.PathUnescape(key) // a bad escape leads nowhere
		keys[i] = pointerUnescapes.Replace(key)
	}
	return keys
}

func (m *mender) find(ref string) any { return descend(m.root, refKeys(ref)) }

// dropDanglingRef drops a reference that leads nowhere, unless its name is
// defined elsewhere, as when one generated schema is pasted into another.
func (m *mender) dropDanglingRef(node map[string]any) bool {
	ref, _ := node["$ref"].(string)
	keys := refKeys(ref)
	switch {
	case ref == "" || ref == "#" || m.anchors[ref] || strings.HasPrefix(ref, "#/") && m.find(ref) != nil:
		return false
	case ref[0] == '#' && len(keys) > 0 && m.agree(m.homes[keys[len(keys)-1]]):
		node["$ref"] = slices.Min(m.homes[keys[len(keys)-1]])
		return false
	}
	delete(node, "$ref")
	return true
}

// agree reports whether the references lead to one definition, or copies of it.
func (m *mender) agree(refs []string) bool {
	return len(refs) > 0 && !slices.ContainsFunc(refs[1:], func(ref string) bool { return !reflect.DeepEqual(m.find(ref), m.find(refs[0])) })
}

// mendKeywords reads, or drops, keywords whose values have the wrong JSON type.
func mendKeywords(node map[string]any) {
	for keyword, value := range node {
		text, isText := value.(string)
		list, isList := value.([]any)
		drop := value == nil
		switch keyword {
		case "const", "default":
			drop = false
		case "title", "description", "format", "$comment":
			drop = !isText
		case "$schema", "examples", "deprecated", "readOnly", "writeOnly": // none decides what is valid
			drop = true
		case "properties", "patternProperties", "$defs", "definitions", "items", "prefixItems", "allOf", "anyOf", "oneOf":
			drop = drop || isList && len(list) == 0
		case "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "minLength", "maxLength", "minItems", "maxItems",
			"uniqueItems", "additionalProperties", "nullable":
			if held, ok := FromText(text); ok && typeOf(held)&(typeNumber|typeBoolean) != 0 {
				node[keyword] = held
			} else if n, err := strconv.ParseFloat(strings.ReplaceAll(text, "_", ""), 64); err == nil && json.Valid(fmt.Append(nil, n)) { // YAML's .5 and 1_000
				node[keyword] = json.Number(fmt.Sprint(n))
			}
		case "pattern":
			if isText && !compiles(text) {
				node[keyword] = escapes.ReplaceAllStringFunc(text, goEscape)
			}
		case "type":
			types := typeNames(value)
			node[keyword], drop = types, drop || len(types) == 0 || slices.Contains(types, "any")
		}
		if drop {
			delete(node, keyword)
		}
	}
}

// mendValues gives the values that a schema lists its own type, or none of them could be sent.
// YAML reads the 2.0 of {type: string, enum: [2.0]} as a number.
func mendValues(node map[string]any) {
	var wanted typeSet
	names, _ := node["type"].([]any)
	for _, name := range names {
		wanted |= typesByName[fmt.Sprint(name)]
	}
	retyped := func(value any) any {
		if value == nil || typeOf(value)&wanted != 0 {
			return value
		}
		return convert(value, wanted)
	}
	for _, keyword := range []string{"const", "default"} {
		if value, ok := node[keyword]; ok {
			node[keyword] = retyped(value)
		}
	}
	choices, _ := node["enum"].([]any)
	for i, choice := range choices {
		choices[i] = retyped(choice)
	}
	// A list's choices that are not lists are those of its items.
	items, _ := node["items"].(map[string]any)
	if items != nil && len(choices) > 0 && wanted&^typeNull == typeArray && typeOf(choices[0])&(typeArray|typeNull) == 0 {
		items["enum"] = choices
		delete(node, "enum")
	}
}

var escapes = regexp.MustCompile(`\\(u[0-9a-fA-F]{4}|.)`)

// goEscape spells an escape of JavaScript's or Python's patterns as Go does.
func goEscape(escape string) string {
	switch {
	case len(escape) == len(`\u0000`):
		return `\x{` + escape[2:] + "}"
	case escape == `\Z`:
		return `\z`
	}
	return escape
}

var foreignTypes = map[string]string{
	"str": "string", "text": "string", "int": "integer", "long": "integer", "float": "number", "double": "number", "bool": "boolean",
	"decimal": "number", "date": "string", "datetime": "string", "uuid": "string",
	"list": "array", "tuple": "array", "set": "array", "dict": "object", "map": "object", "none": "null", "nonetype": "null", "": "any",
}

// typeArguments is the [str] of list[str].
var typeArguments = regexp.MustCompile(`\b\[.+\]`)

// typeNames lists a type keyword's names as JSON Schema spells them. A name
// that means nothing stays, so that the schema is refused and not guessed at.
func typeNames(value any) (names []any) {
	list, ok := value.([]any)
	if !ok {
		list = []any{value}
	}
	for _, item := range list {
		written := strings.ToLower(jsonx.Text(jsonx.Must(item)))
		if inner, ok := strings.CutPrefix(written, "optional["); ok {
			written = strings.TrimSuffix(inner, "]") + "|null"
		}
		for name := range strings.SplitSeq(typeArguments.ReplaceAllString(written, ""), "|") {
			name = strings.TrimSpace(name)
			if name = cmp.Or(foreignTypes[name], name); len(names) <= len(typesByName) && !slices.Contains(names, any(name)) {
				names = append(names, name)
			}
		}
	}
	return names
}

var (
	tupleStep  = regexp.MustCompile(`/items/(\d+)\b`)
	anchorName = regexp.MustCompile(`^#[A-Za-z_][-\w.]*$`)
)

// mendDraft rewrites the forms of other drafts, which servers mix freely.
func mendDraft(node map[string]any) {
	rename := func(from, to string) {
		if value, ok := node[from]; ok {
			node[to] = value
			delete(node, from)
		}
	}
	for exclusive, bound := range map[string]string{"exclusiveMinimum": "minimum", "exclusiveMaximum": "maximum"} {
		if on, ok := node[exclusive].(bool); ok {
			if delete(node, exclusive); on {
				rename(bound, exclusive)
			}
		}
	}
	if _, tuple := node["items"].([]any); tuple {
		rename("items", "prefixItems")
		rename("additionalItems", "items")
	}
	// With one document there is nothing for a dynamic reference to choose from.
	rename("$dynamicRef", "$ref")
	rename("$recursiveRef", "$ref")
	rename("$dynamicAnchor", "$anchor")
	delete(node, "$recursiveAnchor")
	if id, _ := node["$id"].(string); strings.HasPrefix(id, "#") {
		if delete(node, "$id"); anchorName.MatchString(id) {
			node["$anchor"] = id[1:]
		}
	}
	if ref, ok := node["$ref"].(string); ok {
		node["$ref"] = tupleStep.ReplaceAllString(ref, "/prefixItems/$1")
	}
}

// mendRequired makes one list of names, wherever and however they were given.
func mendRequired(node map[string]any) {
	var required []any
	switch given := node["required"].(type) {
	case string:
		required = []any{given}
	case []any:
		required = given
	}
	properties, _ := node["properties"].(map[string]any)
	if misplaced, ok := properties["required"].([]any); ok && len(misplaced) > 0 {
		required = append(required, misplaced...)
		delete(properties, "required")
	}
	for _, name := range slices.Sorted(maps.Keys(properties)) {
		if property, _ := properties[name].(map[string]any); property["required"] == true {
			required = append(required, name)
		}
	}
	seen := map[string]bool{}
	required = slices.DeleteFunc(required, func(item any) bool {
		name, ok := item.(string)
		repeated := seen[name]
		seen[name] = true
		return !ok || repeated
	})
	if delete(node, "required"); len(required) > 0 {
		node["required"] = required
	}
}

// mendNullable gives OpenAPI's nullable its meaning.
func mendNullable(node map[string]any) {
	if node["nullable"] != true && node["x-nullable"] != true {
		return
	}
	delete(node, "nullable")
	delete(node, "x-nullable")
	for keyword, null := range map[string]any{"type": "null", "enum": nil} {
		if list, ok := node[keyword].([]any); ok && !slices.Contains(list, null) {
			node[keyword] = append(list, null)
		}
	}
	rest := map[string]any{}
	for _, keyword := range []string{"$ref", "const", "allOf", "anyOf", "oneOf", "not"} {
		if value, ok := node[keyword]; ok {
			rest[keyword] = value
			delete(node, keyword)
		}
	}
	if len(rest) > 0 {
		node["anyOf"] = []any{rest, map[string]any{"type": "null"}}
	}
}
