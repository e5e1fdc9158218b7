// Package jsonx handles JSON without changing it: numbers stay exact and text
// is not escaped for HTML.
package jsonx

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"errors"
	"io"
	"unicode/utf8"
)

// Decode parses one JSON value. Numbers are json.Number, since ids overflow a float.
func Decode(data []byte) (any, error) {
	var value any
	err := decode(data, &value, false)
	return value, err
}

// Lenient decodes one JSON value into target and passes over unknown fields.
func Lenient(data []byte, target any) error { return decode(data, target, false) }

// Strict decodes one JSON value into target and refuses unknown fields.
func Strict(data []byte, target any) error { return decode(data, target, true) }

func decode(data []byte, target any, strict bool) error {
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	if strict {
		decoder.DisallowUnknownFields()
	}
	if err := decoder.Decode(target); err != nil {
		return explain(err, target)
	}
	if _, err := decoder.Token(); !errors.Is(err, io.EOF) {
		return errors.New("unexpected text after the JSON value")
	}
	return nil
}

// Marshal encodes compactly, with no HTML escaping.
func Marshal(value any) (json.RawMessage, error) {
	var out bytes.Buffer
	encoder := json.NewEncoder(&out)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(value); err != nil {
		return nil, err
	}
	return bytes.TrimSuffix(out.Bytes(), []byte("\n")), nil
}

// Must is Marshal for values whose types always encode.
func Must(value any) json.RawMessage {
	data, err := Marshal(value)
	if err != nil {
		panic(err)
	}
	return data
}

// Canonical encodes with sorted keys, no spaces and only the escapes that JSON
// requires, so that other languages can produce the same bytes.
func Canonical(value any) (json.RawMessage, error) {
	data, err := Marshal(value)
	if err != nil {
		return nil, err
	}
	tree, err := Decode(data)
	if err != nil {
		return nil, err
	}
	return Unescape(Must(tree)), nil
}

// optional holds the escapes that encoding/json adds to JSON passing through it.
var optional = map[string]string{`\u003c`: "<", `\u003e`: ">", `\u0026`: "&", `\u2028`: "\u2028", `\u2029`: "\u2029"}

// Unescape undoes the optional escapes, so that a value has the same bytes
// whether or not it has been through Temporal's converter.
func Unescape(data []byte) []byte {
	const width = len(`\u003c`)
	if !bytes.Contains(data, []byte(`\u`)) {
		return data
	}
	out := make([]byte, 0, len(data))
	for i := 0; i < len(data); i++ {
		if data[i] != '\\' || i+1 == len(data) {
			out = append(out, data[i])
		} else if plain, ok := optional[string(data[i:min(i+width, len(data))])]; ok {
			out, i = append(out, plain...), i+width-1
		} else {
			out, i = append(out, data[i], data[i+1]), i+1
		}
	}
	return out
}

// Normal checks that data is JSON and returns it compact, with only the escapes
// that JSON requires and as valid UTF-8, with keys in their order.
func Normal(data []byte) (json.RawMessage, error) {
	var out bytes.Buffer
	if err := json.Compact(&out, data); err != nil {
		return nil, err
	}
	normal := respell(out.Bytes())
	if !utf8.Valid(normal) {
		normal = bytes.ToValidUTF8(normal, []byte("\uFFFD"))
	}
	return normal, nil
}

// respell writes each string of valid JSON the same way whatever wrote it, as
// some encoders escape every slash, or all that is not ASCII.
func respell(data []byte) []byte {
	if !bytes.Contains(data, []byte(`\u`)) && !bytes.Contains(data, []byte(`\/`)) {
		return data
	}
	out := make([]byte, 0, len(data))
	for {
		start := bytes.IndexByte(data, '"')
		if start < 0 {
			return append(out, data...)
		}
		end, escaped := start+1, false
		for ; data[end] != '"'; end++ {
			if data[end] == '\\' {
				end, escaped = end+1, true
			}
		}
		literal := data[start : end+1]
		if escaped {
			literal = Unescape(Must(Text(literal)))
		}
		out, data = append(append(out, data[:start]...), literal...), data[end+1:]
	}
}

// Text is a string's own characters, and any other value's JSON.
func Text(data json.RawMessage) string {
	var text string
	if len(data) > 0 && data[0] == '"' && json.Unmarshal(data, &text) == nil {
		return text
	}
	return string(data)
}

// Depth is how deeply valid JSON nests. A scalar has depth 0.
func Depth(data []byte) int {
	depth, deepest, quoted := 0, 0, false
	for i := 0; i < len(data); i++ {
		switch c := data[i]; {
		case quoted && c == '\\':
			i++
		case c == '"':
			quoted = !quoted
		case !quoted && (c == '[' || c == '{'):
			depth++
			deepest = max(deepest, depth)
		case !quoted && (c == ']' || c == '}'):
			depth--
		}
	}
	return deepest
}

// SHA256 is the hash of data in hex.
func SHA256[T ~string | ~[]byte](data T) string {
	sum := sha256.Sum256([]byte(data))
	return hex.EncodeToString(sum[:])
}
