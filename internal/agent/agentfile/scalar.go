package agentfile

import (
	"encoding/json"
	"fmt"
	"math"
	"net/url"
	"path"
	"regexp"
	"strconv"
	"strings"
	"time"

	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/lang/schema"
)

var anyText = shape[string]{jsonSchema{Type: types{"string"}}, func(r *reader, n *node, path string) string {
	if !r.expect(n, path, kindText, "text") {
		return ""
	}
	return n.text
}}

// word is text as a process gets it, so numbers and booleans stay as written.
var word = shape[string]{jsonSchema{Type: types{"string", "number", "boolean"}}, func(r *reader, n *node, path string) string {
	if n.kind == kindNumber || n.kind == kindBool {
		return n.text
	}
	return anyText.read(r, n, path)
}}

// matching is text that fits a pattern. A %s in the complaint shows the text.
func matching(pattern, complaint string) shape[string] {
	compiled := regexp.MustCompile(pattern)
	return refined(anyText, func(value string) string {
		if compiled.MatchString(value) {
			return ""
		}
		return strings.Replace(complaint, "%s", quote(value), 1)
	}, func(s *jsonSchema) { s.Pattern = pattern })
}

var someText = matching(`\S`, "must not be empty")

var glob = refined(someText, func(pattern string) string {
	if _, err := path.Match(pattern, ""); err != nil || strings.ContainsAny(pattern, "{}") {
		return fmt.Sprintf("is a bad glob, %s; use *, ? and closed [classes]", quote(pattern))
	}
	return ""
}, nil)

// expandable may hold variables. check, if any, judges the expanded value.
func expandable(s shape[string], check func(string) string) shape[string] {
	return then(s, func(r *reader, n *node, path, value string) string {
		if check != nil || strings.Contains(value, "$") {
			r.templates = append(r.templates, template{n.line, path, value, check})
		}
		return value
	})
}

var httpURL = func() shape[string] {
	s := expandable(anyText, func(expanded string) string {
		u, err := url.Parse(expanded)
		if err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" {
			return "must be a URL that starts with http:// or https:// and names a host"
		}
		return ""
	})
	s.schema.Pattern = `^([Hh][Tt][Tt][Pp][Ss]?://[^/]|.*\$)`
	return s
}()

// keyVariable never shows what it refuses, which is often the key itself.
var keyVariable = refined(anyText, func(name string) string {
	if secret.IsName(name) && secret.Mask("", name) == name {
		return ""
	}
	return "must be the name of the variable that holds the key, such as MY_API_KEY: not the key, and with no $"
}, func(s *jsonSchema) { s.Pattern = `^[A-Za-z_][A-Za-z0-9_]*$` })

var boolean = shape[bool]{jsonSchema{Type: types{"boolean"}}, func(r *reader, n *node, path string) bool {
	if n.kind == kindBool || n.bare {
		switch strings.ToLower(n.text) {
		case "true", "yes", "on":
			return true
		case "false", "no", "off":
			return false
		}
	}
	r.expect(n, path, kindBool, string(kindBool))
	return false
}}

// numberOf is NaN for YAML's infinities and the like, which so fail every range.
func numberOf(n *node) float64 {
	spelled, ok := asJSONNumber(n.text)
	value, err := strconv.ParseFloat(spelled, 64)
	if !ok || err != nil {
		return math.NaN()
	}
	return value
}

// unbounded is the most that any count may be: far beyond use, and safe as
// seconds in a Duration and as an int anywhere.
const unbounded = math.MaxInt32

func integer(least, most int) shape[int] {
	want := fmt.Sprintf("a whole number from %d to %d", least, most)
	low, high := float64(least), float64(most)
	return shape[int]{jsonSchema{Type: types{"integer"}, Minimum: &low, Maximum: &high}, func(r *reader, n *node, path string) int {
		if !r.expect(n, path, kindNumber, "a whole number") {
			return 0
		}
		value := numberOf(n)
		if value != math.Trunc(value) || value < low || value > high {
			r.fail(n.line, "%s must be %s, not %s", path, want, n.text)
			return 0
		}
		return int(value)
	}}
}

func number(low, high float64) shape[float64] {
	return shape[float64]{jsonSchema{Type: types{"number"}, Minimum: &low, Maximum: &high}, func(r *reader, n *node, path string) float64 {
		if !r.expect(n, path, kindNumber, "a number") {
			return 0
		}
		if value := numberOf(n); low <= value && value <= high {
			return value
		}
		r.fail(n.line, "%s must be from %g to %g, not %s", path, low, high, n.text)
		return 0
	}}
}

const durationPattern = `(([0-9]+(\.[0-9]*)?|\.[0-9]+)(ns|us|µs|ms|s|m|h))+$`

var anyDuration = shape[time.Duration]{jsonSchema{Type: types{"string"}, Pattern: "^" + durationPattern}, readDuration}

func readDuration(r *reader, n *node, path string) time.Duration {
	written := n.text
	if n.kind == kindNumber && r.fromCode {
		written += "ns"
	} else if n.kind != kindNumber && !r.expect(n, path, kindText, "a duration such as 60s") {
		return 0
	}
	value, err := time.ParseDuration(written)
	switch {
	case strings.HasPrefix(written, "-"):
		r.fail(n.line, "%s must not be negative", path)
	case jsonNumber.MatchString(written):
		r.fail(n.line, "%s needs a unit; write %ss for seconds, or use ms, m or h", path, written)
	case err != nil:
		r.fail(n.line, "%s must be a duration such as 500ms, 60s, 10m or 1h30m, not %s", path, quote(written))
	}
	return value
}

// duration refuses zero, which would silently mean the default.
var duration = refined(anyDuration, func(value time.Duration) string {
	if value == 0 {
		return "must be more than zero; leave it out for the default"
	}
	return ""
}, func(s *jsonSchema) { s.Not = &jsonSchema{Type: types{"string"}, Pattern: `^[^1-9]*$`} })

// backoff reads zero as the shortest wait, since a zero field means the default.
var backoff = then(anyDuration, func(_ *reader, _ *node, _ string, value time.Duration) time.Duration {
	return max(value, time.Millisecond)
})

var resultShape = refined(
	shape[json.RawMessage]{jsonSchema{}, func(r *reader, n *node, path string) json.RawMessage { return r.appendJSON(nil, n, path) }},
	func(raw json.RawMessage) string {
		if _, err := schema.OfResult(raw); err != nil {
			return "reads as a JSON Schema, but is not a usable one: " + err.Error()
		}
		return ""
	}, nil)

var embeddedSchema = refined(
	shape[json.RawMessage]{jsonSchema{Type: types{"object"}}, func(r *reader, n *node, path string) json.RawMessage {
		if !r.expect(n, path, kindMap, "a JSON Schema such as {type: object}") {
			return nil
		}
		return r.appendJSON(nil, n, path)
	}},
	func(raw json.RawMessage) string {
		if _, err := schema.CompileAsWritten(raw); err != nil { // its author can mend it
			return "is not a usable JSON Schema: " + err.Error()
		}
		return ""
	}, nil)
