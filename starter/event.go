package starter

import (
	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/journal"
)

// EventType says what an [Event] tells of. More may be added, so skip any that you do not know.
type EventType string

// The types of event, with the field that each sets.
const (
	EventTask        EventType = "task"         // Task: a task's state has changed
	EventWaiting     EventType = "waiting"      // Waiting: an ask has opened, here or in a sub-agent
	EventAnswerDelta EventType = "answer_delta" // Text: more of the answer
	EventAnswerReset EventType = "answer_reset" // the answer so far is taken back
	EventResult      EventType = "result"       // Result: the run has ended, and no event follows
)

// Event is one thing that happened in a run.
type Event struct {
	// ID is the same for every reader. IDs rise, but not by one.
	ID      int
	Type    EventType
	Task    *TaskEvent
	Waiting *WaitingEvent
	Text    string
	Result  *plait.Result
}

// TaskEvent is a task's new state. The result has its arguments and output.
type TaskEvent struct {
	TaskID   int             `json:"task_id"`
	Step     string          `json:"step"`
	Round    int             `json:"round"`
	ToolName string          `json:"tool_name"`
	State    plait.TaskState `json:"state"`
	// Simulated says that the task's writes were listed and not sent.
	Simulated bool `json:"simulated,omitempty"`
	// Dropped says that the task's plan was not accepted. It is in no result, and another may take its id.
	Dropped bool `json:"dropped,omitempty"`
}

// WaitingEvent is an ask as it opened. It may have been settled since.
type WaitingEvent struct {
	plait.Ask
	// Truncated says that a large part is only a preview. [Client.Status] has all of it.
	Truncated bool `json:"truncated,omitempty"`
}

// Data is the event's content, to be written as a JSON object.
func (e Event) Data() any {
	switch e.Type {
	case EventTask:
		return e.Task
	case EventWaiting:
		return e.Waiting
	case EventAnswerDelta:
		return map[string]string{"text": e.Text}
	case EventResult:
		return e.Result
	default:
		return struct{}{}
	}
}

// published is the Event for one of the journal's, if it has one.
func published(e journal.Event) (Event, bool) {
	event := Event{ID: e.N}
	switch {
	case e.Kind == journal.Task:
		event.Type = EventTask
		event.Task = &TaskEvent{TaskID: e.TaskID, Step: e.Step, Round: e.Round, ToolName: e.Tool, State: plait.TaskState(e.State), Simulated: e.Simulated, Dropped: e.Dropped}
	case e.Kind == journal.Waiting && e.Ask != nil:
		event.Type, event.Waiting = EventWaiting, &WaitingEvent{*e.Ask, e.Truncated}
	case e.Kind == journal.Words:
		event.Type, event.Text = EventAnswerDelta, e.Text
	case e.Kind == journal.Unsaid:
		event.Type = EventAnswerReset
	}
	return event, event.Type != ""
}

// closingEvents is how many ids follow the journal's.
const closingEvents = 3

// closing ends a run's events. Whatever the run said, and however it ended, they
// leave a reader with the final answer.
func closing(page journal.Page, result plait.Result) (events []Event) {
	rest, follows := page.Said.Rest(result.FinalAnswer)
	if !follows {
		events = append(events, Event{ID: page.Last + 1, Type: EventAnswerReset})
	}
	if rest != "" {
		events = append(events, Event{ID: page.Last + 2, Type: EventAnswerDelta, Text: rest})
	}
	return append(events, Event{ID: page.Last + closingEvents, Type: EventResult, Result: &result})
}
