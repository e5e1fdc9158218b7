package outline

import (
	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
)

// Standing says of a task that it was inherited, simulated or taken back.
func Standing(task *plait.Task) string {
	if task.Simulated {
		return Join(", ", Inherited(task), "simulated", Undone(task))
	}
	return Join(", ", Inherited(task), Undone(task))
}

// Simulation heads the writes of a simulated run, and is "" for any other.
func Simulation(r plait.Result) string {
	switch n := len(r.SimulatedWrites); {
	case !r.Simulated:
		return ""
	case r.Truncated && n > 0:
		return "Simulated: nothing was sent. Some of the writes of a real run:"
	case n > 0:
		return "Simulated: nothing was sent. A real run would make " + Count(n, "write") + ":"
	case r.Status.Done() && !r.Truncated:
		return "Simulated: nothing was sent, and the run came to no write."
	}
	return "Simulated: no write is sent."
}

// SimulatedWrite is one of those, on one safe line of about limit bytes.
func SimulatedWrite(w plait.SimulatedWrite, limit int) string {
	line := text.Line(w.Step, 100) + "  " + Signature(&plait.Task{ToolName: w.ToolName, Arguments: w.Arguments}, limit)
	if w.Undone {
		line += ", then undone"
	}
	return line
}
