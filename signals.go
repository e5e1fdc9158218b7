package plait

import (
	"encoding/json"
	"time"
)

// The signals that steer a run. Each is also an Update of the same name, which
// refuses with the reason where a signal would be ignored. A payload with a
// RequestID applies once: that id names the message, not the run.
const (
	SignalCancel   = "cancel"
	SignalAnswer   = "answer"
	SignalRetry    = "retry"
	SignalApproval = "approval"
)

// CancelSignal stops a run and keeps its partial result.
type CancelSignal struct {
	Reason    string `json:"reason,omitempty"`
	RequestID string `json:"request_id,omitempty"`
}

// AnswerSignal settles a question (Answer), or an approval or a review (Approve).
type AnswerSignal struct {
	// Step names the ask. A loop's own step, such as task-2, settles the open
	// approvals of all its elements.
	Step    string  `json:"step"`
	Answer  *string `json:"answer,omitempty"`
	Approve *bool   `json:"approve,omitempty"`
	// AskID ties the answer to the ask that was seen. Without it, only a step's
	// first ask is settled.
	AskID     string `json:"ask_id,omitempty"`
	RequestID string `json:"request_id,omitempty"`
	// Reason and By go into the [Decision]. The model is told the reason for
	// an approval or a denial. Plait takes By on trust.
	Reason string `json:"reason,omitempty"`
	By     string `json:"by,omitempty"`
	// Amendment is nil to approve what was asked as it stands.
	*Amendment
}

// Amendment approves something other than what was asked. If any part of it is
// refused, all of it is, and the ask stays open.
type Amendment struct {
	// Arguments replace all those of an approval's call.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Drop lists the steps of a review that are not to be sent. A loop's own step stands for all its elements.
	Drop []string `json:"drop,omitempty"`
	// Edits replace all the arguments of steps of a review. One that is left as
	// the reference that was shown stays a reference.
	Edits map[string]json.RawMessage `json:"edits,omitempty"`
}

// RetrySignal runs a paused step again with fresh budgets, or gives it up.
type RetrySignal struct {
	Step string `json:"step"`
	// ExpectedFailedAttempt must equal the ask's FailedAttempt, so that a late
	// or repeated retry changes nothing.
	ExpectedFailedAttempt int `json:"expected_failed_attempt"`
	// Arguments replace a task's. They are validated and approved anew.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Skip      bool            `json:"skip,omitempty"`
	RequestID string          `json:"request_id,omitempty"`
	// By goes into the [Decision]. Plait takes it on trust.
	By string `json:"by,omitempty"`
}

// ApprovalSignal changes the approval mode of a live run.
type ApprovalSignal struct {
	Mode      Approval `json:"mode"`
	RequestID string   `json:"request_id,omitempty"`
}

// Ask is a step that waits for a person.
type Ask struct {
	// Step has the form task-1/task-2 when a sub-agent asks.
	Step    string   `json:"step"`
	AskID   string   `json:"ask_id"`
	Kind    AskKind  `json:"kind"`
	Prompt  string   `json:"prompt"`
	Choices []string `json:"choices,omitempty"`
	Tool    string   `json:"tool_name,omitempty"`
	// Arguments are resolved: they are what the tool would be sent.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Bound names those of the arguments that come from the context, which nobody may change.
	Bound []string `json:"bound,omitempty"`
	// Diff previews a file change.
	Diff          string `json:"diff,omitempty"`
	FailedAttempt int    `json:"failed_attempt,omitempty"`
	// Always marks an approval that the mode auto does not give. Prompt says why.
	Always bool `json:"always,omitempty"`
	// Changes are the writes of a review, in plan order. MoreChanges counts
	// those that a truncated result leaves out, which an approval sends too.
	Changes     []Change `json:"changes,omitempty"`
	MoreChanges int      `json:"more_changes,omitempty"`
}

// Change is one write of a review.
type Change struct {
	// Step is as the run that asks names it, with no parent's step in front.
	Step string `json:"step"`
	Tool string `json:"tool_name"`
	// Arguments are what the tool would be sent. References names those that
	// come from an earlier change, and so show as a reference such as "$2.id".
	Arguments  json.RawMessage `json:"arguments"`
	References []string        `json:"references,omitempty"`
	// Bound names those that come from the context, which an edit must leave out.
	Bound []string `json:"bound,omitempty"`
	// Why is set if the tool's ask_if is true, given all the changes before this one.
	Why string `json:"why,omitempty"`
	// Needs lists the earlier changes without which this one is not sent.
	Needs []string `json:"needs,omitempty"`
	// Diff previews a file change.
	Diff string `json:"diff,omitempty"`
	// Undo says how the write can be taken back, and is empty if it cannot.
	Undo string `json:"undo,omitempty"`
}

// AskKind says what an [Ask] waits for.
type AskKind string

// The kinds of ask.
const (
	AskQuestion AskKind = "question"
	AskApproval AskKind = "approval"
	AskRetry    AskKind = "retry"
	AskChanges  AskKind = "changes" // the review of a round's writes
)

// Decision records how a person settled an ask, directly or by changing the
// approval mode.
type Decision struct {
	Step string  `json:"step"`
	Kind AskKind `json:"kind"`
	// Proceed is false for a refusal or a skipped retry.
	Proceed bool   `json:"proceed"`
	Answer  string `json:"answer,omitempty"`
	// Arguments, Drop and Edits are those of an [Amendment], or of a retry.
	Arguments json.RawMessage            `json:"arguments,omitempty"`
	Drop      []string                   `json:"drop,omitempty"`
	Edits     map[string]json.RawMessage `json:"edits,omitempty"`
	Reason    string                     `json:"reason,omitempty"`
	By        string                     `json:"by,omitempty"`
	// At is when the run took the decision in, by Temporal's clock.
	At time.Time `json:"at,omitzero"`
}

// IgnoredSignal is a signal that was early, stale, repeated or malformed.
type IgnoredSignal struct {
	Signal string `json:"signal"`
	Step   string `json:"step,omitempty"`
	Reason string `json:"reason"`
}
