package protocol

import (
	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/lang/condition"
)

// ActivityPreviewFork takes a request, and returns a plait.ForkPreview. Clients may ask for it.
const ActivityPreviewFork = "PlaitPreviewFork"

// Inheritance is what a fork starts from. All its values are in the fork's own folder of the store.
type Inheritance struct {
	// Source is the key of the source as it was read, for a recording and for a fork of this fork.
	Source string          `json:"source"`
	Rounds []InheritedPlan `json:"rounds,omitempty"`
	// Plans says that the planner goes next. Otherwise the last round is still to be finished.
	Plans bool `json:"plans,omitempty"`
	// Tasks has an entry for each task of those rounds, by id.
	Tasks      map[int]InheritedTask `json:"tasks,omitempty"`
	Precedents []*Precedent          `json:"precedents,omitempty"`
	// Page is the key of the precedents as the book of writes has them.
	Page   string                      `json:"page,omitempty"`
	Totals map[string]condition.Totals `json:"totals,omitempty"`
}

// InheritedPlan is a round of the source. Reason is set if its joiner said Replan.
type InheritedPlan struct {
	Plan   Planned `json:"plan"`
	Reason Value   `json:"reason,omitzero"`
}

// InheritedTask is how a task ended in the source or, with no State, what it keeps as it runs again.
type InheritedTask struct {
	State   plait.TaskState `json:"state,omitempty"`
	Output  Value           `json:"output,omitzero"`
	Code    plait.Code      `json:"code,omitempty"`
	Message Value           `json:"message,omitzero"`
	Loop    *plait.Loop     `json:"loop,omitempty"`
	Undone  bool            `json:"undone,omitempty"`
	// Gaps, Unsure and Excused are those of a schedule.Ending.
	Gaps    bool `json:"gaps,omitempty"`
	Unsure  bool `json:"unsure,omitempty"`
	Excused bool `json:"excused,omitempty"`
	// Remarks and Elements are by element. A task that runs again is sent the arguments
	// of its Remarks, and makes no call for its Elements.
	Remarks  map[int]Remark `json:"remarks,omitempty"`
	Elements map[int]Value  `json:"elements,omitempty"`
	// Amended says that a model wrote the plan's finish before the fork changed the task's arguments.
	Amended bool `json:"amended,omitempty"`
}

// Precedent is a write that a fork's source made, or may have, and that has not been undone.
type Precedent struct {
	// Name is the id of the run that made it, and its step there.
	Name string `json:"name"`
	// Task is the fork's task that it belongs to, or 0 if it is of a round that the fork leaves out.
	Task int `json:"task,omitempty"`
	// Print identifies the call. Planned is the print that it had before a person changed it to Edit.
	Print   string `json:"print"`
	Planned string `json:"planned,omitempty"`
	Edit    Value  `json:"edit,omitzero"`
	// Told is the call as a model may read it.
	Told plait.TurnCall `json:"told"`
	// Output is absent unless the call completed.
	Output Value `json:"output,omitzero"`
	// Exempt marks a built-in tool, whose calls a run repeats freely, and Delegated the call of a sub-agent, whose own writes follow.
	Exempt    bool `json:"exempt,omitempty"`
	Delegated bool `json:"delegated,omitempty"`
	// Resend says that the request lets it be sent again, and Taken that a step of the fork has inherited it.
	Resend bool `json:"resend,omitempty"`
	Taken  bool `json:"taken,omitempty"`
}
