package plait

import "encoding/json"

// Undo is the taking back of one write, by an atomic run or a [Rollback].
type Undo struct {
	// Step names the undo, and Write the call that it takes back: undo-3 for
	// task-3, undo-3.1 for an element, undo-3/task-1 for a sub-agent's write.
	Step  string `json:"step"`
	Write string `json:"write"`
	// WriteTool is the tool that made the write.
	WriteTool string `json:"write_tool"`
	// Round is the write's. RequestID is its run, and is set only in a [Rollback].
	Round     int    `json:"round,omitempty"`
	RequestID string `json:"request_id,omitempty"`
	// ToolName and Arguments are the declared call. A file tool's undo has no
	// ToolName, and its Arguments hold the path.
	ToolName  string          `json:"tool_name,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	State     UndoState       `json:"state"`
	// FailureCode and Message say why the write may still stand.
	FailureCode Code   `json:"failure_code,omitempty"`
	Message     string `json:"message,omitempty"`
}

// UndoState is where an undo stands.
type UndoState string

// The states of an undo. Only one that is pending can still be sent.
const (
	UndoPending    UndoState = "pending"
	UndoRunning    UndoState = "running"
	UndoDone       UndoState = "done"
	UndoFailed     UndoState = "failed"     // its tool refused it
	UndoUnknown    UndoState = "unknown"    // it was sent, and no answer came
	UndoImpossible UndoState = "impossible" // there is none, or the write's own outcome is unknown
)
