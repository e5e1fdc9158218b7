package dataset

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

// node is a JSON value, with its key if it is in an object.
type node struct {
	key  string
	raw  json.RawMessage
	line int
	// err is set for a line of JSON Lines that does not parse.
	err error
}

func (n node) is(opener byte) bool { return n.err == nil && n.raw[0] == opener }

// children lists an array's or an object's values in order, repeated keys included.
func (n node) children() []node {
	decoder := json.NewDecoder(strings.NewReader(string(n.raw)))
	_, _ = decoder.Token() // n.raw is valid, so nothing here fails
	var nodes []node
	for line, counted := n.line, 0; decoder.More(); {
		var child node
		if n.is('{') {
			key, _ := decoder.Token()
			child.key, _ = key.(string)
		}
		_ = decoder.Decode(&child.raw)
		start := int(decoder.InputOffset()) - len(child.raw)
		line += strings.Count(string(n.raw[counted:start]), "\n")
		child.line, counted = line, start
		nodes = append(nodes, child)
	}
	return nodes
}

func readJSON(source, extension string, options Options) (*sheet, *Problem) {
	nodes, problem := readValues(source)
	switch {
	case problem != nil && isLines(source, extension):
		nodes, problem = readLines(source), nil
	case problem == nil && len(nodes) == 1:
		nodes, problem = unwrap(nodes[0], options)
	}
	if problem != nil {
		return nil, problem
	}
	return readObjects(nodes, options)
}

// readValues reads any number of values, however they are laid out in lines.
func readValues(source string) ([]node, *Problem) {
	decoder := json.NewDecoder(strings.NewReader(source))
	var nodes []node
	for line, counted := 1, 0; ; {
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return nodes, nil
		} else if err != nil {
			return nil, syntaxProblem(source, int(decoder.InputOffset()))
		}
		start := int(decoder.InputOffset()) - len(raw)
		line += strings.Count(source[counted:start], "\n")
		nodes, counted = append(nodes, node{raw: raw, line: line}), start
	}
}

// syntaxProblem locates the error in the value that starts at offset.
func syntaxProblem(source string, offset int) *Problem {
	err := json.Unmarshal([]byte(source[offset:]), new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset += max(int(syntax.Offset)-1, 0)
	}
	return problemAt(lineAt(source, offset), "%v", notJSON(err))
}

func notJSON(err error) error {
	if strings.Contains(err.Error(), "unexpected end") {
		return errors.New("the JSON is cut short; close it, or save the file again")
	}
	return fmt.Errorf("this is not JSON (%w); JSON has double quotes, and no comments or trailing commas", err)
}

// isLines tells JSON Lines with a broken line from one broken document.
func isLines(source, extension string) bool {
	first := strings.TrimSpace(firstLine(strings.TrimSpace(source)))
	if first == "[" || first == "{" {
		return false
	}
	return extension == ".jsonl" || extension == ".ndjson" || strings.HasPrefix(first, "{") && json.Valid([]byte(first))
}

func readLines(source string) []node {
	var nodes []node
	for i, line := range strings.Split(source, "\n") {
		if line = trim(line); line != "" {
			n := node{line: i + 1}
			if err := json.Unmarshal([]byte(line), &n.raw); err != nil {
				n.err = notJSON(err)
			}
			nodes = append(nodes, n)
		}
	}
	return nodes
}

// unwrap finds the rows in a lone value: an array, an object that holds one, or a single row.
func unwrap(root node, options Options) ([]node, *Problem) {
	if root.is('[') {
		return root.children(), nil
	}
	if jsonx.Depth(root.raw) > plait.MaxDepth {
		return nil, problemAt(root.line, "values nest more than %d deep; give an array of questions", plait.MaxDepth)
	}
	question, answer, _ := options.roles()
	if hasKey(root, question) && hasKey(root, answer) {
		return []node{root}, nil
	}
	lists := listsIn(root)
	asking := slices.DeleteFunc(slices.Clone(lists), func(list node) bool {
		return !slices.ContainsFunc(list.children(), func(row node) bool { return hasKey(row, question) })
	})
	switch {
	case len(asking) > 1:
		return nil, problemAt(asking[1].line, "both %s and %s hold questions; save one of the arrays as a file of its own", quote(asking[0].key), quote(asking[1].key))
	case len(asking) == 1:
		return asking[0].children(), nil
	case len(lists) > 0:
		return lists[0].children(), nil
	}
	return nil, problemAt(root.line, `there is no array of questions; write [{"question": "...", "answer": "..."}], or name other keys with --question-column and --answer-column`)
}

func hasKey(n node, r role) bool {
	return n.is('{') && slices.ContainsFunc(n.children(), func(child node) bool { return r.fits(child.key) })
}

// listsIn finds the arrays of objects in an object and in the objects inside it.
func listsIn(n node) []node {
	if !n.is('{') {
		return nil
	}
	var lists []node
	for _, child := range n.children() {
		if child.is('[') && slices.ContainsFunc(child.children(), func(row node) bool { return row.is('{') }) {
			lists = append(lists, child)
		}
		lists = append(lists, listsIn(child)...)
	}
	return lists
}
