package screen_test

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/screen"
)

func TestShapesMergeRunsAndShowNoValue(t *testing.T) {
	var out strings.Builder
	screen.ShapesOf([]plait.Result{
		{Tasks: []plait.Task{
			{ToolName: "order", Output: json.RawMessage(`[{"city": "Oslo", "a\u001b": 1}, null]`), Loop: &plait.Loop{}},
			{ToolName: "stock", Output: json.RawMessage(`[null]`), Loop: &plait.Loop{}},
			{ToolName: "llm", Output: json.RawMessage(`"text"`)},
			{ToolName: "broken", State: plait.TaskFailed},
		}},
		{Tasks: []plait.Task{{ToolName: "order", Output: json.RawMessage(`"{\"city\": \"Bern\"}"`)}}},
	}).Write(&out)
	require.Equal(t, `tools:
  "order": {returns: {"type": "object", "properties": {"a\u001b": {"type": "number"}, "city": {"type": "string"}}, "required": ["city"]}}
`, out.String())
}
