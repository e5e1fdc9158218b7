package jsonx

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
)

// Node is a JSON value as it was written, and the line on which it starts.
type Node struct {
	Raw  json.RawMessage
	Line int
	// Key and KeyLine are set for a member of an object.
	Key     string
	KeyLine int
}

// LineError is a syntax error and its line.
type LineError struct {
	Line int
	error
}

// Nodes reads any number of values, however they are laid out in lines.
func Nodes(source []byte) ([]Node, *LineError) {
	var nodes []Node
	for r := newLineReader(source, 1); ; {
		node, err := r.value()
		if errors.Is(err, io.EOF) {
			return nodes, nil
		} else if err != nil {
			return nil, r.locate()
		}
		nodes = append(nodes, node)
	}
}

// Is reports whether the value starts with first, such as { or ".
func (n Node) Is(first byte) bool { return len(n.Raw) > 0 && n.Raw[0] == first }

// Children lists an array's or an object's values in order, repeated keys included.
func (n Node) Children() []Node {
	if !n.Is('[') && !n.Is('{') {
		return nil
	}
	r := newLineReader(n.Raw, n.Line)
	_, _ = r.Token() // n.Raw is valid, so nothing here fails
	var children []Node
	for r.More() {
		var key string
		var keyLine int
		if n.Is('{') {
			token, _ := r.Token()
			key, _ = token.(string)
			keyLine = r.lineAt(int(r.InputOffset()))
		}
		child, _ := r.value()
		child.Key, child.KeyLine = key, keyLine
		children = append(children, child)
	}
	return children
}

// lineReader has counted the lines of source up to counted.
type lineReader struct {
	*json.Decoder
	source        []byte
	line, counted int
}

func newLineReader(source []byte, line int) *lineReader {
	return &lineReader{Decoder: json.NewDecoder(bytes.NewReader(source)), source: source, line: line}
}

func (r *lineReader) lineAt(offset int) int {
	r.line += bytes.Count(r.source[r.counted:offset], []byte("\n"))
	r.counted = offset
	return r.line
}

// value shares the source's bytes, as a file may be large.
func (r *lineReader) value() (Node, error) {
	var raw json.RawMessage
	if err := r.Decode(&raw); err != nil {
		return Node{}, err
	}
	end := int(r.InputOffset())
	start := end - len(raw)
	return Node{Raw: r.source[start:end:end], Line: r.lineAt(start)}, nil
}

// locate reads the value that failed again, as a decoder's own error has no sure offset.
func (r *lineReader) locate() *LineError {
	offset := int(r.InputOffset())
	err := json.Unmarshal(r.source[offset:], new(json.RawMessage))
	if syntax, ok := errors.AsType[*json.SyntaxError](err); ok {
		offset += max(int(syntax.Offset)-1, 0)
	}
	return &LineError{r.lineAt(offset), err}
}
