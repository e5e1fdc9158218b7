// Package journal numbers what happens in a run, so that a reader can go on
// from a cursor with no gap and no repeat.
//
// An event says what changed. Its only values are an ask and the answer's words: the
// result has the rest. Nothing here is stored, since replaying a history gives the
// same events again. A run therefore holds only those of its present history, and
// sends a reader who is further behind to an earlier one. For the same reason a new
// kind of event must hang on a new protocol.Version, or it would renumber old runs.
package journal

import (
	"math"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

// Kind is what an event tells of.
type Kind string

// The kinds of event, with the fields that each sets besides N and Round.
const (
	Status  Kind = "status"  // State: the run was accepted, or, last of all, has ended
	Ending  Kind = "ending"  // State: the run winds up, and takes no more commands
	Round   Kind = "round"   // a round has begun
	Plan    Kind = "plan"    // its plan was accepted
	Dropped Kind = "dropped" // its tasks so far were a draft's, and are forgotten
	Task    Kind = "task"    // Step, State, TaskID, Tool, and Dropped for each task of a dropped draft
	Loop    Kind = "loop"    // Step: its list is known
	Call    Kind = "call"    // Step, and State once it has ended
	Attempt Kind = "attempt" // Step, State
	Waiting Kind = "waiting" // Step, AskID, the ask's kind as State, Ask and Truncated
	Settled Kind = "settled" // Step, AskID and State, for an ask that is no longer open
	Undo    Kind = "undo"    // Step, State: a write is to be undone, or its undo has moved on
	Usage   Kind = "usage"   // Step: that sub-agent has spent more
	Notice  Kind = "notice"  // there is a new warning or ignored signal
	Words   Kind = "words"   // Text: more of the answer
	Unsaid  Kind = "unsaid"  // the words so far are taken back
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

	TaskID  int    `json:"task_id,omitempty"`
	Tool    string `json:"tool,omitempty"`
	Dropped bool   `json:"dropped,omitempty"`
	// Simulated marks a task whose writes were listed and not sent.
	Simulated bool `json:"simulated,omitempty"`
	// Ask has only previews of its stored parts, and is then Truncated.
	Ask       *plait.Ask `json:"ask,omitempty"`
	Truncated bool       `json:"truncated,omitempty"`
	Text      string     `json:"text,omitempty"`
}

// End is a cursor past every event, for a reader who wants only [Page.Last].
const End = math.MaxInt

// pageEvents, and pageBytes of values, keep a page far below Temporal's limit on a payload.
const pageEvents, pageBytes = 5000, 128 << 10

// Page is the events that follow a cursor. There are more until one's N is Last.
type Page struct {
	Events []Event `json:"events,omitempty"`
	Last   int     `json:"last"`
	// Said stands for the words since the last were taken back, as of Last.
	Said Said `json:"said,omitzero"`
	// Earlier, in place of Events, is the Temporal run id of the history that has them, up to number Through.
	Earlier string `json:"earlier,omitempty"`
	Through int    `json:"through,omitempty"`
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
	speech  speech
}

// Add numbers an event and keeps it.
func (j *Journal) Add(event Event) {
	event.N = j.last() + 1
	j.events = append(j.events, event)
}

// Read returns the first events after a cursor. The start is 0.
func (j *Journal) Read(after int) Page {
	page, after := Page{Last: j.last(), Said: j.speech.said()}, max(after, 0)
	for _, volume := range j.Earlier {
		if after < volume.Last {
			page.Earlier, page.Through = volume.RunID, volume.Last
			return page
		}
	}
	unread := j.events[len(j.events)-max(0, page.Last-after):]
	n := 0
	for bytes := 0; n < min(len(unread), pageEvents) && bytes < pageBytes; n++ {
		if bytes += len(unread[n].Text); unread[n].Ask != nil {
			bytes += len(jsonx.Must(unread[n].Ask))
		}
	}
	page.Events = unread[:n]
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
