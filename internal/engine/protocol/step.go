package protocol

import (
	"fmt"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/retry"
)

// Clocks that the workflow and its activities agree on.
const (
	// WriteGrace is how long a started write may go on after its run is cancelled.
	WriteGrace = 10 * time.Second
	// SlotWait is how long an activity waits for a provider slot before it parks.
	SlotWait = 10 * time.Minute
)

// ConditionFalse is the message of a task that its own condition skipped.
const ConditionFalse = "its condition was false"

// TaskStep names a task, or element number item of a loop.
func TaskStep(id, item int) string {
	if item == 0 {
		return fmt.Sprintf("task-%d", id)
	}
	return fmt.Sprintf("task-%d.%d", id, item)
}

// Step is a parsed line of a plan.
type Step struct {
	ID   int    `json:"id"`
	Tool string `json:"tool"`
	// Source is the step's canonical text, as a JSON string.
	Source    Value `json:"source"`
	Arguments Value `json:"arguments"`
	Deps      []int `json:"deps,omitempty"`
	Uses      []int `json:"uses,omitempty"`
	Whole     []int `json:"whole,omitempty"`
	Watches   []int `json:"watches,omitempty"`
	Over      int   `json:"over,omitempty"`
	Derived   bool  `json:"derived,omitempty"`
	UsesInput bool  `json:"uses_input,omitempty"`
	Loop      bool  `json:"loop,omitempty"`
	Guard     bool  `json:"guard,omitempty"`
	Again     bool  `json:"again,omitempty"`
}

// Planned is an accepted plan.
type Planned struct {
	Steps Packed[[]Step] `json:"steps"`
	// Stream tags the signals that carried the first of these steps.
	Stream string `json:"stream,omitempty"`
	// End is the join or finish. Its Source is absent for a bare join.
	End    Step `json:"end"`
	Finish bool `json:"finish,omitempty"`
	// Text is every accepted plan so far, and Hash its SHA-256.
	Text Value  `json:"text"`
	Hash string `json:"hash"`
}

// Try is one activity's share of a step.
type Try struct {
	Run  Run    `json:"run"`
	Step string `json:"step"`
	// Job tells this use of the step's name from a dropped one.
	Job int `json:"job"`
	// Ledger is what the step had spent before this activity.
	Ledger retry.Ledger `json:"ledger,omitzero"`
	Model  string       `json:"model,omitempty"`
	Repair *Repair      `json:"repair,omitempty"`
}

// Attempt begins the record of one of the activity's attempts.
func (t Try) Attempt(number int) plait.Attempt {
	attempt := plait.Attempt{Number: number, Model: t.Model, Variant: plait.VariantOriginal}
	if t.Repair != nil {
		attempt.Variant = plait.VariantRepair
	}
	return attempt
}

// Header returns the Try that an activity's input embeds.
func (t Try) Header() Try { return t }

// Repair is an invalid reply and what was wrong with it.
type Repair struct {
	Reply  Value  `json:"reply,omitzero"`
	Defect string `json:"defect"`
}

// Report is how a task ended, for a model to read.
type Report struct {
	ID      int             `json:"id"`
	Source  Value           `json:"source"`
	State   plait.TaskState `json:"state"`
	Output  Value           `json:"output,omitzero"`
	Code    plait.Code      `json:"code,omitempty"`
	Message Value           `json:"message,omitzero"`
	Loop    *plait.Loop     `json:"loop,omitempty"`
	// Undone says that all its writes were taken back, and Kept names those that should have been.
	Undone bool     `json:"undone,omitempty"`
	Kept   []string `json:"kept,omitempty"`
	// Remarks are by element, or 0 for a plain task.
	Remarks map[int]Remark `json:"remarks,omitempty"`
}

// Remark is what a person changed or said on letting a call go.
type Remark struct {
	Arguments Value  `json:"arguments,omitzero"`
	Reason    string `json:"reason,omitempty"`
}

