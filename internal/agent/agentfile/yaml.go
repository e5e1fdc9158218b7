package agentfile

import (
	"errors"
	"fmt"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plait-run/plait"
)

// maxExpanded bounds a file's size once its aliases are written out, counting
// one byte for each value and those of its text.
const maxExpanded = 2 * plait.MaxTextBytes

func readYAML(source string) (*node, *problem) {
	decoder := yaml.NewDecoder(strings.NewReader(source))
	root := &node{kind: kindNull}
	y := yamlReader{}
	for {
		var document yaml.Node
		if err := decoder.Decode(&document); errors.Is(err, io.EOF) {
			return root, nil
		} else if err != nil {
			return nil, syntaxProblem(err, source)
		}
		switch next := y.value(document.Content[0], 0); {
		case y.failure != nil:
			return nil, y.failure
		case next.kind == kindNull: // a stray ---
		case root.kind != kindNull:
			return nil, &problem{document.Line, "a second YAML document starts here; keep one agent in each file"}
		default:
			root = next
		}
	}
}

type yamlReader struct {
	size    int
	failure *problem
}

func (y *yamlReader) value(from *yaml.Node, depth int) *node {
	n := &node{kind: kindNull, line: from.Line}
	switch y.size += 1 + len(from.Value); {
	case y.failure != nil:
	case depth > plait.MaxDepth:
		y.failure = tooDeep(from.Line)
	case y.size > maxExpanded:
		y.failure = &problem{from.Line, "aliases expand to more than 2 MiB; use fewer of them"}
	case from.Kind == yaml.AliasNode:
		return y.value(from.Alias, depth)
	case !strings.HasPrefix(from.Tag, "!!") || from.Tag == "!!binary":
		y.failure = &problem{from.Line, "YAML tags are not supported; quote a value that starts with !, and write a variable as ${NAME}"}
	case from.Kind == yaml.SequenceNode:
		n.kind = kindList
		for _, item := range from.Content {
			n.items = append(n.items, y.value(item, depth+1))
		}
	case from.Kind == yaml.MappingNode:
		n.kind, n.entries = kindMap, y.entries(from, depth+1)
	default:
		n.kind, n.text, n.bare = scalarKind(from.Tag), from.Value, from.Style == 0
	}
	return n
}

func scalarKind(tag string) kind {
	switch tag {
	case "!!null":
		return kindNull
	case "!!bool":
		return kindBool
	case "!!int", "!!float":
		return kindNumber
	}
	return kindText
}

// entries resolves merge keys: a block's own keys win, then the earlier merge.
func (y *yamlReader) entries(from *yaml.Node, depth int) []entry {
	var own, merged []entry
	taken := map[string]bool{}
	for pair := range slices.Chunk(from.Content, 2) {
		key, value := y.value(pair[0], depth), y.value(pair[1], depth)
		switch {
		case y.failure != nil:
			return nil
		case pair[0].Tag == "!!merge":
			merged = append(merged, y.merge(value)...)
		case key.kind == kindList || key.kind == kindMap:
			y.failure = &problem{key.line, "a key must be text; quote a value that starts with { or ["}
		case key.bare && strings.HasPrefix(key.text, "\u00a0"):
			y.failure = &problem{key.line, "this line is indented with a no-break space, as web pages do; use plain spaces"}
		default:
			own, taken[key.text] = append(own, entry{key.text, key.line, value}), true
		}
	}
	for _, e := range merged {
		if !taken[e.key] {
			own, taken[e.key] = append(own, e), true
		}
	}
	return own
}

func (y *yamlReader) merge(value *node) []entry {
	blocks := []*node{value}
	if value.kind == kindList {
		blocks = value.items
	}
	var merged []entry
	for _, block := range blocks {
		if block.kind != kindMap {
			y.failure = &problem{block.line, "<< must be followed by a block of keys, or an alias of one"}
		}
		merged = append(merged, block.entries...)
	}
	return merged
}

var (
	yamlError  = regexp.MustCompile(`(?s)^(?:yaml: )?(?:line (\d+): )?(.*)$`)
	anchorName = regexp.MustCompile(`anchor '.*`)
)

// syntaxHints give the usual cause behind the parser's own words.
var syntaxHints = []struct{ words, hint string }{
	{"mapping values are not allowed", "quote text that holds a colon, and check the indentation"},
	{"unknown anchor", `quote text that starts with *, such as the glob "*_file"`},
	{"alphabetic or numeric", `quote text that starts with * or &, such as the glob "*"`},
	{"cannot start any token", "indent with spaces, and quote text that starts with @, % or `"},
	{"tab character", "indent with spaces"},
	{"escape", "put a Windows path in single quotes, or double each backslash"},
	{"hexdecimal", "put a Windows path in single quotes, or double each backslash"},
	{"expected ','", `look for a missing comma or bracket, and quote "${VAR}" inside [ ] and { }`},
	{"expected key", "check the indentation and quotes"},
	{"expected ':'", "write each setting as key: value, and use | for text of several lines"},
	{"end of stream", "close the quote"},
}

func syntaxProblem(err error, source string) *problem {
	parts := yamlError.FindStringSubmatch(err.Error())
	reported, _ := strconv.Atoi(parts[1])
	line := failingLine(source, err, reported)
	if strings.HasPrefix(strings.Split(source, "\n")[line-1], "```") {
		return &problem{line, "not valid YAML: remove the Markdown fence"}
	}
	if before, _, found := strings.Cut(source, ":\u00a0"); found && strings.Count(before, "\n") < line {
		return &problem{strings.Count(before, "\n") + 1, "not valid YAML: a no-break space follows the colon; use a plain space"}
	}
	// The name could be a password that starts with *.
	message := "not valid YAML: " + anchorName.ReplaceAllString(parts[2], "anchor")
	for _, known := range syntaxHints {
		if strings.Contains(parts[2], known.words) {
			message = fmt.Sprintf("%s; %s", message, known.hint)
			break
		}
	}
	return &problem{line, message}
}

// failingLine finds the first line up to which the source fails as the whole
// does. The library names the start of the enclosing block, or no line at all.
func failingLine(source string, whole error, reported int) int {
	lines := strings.SplitAfter(strings.TrimSuffix(source, "\n"), "\n")
	low, high := min(max(reported, 1), len(lines)), len(lines)
	for low < high {
		middle := (low + high) / 2
		// The ending keeps a bracket that is merely cut short from failing alike.
		if err := firstError(strings.Join(lines[:middle], "") + "\n, @"); err != nil && err.Error() == whole.Error() {
			high = middle
		} else {
			low = middle + 1
		}
	}
	return low
}

func firstError(source string) error {
	decoder := yaml.NewDecoder(strings.NewReader(source))
	for {
		if err := decoder.Decode(new(yaml.Node)); err != nil {
			return err
		}
	}
}
