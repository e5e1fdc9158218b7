package agentfile

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

// kind is a node's type, worded for messages.
type kind string

const (
	kindNull   kind = "empty"
	kindText   kind = "text"
	kindNumber kind = "a number"
	kindBool   kind = "true or false"
	kindList   kind = "a list"
	kindMap    kind = "a block of keys"
)

// node is a value and its line, the same for YAML and JSON, with aliases and
// merges resolved.
type node struct {
	kind    kind
	line    int
	text    string // a scalar as written, without its quotes
	bare    bool   // a YAML scalar with no quotes
	items   []*node
	entries []entry
}

type entry struct {
	key   string
	line  int
	value *node
}

// get returns the value of a key, or nil when it is absent or null.
func (n *node) get(key string) *node {
	for _, e := range n.entries {
		if e.key == key && e.value.kind != kindNull {
			return e.value
		}
	}
	return nil
}

// present returns those of keys that have a value.
func (n *node) present(keys ...string) []string {
	return slices.DeleteFunc(slices.Clone(keys), func(key string) bool { return n.get(key) == nil })
}

func readTree(source []byte) (*node, *problem) {
	if len(source) > plait.MaxTextBytes {
		return nil, &problem{0, "larger than the limit of 1 MiB; shorten the instructions or examples"}
	}
	decoded := decodeText(source)
	if failure := checkText(decoded); failure != nil {
		return nil, failure
	}
	// JSON is nearly YAML, but the YAML library refuses some of its escapes and tabs.
	values, _ := jsonx.Nodes(plainJSON(decoded))
	switch {
	case len(values) != 1:
		return readYAML(decoded)
	case jsonx.Depth(values[0].Raw) > plait.MaxDepth:
		return nil, tooDeep(0)
	}
	return fromJSON(values[0]), nil
}

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

func decodeText(source []byte) string { return newlines.Replace(text.Decode(source)) }

func checkText(decoded string) *problem {
	if line, err := text.Check(decoded); err != nil {
		return &problem{line, err.Error()}
	}
	if at := strings.IndexFunc(decoded, func(c rune) bool { return c < ' ' && c != '\t' && c != '\n' }); at >= 0 {
		return &problem{1 + strings.Count(decoded[:at], "\n"), fmt.Sprintf("this line holds the control character %U; remove it", decoded[at])}
	}
	return nil
}

func tooDeep(line int) *problem {
	return &problem{line, fmt.Sprintf("values nest more than %d deep", plait.MaxDepth)}
}
