package workflows

import (
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/engine/writes"
)

// logs reports whether a rollback learns of a tool's calls from the workflow: those
// with a declared undo, and beside them those that no worker of Plait's sees.
func (u *undoer) logs(policy spec.Policy) bool {
	if policy.Kind != spec.KindActivity || policy.Undo != "" {
		return policy.Undo == spec.UndoCall
	}
	return u.Admission.Controls.Atomic || slices.ContainsFunc(workflow.DeterministicKeys(u.Admission.Tools), func(name string) bool {
		return u.Admission.Tools[name].Undo == spec.UndoCall
	})
}

// watch makes an attempt at a tool, and keeps what it takes to undo it.
func (u *undoer) watch(ctx workflow.Context, c *call, attempt func() protocol.Outcome) protocol.Outcome {
	policy := u.Admission.Tools[c.Tool]
	if policy.Effect == plait.EffectRead || c.Role != "" {
		return attempt()
	}
	logged := u.logs(policy)
	if !logged && !u.Admission.Controls.Atomic {
		return attempt()
	}
	d, outcome := u.Undos.Begin(protocol.Deed{Step: c.Step, ID: c.Key.ID, Item: c.Key.Item, Round: c.Round, Tool: c.Tool}), protocol.Outcome{Unattempted: true}
	if logged {
		u.noteWrite(ctx, c, d, nil)
	}
	if ctx.Err() == nil {
		outcome = attempt()
	}
	u.busy++
	defer func() { u.busy-- }()
	fate := fateOf(c, outcome)
	if c.deeds != nil {
		fate = u.adopt(ctx, c, d, &outcome, fate)
	}
	switch u.Undos.End(d, fate); {
	case fate == writes.Ran && (logged || policy.Undo == spec.UndoFile):
		u.noteWrite(ctx, c, d, &outcome.Value)
	case fate == writes.NotMade && logged:
		u.noteWrite(ctx, c, d, nil)
	}
	return outcome
}

// fateOf also doubts an idempotent write of which any attempt got no answer.
func fateOf(c *call, outcome protocol.Outcome) writes.Fate {
	fate := writes.FateOf(outcome)
	unanswered := func(a plait.Attempt) bool { return a.Status != "" && a.Reason != plait.ReasonPermanent }
	if fate == writes.NotMade && !c.Once && (unanswered(outcome.Attempt) || slices.ContainsFunc(c.Record.Attempts, unanswered)) {
		return writes.Unknown
	}
	return fate
}

// noteWrite records how a write stands, even as the run stops. With its result, that gives it its undo.
func (u *undoer) noteWrite(ctx workflow.Context, c *call, d *protocol.Deed, result *protocol.Value) {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	input := protocol.NoteWriteInput{Run: u.Run, Deed: *d}
	var err error
	if result != nil {
		input.Binding, err = u.tasks.binding(ctx, u.tasks.ByID[c.Key.ID], c.Key.Item)
		input.Binding.Override, input.Result = c.Override, *result
	}
	var noted protocol.Deed
	if err == nil {
		err = u.chores.local(ctx, protocol.ActivityNoteWrite, c.Step+": record", input, &noted)
	}
	if u.failOn(err); result == nil {
		return
	} else if err != nil {
		noted = protocol.Deed{State: plait.UndoImpossible, Code: coded(err).Code, Message: "its undo could not be recorded: " + coded(err).Message}
	}
	u.Undos.Equip(d, noted)
}

// adopt takes over a sub-agent's writes, which speak for its call unless that has an undo of its own.
func (u *undoer) adopt(ctx workflow.Context, c *call, d *protocol.Deed, outcome *protocol.Outcome, fate writes.Fate) writes.Fate {
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	below, err := unpack(ctx, u.chores, *c.deeds)
	if c.deeds = nil; err != nil {
		u.failOn(err)
		return writes.Unknown
	}
	policy := u.Admission.Tools[c.Tool]
	if below.Fell && fate == writes.Ran {
		toolFailed(outcome, "the agent "+policy.Target+" could not make its changes, which stand or fall together. It answered: "+text.Clip(outcome.Value.Text(), 1500))
		outcome.Value = protocol.Value{}
	}
	if fate == writes.Ran && !below.Fell && policy.Undo == spec.UndoCall {
		below.All = slices.DeleteFunc(below.All, func(d protocol.Deed) bool { return !d.Fallen && !d.Reverts() })
	} else {
		fate = writes.NotMade
	}
	for _, d := range u.Undos.Adopt(d, below.All) {
		u.announce(d)
	}
	return fate
}
