// Package rounds decides what a run does next as a whole: plan, execute, then
// answer or plan again. Events go in and work comes out, with no clock or I/O.
package rounds

import (
	"fmt"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// Phase is how far a round has come.
type Phase string

// The phases, in order. A round whose plan ends in a bare join is never concluding.
const (
	Planning   Phase = "planning"
	Executing  Phase = "executing"
	Concluding Phase = "concluding"
	Joining    Phase = "joining"
)

// Rounds is where a run stands. It survives a round trip through JSON, but for
// its draft, which lives no longer than the activity that streams it.
type Rounds struct {
	Phase Phase `json:"phase"`
	Round int   `json:"round"`
	// Reasons holds why the joiner asked for each replan.
	Reasons []protocol.Value `json:"reasons,omitempty"`
	// Told holds the rounds of a conversation that have reached their joiner, reasons and all.
	Told []protocol.Told `json:"told,omitempty"`
	// Plan is the latest accepted plan, without its steps.
	Plan protocol.Planned `json:"plan"`
	// Note is what the plan's last line leaves for the joiner.
	Note protocol.Value `json:"note,omitzero"`
	// Reusable holds the results of this round's dropped reads, by tool and then by digest.
	Reusable map[string]map[string]protocol.Value `json:"reusable,omitempty"`

	draft draft
}

// Action is a kind of work.
type Action int

// The kinds of work, and how each is reported back.
const (
	Wait     Action = iota
	Plan            // with Arrived, then Accept
	Conclude        // with Concluded
	Join            // with Replan or Continue, unless the run has its answer
)

// Work is something for the driver to do. Step names a model's call.
type Work struct {
	Action Action
	Step   string
}

// Tasks is how the round's tasks stand. A *schedule.Graph is one.
type Tasks interface {
	Finished() bool
	Failed(uses, watches []int) bool
	Completed(id int) bool
}

// Begin starts the next round.
func (r *Rounds) Begin() {
	r.Round++
	r.Phase, r.Note, r.Reusable, r.draft = Planning, protocol.Value{}, nil, draft{}
}

// Next is the work that is due. A model's call stays due until it is reported,
// as it may pause for a person or outlast a history.
func (r *Rounds) Next(tasks Tasks) Work {
	if r.Phase == Executing && tasks.Finished() {
		if r.endIsUsable(tasks) {
			r.Phase = Concluding
			return Work{Action: Conclude}
		}
		r.Phase = Joining
	}
	switch {
	case r.Phase == Planning && r.Round == 1:
		return Work{Plan, "plan-1"}
	case r.Phase == Planning:
		return Work{Plan, fmt.Sprintf("replan-%d", r.Round)}
	case r.Phase == Joining:
		return Work{Join, fmt.Sprintf("join-%d", r.Round)}
	}
	return Work{}
}

// endIsUsable reports whether the plan ends in a finish or a note that can be evaluated.
func (r *Rounds) endIsUsable(tasks Tasks) bool {
	end := r.Plan.End
	missing := slices.ContainsFunc(end.Uses, func(id int) bool { return !tasks.Completed(id) && !slices.Contains(end.Watches, id) })
	return !end.Source.IsZero() && !missing && (!r.Plan.Finish || !tasks.Failed(end.Uses, end.Watches))
}

// Arrived says that there is a valid plan, whose steps may take a while to read.
func (r *Rounds) Arrived() { r.Phase = Executing }

// Accept makes that plan the round's. It reports whether the tasks so far must
// be dropped, as they came from another stream.
func (r *Rounds) Accept(plan protocol.Planned) (drop bool) {
	if drop = plan.Stream != r.draft.stream; drop {
		r.Drop()
	}
	plan.Steps = protocol.Packed[[]protocol.Step]{}
	r.Plan, r.draft = plan, draft{}
	return drop
}

// Concluded takes the value of the plan's last line, and reports whether it is
// the run's answer. If not, it is a note for the joiner.
func (r *Rounds) Concluded(end protocol.Finished) (answer bool) {
	switch {
	case end.Problem != "":
		r.Phase, r.Note = Joining, protocol.Inline(end.Problem)
	case r.Plan.Finish:
		return true
	default:
		r.Phase, r.Note = Joining, end.Value
	}
	return false
}

// Replan keeps the joiner's reason for another round, which Begin then starts.
func (r *Rounds) Replan(reason protocol.Value) {
	if r.Ahead() {
		r.Told[r.Round-1].Reason = reason
	} else {
		r.Reasons = append(r.Reasons, reason)
	}
}

// Speculates reports whether a run's reads may start before their plan is accepted.
func Speculates(run *protocol.Admission) bool {
	return run.Controls.Streaming && run.Mode != plait.ModePlan && !run.Replay
}
