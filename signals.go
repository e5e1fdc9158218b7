package plait

import "encoding/json"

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

// AnswerSignal settles a question (Answer) or an approval (Approve).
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
}

// AskKind says what an [Ask] waits for.
type AskKind string

// The kinds of ask.
const (
	AskQuestion AskKind = "question"
	AskApproval AskKind = "approval"
	AskRetry    AskKind = "retry"
)

// Decision records how a person settled an ask, directly or by changing the
// approval mode.
type Decision struct {
	Step string  `json:"step"`
	Kind AskKind `json:"kind"`
	// Proceed is false for a refusal or a skipped retry.
	Proceed   bool            `json:"proceed"`
	Answer    string          `json:"answer,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
}

// IgnoredSignal is a signal that was early, stale, repeated or malformed.
type IgnoredSignal struct {
	Signal string `json:"signal"`
	Step   string `json:"step,omitempty"`
	Reason string `json:"reason"`
}
