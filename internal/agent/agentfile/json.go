package agentfile

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strconv"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
)

const jsonString = `"(?:[^"\\\n]|\\.)*"`

var (
	jsonComment   = regexp.MustCompile(jsonString + `|//[^\n]*|(?s:/\*.*?\*/)`)
	trailingComma = regexp.MustCompile(jsonString + `|,\s*[}\]]`)
	jsonNumber    = regexp.MustCompile(`^-?(0|[1-9]\d*)(\.\d+)?([eE][-+]?\d+)?$`)
	yamlDecimal   = regexp.MustCompile(`^(?:\+|(-))?0*(\d*)(?:\.(\d*))?([eE][-+]?\d+)?$`)
)

// plainJSON drops the comments and trailing commas that editors allow in their
// settings, and keeps the line numbers. It returns nil for what cannot be a
// JSON object.
func plainJSON(source string) []byte {
	if start := strings.TrimSpace(source); !strings.HasPrefix(start, "{") && !strings.HasPrefix(start, "/") {
		return nil
	}
	if json.Valid([]byte(source)) {
		return []byte(source)
	}
	source = jsonComment.ReplaceAllStringFunc(source, func(match string) string {
		if match[0] == '"' {
			return match
		}
		return " " + strings.Repeat("\n", strings.Count(match, "\n"))
	})
	return []byte(trailingComma.ReplaceAllStringFunc(source, func(match string) string { return strings.TrimPrefix(match, ",") }))
}

// fromJSON builds the tree of a value that does not nest too deep.
func fromJSON(from jsonx.Node) *node {
	n := &node{line: from.Line}
	switch from.Raw[0] {
	case '{':
		n.kind = kindMap
		for _, member := range from.Children() {
			n.entries = append(n.entries, entry{member.Key, member.KeyLine, fromJSON(member)})
		}
	case '[':
		n.kind = kindList
		for _, item := range from.Children() {
			n.items = append(n.items, fromJSON(item))
		}
	case '"':
		n.kind, n.text = kindText, jsonx.Text(from.Raw)
	case 't', 'f':
		n.kind, n.text = kindBool, string(from.Raw)
	case 'n':
		n.kind = kindNull
	default:
		n.kind, n.text = kindNumber, string(from.Raw)
	}
	return n
}

// appendJSON writes n with its keys in order and its numbers exact.
func (r *reader) appendJSON(out []byte, n *node, path string) []byte {
	switch n.kind {
	case kindText:
		return append(out, jsonx.Must(n.text)...)
	case kindBool:
		return append(out, strings.ToLower(n.text)...)
	case kindNumber:
		if number, ok := asJSONNumber(n.text); ok {
			return append(out, number...)
		}
		r.fail(n.line, "%s holds %s, which JSON has no number for", path, quote(n.text))
	case kindList:
		out = append(out, '[')
		for _, item := range n.items {
			out = append(r.appendJSON(out, item, path), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), ']')
	case kindMap:
		out = append(out, '{')
		for _, e := range r.distinct(n) {
			out = append(append(out, jsonx.Must(e.key)...), ':')
			out = append(r.appendJSON(out, e.value, path), ',')
		}
		return append(bytes.TrimSuffix(out, []byte(",")), '}')
	}
	return append(out, "null"...)
}

// asJSONNumber respells YAML's +1, .5, 1_000 and 0x1F. As in YAML 1.2, 010 is ten.
func asJSONNumber(written string) (string, bool) {
	if jsonNumber.MatchString(written) {
		return written, true
	}
	written = strings.ReplaceAll(written, "_", "")
	parts := yamlDecimal.FindStringSubmatch(written)
	if parts == nil || !strings.ContainsAny(written, "0123456789") {
		whole, err := strconv.ParseInt(written, 0, 64)
		return strconv.FormatInt(whole, 10), err == nil
	}
	sign, whole, fraction, exponent := parts[1], parts[2], parts[3], parts[4]
	if whole == "" {
		whole = "0"
	}
	if fraction != "" {
		fraction = "." + fraction
	}
	return sign + whole + fraction + exponent, true
}