// Story is a run so far, for a model to read.
type Story struct {
	Date   string   `json:"date,omitempty"`
	Input  Value    `json:"input"`
	Memory Value    `json:"memory,omitzero"`
	Tasks  []Report `json:"tasks,omitempty"`
	// Reasons holds why the joiner asked for each replan.
	Reasons []Value `json:"reasons,omitempty"`
	Note    Value   `json:"note,omitzero"`
	// Rounds stands for both in a conversation.
	Rounds []Told `json:"rounds,omitempty"`
	// Standing has the writes of a fork's source that no task shows, and MoreStanding counts the rest.
	Standing     []plait.TurnCall `json:"standing,omitempty"`
	MoreStanding int              `json:"more_standing,omitempty"`
}

// Told is a round of a conversation.
type Told struct {
	// Tasks counts the tasks up to its end.
	Tasks int `json:"tasks"`
	// End is the source of its plan's last line, and is absent for a bare join.
	EndID int   `json:"end_id"`
	End   Value `json:"end,omitzero"`
	Note  Value `json:"note,omitzero"`
	// Reason is set if its joiner said Replan.
	Reason Value `json:"reason,omitzero"`
}

// PlanInput is the input of Plan and Replan.
type PlanInput struct {
	Try
	Story Packed[Story] `json:"story"`
	// Earlier is the text of the plans accepted so far.
	Earlier   Value `json:"earlier,omitzero"`
	NextID    int   `json:"next_id"`
	TasksLeft int   `json:"tasks_left"`
	Stream    bool  `json:"stream,omitempty"`
	// Speak asks for an answer to be sent while it is written, as Stream does for steps.
	Speak bool `json:"speak,omitempty"`
}

// JoinInput is the input of Join. Outside a conversation it writes no steps, and needs only the story.
type JoinInput struct {
	PlanInput
	Last bool `json:"last,omitempty"`
}

// Binding is a step with the values that it reads.
type Binding struct {
	Tool   string                `json:"tool,omitempty"`
	Source Value                 `json:"source"`
	Values Packed[map[int]Value] `json:"values,omitzero"`
	Input  Value                 `json:"input,omitzero"`
	// Failed lists the steps for which failed($N) is true.
	Failed []int `json:"failed,omitempty"`
	// Element stands in for the list of a loop that is piped.
	Element Value `json:"element,omitzero"`
	// Override is an operator's replacement for the arguments.
	Override Value `json:"override,omitzero"`
	// Awaited lists the steps that a review showed as references. Ahead says that they have not ended yet.
	Awaited []int `json:"awaited,omitempty"`
	Ahead   bool  `json:"ahead,omitempty"`
}

// TaskInput is the input of Task.
type TaskInput struct {
	Try
	Binding
	Item int `json:"item,omitempty"`
	// Inline is the largest output to keep in history.
	Inline int `json:"inline"`
	// First marks the run's first task, for metrics.
	First bool `json:"first,omitempty"`
	// Undo stands in for the binding's source.
	Undo *UndoCall `json:"undo,omitempty"`
}

// Outcome is how one attempt ended. It is the activity's result, or the
// details of its error.
type Outcome struct {
	Attempt plait.Attempt `json:"attempt"`
	// Parked means that no attempt was made: the provider's queue is long.
	Parked bool `json:"parked,omitempty"`
	// Lack says what the worker was missing, if that is why it parked.
	Lack string `json:"lack,omitempty"`
	// Unattempted means that the step failed before any call.
	Unattempted bool `json:"unattempted,omitempty"`
	// Abort ends the whole run.
	Abort bool `json:"abort,omitempty"`
	// NotSent means that a failed call certainly had no effect.
	NotSent bool `json:"not_sent,omitempty"`

	Code    plait.Code `json:"code,omitempty"`
	Message Value      `json:"message,omitzero"`

	// Reply is the model's text, when it differs from Value.
	Reply Value `json:"reply,omitzero"`
	// Value is a task's output, or a model's answer or reason to replan.
	Value  Value    `json:"value,omitzero"`
	Replan bool     `json:"replan,omitempty"`
	Plan   *Planned `json:"plan,omitempty"`
	// Forced marks an answer that was given because no round was left.
	Forced bool `json:"forced,omitempty"`
	// Digest identifies the tool and its resolved arguments.
	Digest string `json:"digest,omitempty"`
	// Print is that of a [Write].
	Print string `json:"print,omitempty"`
}
