package rounds

import "github.com/plait-run/plait/internal/engine/protocol"

// In a conversation the joiner may answer with the next round's steps. They are a
// draft of that round while they stream, but it begins only when they are accepted.

// Converse adds the round to the conversation, as its joiner is about to be called.
// tasks counts those of every round so far. It reports whether the next round's
// draft opens now, which it does once.
func (r *Rounds) Converse(tasks int) (opens bool) {
	if r.Ahead() {
		return false
	}
	r.Told = append(r.Told, protocol.Told{Tasks: tasks, EndID: r.Plan.End.ID, End: r.Plan.End.Source, Note: r.Note})
	r.Note, r.Reusable = protocol.Value{}, nil
	return true
}

// Ahead reports whether any steps that come now are the joiner's, for the next round.
func (r *Rounds) Ahead() bool { return r.Phase == Joining && len(r.Told) == r.Round }

// TaskRound is the round that a new task belongs to.
func (r *Rounds) TaskRound() int {
	if r.Ahead() {
		return r.Round + 1
	}
	return r.Round
}

// Continue begins the round whose plan the joiner wrote, and keeps its draft.
func (r *Rounds) Continue() { r.Round, r.Phase = r.Round+1, Planning }

// Judged ends a round that a fork has inherited whole, as its source's joiner did: with
// the next round's steps, or with a reason to replan. Begin then starts that round.
func (r *Rounds) Judged(tasks int, conversation bool, reason protocol.Value) {
	if r.Phase = Joining; conversation {
		r.Converse(tasks)
	}
	if !reason.IsZero() {
		r.Replan(reason)
	}
}
