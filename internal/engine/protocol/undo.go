package protocol

import (
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/retry"
	"github.com/plait-run/plait/internal/engine/spec"
)

// The activities around an undo, which itself is a Task.
const (
	ActivityNoteWrite = "PlaitNoteWrite"
	ActivityNoteUndo  = "PlaitNoteUndo"
)

// UndoStep names the undo of a write's step.
func UndoStep(write string) string { return "undo-" + strings.TrimPrefix(write, "task-") }

// IsUndo reports whether a step is an undo.
func IsUndo(step string) bool { return strings.HasPrefix(step, "undo-") }

// InDoubt is why a write with an unknown outcome is not undone.
const InDoubt = "the write may or may not have taken effect, so check it yourself"

// NoUndo is why a tool's write is not undone.
func NoUndo(tool string) string { return tool + " has no undo" }

// Deed is a write that ran or may have, and where its undo stands.
type Deed struct {
	// Step is the write's, through any sub-agents. ID and Item are those of its first part.
	Step  string `json:"step"`
	ID    int    `json:"id,omitempty"`
	Item  int    `json:"item,omitempty"`
	Round int    `json:"round,omitempty"`
	Tool  string `json:"tool"`
	// Print is that of its [Write].
	Print string `json:"print,omitempty"`
	// Root is its top run, and is set only in a rollback.
	Root string `json:"root,omitempty"`

	// State is empty for a write that was not made.
	State   plait.UndoState `json:"state,omitempty"`
	Code    plait.Code      `json:"code,omitempty"`
	Message string          `json:"message,omitempty"`
	// Doubts counts the write's attempts that are under way, or whose outcome is unknown.
	Doubts int `json:"doubts,omitempty"`
	// Fallen says that it is to be undone, and Due that this has yet to be tried.
	Fallen bool `json:"fallen,omitempty"`
	Due    bool `json:"due,omitempty"`

	// Call is the key of its [UndoCall]. With and Arguments show that, and With is empty for a file.
	Call      string `json:"call,omitempty"`
	With      string `json:"with,omitempty"`
	Arguments Value  `json:"arguments,omitzero"`
}

// Reverts reports whether its undo puts a file back.
func (d Deed) Reverts() bool { return d.Call != "" && d.With == "" }

// Shown is the deed as a result has it.
func (d Deed) Shown() plait.Undo {
	return plait.Undo{
		Step: UndoStep(d.Step), Write: d.Step, WriteTool: d.Tool, Round: d.Round, RequestID: d.Root,
		ToolName: d.With, Arguments: d.Arguments.Shown(), State: d.State, FailureCode: d.Code, Message: d.Message,
	}
}

// Deeds is what an atomic sub-agent leaves to its parent.
type Deeds struct {
	All []Deed `json:"all,omitempty"`
	// Fell says that its last round of writes did not stand.
	Fell bool `json:"fell,omitempty"`
}

// UndoCall is all that it takes to send an undo, from any workflow.
type UndoCall struct {
	// Run, ID and Step are those of the write.
	Run  Run    `json:"run"`
	ID   string `json:"id"`
	Step string `json:"step"`
	// Execution is Temporal's run id, which a reset changes.
	Execution string `json:"execution,omitempty"`

	Tool      string       `json:"tool"`
	Policy    spec.Policy  `json:"policy"`
	Retry     retry.Policy `json:"retry"`
	Arguments Value        `json:"arguments"`
	// Key is its idempotency key.
	Key string `json:"key"`
	// Reverts says that Tool made a file change, which is taken back in place of a call.
	Reverts bool `json:"reverts,omitempty"`
	// Problem says why there is nothing to send.
	Problem string `json:"problem,omitempty"`
}

// NoteWriteInput records how a write stands. If it ran, the activity works out
// its undo, and returns the Deed with that.
type NoteWriteInput struct {
	Run  Run  `json:"run"`
	Deed Deed `json:"deed"`
	// Binding and Result are set for a write that ran.
	Binding Binding `json:"binding,omitzero"`
	Result  Value   `json:"result,omitzero"`
}

// NoteUndoInput claims an undo, if the Deed's is running, or records how it ended.
type NoteUndoInput struct {
	Deed Deed `json:"deed"`
	// Store is the id of the state directory.
	Store string `json:"store,omitempty"`
	// Claimant is the same for every try at one claim.
	Claimant string `json:"claimant"`
}

// Claimed has the undo to send, or else how another's claim has left it.
type Claimed struct {
	Call *UndoCall `json:"call,omitempty"`
	Deed Deed      `json:"deed,omitzero"`
}

// RollbackOutput is a rollback whose files have been dealt with, and its writes, oldest first.
type RollbackOutput struct {
	plait.Rollback
	Deeds []Deed `json:"deeds,omitempty"`
}
