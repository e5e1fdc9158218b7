package openapi

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/url"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

// object is a part of a document. A field of the wrong type reads as absent, so
// that a flaw costs no more than what depends on it.
type object map[string]any

func asObject(value any) object {
	fields, _ := value.(map[string]any)
	return fields
}

func (o object) child(key string) object { return asObject(o[key]) }

func (o object) list(key string) []any {
	items, _ := o[key].([]any)
	return items
}

func (o object) text(key string) string {
	if number, ok := o[key].(json.Number); ok {
		return string(number)
	}
	s, _ := o[key].(string)
	return s
}

func (o object) flag(key string) bool { return o[key] == true || o[key] == "true" }

func (o object) keys() []string { return slices.Sorted(maps.Keys(o)) }

// document is an OpenAPI document. Its references lead nowhere but into itself.
type document struct {
	root object
	// targets and outputs remember what find and outputSchema have worked out.
	targets map[string]any
	outputs map[string]json.RawMessage
}

func parse(data []byte) (*document, error) {
	source := text.Decode(data)
	if line, err := text.Check(source); err != nil {
		return nil, fmt.Errorf("line %d: %w", line, err)
	}
	tree, err := jsonx.Decode([]byte(source))
	if err != nil {
		tree, err = decodeYAML(source)
	}
	if err != nil && strings.HasPrefix(strings.TrimSpace(source), "{") {
		if _, at := jsonx.Nodes([]byte(source)); at != nil {
			err = fmt.Errorf("line %d: not valid JSON: %w", at.Line, at)
		}
	}
	root := asObject(tree)
	switch version := root.text("openapi"); {
	case err != nil:
		return nil, err
	case root["swagger"] != nil:
		return nil, errors.New("this is Swagger 2.0, and Plait reads OpenAPI 3.0 and 3.1; convert it, as swagger2openapi does")
	case version != "3" && !strings.HasPrefix(version, "3."):
		return nil, errors.New("this is not an OpenAPI 3.0 or 3.1 document, which has a key such as openapi: 3.1.0")
	}
	return &document{root: root, targets: map[string]any{}, outputs: map[string]json.RawMessage{}}, nil
}

var pointerEscapes = strings.NewReplacer("~1", "/", "~0", "~")

// find returns what a $ref points at.
func (d *document) find(ref string) (any, error) {
	if target := d.targets[ref]; target != nil {
		return target, nil
	}
	pointer, local := strings.CutPrefix(ref, "#/")
	if !local && !strings.HasPrefix(ref, "#") {
		return nil, fmt.Errorf("its $ref %q is outside the document, which must be bundled into one file", ref)
	}
	if plain, err := url.PathUnescape(pointer); err == nil {
		pointer = plain
	}
	var target any = map[string]any(d.root)
	for key := range strings.SplitSeq(pointer, "/") {
		items, _ := target.([]any)
		if i, err := strconv.Atoi(key); err == nil && i >= 0 && i < len(items) {
			target = items[i]
		} else if target = asObject(target)[pointerEscapes.Replace(key)]; target == nil {
			return nil, fmt.Errorf("its $ref %q leads nowhere", ref)
		}
	}
	d.targets[ref] = target
	return target, nil
}

// follow resolves a path, operation, parameter, body or response. Keys beside a $ref win over its target's.
func (d *document) follow(value any) (object, error) {
	at := asObject(value)
	for hops := 0; at.text("$ref") != ""; hops++ {
		target, err := d.find(at.text("$ref"))
		if err != nil {
			return nil, err
		} else if hops > 20 {
			return nil, fmt.Errorf("its $ref %q leads in a circle", at.text("$ref"))
		}
		merged := object{}
		maps.Copy(merged, asObject(target))
		maps.Copy(merged, at)
		at, merged["$ref"] = merged, asObject(target)["$ref"]
	}
	return at, nil
}

// decodeYAML gives the tree that the same document would as JSON. The library's own
// would have dates, rounded numbers, and keys such as 200 that are not text.
func decodeYAML(source string) (tree any, _ error) {
	y := yamlTree{room: len(source) + 1_000_000}
	for decoder := yaml.NewDecoder(strings.NewReader(source)); y.err == nil; {
		var next yaml.Node
		if err := decoder.Decode(&next); errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("not valid YAML: %s; look for a tab, a no-break space, a missing quote or a Markdown fence", strings.TrimPrefix(err.Error(), "yaml: "))
		}
		if value := y.value(next.Content[0], 0); tree == nil {
			tree = value
		} else if value != nil {
			return nil, fmt.Errorf("line %d: a second YAML document starts here; keep one in each file", next.Line)
		}
	}
	return tree, y.err
}

type yamlTree struct {
	// room is how many more values aliases may expand to.
	room int
	err  error
}

func (y *yamlTree) value(n *yaml.Node, depth int) any {
	switch y.room--; {
	case y.err != nil:
	case y.room < 0 || depth > 1000:
		y.err = fmt.Errorf("line %d: its aliases expand too far; use $ref instead", n.Line)
	case n.Kind == yaml.AliasNode:
		return y.value(n.Alias, depth)
	case n.Kind == yaml.MappingNode:
		return y.mapping(n, depth+1)
	case n.Kind == yaml.SequenceNode:
		items := make([]any, len(n.Content))
		for i, item := range n.Content {
			items[i] = y.value(item, depth+1)
		}
		return items
	case n.Tag == "!!bool":
		return strings.EqualFold(n.Value, "true")
	case (n.Tag == "!!int" || n.Tag == "!!float") && json.Valid([]byte(n.Value)):
		return json.Number(n.Value)
	case n.Tag != "!!null":
		return n.Value
	}
	return nil
}

// mapping resolves merge keys: a block's own keys win, then the earlier merge.
func (y *yamlTree) mapping(n *yaml.Node, depth int) map[string]any {
	fields := make(map[string]any, len(n.Content)/2)
	var merges []any
	for pair := range slices.Chunk(n.Content, 2) {
		key, value := pair[0], y.value(pair[1], depth)
		if _, taken := fields[key.Value]; taken && y.err == nil {
			y.err = fmt.Errorf("line %d: the key %q is there twice; keep one", key.Line, key.Value)
		}
		if blocks, several := value.([]any); key.Tag != "!!merge" {
			fields[key.Value] = value
		} else if several {
			merges = append(merges, blocks...)
		} else {
			merges = append(merges, value)
		}
	}
	for _, block := range merges {
		for key, value := range asObject(block) {
			if _, taken := fields[key]; !taken {
				fields[key] = value
			}
		}
	}
	return fields
}
