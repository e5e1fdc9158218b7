package outline

import (
	"encoding/json"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
)

// Undo is an undo and, once it has begun, its call.
type Undo struct {
	plait.Undo
	Timing Step
}

func (r *Run) addUndos(undos []plait.Undo, steps map[string]*Step) {
	if len(undos) == 0 {
		return
	}
	calls := map[string]plait.Call{}
	for _, step := range steps {
		for _, call := range step.Calls {
			calls[call.Step] = call
		}
	}
	for _, undo := range undos {
		round, u := r.round(undo.Round), Undo{Undo: undo}
		if call, made := calls[undo.Step]; made {
			u.Timing.Calls = []plait.Call{call}
			widen(&u.Timing.Start, &u.Timing.End, call)
		}
		round.Undos = append(round.Undos, u)
	}
}

// Undone says how much of a task was taken back, if any.
func Undone(task *plait.Task) string {
	switch {
	case task.Undone:
		return "undone"
	case task.Loop != nil && len(task.Loop.Undone) > 0:
		return Number(len(task.Loop.Undone)) + " undone"
	}
	return ""
}

// UndoCall is what an undo does, on one safe line of at most limit bytes.
func UndoCall(undo plait.Undo, limit int) string {
	var file struct{ Path string }
	switch {
	case undo.State == plait.UndoImpossible:
		return text.Line("none for "+undo.WriteTool, limit)
	case undo.ToolName == "" && json.Unmarshal(undo.Arguments, &file) == nil:
		return text.Line("put back "+file.Path, limit)
	}
	return Signature(&plait.Task{ToolName: undo.ToolName, Arguments: undo.Arguments}, limit)
}

// UndoVerdict is an undo's state, as it bears on its write.
func UndoVerdict(state plait.UndoState) string {
	switch state {
	case plait.UndoPending:
		return "to undo"
	case plait.UndoRunning:
		return "undoing"
	case plait.UndoDone:
		return "undone"
	case plait.UndoUnknown:
		return "in doubt"
	default:
		return "not undone"
	}
}

// UndoMark is the state of a task that would be marked as an undo is.
func UndoMark(state plait.UndoState) plait.TaskState {
	switch state {
	case plait.UndoPending:
		return plait.TaskPlanned
	case plait.UndoRunning:
		return plait.TaskRunning
	case plait.UndoDone:
		return plait.TaskCompleted
	default:
		return plait.TaskFailed
	}
}
