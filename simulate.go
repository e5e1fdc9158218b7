package plait

import "encoding/json"

// SimulatedWrite is a call that a simulated run would have sent.
type SimulatedWrite struct {
	// Step is such as task-3, task-3.1 for a loop's element, or task-3/task-1 in a sub-agent.
	Step     string `json:"step"`
	ToolName string `json:"tool_name"`
	// Arguments are resolved, and include the bound ones.
	Arguments json.RawMessage `json:"arguments"`
	// Undone says that an atomic run would have taken it back.
	Undone bool `json:"undone,omitempty"`
}
