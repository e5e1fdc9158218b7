package protocol

import (
	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/journal"
)

// The signals that Plait sends itself.
const (
	// SignalProgress carries a [Progress] from an activity.
	SignalProgress = "plait_progress"
	// SignalChild carries a [ChildReport] from a sub-agent.
	SignalChild = "plait_child"
	// SignalContest carries the step of a sub-agent's ask, whose edit or denial a parent has ignored.
	SignalContest = "plait_contest"
)

// Progress is news from an activity that is still being retried or streamed.
type Progress struct {
	Job int `json:"job"`
	// Failed is an attempt that Temporal will retry.
	Failed *Outcome `json:"failed,omitempty"`
	// Lack says why a call that has answered cannot store its result yet.
	Lack string `json:"lack,omitempty"`

	// Attempt and Stream tag streamed steps, as a timed-out attempt may still be
	// sending. A new stream begins when earlier steps turn out to be reasoning.
	Attempt int    `json:"attempt,omitempty"`
	Stream  string `json:"stream,omitempty"`
	From    int    `json:"from,omitempty"`
	Steps   []Step `json:"steps,omitempty"`
	// Answer comes with Attempt alone.
	Answer *journal.Piece `json:"answer,omitempty"`
}

// Question is an open ask. Its large parts may be stored.
type Question struct {
	plait.Ask
	Text  Value `json:"text,omitzero"`
	Args  Value `json:"args,omitzero"`
	Patch Value `json:"changes,omitzero"`
	// List is a review's changes. If it is stored, Start has the first few, clipped.
	List  Value          `json:"list,omitzero"`
	Start []plait.Change `json:"start,omitempty"`
	// Contested says that a signal which would have edited or denied the call was ignored.
	Contested bool `json:"contested,omitempty"`
	// Nth counts the step's asks from 1.
	Nth int `json:"nth"`
}

// ChildReport is a sub-agent's state, sent to its parent when it changes.
type ChildReport struct {
	Job     int         `json:"job"`
	Usage   plait.Usage `json:"usage"`
	Tasks   int         `json:"tasks,omitempty"`
	Waiting []Question  `json:"waiting,omitempty"`
	Answer  Value       `json:"answer,omitzero"`
	Claim   Claim       `json:"claim,omitzero"`
	// Forced says that it, or a sub-agent of its own, had to answer for want of rounds.
	Forced bool `json:"forced,omitempty"`
	// Lacks says which of its steps wait for a worker that has what they need.
	Lacks []string `json:"lacks,omitempty"`
	// Writes holds what has changed of its writes since its last report. Last says that it is ending.
	Writes []Write `json:"writes,omitempty"`
	Last   bool    `json:"last,omitempty"`
	// Unsent, in the last report, has the warnings about calls that were not sent.
	Unsent []string `json:"unsent,omitempty"`
	// Deeds comes with the last report, if the parent is atomic.
	Deeds *Packed[Deeds] `json:"deeds,omitempty"`
	// Simulated comes with the last report of a simulated run.
	Simulated *Packed[[]Simulated] `json:"simulated,omitempty"`
	// Ignored lists the signals that it has refused since its last report.
	Ignored []plait.IgnoredSignal `json:"ignored,omitempty"`
}
