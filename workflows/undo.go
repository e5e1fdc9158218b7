package workflows

import (
	"cmp"
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/engine/writes"
)

// undoParks is how often an undo looks for a worker that can send it, when
// nothing else keeps the workflow open. That takes about a minute.
const undoParks = 5 * lackTries

// undoer sends the undos that the ledger hands out. They ask nobody, and nothing cancels them.
type undoer struct {
	*scope
	chores  *chores
	calls   *calls
	tasks   *tasks
	foreign *foreign

	// busy counts the undo under way, and the writes that are being recorded.
	busy int
}

// holdsRound undoes a round that has fallen, and reports whether its joiner must wait for that.
func (u *undoer) holdsRound() bool {
	if graph := &u.tasks.Graph; graph.Fallen == 0 || !graph.Finished() {
		return false
	}
	if u.Undos.Fell != u.rounds.Round {
		u.fall(u.rounds.Round)
	}
	return u.advance()
}

func (u *undoer) fall(round int) {
	for _, d := range u.Undos.Fall(round) {
		u.announce(d)
	}
}

func (u *undoer) announce(d *protocol.Deed) {
	u.record(journal.Event{Kind: journal.Undo, Round: d.Round, Step: protocol.UndoStep(d.Step), State: string(d.State)})
}

// advance starts the next undo if it can, and reports whether any is left.
func (u *undoer) advance() bool {
	if u.busy > 0 {
		return true
	}
	d := u.Undos.Next()
	if d == nil {
		return false
	}
	u.announce(d)
	c := u.calls.begin(protocol.UndoStep(d.Step), "")
	c.Round, c.Once, c.weighed = d.Round, true, true
	u.busy++
	u.calls.launch(c, func(ctx workflow.Context, c *call) {
		u.send(ctx, c, d)
		u.busy--
	})
	return true
}

// send claims an undo in the undo log, so that no rollback sends it too, and makes its attempts.
func (u *undoer) send(ctx workflow.Context, c *call, d *protocol.Deed) {
	if c.Undo == nil {
		c.Claimant = fmt.Sprint(u.info.WorkflowExecution.RunID, " ", c.Serial)
		claimed, err := u.note(ctx, c, d)
		if err != nil {
			claimed.Deed = protocol.Deed{State: plait.UndoPending, Code: coded(err).Code, Message: coded(err).Message}
		}
		if c.Undo = claimed.Call; c.Undo == nil {
			u.calls.end(c, plait.CallCancelled)
			u.settle(d, claimed.Deed.State, claimed.Deed.Code, claimed.Deed.Message)
			return
		}
		if c.Tool = c.Undo.Tool; !u.admitted { // a rollback works for one run after another
			u.Run, u.Admission.Retry = c.Undo.Run, c.Undo.Retry
		}
	}
	outcome, end := u.calls.attempts(ctx, c, func(ctx workflow.Context) protocol.Outcome { return u.attempt(ctx, c) })
	state, status := plait.UndoFailed, plait.CallTerminalFailure
	switch {
	case end == deferred:
		return
	case writes.FateOf(outcome) == writes.Ran:
		state, status, c.Code, c.Message = plait.UndoDone, plait.CallSucceeded, "", protocol.Value{}
	case c.Code == plait.CodeOutcomeUnknown:
		state = plait.UndoUnknown
	case outcome.Unattempted || outcome.NotSent || c.Code == plait.CodeAttemptsExhausted:
		state = plait.UndoPending
	}
	u.calls.end(c, status)
	u.settle(d, state, c.Code, c.Message.Text())
	if _, err := u.note(ctx, c, d); err != nil {
		u.warn("how " + c.Step + " ended was not recorded, so a rollback will call its outcome unknown: " + coded(err).Message)
	}
}

func (u *undoer) note(ctx workflow.Context, c *call, d *protocol.Deed) (claimed protocol.Claimed, err error) {
	input := protocol.NoteUndoInput{Deed: *d, Store: u.Run.Store, Claimant: c.Claimant}
	err = u.chores.local(ctx, protocol.ActivityNoteUndo, c.Step+": "+string(d.State), input, &claimed)
	return claimed, err
}

// attempt turns each outcome that would wait for the run to stop into one that ends the call.
func (u *undoer) attempt(ctx workflow.Context, c *call) (outcome protocol.Outcome) {
	if c.Undo.Run.Simulate {
		outcome = u.calls.timed(ctx, c, "", func() {})
		outcome.Attempt.Status = plait.AttemptSucceeded
	} else if c.Undo.Policy.Kind == spec.KindActivity {
		outcome = u.foreign.attempt(ctx, c, protocol.Unit{Arguments: c.Undo.Arguments, Key: c.Undo.Key})
	} else {
		input := protocol.TaskInput{Try: u.calls.try(c), Binding: protocol.Binding{Tool: c.Tool}, Undo: c.Undo, Inline: u.budget.InlineLimit()}
		outcome = u.calls.execute(ctx, c, protocol.ActivityTask, input, protocol.Label(c.Step, c.Tool))
	}
	switch {
	case outcome.Abort:
		u.fail(outcome.Code, outcome.Message.Text())
		lost := u.calls.lost(c, c.Ledger.Attempts+1)
		lost.Message = outcome.Message
		return lost
	case outcome.Parked && c.Parks >= undoParks && (u.ending != nil || !u.admitted):
		return protocol.Outcome{Unattempted: true, Code: plait.CodeEngineNotReady, Message: protocol.Inline(cmp.Or(outcome.Lack, "no worker could take it"))}
	case outcome.Unattempted && outcome.Code == "":
		outcome.Code, outcome.Message = plait.CodeStorageFailed, protocol.Inline("its arguments could not be read")
	}
	return outcome
}

// settle ends an undo. What was undone is no longer a write that a later round would repeat.
func (u *undoer) settle(d *protocol.Deed, state plait.UndoState, code plait.Code, message string) {
	u.Undos.Settle(d, state, code, text.Clip(message, itemMessageBytes))
	u.announce(d)
	k := u.tasks.bookkeeper
	if k.Book == nil || state != plait.UndoDone {
		return
	}
	k.Book.Hear(protocol.Write{Step: k.pathOf(d.Step), Print: d.Print})
	if u.Admission.Tools[u.tasks.ByID[d.ID].Tool].Kind == spec.KindAgent && !u.Undos.Stands(d.ID, d.Item) {
		k.Book.Strike(k.pathOf(protocol.TaskStep(d.ID, d.Item)))
	}
}
