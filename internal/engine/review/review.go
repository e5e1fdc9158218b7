// Package review decides when a round's writes go before a person, and what the
// answer means for each. It has no clock and does no I/O, and a Review survives
// a round trip through JSON.
package review

import (
	"fmt"
	"maps"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/asks"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/schedule"
	"github.com/plait-run/plait/internal/engine/spec"
)

// Policy is a tool's under review, where no write goes without a person's word.
func Policy(tool spec.Policy) spec.Policy {
	if tool.Effect != plait.EffectRead && tool.Approval != plait.ApprovalDeny {
		tool.Approval = plait.ApprovalAlways
	}
	return tool
}

// Weighs reports whether a review tests a write's ask_if, and so stands for the ask. It cannot
// while an argument awaits an earlier write, or in a sub-agent, for totals that the top run keeps.
func Weighs(tool spec.Policy, awaited []int, below bool) bool {
	return len(awaited) == 0 && (!below || tool.Tally == "")
}

// Phase is where a review stands.
type Phase string

// The phases.
const (
	Gathering Phase = "" // what can run before the writes still does
	Listing   Phase = "listing"
	Asking    Phase = "asking"
	Approved  Phase = "approved"
	Denied    Phase = "denied"
)

// Review is that of one round.
type Review struct {
	Round int       `json:"round"`
	Phase Phase     `json:"phase,omitempty"`
	Case  asks.Case `json:"case,omitzero"`
	// Shown has the listed calls of each task.
	Shown map[int][]int `json:"shown,omitempty"`

	// Dropped, Edits and Reason are the answer's. Said is set once a call has taken the reason.
	Dropped map[string]bool           `json:"dropped,omitempty"`
	Edits   map[string]protocol.Value `json:"edits,omitempty"`
	Reason  string                    `json:"reason,omitempty"`
	Said    bool                      `json:"said,omitempty"`
}

// Step names the review's ask.
func (r *Review) Step() string { return fmt.Sprintf("review-%d", r.Round) }

// Begin returns the writes to list, once only held writes and what comes after them are left.
func (r *Review) Begin(g *schedule.Graph) (proposed []protocol.Proposed) {
	if r.Phase != Gathering || !g.Accepted || g.Calls+g.Busy+len(g.Chores) > 0 {
		return nil
	}
	tasks := g.Current()
	if !slices.ContainsFunc(tasks, func(t *schedule.Task) bool { return len(t.Held) > 0 }) ||
		slices.ContainsFunc(tasks, func(t *schedule.Task) bool { return len(t.Pending) > 0 || t.Read && len(t.Held) > 0 }) {
		return nil
	}
	r.Phase = Listing
	// needs has, for each open task that can still run, the nearest writes that must succeed for it to.
	needs := map[int][]int{}
	for _, t := range tasks {
		if own, ok := needed(g, t, needs); ok {
			if needs[t.ID] = own; !t.Read {
				proposed = append(proposed, protocol.Proposed{Step: protocol.Step{ID: t.ID}, Held: slices.Clone(t.Held), Needs: own})
			}
		}
	}
	return proposed
}

func needed(g *schedule.Graph, t *schedule.Task, needs map[int][]int) (own []int, canRun bool) {
	for _, id := range t.Deps {
		switch before, open := needs[id]; {
		case slices.Contains(t.Watches, id) || g.Completed(id):
		case !open:
			return nil, false
		case g.Task(id).Read:
			own = append(own, before...)
		default:
			own = append(own, id)
		}
	}
	slices.Sort(own)
	return slices.Compact(own), !t.State.Done()
}

// Awaited lists those of the steps that have not ended.
func Awaited(g *schedule.Graph, steps []int) []int {
	slices.Sort(steps)
	return slices.DeleteFunc(slices.Compact(steps), func(id int) bool { return g.Task(id).State.Done() })
}

// Show takes the calls that could be listed, and reports whether there is anything to ask.
func (r *Review) Show(items map[int][]int) bool {
	if r.Shown, r.Phase = items, Asking; len(items) == 0 {
		r.Phase = Approved
	}
	return r.Phase == Asking
}

// KeyOf is the call that a step names, or the zero Key.
func KeyOf(step string) (key schedule.Key) {
	_, _ = fmt.Sscanf(step, "task-%d.%d", &key.ID, &key.Item) // a plain task has no item
	if protocol.TaskStep(key.ID, key.Item) != step {
		return schedule.Key{}
	}
	return key
}

func (r *Review) shows(key schedule.Key) bool {
	_, found := slices.BinarySearch(r.Shown[key.ID], key.Item)
	return found
}

// Check says why an amendment does not fit the review. It leaves the edits' arguments to their tools.
func (r *Review) Check(amendment plait.Amendment) error {
	dropped := map[string]bool{}
	for _, step := range amendment.Drop {
		if key := KeyOf(step); !r.shows(key) && (key.Item != 0 || len(r.Shown[key.ID]) == 0) {
			return fmt.Errorf("%.100q cannot be dropped, as it is not among the changes of %s", step, r.Step())
		}
		dropped[step] = true
	}
	edited := slices.Sorted(maps.Keys(amendment.Edits)) //workflowcheck:ignore
	for _, step := range edited {
		switch key := KeyOf(step); {
		case key.Item == 0 && len(r.Shown[key.ID]) > 0 && !r.shows(key):
			return fmt.Errorf("%s is a loop: edit its elements, such as %s", step, protocol.TaskStep(key.ID, r.Shown[key.ID][0]))
		case !r.shows(key):
			return fmt.Errorf("%.100q cannot be edited, as it is not among the changes of %s", step, r.Step())
		case dropped[step] || dropped[protocol.TaskStep(key.ID, 0)]:
			return fmt.Errorf("%s is both dropped and edited; choose one", step)
		}
	}
	return nil
}

// Decide takes the answer, whose edits have been checked, and returns the calls that it approves.
func (r *Review) Decide(decision asks.Decision, edits map[string]protocol.Value) (approved []schedule.Key) {
	if r.Phase, r.Reason = Denied, decision.Reason; !decision.Proceed {
		return nil
	}
	r.Phase, r.Edits, r.Dropped = Approved, edits, map[string]bool{}
	for _, step := range decision.Drop {
		r.Dropped[step] = true
	}
	shown := slices.Sorted(maps.Keys(r.Shown)) //workflowcheck:ignore
	for _, id := range shown {
		for _, item := range r.Shown[id] {
			if key := (schedule.Key{ID: id, Item: item}); r.Verdict(key) == Send {
				approved = append(approved, key)
			}
		}
	}
	return approved
}

// Verdict is what a review means for one of its round's writes.
type Verdict string

// The verdicts.
const (
	Wait     Verdict = "wait"
	Send     Verdict = "send" // with its edit, if it has one
	Drop     Verdict = "drop"
	Unlisted Verdict = "unlisted" // it needs an approval of its own
)

// Verdict says what becomes of a call. A denial is of the whole round, and so also of what was not shown.
func (r *Review) Verdict(key schedule.Key) Verdict {
	switch {
	case r.Phase == Denied || r.Dropped[protocol.TaskStep(key.ID, 0)] || r.Dropped[protocol.TaskStep(key.ID, key.Item)]:
		return Drop
	case r.Phase != Approved:
		return Wait
	case r.shows(key):
		return Send
	default:
		return Unlisted
	}
}

// TakeReason is the approver's reason for the first call that is sent, so that a model reads it once.
func (r *Review) TakeReason() string {
	if r.Said {
		return ""
	}
	r.Said = true
	return r.Reason
}
