package mcptools

import (
	"encoding/base64"
	"encoding/json"
	"net/http"
	"slices"
	"strings"

	"golang.org/x/net/http/httpguts"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// mirror is an argument that a tool's schema marks with x-mcp-header.
type mirror struct {
	path   []string
	header string
}

type headerSchema struct {
	Header     string                  `json:"x-mcp-header"`
	Properties map[string]headerSchema `json:"properties"`
}

// mirrorHeaders repeats arguments in headers, for proxies. The stateless protocol
// refuses a call without them. The SDK would take them from a cache that it
// empties at each listing, and mend a miss by sending the call again.
func (s *session) mirrorHeaders(tool string, arguments json.RawMessage) http.Header {
	header := http.Header{}
	if mirrored := s.mirrored.Load(); mirrored != nil {
		for _, m := range (*mirrored)[tool] {
			if value, ok := scalarAt(arguments, m.path); ok {
				header.Set(m.header, headerValue(value))
			}
		}
	}
	return header
}

// learnMirrors notes which arguments the listed tools want in headers.
func (s *session) learnMirrors(tools []listedTool) {
	mirrored := map[string][]mirror{}
	for _, tool := range tools {
		var schema headerSchema
		_ = json.Unmarshal(tool.InputSchema, &schema) // Parts of another shape, such as true, mark nothing.
		mirrored[tool.Name] = schema.mirrors(nil)
	}
	s.mirrored.Store(&mirrored)
}

func (h headerSchema) mirrors(path []string) []mirror {
	var found []mirror
	if httpguts.ValidHeaderFieldName(h.Header) {
		found = append(found, mirror{path, "Mcp-Param-" + h.Header})
	}
	for name, property := range h.Properties {
		found = append(found, property.mirrors(append(slices.Clip(path), name))...)
	}
	return found
}

func scalarAt(value json.RawMessage, path []string) (string, bool) {
	for _, name := range path {
		var object map[string]json.RawMessage
		if json.Unmarshal(value, &object) != nil {
			return "", false
		}
		value = object[name]
	}
	if len(value) == 0 || value[0] == '{' || value[0] == '[' || string(value) == "null" {
		return "", false
	}
	return jsonx.Text(value), true
}

// headerValue wraps what a header cannot carry as it is.
func headerValue(value string) string {
	const prefix, suffix = "=?base64?", "?="
	if value == strings.TrimSpace(value) && !strings.HasPrefix(value, prefix) &&
		!strings.ContainsFunc(value, func(r rune) bool { return r < ' ' || r > '~' }) {
		return value
	}
	return prefix + base64.StdEncoding.EncodeToString([]byte(value)) + suffix
}
