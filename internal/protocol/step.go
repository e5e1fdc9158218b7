package protocol

import (
	"fmt"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/retry"
)

// The signals that Plait sends itself.
const (
	// SignalProgress carries a [Progress] from an activity.
	SignalProgress = "plait_progress"
	// SignalChild carries a [ChildReport] from a sub-agent.
	SignalChild = "plait_child"
)

// Clocks that the workflow and its activities agree on.
const (
	// HeartbeatTimeout is how soon a dead worker is noticed.
	HeartbeatTimeout = 6 * time.Second
	// WriteGrace is how long a started write may go on after its run is cancelled.
	WriteGrace = 10 * time.Second
	// SlotWait is how long an activity waits for a provider slot before it parks.
	SlotWait = 10 * time.Minute
)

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
	UsesInput bool  `json:"uses_input,omitempty"`
	Loop      bool  `json:"loop,omitempty"`
	Guard     bool  `json:"guard,omitempty"`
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
}

// Story is a run so far, for a model to read.
type Story struct {
	Input  Value    `json:"input"`
	Memory Value    `json:"memory,omitzero"`
	Tasks  []Report `json:"tasks,omitempty"`
	// Reasons holds why the joiner asked for each replan.
	Reasons []Value `json:"reasons,omitempty"`
	Note    Value   `json:"note,omitzero"`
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
}

// JoinInput is the input of Join.
type JoinInput struct {
	Try
	Story Packed[Story] `json:"story"`
	Last  bool          `json:"last,omitempty"`
}

// Binding is a step with the values that it reads.
type Binding struct {
	Tool   string                `json:"tool,omitempty"`
	Source Value                 `json:"source"`
	Values Packed[map[int]Value] `json:"values,omitzero"`
	Input  Value                 `json:"input,omitzero"`
	// Override is an operator's replacement for the arguments.
	Override Value `json:"override,omitzero"`
}

// TaskInput is the input of Task.
type TaskInput struct {
	Try
	Binding
	Item int `json:"item,omitempty"`
	// Inline is the largest output to keep in history.
	Inline int `json:"inline"`
	// Behind counts the earlier steps that were dispatched with this one.
	Behind int `json:"behind,omitempty"`
	// First marks the run's first task, for metrics.
	First bool `json:"first,omitempty"`
}

// Outcome is how one attempt ended. It is the activity's result, or the
// details of its error.
type Outcome struct {
	Attempt plait.Attempt `json:"attempt"`
	// Parked means that no attempt was made: the provider's queue is long.
	Parked bool `json:"parked,omitempty"`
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
	// Value is a task's output, or the joiner's answer or reason to replan.
	Value  Value    `json:"value,omitzero"`
	Replan bool     `json:"replan,omitempty"`
	Plan   *Planned `json:"plan,omitempty"`
	// Digest identifies the tool and its resolved arguments.
	Digest string `json:"digest,omitempty"`
}

// Progress is news from an activity that is still being retried or streamed.
type Progress struct {
	Job int `json:"job"`
	// Failed is an attempt that Temporal will retry.
	Failed *Outcome `json:"failed,omitempty"`

	// Attempt and Stream tag streamed steps, as a timed-out attempt may still be
	// sending. A new stream begins when earlier steps turn out to be reasoning.
	Attempt int    `json:"attempt,omitempty"`
	Stream  string `json:"stream,omitempty"`
	From    int    `json:"from,omitempty"`
	Steps   []Step `json:"steps,omitempty"`
}

// Question is an open ask. Its large parts may be stored.
type Question struct {
	plait.Ask
	Text    Value `json:"text,omitzero"`
	Args    Value `json:"args,omitzero"`
	Changes Value `json:"changes,omitzero"`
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
	// Ignored lists the signals that it has refused since its last report.
	Ignored []plait.IgnoredSignal `json:"ignored,omitempty"`
}

// ResolveInput asks what a step comes to, now that its inputs exist.
type ResolveInput struct {
	Run Run `json:"run"`
	ID  int `json:"id"`
	Binding
	Loop bool `json:"loop,omitempty"`
	// Only resolves one unit, in place of selecting them.
	Only *int `json:"only,omitempty"`
	// Detail asks for each unit's arguments.
	Detail bool `json:"detail,omitempty"`
	// Limit is the most units that the run has room for.
	Limit int `json:"limit"`
}

