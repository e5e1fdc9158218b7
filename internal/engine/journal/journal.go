// Package journal numbers what happens in a run, so that a reader can go on
// from a cursor with no gap and no repeat.
//
// An event says what changed and holds no values: the result has those. Nothing
// here is stored, since replaying a history gives the same events again. A run
// therefore holds only those of its present history, and sends a reader who is
// further behind to an earlier one. For the same reason a new kind of event must
// hang on a new protocol.Version, or it would renumber the events of old runs.
package journal

import "math"

// Kind is what an event tells of.
type Kind string

// The kinds of event, with the fields that each sets besides N and Round.
const (
	Status  Kind = "status"  // State: the run was accepted, or, last of all, has ended
	Ending  Kind = "ending"  // State: the run winds up, and takes no more commands
	Round   Kind = "round"   // a round has begun
	Plan    Kind = "plan"    // its plan was accepted
	Dropped Kind = "dropped" // its tasks so far were a draft's, and are forgotten
	Task    Kind = "task"    // Step, State
	Loop    Kind = "loop"    // Step: its list is known
	Call    Kind = "call"    // Step, and State once it has ended
	Attempt Kind = "attempt" // Step, State
	Waiting Kind = "waiting" // Step, AskID, and the ask's kind as State
	Settled Kind = "settled" // the same, for an ask that is no longer open
	Undo    Kind = "undo"    // Step, State: a write is to be undone, or its undo has moved on
	Usage   Kind = "usage"   // Step: that sub-agent has spent more
	Notice  Kind = "notice"  // there is a new warning or ignored signal
)

// Event is one change. N counts from 1 over the whole run, and is the cursor
// from which to read those after it.
type Event struct {
	N     int    `json:"n"`
	Kind  Kind   `json:"kind"`
	Round int    `json:"round,omitempty"`
	Step  string `json:"step,omitempty"`
	State string `json:"state,omitempty"`
	AskID string `json:"ask_id,omitempty"`
}

// End is a cursor past every event, for a reader who wants only [Page.Last].
const End = math.MaxInt

// pageEvents keeps a page far below Temporal's limit on a payload.
const pageEvents = 5000

// Page is the events that follow a cursor. There are more until one's N is Last.
type Page struct {
	Events []Event `json:"events,omitempty"`
	Last   int     `json:"last"`
	// Earlier, in place of Events, is the Temporal run id of the history that has them.
	Earlier string `json:"earlier,omitempty"`
}

// Volume is a history that has ended, and the number of its last event.
type Volume struct {
	RunID string `json:"run_id"`
	Last  int    `json:"last"`
}

// Journal is one history's events. The zero Journal is that of a new run.
type Journal struct {
	Earlier []Volume
	events  []Event
}

// Add numbers an event and keeps it.
func (j *Journal) Add(event Event) {
	event.N = j.last() + 1
	j.events = append(j.events, event)
}

// Read returns the first events after a cursor. The start is 0.
func (j *Journal) Read(after int) Page {
	page, after := Page{Last: j.last()}, max(after, 0)
	for _, volume := range j.Earlier {
		if after < volume.Last {
			page.Earlier = volume.RunID
			return page
		}
	}
	unread := j.events[len(j.events)-max(0, page.Last-after):]
	page.Events = unread[:min(len(unread), pageEvents)]
	return page
}

// Close returns what the next history's journal has as Earlier.
func (j *Journal) Close(runID string) []Volume { return append(j.Earlier, Volume{runID, j.last()}) }

func (j *Journal) last() int {
	if n := len(j.Earlier); n > 0 {
		return j.Earlier[n-1].Last + len(j.events)
	}
	return len(j.events)
}
