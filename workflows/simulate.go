package workflows

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// simulate stands in for an attempt at a write. No activity is given the call, so no worker can send it.
func (ts *tasks) simulate(ctx workflow.Context, c *call, resolved protocol.Unit) protocol.Outcome {
	arguments := resolved.Arguments
	if len(arguments.JSON) > ts.budget.InlineLimit() {
		var err error
		if arguments, err = ts.chores.save(ctx, protocol.SaveInput{Data: arguments.JSON}); err != nil {
			return ts.prevented(err)
		}
	}
	outcome := ts.calls.timed(ctx, c, resolved.Digest, func() {})
	outcome.Attempt.Status, outcome.Value = plait.AttemptSucceeded, resolved.Example
	if outcome.Value.IsZero() {
		outcome.Value = protocol.Inline(nil)
		ts.warnOfNull(ts.ByID[c.Key.ID])
	}
	ts.list(c, protocol.Simulated{Step: c.Step, Tool: c.Tool, Arguments: arguments})
	return outcome
}

// warnOfNull says, once for a task, that the plan reads a result which the simulation cannot give.
func (ts *tasks) warnOfNull(t *task) {
	if t.Simulated != nil {
		return
	}
	read := slices.Contains(ts.rounds.Plan.End.Uses, t.ID)
	for _, node := range ts.Graph.Current() {
		read = read || slices.Contains(ts.ByID[node.ID].Uses, t.ID)
	}
	if read {
		ts.calls.warnUnsent(fmt.Sprintf("the plan uses the result of %s, which was simulated as null, so what follows may differ from a real run; "+
			"set tools.%s.returns to an example of a result", t.name(), t.Tool))
	}
}

func (ts *tasks) list(c *call, w protocol.Simulated) {
	t := ts.ByID[c.Key.ID]
	if t.Simulated == nil {
		t.Simulated = map[int][]protocol.Simulated{}
	}
	t.Simulated[c.Key.Item] = append(t.Simulated[c.Key.Item], w)
	ts.budget.Hold(len(w.Arguments.JSON))
}

// listBelow takes over the writes that a call's sub-agent listed, even as the run stops.
func (ts *tasks) listBelow(ctx workflow.Context, c *call, packed *protocol.Packed[[]protocol.Simulated]) {
	if packed == nil {
		return
	}
	ctx, _ = workflow.NewDisconnectedContext(ctx)
	below, err := unpack(ctx, ts.chores, *packed)
	ts.failOn(err)
	for _, w := range below {
		w.Step = protocol.ChildID(c.Step, w.Step)
		ts.list(c, w)
	}
}

// simulated has the listed writes in plan order.
func (ts *tasks) simulated() (all []protocol.Simulated) {
	undone := map[string]bool{}
	for _, d := range ts.Undos.Fallen() {
		undone[d.Step] = d.State == plait.UndoDone
	}
	for _, node := range ts.Graph.Tasks {
		listed := ts.ByID[node.ID].Simulated
		for _, item := range workflow.DeterministicKeys(listed) {
			for _, w := range listed[item] {
				w.Undone = w.Undone || undone[w.Step] || undone[protocol.TaskStep(node.ID, item)]
				all = append(all, w)
			}
		}
	}
	return all
}
