package plait

import "time"

// Call is the record of one step: every attempt, and where its time went.
type Call struct {
	// Step is plan-1, join-1, replan-2, task-3, or task-3.1 for a loop element.
	Step string `json:"step"`
	// Round is the one in which the call began, from 1.
	Round int `json:"round,omitempty"`
	// Status is empty while the step is open.
	Status             CallStatus         `json:"status,omitempty"`
	CancellationReason CancellationReason `json:"cancellation_reason,omitempty"`
	// Dropped marks a task whose planner attempt was not accepted.
	Dropped bool `json:"dropped,omitempty"`
	// Reused marks a task that took a dropped task's result and made no call.
	Reused bool `json:"reused,omitempty"`
	// InheritedFrom names the write, such as ticket-42/task-3, that a fork took in place of making the same call.
	InheritedFrom string    `json:"inherited_from,omitempty"`
	StartedAt     time.Time `json:"started_at,omitzero"`
	// QueueTime is all time outside attempts: dispatch, slots, backoff, pauses.
	QueueTime   time.Duration `json:"queue_time_ns"`
	ServiceTime time.Duration `json:"service_time_ns"`
	TotalTime   time.Duration `json:"total_time_ns"`
	Attempts    []Attempt     `json:"attempts"`
}

// CallStatus is how a step ended.
type CallStatus string

// The ends of a step.
const (
	CallSucceeded         CallStatus = "succeeded"
	CallTerminalFailure   CallStatus = "terminal_failure"
	CallAttemptsExhausted CallStatus = "attempts_exhausted"
	CallCancelled         CallStatus = "cancelled"
)

// CancellationReason says who ended a cancelled step.
type CancellationReason string

// The causes of a cancelled step.
const (
	SubmitterCancelled CancellationReason = "submitter_cancelled" // a person
	ExecutorRetired    CancellationReason = "executor_retired"    // its planner attempt was dropped
	QueueClosed        CancellationReason = "queue_closed"        // the run ended around it
)

// Attempt is one physical call to a model or tool.
type Attempt struct {
	// Number counts from 1, without gaps, across repairs, fallbacks and retries.
	Number    int           `json:"attempt_number"`
	Status    AttemptStatus `json:"status"`
	Reason    Reason        `json:"reason,omitempty"`
	StartedAt time.Time     `json:"started_at,omitzero"`
	// WaitTime is spent waiting for a provider slot.
	WaitTime    time.Duration `json:"wait_time_ns"`
	ServiceTime time.Duration `json:"service_time_ns"`
	WillRetry   bool          `json:"will_retry"`
	// ScheduledDelay is the longer of PolicyBackoff and RetryAfter.
	PolicyBackoff     time.Duration `json:"policy_backoff_ns,omitempty"`
	RetryAfter        time.Duration `json:"retry_after_ns,omitempty"`
	ScheduledDelay    time.Duration `json:"scheduled_delay_ns,omitempty"`
	Model             string        `json:"model,omitempty"`
	Variant           Variant       `json:"variant,omitempty"`
	PromptSHA256      string        `json:"prompt_sha256,omitempty"`
	ProviderAttemptID string        `json:"provider_attempt_id,omitempty"`
	Tokens            *Tokens       `json:"tokens,omitempty"`
	Failure           *Failure      `json:"failure,omitempty"`
}

// AttemptStatus is how an attempt ended.
type AttemptStatus string

// The ends of an attempt.
const (
	AttemptSucceeded        AttemptStatus = "succeeded"
	AttemptRetryableFailure AttemptStatus = "retryable_failure"
	AttemptTerminalFailure  AttemptStatus = "terminal_failure"
	AttemptTimedOut         AttemptStatus = "timed_out"
	AttemptCancelled        AttemptStatus = "cancelled"
)

// Variant tells a step's first prompt from one that asks for a repair.
type Variant string

// The variants of a prompt.
const (
	VariantOriginal Variant = "original"
	VariantRepair   Variant = "repair"
)

// Reason is the class of a failed attempt, which decides the budget it draws on.
type Reason string

// The classes of failure.
const (
	ReasonRateLimit     Reason = "rate_limit"     // transport budget
	ReasonTransient     Reason = "transient"      // transport budget
	ReasonTimeout       Reason = "timeout"        // transport budget
	ReasonOutputInvalid Reason = "output_invalid" // repair budget
	ReasonPermanent     Reason = "permanent"      // never retried
	ReasonInternal      Reason = "internal"       // never retried
)

// Failure describes a failed attempt. It holds no provider text, so it is safe
// to keep for good.
type Failure struct {
	Kind              FailureKind `json:"kind"`
	Retryable         bool        `json:"retryable"`
	SafeMessage       string      `json:"safe_message"`
	StatusCode        int         `json:"status_code,omitempty"`
	ProviderErrorCode string      `json:"provider_error_code,omitempty"`
	// EnvelopeSHA256 finds the provider's own words in the worker's log.
	EnvelopeSHA256 string `json:"provider_error_envelope_sha256,omitempty"`
	// StreamTimeoutPhase is first_event, idle or absolute.
	StreamTimeoutPhase string            `json:"stream_timeout_phase,omitempty"`
	OutputFailureMode  OutputFailureMode `json:"output_failure_mode,omitempty"`
	ValidationIssues   []ValidationIssue `json:"validation_issues,omitempty"`
	// Provenance outlines the chain of an error that nothing could classify.
	Provenance []ErrorNode `json:"provenance,omitempty"`
}

// FailureKind says where an attempt failed.
type FailureKind string

// The kinds of failure.
const (
	KindHTTPStatus    FailureKind = "http_status"    // an error status
	KindProviderError FailureKind = "provider_error" // an error inside a 200
	KindConnection    FailureKind = "connection"
	KindStreamCut     FailureKind = "stream_cut"
	KindStreamTimeout FailureKind = "stream_timeout"
	KindProtocol      FailureKind = "protocol" // not the API that was expected
	KindRefusal       FailureKind = "refusal"
	KindOutputInvalid FailureKind = "output_invalid"
	KindToolError     FailureKind = "tool_error"
	KindToolTimeout   FailureKind = "tool_timeout"
	KindWorkerLost    FailureKind = "worker_lost"
	KindUnknown       FailureKind = "unknown"
)

// OutputFailureMode says what made a model's output invalid.
type OutputFailureMode string

// The ways in which output can be invalid.
const (
	OutputEmpty          OutputFailureMode = "empty"
	OutputTokenCap       OutputFailureMode = "token_cap"
	OutputContextWindow  OutputFailureMode = "context_window"
	OutputTooLarge       OutputFailureMode = "too_large"
	OutputUnexpectedStop OutputFailureMode = "unexpected_stop"
	OutputMalformed      OutputFailureMode = "malformed" // see the validation issues
)

// ValidationIssue locates one defect in a model's output without quoting it.
type ValidationIssue struct {
	Category   string `json:"category"`
	Location   string `json:"location"`
	ReasonCode string `json:"reason_code"`
}

// ErrorNode is one error in a chain.
type ErrorNode struct {
	// Parent is the index of the error that wraps this one, or -1.
	Parent int `json:"parent"`
	// Link is root, unwrap or join.
	Link string `json:"link"`
	// Family is context, network, tls, syscall, io, json or other.
	Family     string `json:"family"`
	TypeSHA256 string `json:"type_sha256"`
}