// Resolved is a step's units, or why it has none.
type Resolved struct {
	Error *plait.Error `json:"error,omitempty"`
	// Length is that of the loop's list.
	Length int   `json:"length,omitempty"`
	Items  []int `json:"items,omitempty"`
	// Units pairs with Items when details were asked for.
	Units []Unit `json:"units,omitempty"`
}

// Unit is one call with its arguments resolved.
type Unit struct {
	Error     string `json:"error,omitempty"`
	Arguments Value  `json:"arguments,omitzero"`
	Diff      Value  `json:"diff,omitzero"`
	// Question and Choices are those of ask_user.
	Question Value    `json:"question,omitzero"`
	Choices  []string `json:"choices,omitempty"`
	// Digest and Key, the idempotency key, are set for a single unit.
	Digest string `json:"digest,omitempty"`
	Key    string `json:"key,omitempty"`
}

// GatherInput builds a loop's list. Elements are keyed by number, from 1.
type GatherInput struct {
	Run      Run                   `json:"run"`
	Length   int                   `json:"length"`
	Elements Packed[map[int]Value] `json:"elements"`
	Inline   int                   `json:"inline"`
}

// FinishInput evaluates finish(value), or a join's note.
type FinishInput struct {
	Run Run `json:"run"`
	Binding
	// Answer checks the value against the agent's output schema.
	Answer bool `json:"answer,omitempty"`
}

// Finished is the value, or why it cannot be the answer.
type Finished struct {
	Value   Value  `json:"value,omitzero"`
	Problem string `json:"problem,omitempty"`
}

// SaveInput stores data that the workflow holds. It only ever goes to a local
// activity, whose input stays out of history.
type SaveInput struct {
	Run Run `json:"run"`
	// Data is JSON. Anything else is stored as a string, and nothing as null.
	Data []byte `json:"data"`
	// Inline returns data up to this size as it is.
	Inline int `json:"inline,omitempty"`
	// Redact is for data from outside the worker.
	Redact bool `json:"redact,omitempty"`
}

// LoadInput reads one page of stored values, laid end to end.
type LoadInput struct {
	// Store is the state directory expected, when the caller knows it.
	Store  string   `json:"store,omitempty"`
	Keys   []string `json:"keys"`
	Offset int      `json:"offset,omitempty"`
}

// Page is the next bytes of the values asked for. Every part but the last
// ends its value, and the last does too unless More is set.
type Page struct {
	Parts [][]byte `json:"parts"`
	More  bool     `json:"more,omitempty"`
}

// Fetch reads whole values a page at a time.
func Fetch(keys []string, load func(LoadInput) (Page, error)) ([][]byte, error) {
	const keysPerPage = 2000
	values := make([][]byte, 0, len(keys))
	var partial []byte
	for len(values) < len(keys) {
		rest := keys[len(values):]
		page, err := load(LoadInput{Keys: rest[:min(len(rest), keysPerPage)], Offset: len(partial)})
		if err != nil {
			return nil, err
		}
		for i, part := range page.Parts {
			partial = append(partial, part...)
			if i < len(page.Parts)-1 || !page.More {
				values, partial = append(values, partial), nil
			}
		}
	}
	return values, nil
}

// The safe messages that both the workflow and its activities give an attempt.
const (
	WorkerLost = "the worker stopped or lost contact during the call"
	ToolFailed = "the tool reported an error"
)

// ToolTimedOut is the safe message of a call that took too long.
func ToolTimedOut(timeout time.Duration) string {
	return fmt.Sprintf("the tool did not answer within its timeout of %s", timeout)
}

// TooManyTasks fails a step that does not fit. The joiner reads it, so it says
// nothing of the room that was left, which depends on timing.
func TooManyTasks(more, limit int) plait.Error {
	return plait.Error{Code: plait.CodeTaskLimitExceeded, Message: fmt.Sprintf(
		"%d more tasks would take the run past its limit of %d; narrow the list, or raise controls.max_tasks", more, limit)}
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
