package workflows

import (
	"fmt"
	"strings"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
)

// shownTasks keeps the details within Temporal's 20,000 bytes.
const shownTasks = 40

// describe shows the plan and its tasks' states in the Web UI. The UI renders
// Markdown, so all text from people and models goes in indented code blocks.
func (v *view) describe(ctx workflow.Context) {
	var out strings.Builder
	block := func(title, body string) { fmt.Fprintf(&out, "**%s**\n\n    %s\n\n", title, body) }
	if v.Run.Simulate {
		out.WriteString("**Simulated: no write is sent.**\n\n")
	}
	if v.admitted {
		block("Request", text.Line(v.Admission.Question, 300))
	}
	if tasks := v.tasks.Graph.Tasks; len(tasks) > 0 {
		out.WriteString("**Plan**\n\n")
		if hidden := len(tasks) - shownTasks; hidden > 0 {
			fmt.Fprintf(&out, "    … %d earlier steps\n", hidden)
			tasks = tasks[hidden:]
		}
		for _, node := range tasks {
			fmt.Fprintf(&out, "    %-9s  %s\n", node.State, v.tasks.ByID[node.ID].label())
		}
		out.WriteString("\n")
	}
	switch {
	case v.final == nil:
		fmt.Fprintf(&out, "Round %d, %s", v.rounds.Round, v.rounds.Phase)
	case v.final.Status == plait.StatusOK:
		block("Answer", text.Line(v.final.FinalAnswer, 2000))
	default:
		block(string(v.final.FailureCode), text.Line(v.final.Message, 2000))
	}
	workflow.SetCurrentDetails(ctx, out.String())
}

func (t *task) label() string {
	if t.line == "" {
		t.line = t.name() + "  " + text.Line(t.text(), 200)
	}
	switch {
	case t.Code != "":
		return fmt.Sprintf("%s  [%s]", t.line, t.Code)
	case t.Counts != nil:
		return fmt.Sprintf("%s  [%d of %d]", t.line, t.Counts.Completed, t.Counts.Total)
	default:
		return t.line
	}
}
