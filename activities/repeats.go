package activities

import (
	"cmp"
	"context"

	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/engine/writes"
	"github.com/plait-run/plait/internal/runtime/resolve"
)

// callBytes is how much of a write's arguments a parent is told.
const callBytes = 120

// findRepeats says, of each unit, which write it is and whether an earlier round made it.
func (a *activities) findRepeats(ctx context.Context, step *resolve.Step, tool spec.Tool, input protocol.ResolveInput, resolved *protocol.Resolved) error {
	pages, err := a.Store.Pages(ctx, *input.Earlier)
	if err != nil {
		return err
	}
	if !input.Detail {
		resolved.Units = make([]protocol.Unit, len(resolved.Items))
	}
	for i, item := range resolved.Items {
		unit := &resolved.Units[i]
		arguments, err := step.Arguments(item)
		if err != nil {
			unit.Error = problem(err)
			continue
		}
		id := writes.Print(tool, arguments)
		if input.Earlier.Forked {
			unit.Identity = writes.Identity(tool, arguments)
		}
		if unit.Repeats = writes.Repeats(*input.Earlier, pages, cmp.Or(id, unit.Identity)); input.Only != nil {
			free, _ := step.Free(item) // the parent's model may read the call
			unit.Write = protocol.Write{Print: id, Again: unit.Repeats != nil, Call: tool.Name + "(" + text.Clip(string(free), callBytes) + ")"}
		}
	}
	return nil
}
