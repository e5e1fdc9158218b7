package screen

import (
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/lang/schema"
)

// Shapes is the part of an agent file that says what its tools return.
type Shapes struct {
	Tools map[string]plait.ToolSettings `json:"tools"`
}

// ShapesOf infers that from the runs' results. What a model or a person answered has no shape to learn.
func ShapesOf(runs []plait.Result) Shapes {
	results := map[string][]any{}
	for _, run := range runs {
		for _, task := range run.Tasks {
			output, err := jsonx.Decode(task.Output)
			if err != nil || task.ToolName == "llm" || task.ToolName == "ask_user" {
				continue
			}
			if elements, _ := output.([]any); task.Loop != nil {
				results[task.ToolName] = append(results[task.ToolName], slices.DeleteFunc(elements, func(e any) bool { return e == nil })...)
			} else {
				results[task.ToolName] = append(results[task.ToolName], output)
			}
		}
	}
	shapes := Shapes{Tools: map[string]plait.ToolSettings{}}
	for name, values := range results {
		if len(values) > 0 {
			shapes.Tools[name] = plait.ToolSettings{Returns: schema.Infer(values...)}
		}
	}
	return shapes
}

// Write prints the shapes as YAML, a line for each tool.
func (s Shapes) Write(w io.Writer) {
	var out strings.Builder
	out.WriteString("tools:\n")
	for _, name := range slices.Sorted(maps.Keys(s.Tools)) {
		fmt.Fprintf(&out, "  %s: {returns: %s}\n", jsonx.Must(name), spaced(s.Tools[name].Returns))
	}
	_, _ = io.WriteString(w, text.Safe(out.String()))
}

// spaced is JSON on one line, with room to read.
func spaced(data json.RawMessage) string {
	indented, _ := json.MarshalIndent(data, "", "") // it is valid
	return strings.NewReplacer(",\n", ", ", "\n", "").Replace(string(jsonx.Unescape(indented)))
}
