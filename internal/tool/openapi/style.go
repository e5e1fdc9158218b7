package openapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/url"
	"strconv"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// encoding is how a value is spelt outside JSON, in OpenAPI's words.
type encoding struct {
	Style   string `json:"style"`
	Explode bool   `json:"explode,omitempty"`
}

// pair is a name, and a value that is escaped already.
type pair struct{ name, value string }

// escape leaves only the characters that mean nothing in any part of a URL.
func escape(s string) string { return strings.ReplaceAll(url.QueryEscape(s), "+", "%20") }

func isCompound(value jsonx.Node) bool { return value.Is('[') || value.Is('{') }

func isNull(value json.RawMessage) bool { return len(value) == 0 || string(value) == "null" }

// scalar is a value as text: a string's characters, nothing for null, and otherwise its JSON.
func scalar(value jsonx.Node) string {
	if isNull(value.Raw) {
		return ""
	}
	return jsonx.Text(value.Raw)
}

// joined puts a list's items, or an object's names and values, into one text. equals follows each name.
func joined(value jsonx.Node, separator, equals string, escape func(string) string) (string, error) {
	if !isCompound(value) {
		return escape(scalar(value)), nil
	}
	var items []string
	for _, child := range value.Children() {
		name, item := escape(child.Key), escape(scalar(child))
		if strings.Contains(name, separator) || strings.Contains(item, separator) || strings.Contains(name, equals) {
			return "", fmt.Errorf("has an item that would be read as two, %q", child.Key+scalar(child))
		}
		if value.Is('{') {
			item = name + equals + item
		}
		items = append(items, item)
	}
	return strings.Join(items, separator), nil
}

// inline spells a value for a path, header or cookie.
func (e encoding) inline(name string, value jsonx.Node, escape func(string) string) (string, error) {
	prefix, separator, equals := "", ",", ","
	switch {
	case e.Style == "label":
		prefix = "."
	case e.Style == "matrix" && e.Explode && value.Is('{'):
		prefix = ";"
	case e.Style == "matrix":
		prefix = ";" + escape(name) + "="
	}
	if e.Explode {
		if equals = "="; prefix != "" {
			separator = prefix
		}
	}
	text, err := joined(value, separator, equals, escape)
	if text == "" {
		return "", err
	}
	return prefix + text, err
}

var separators = map[string]string{"form": ",", "spaceDelimited": "%20", "pipeDelimited": "%7C"}

// pairs spells a value for a query or a form.
func (e encoding) pairs(name string, value jsonx.Node) (pairs []pair, err error) {
	switch {
	case e.Style == "deepObject":
		return bracketed(name, value)
	case !e.Explode || !isCompound(value):
		text, err := joined(value, separators[e.Style], separators[e.Style], escape)
		return []pair{{name, text}}, err
	}
	for _, child := range value.Children() {
		if value.Is('{') {
			name = child.Key
		}
		if value.Is('{') && child.Is('[') { // a list among an object's fields is repeated too
			items, _ := e.pairs(name, child)
			pairs = append(pairs, items...)
		} else if !isNull(child.Raw) {
			pairs = append(pairs, pair{name, escape(scalar(child))})
		}
	}
	return pairs, nil
}

// bracketed spells a value of any depth, as in items[0][price]=5&tags[]=a.
func bracketed(name string, value jsonx.Node) (pairs []pair, err error) {
	children := value.Children()
	if len(children) == 0 && isCompound(value) {
		return []pair{{name, ""}}, nil
	} else if len(children) == 0 {
		return []pair{{name, escape(scalar(value))}}, nil
	}
	for i, child := range children {
		if value.Is('{') && (child.Key == "" || strings.ContainsAny(child.Key, "[]")) {
			return nil, errors.New("has a field whose name is empty or holds a bracket")
		} else if value.Is('[') && isCompound(child) {
			child.Key = strconv.Itoa(i)
		}
		below, err := bracketed(name+"["+child.Key+"]", child)
		if err != nil {
			return nil, err
		}
		pairs = append(pairs, below...)
	}
	return pairs, nil
}

func encode(pairs []pair) string {
	encoded := make([]string, len(pairs))
	for i, p := range pairs {
		encoded[i] = escape(p.name) + "=" + p.value
	}
	return strings.Join(encoded, "&")
}
