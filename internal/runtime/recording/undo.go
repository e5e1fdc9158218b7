package recording

import (
	"encoding/json"
	"slices"

	"github.com/plait-run/plait"
)

// foreignUndo records an undo that another worker's activity made. Nothing reads its result.
func (b *builder) foreignUndo(call plait.Call) error {
	i := slices.IndexFunc(b.result.Undos, func(undo plait.Undo) bool { return undo.Step == call.Step })
	if i < 0 {
		return b.untraceable(call.Step)
	}
	undo := b.result.Undos[i]
	for _, attempt := range call.Attempts {
		c := Case{Step: call.Step, Arguments: undo.Arguments}
		switch {
		case attempt.Failure == nil:
			c.Output = json.RawMessage("null")
		case attempt.Reason == plait.ReasonPermanent:
			c.Error = fault(attempt, undo.FailureCode, undo.Message)
		default:
			c.Error = fault(attempt, plait.CodeOutcomeUnknown, "")
		}
		b.addCase(undo.ToolName, c)
	}
	return nil
}
