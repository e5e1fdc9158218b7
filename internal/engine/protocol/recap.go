package protocol

import "github.com/plait-run/plait"

const (
	// ActivityAwait fails until it is a run's turn in its session, and then gives its memory as a [Value].
	ActivityAwait = "PlaitAwait"
	// QueryRecap returns the [Recap] of a run that is open, or that was ended from outside.
	QueryRecap = "plait_recap"
)

// AwaitInput is the input of [ActivityAwait].
type AwaitInput struct {
	Run       Run    `json:"run"`
	Execution string `json:"execution"`
}

// Recap is what a run has done, for the other turns of its session.
type Recap struct {
	Run Run `json:"run"`
	// Execution is the run id of its first history.
	Execution string       `json:"execution"`
	Status    plait.Status `json:"status"`
	Code      plait.Code   `json:"code,omitempty"`
	Question  Value        `json:"question,omitzero"`
	Answer    Value        `json:"answer,omitzero"`
	Tasks     []RecapTask  `json:"tasks,omitempty"`
	// Waiting has only the kind and the tool of each ask, as its arguments may be bound.
	Waiting []plait.Ask `json:"waiting,omitempty"`
}

// RecapTask is a task, with what it takes to resolve its calls again.
type RecapTask struct {
	Report
	Tool   string `json:"tool"`
	IsLoop bool   `json:"is_loop,omitempty"`
	Uses   []int  `json:"uses,omitempty"`
	// Failed is that of a [Binding].
	Failed  []int `json:"failed,omitempty"`
	Awaited []int `json:"awaited,omitempty"`
	// Elements has a loop's results until they are gathered. It and Sent are by element, from 1, or 0 for a plain task.
	Elements map[int]Value `json:"elements,omitempty"`
	Sent     map[int]Sent  `json:"sent,omitempty"`
	// UndoneItems has the positions, from 0, of the elements that were taken back.
	UndoneItems []int `json:"undone_items,omitempty"`
}

// Sent is what the attempts at a write came to. With neither flag, they had no effect.
type Sent struct {
	Ran     bool `json:"ran,omitempty"`
	Unknown bool `json:"unknown,omitempty"`
	// Override is a person's arguments.
	Override Value `json:"override,omitzero"`
}
