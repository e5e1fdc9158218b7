package workflows

import (
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/engine/writes"
)

// watch notes the failures that a step provides for. One may have come before
// the step was written, and then fail_fast has to look for another.
func (ts *tasks) watch(step protocol.Step) {
	if ts.Graph.Watch(step.Watches); len(step.Watches) == 0 || ts.FirstFailure == "" {
		return
	}
	ts.FirstFailure = ""
	for _, node := range ts.Graph.Current() {
		switch t := ts.ByID[node.ID]; {
		case node.State == plait.TaskFailed:
			ts.noteFailure(t.ID, t.name(), t.Code, t.Message)
		case node.Lost:
			first := t.Counts.Failures[0]
			ts.noteFailure(t.ID, protocol.TaskStep(t.ID, first.Index+1), first.FailureCode, protocol.Inline(first.Message))
		}
	}
}

// doubt keeps another write from running on this one's failure.
func (ts *tasks) doubt(id int) {
	if ts.version >= protocol.VersionRounds {
		ts.Graph.Doubt(id)
	}
}

// mayHaveRun reports whether a call that failed may have changed something all the same.
func (ts *tasks) mayHaveRun(c *call) bool {
	policy := ts.Admission.Tools[c.Tool]
	if policy.Effect == plait.EffectRead {
		return false
	}
	return c.Code == plait.CodeOutcomeUnknown || slices.ContainsFunc(c.Record.Attempts, func(a plait.Attempt) bool {
		unanswered := !c.Once && a.Reason != plait.ReasonPermanent
		return unanswered || policy.Kind == spec.KindAgent || writes.FateOf(protocol.Outcome{Attempt: a}) != writes.NotMade
	})
}
