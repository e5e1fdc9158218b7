package activities

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"slices"

	"go.temporal.io/sdk/activity"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/engine/writes"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/tool"
)

const (
	// undoBytes bounds an undo's inline arguments and its message, as a run may have thousands.
	undoBytes = 500
	// One rollback sends at most maxPending undos and names at most maxLeft others, to fit a payload.
	maxPending, maxLeft = 500, 200
)

// noteWrite records a write for rollback, and works out its undo once it has run.
func (a *activities) noteWrite(ctx context.Context, input protocol.NoteWriteInput) (protocol.Deed, error) {
	d := input.Deed
	agent, err := a.Store.Agent(ctx, input.Run)
	if err != nil {
		return d, err
	}
	call := protocol.UndoCall{Run: input.Run, ID: workflowID(ctx), Step: d.Step, Execution: activity.GetInfo(ctx).WorkflowExecution.RunID, Retry: agent.Retry}
	if input.Binding.Tool != "" && agent.ByName[d.Tool].Policy.Undo != "" {
		d.State, d.Message = plait.UndoPending, ""
		err := a.equip(ctx, agent, input, &d, &call)
		if _, lacking := errors.AsType[*tool.Lack](err); lacking {
			return d, err
		} else if err != nil {
			call.Problem = text.Clip("its undo cannot be made: "+problem(err), undoBytes)
			if input.Run.Simulate && agent.ByName[d.Tool].Example() == nil {
				call.Problem += ", as it was simulated; set tools." + d.Tool + ".returns to an example of a result"
			}
			d.State, d.Code, d.Message = plait.UndoImpossible, spec.Coded(err, plait.CodeInternalError).Code, call.Problem
		}
		kept, err := a.Store.Keep(ctx, input.Run, jsonx.Must(call), 0)
		if d.Call = kept.Key; err != nil {
			return d, err
		}
	}
	if a.Keeper != nil && !call.Reverts && !call.Run.Simulate {
		_, _, err = a.Keeper.Note(ctx, call, d, "")
	}
	return d, err
}

// equip fills in the undo of a write that ran.
func (a *activities) equip(ctx context.Context, agent *resolve.Agent, input protocol.NoteWriteInput, d *protocol.Deed, call *protocol.UndoCall) error {
	step, err := a.Store.Step(ctx, agent, input.Binding)
	if err != nil {
		return err
	}
	arguments, err := step.Arguments(d.Item)
	if err != nil {
		return err
	}
	written := agent.ByName[d.Tool]
	d.Print = writes.Print(written, arguments)
	if call.Reverts = written.Policy.Undo == spec.UndoFile; call.Reverts {
		var file struct {
			Path string `json:"path"`
		}
		err = json.Unmarshal(arguments, &file)
		arguments = jsonx.Must(file)
	} else if d.With, arguments, err = a.Store.Undo(ctx, agent, d.Tool, arguments, input.Result); err == nil {
		err = a.checkMark(ctx, input.Run, arguments)
	}
	call.Tool, call.Key = cmp.Or(d.With, d.Tool), resolve.IdempotencyKey(call.Run, call.ID, protocol.UndoStep(d.Step), d.Print)
	call.Policy = agent.ByName[call.Tool].Policy
	if err == nil && call.Policy.Kind == spec.KindActivity {
		err = checkOutgoing(arguments)
	}
	if err == nil {
		d.Arguments, err = a.Store.Keep(ctx, input.Run, arguments, undoBytes)
	}
	call.Arguments = d.Arguments
	return err
}

// noteUndo claims an undo, or records how it ended. A file's needs no claim, as repeating it changes nothing.
func (a *activities) noteUndo(ctx context.Context, input protocol.NoteUndoInput) (protocol.Claimed, error) {
	if err := a.Store.Check(input.Store); err != nil {
		return protocol.Claimed{}, err
	}
	call, err := a.undoCall(ctx, input.Deed)
	if err != nil || a.Keeper == nil || call.Reverts || call.Run.Simulate {
		return protocol.Claimed{Call: &call}, err
	}
	found, noted, err := a.Keeper.Note(ctx, call, input.Deed, input.Claimant)
	if !noted {
		return protocol.Claimed{Deed: explained(found, call)}, err
	}
	return protocol.Claimed{Call: &call}, err
}

func (a *activities) undoCall(ctx context.Context, d protocol.Deed) (protocol.UndoCall, error) {
	return resolve.Unpack(ctx, a.Store, protocol.Packed[protocol.UndoCall]{Key: d.Call})
}

// explained puts words to a deed from the undo log, which keeps none.
func explained(d protocol.Deed, call protocol.UndoCall) protocol.Deed {
	switch {
	case d.State == plait.UndoRunning || d.State == plait.UndoUnknown:
		d.State, d.Code, d.Message = plait.UndoUnknown, plait.CodeOutcomeUnknown, "it was sent before and has not answered, so it is not sent again"
	case d.State == plait.UndoFailed:
		d.Message = "it failed before, so it is not sent again"
	case d.State == plait.UndoPending:
		d.Code = ""
	case d.State == plait.UndoDone:
	case d.State == "":
		d.State, d.Message = plait.UndoImpossible, "the write is not in the undo log"
	case d.Code == plait.CodeOutcomeUnknown:
		d.Message = protocol.InDoubt
	default:
		d.Message = cmp.Or(call.Problem, protocol.NoUndo(d.Tool))
	}
	return d
}

// undo is the Task activity for an undo, whose arguments are final.
func (a *activities) undo(ctx context.Context, t *attempt, input protocol.TaskInput) error {
	arguments, err := a.Store.Read(ctx, input.Undo.Arguments)
	if err != nil {
		return err
	}
	if ctx.Err() != nil {
		t.skip(ctx)
		return nil
	}
	t.once, t.key = true, input.Undo.Key
	call := world.Call{Agent: t.agent.Agent, Run: t.Run, ID: workflowID(ctx), Step: t.Step, Tool: t.agent.ByName[input.Tool], Arguments: arguments, Undo: input.Undo}
	return a.callTool(ctx, t, call, input.Inline)
}

// rollback deals with files, and lists the writes for the workflow to undo.
func (a *activities) rollback(ctx context.Context, input protocol.RollbackInput) (protocol.RollbackOutput, error) {
	if err := a.Store.Check(input.Run.Store); err != nil {
		return protocol.RollbackOutput{}, err
	}
	if input.Run.Simulate { // in a session, it would reach the later runs
		return protocol.RollbackOutput{}, spec.Errorf(plait.CodeInvalidRequest, "run %s was simulated, so it changed nothing and there is nothing to roll back", input.ID)
	}
	output, err := a.Keeper.Rollback(ctx, input)
	if err != nil {
		return output, err
	}
	all, room := output.Deeds, map[bool]int{true: maxPending, false: maxLeft}
	output.Deeds = nil
	for _, d := range slices.Backward(all) {
		pending := d.State == plait.UndoPending
		if room[pending]--; room[pending] < 0 {
			output.UndosOmitted++
			continue
		}
		call, err := a.undoCall(ctx, d)
		if resolve.IsDamage(err) { // the other undos do not need it
			d.State, d.Code, call.Problem = plait.UndoImpossible, plait.CodeStorageFailed, problem(err)
		} else if err != nil {
			return output, err
		}
		d.With, d.Arguments = call.Tool, call.Arguments
		output.Deeds = append(output.Deeds, explained(d, call))
	}
	slices.Reverse(output.Deeds)
	return output, nil
}
