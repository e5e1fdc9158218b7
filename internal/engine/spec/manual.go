package spec

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/memo"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/lang/schema"
)

// The most that the planner is shown of a tool's description, and of a source's instructions.
const (
	descriptionBytes = 2000
	guideBytes       = 4000
)

// manual describes a tool to the planner, and says what it had to leave out.
func manual(tool Tool, input *schema.Schema, returns json.RawMessage) (entry string, cuts []string) {
	var out strings.Builder
	params := input.Describe(tool.Params)
	fmt.Fprintf(&out, "%s(%s)", tool.Name, params.Signature)
	if shape, err := shapeOf(returns); err != nil {
		cuts = append(cuts, fmt.Sprintf("the shape of its result (%v)", err))
	} else if len(returns) > 0 {
		if out.WriteString(" -> " + shape.text); shape.cut {
			cuts = append(cuts, "all of the shape of its result")
		}
	}
	if tool.Policy.Effect != plait.EffectRead {
		out.WriteString("  [changes things]")
	}
	description := text.Line(tool.Description, descriptionBytes)
	if description != text.Line(tool.Description, plait.MaxResultBytes) {
		cuts = append(cuts, fmt.Sprintf("the end of its description (the limit is %d bytes)", descriptionBytes))
	}
	for _, line := range append([]string{description}, params.Notes...) {
		if line != "" {
			out.WriteString("\n  " + line)
		}
	}
	return out.String(), append(cuts, params.Cut...)
}

type resultShape struct {
	text string
	cut  bool
}

// shapes spares the many tools of an API that return the same thing from each compiling it.
var shapes = memo.New[resultShape](4 << 20)

func shapeOf(returns json.RawMessage) (resultShape, error) {
	return shapes.Get(string(returns), len(returns), func() (shape resultShape, err error) {
		output, err := schema.Compile(returns)
		if err == nil {
			shape.text, shape.cut = output.Returns()
		}
		return shape, err
	})
}

// Guide is a server's own advice on using its tools. It is data, as a tool's description is.
type Guide struct {
	Server string `json:"server"`
	Text   string `json:"text"`
	// Cut means that Text is only the start. It is not stored.
	Cut bool `json:"-"`
}

// Guides bounds the servers' instructions, and drops those of a server that has no tool here.
func Guides(instructions map[string]string, tools []Tool) (guides []Guide) {
	for _, server := range sortedKeys(instructions) {
		whole := text.Safe(strings.TrimSpace(instructions[server]))
		if whole != "" && slices.ContainsFunc(tools, func(t Tool) bool { return t.Server == server }) {
			guides = append(guides, Guide{Server: server, Text: text.Clip(whole, guideBytes), Cut: len(whole) > guideBytes})
		}
	}
	return guides
}

// Cuts says what the planner is not shown. Only an agent that has just been built knows.
func (a *Agent) Cuts() (cuts []string) {
	for _, tool := range a.Tools {
		if len(tool.Cuts) > 0 {
			cuts = append(cuts, fmt.Sprintf("tool %s: the planner does not see %s", tool.Name, strings.Join(tool.Cuts, "; ")))
		}
	}
	cuts = few(cuts, "the planner does not see all of %d more tools")
	for _, guide := range a.Guides {
		if guide.Cut {
			cuts = append(cuts, fmt.Sprintf("server %s: the planner does not see the end of its instructions (the limit is %d bytes)", guide.Server, guideBytes))
		}
	}
	return cuts
}
