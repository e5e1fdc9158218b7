package dataset

import (
	"encoding/json"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

func readJSON(source, extension string, options Options) (*sheet, *Problem) {
	rows, failure := jsonx.Nodes([]byte(source))
	var problem *Problem
	switch {
	case failure != nil && isLines(source, extension):
		rows = splitLines(source)
	case failure != nil:
		problem = problemAt(failure.Line, "%v", notJSON(failure))
	case len(rows) == 1:
		rows, problem = unwrap(rows[0], options)
	}
	if problem != nil {
		return nil, problem
	}
	return readObjects(rows, options)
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

// splitLines takes each line as a row, whether or not it is JSON.
func splitLines(source string) []jsonx.Node {
	var rows []jsonx.Node
	number := 0
	for line := range strings.Lines(source) {
		number++
		if line = trim(line); line != "" {
			rows = append(rows, jsonx.Node{Raw: []byte(line), Line: number})
		}
	}
	return rows
}

// unwrap finds the rows in a lone value: an array, an object that holds one, or a single row.
func unwrap(root jsonx.Node, options Options) ([]jsonx.Node, *Problem) {
	if root.Is('[') {
		return root.Children(), nil
	}
	if jsonx.Depth(root.Raw) > plait.MaxDepth {
		return nil, problemAt(root.Line, "values nest more than %d deep; give an array of questions", plait.MaxDepth)
	}
	question, answer, _, writes := options.roles()
	if hasKey(root, question) && (hasKey(root, answer) || hasKey(root, writes)) {
		return []jsonx.Node{root}, nil
	}
	lists := listsIn(root)
	asking := slices.DeleteFunc(slices.Clone(lists), func(list jsonx.Node) bool {
		return !slices.ContainsFunc(list.Children(), func(row jsonx.Node) bool { return hasKey(row, question) })
	})
	switch {
	case len(asking) > 1:
		return nil, problemAt(asking[1].Line, "both %s and %s hold questions; save one of the arrays as a file of its own", quote(asking[0].Key), quote(asking[1].Key))
	case len(asking) == 1:
		return asking[0].Children(), nil
	case len(lists) > 0:
		return lists[0].Children(), nil
	}
	return nil, problemAt(root.Line, `there is no array of questions; write [{"question": "...", "answer": "..."}], or name other keys with --question-column and --answer-column`)
}

func hasKey(n jsonx.Node, r role) bool {
	return n.Is('{') && slices.ContainsFunc(n.Children(), func(child jsonx.Node) bool { return r.fits(child.Key) })
}

// listsIn finds the arrays of objects in an object and in the objects inside it.
func listsIn(n jsonx.Node) []jsonx.Node {
	if !n.Is('{') {
		return nil
	}
	var lists []jsonx.Node
	for _, child := range n.Children() {
		if child.Is('[') && slices.ContainsFunc(child.Children(), func(row jsonx.Node) bool { return row.Is('{') }) {
			lists = append(lists, child)
		}
		lists = append(lists, listsIn(child)...)
	}
	return lists
}
