package dataset

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/match"
)

const writesForm = `write [{"tool": "refund", "arguments": {"id": 7}}], or [] for none`

// readWrites reads a list of calls, or a cell's text that holds one. It is nil if the cell is blank.
func readWrites(cell json.RawMessage) ([]match.Call, error) {
	written := trim(jsonx.Text(cell))
	if written == "" || string(cell) == "null" {
		return nil, nil
	}
	nodes, failure := jsonx.Nodes([]byte(written))
	switch {
	case failure != nil:
		return nil, fmt.Errorf("in the writes, %w; %s", notJSON(failure), writesForm)
	case len(nodes) != 1 || !nodes[0].Is('[') || jsonx.Depth(nodes[0].Raw) > plait.MaxDepth:
		return nil, fmt.Errorf("the writes, %s, are not a list of calls; %s", quote(written), writesForm)
	}
	calls := []match.Call{}
	for i, node := range nodes[0].Children() {
		call, err := readWrite(node)
		if err != nil {
			return nil, fmt.Errorf("write %d %w; %s", i+1, err, writesForm)
		}
		calls = append(calls, call)
	}
	return calls, nil
}

// readWrite refuses a key that it does not know, as the arguments under it would go unchecked.
func readWrite(node jsonx.Node) (call match.Call, err error) {
	if !node.Is('{') {
		return call, errors.New("is not an object")
	}
	for _, field := range node.Children() {
		switch key := fold(field.Key); {
		case (key == "tool" || key == "toolname") && call.Tool == "" && field.Is('"'):
			call.Tool = trim(jsonx.Text(field.Raw))
		case key == "arguments" && call.Arguments == nil && field.Is('{'):
			call.Arguments = bytes.Clone(field.Raw)
		case key == "arguments" && call.Arguments == nil:
			err = cmp.Or(err, errors.New("has arguments that are not an object"))
		case key != "step": // as a result's simulated_writes have
			err = cmp.Or(err, fmt.Errorf("has the key %s, where it takes one tool's name and its arguments", quote(field.Key)))
		}
	}
	if err == nil && call.Tool == "" {
		err = errors.New("names no tool")
	}
	return call, err
}
