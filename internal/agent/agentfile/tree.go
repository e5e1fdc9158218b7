package agentfile

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/plait-run/plait"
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
	decoded, failure := decodeText(source)
	if failure != nil {
		return nil, failure
	}
	// JSON is nearly YAML, but the YAML library refuses some of its escapes and tabs.
	if plain := plainJSON(decoded); json.Valid(plain) {
		return readJSON(plain)
	}
	return readYAML(decoded)
}

var newlines = strings.NewReplacer("\r\n", "\n", "\r", "\n")

// decodeText takes UTF-8, or UTF-16 as Windows tools write it.
func decodeText(source []byte) (string, *problem) {
	var unmarked transform.Transformer = transform.Nop
	switch {
	case len(source) < 2:
	case source[1] == 0:
		unmarked = unicode.UTF16(unicode.LittleEndian, unicode.IgnoreBOM).NewDecoder()
	case source[0] == 0:
		unmarked = unicode.UTF16(unicode.BigEndian, unicode.IgnoreBOM).NewDecoder()
	}
	data, _, err := transform.Bytes(unicode.BOMOverride(unmarked), bytes.TrimPrefix(source, []byte("\ufeff")))
	if err != nil {
		return "", &problem{0, "not readable as text; save the file as UTF-8"}
	}
	decoded := newlines.Replace(string(data))
	number := 0
	for line := range strings.Lines(decoded) {
		number++
		if !utf8.ValidString(line) {
			return "", &problem{number, "this line is not UTF-8; save the file as UTF-8"}
		}
		if at := strings.IndexFunc(line, func(c rune) bool { return c < ' ' && c != '\t' && c != '\n' }); at >= 0 {
			return "", &problem{number, fmt.Sprintf("this line holds the control character %U; remove it, and save the file as UTF-8", line[at])}
		}
	}
	return decoded, nil
}

func tooDeep(line int) *problem {
	return &problem{line, fmt.Sprintf("values nest more than %d deep", plait.MaxDepth)}
}
