package plait

import "encoding/json"

// Result is a run so far, or its end. When the workflow fails or is cancelled,
// the Result is the details of that failure.
type Result struct {
	Status      Status `json:"status"`
	FinalAnswer string `json:"final_answer"`
	// Output is the answer as JSON, when the agent has an output schema.
	Output      json.RawMessage `json:"output,omitempty"`
	Termination Termination     `json:"termination,omitempty"`
	FailureCode Code            `json:"failure_code,omitempty"`
	Message     string          `json:"message,omitempty"`
	// Consumed reports whether any model or tool call was spent.
	Consumed bool `json:"consumed"`
	// Simulated marks a run that sends no write, whatever its answer says.
	// SimulatedWrites are those that it and its sub-agents came to, in plan order.
	Simulated       bool             `json:"simulated,omitempty"`
	SimulatedWrites []SimulatedWrite `json:"simulated_writes,omitempty"`

	RequestID              string `json:"request_id"`
	Agent                  string `json:"agent,omitempty"`
	Input                  string `json:"input,omitempty"`
	Session                string `json:"session,omitempty"`
	SpecDigest             string `json:"spec_digest,omitempty"`
	EnvironmentFingerprint string `json:"environment_fingerprint,omitempty"`
	Streaming              bool   `json:"streaming"`
	Replans                int    `json:"replans"`
	// ForkedFrom is the id of a fork's source.
	ForkedFrom string `json:"forked_from,omitempty"`
	// ForkEdits has a fork's calls whose arguments are not the planned ones.
	ForkEdits []ForkEdit `json:"fork_edits,omitempty"`
	// Context is the request's, with each value in its declared type.
	Context *Context `json:"context,omitempty"`
	// Plan is the accepted plans' text, fit to run again as [Request.Plan].
	// RawPlanHash is its SHA-256.
	Plan        string `json:"plan,omitempty"`
	RawPlanHash string `json:"raw_plan_hash,omitempty"`

	Tasks           []Task           `json:"tasks"`
	SchedulerEvents []SchedulerEvent `json:"scheduler_events"`
	Waiting         []Ask            `json:"waiting"`
	Decisions       []Decision       `json:"decisions,omitempty"`
	Undos           []Undo           `json:"undos,omitempty"`
	IgnoredSignals  []IgnoredSignal  `json:"ignored_signals"`
	Calls           []Call           `json:"calls"`
	Usage           Usage            `json:"usage"`
	// Warnings name what went wrong without failing the run, such as a hook.
	Warnings []string `json:"warnings,omitempty"`

	// Truncated marks a summary of a result too large for Temporal to hold.
	// Package starter and the CLI fetch the rest. Rest is their opaque key to it.
	Truncated bool   `json:"truncated,omitempty"`
	Rest      string `json:"rest,omitempty"`
}

// Status is where a run stands.
type Status string

// The statuses of a run.
const (
	StatusAdmitting Status = "admitting"
	StatusRunning   Status = "running"
	StatusOK        Status = "ok"
	StatusError     Status = "error"
	StatusRejected  Status = "rejected"
	StatusCancelled Status = "cancelled"
)

// Done reports whether the run has ended.
func (s Status) Done() bool {
	return s == StatusOK || s == StatusError || s == StatusRejected || s == StatusCancelled
}

// Termination says how a successful run ended.
type Termination string

// The ends of a successful run.
const (
	TerminationFinish          Termination = "finish"
	TerminationPlannerComplete Termination = "planner_complete" // plan mode
)

// Task is one step of a plan. A loop is one Task whose output is a list.
type Task struct {
	TaskID int `json:"task_id"`
	// Round is the plan that the task is part of, from 1.
	Round    int    `json:"round,omitempty"`
	ToolName string `json:"tool_name"`
	// Arguments are named, with references as they were planned.
	Arguments    json.RawMessage `json:"arguments"`
	Dependencies []int           `json:"dependencies"`
	State        TaskState       `json:"state"`
	Output       json.RawMessage `json:"output,omitempty"`
	FailureCode  Code            `json:"failure_code,omitempty"`
	// Message says why the task failed or was skipped.
	Message string `json:"message,omitempty"`
	// Loop is set once a loop's list is known.
	Loop *Loop `json:"loop,omitempty"`
	// Undone says that the run has taken back every write that the task made.
	Undone bool `json:"undone,omitempty"`
	// Simulated marks a task whose writes, or whose sub-agent's, were listed and not sent.
	Simulated bool `json:"simulated,omitempty"`
	// Inherited marks a task whose outcome a fork took from its source.
	Inherited bool `json:"inherited,omitempty"`
}

// Loop counts the elements of a task with a for clause.
type Loop struct {
	// Total leaves out the elements that were null or dropped by the if clause.
	Total     int           `json:"total"`
	Completed int           `json:"completed"`
	Failures  []ItemFailure `json:"failures,omitempty"`
	// Undone has the positions, from 0, of the elements that the run has taken back.
	Undone []int `json:"undone,omitempty"`
	// Inherited has the positions of those that a fork did not call, in a loop that it ran again.
	Inherited []int `json:"inherited,omitempty"`
}

// ItemFailure is a loop element that has no result.
type ItemFailure struct {
	// Index is the position in the list, from 0.
	Index int `json:"index"`
	// FailureCode is empty for a write that was skipped after an earlier one failed.
	FailureCode Code   `json:"failure_code,omitempty"`
	Message     string `json:"message"`
}

// TaskState is where a task stands.
type TaskState string

// The states of a task.
const (
	TaskPlanned   TaskState = "planned"
	TaskReady     TaskState = "ready"
	TaskWaiting   TaskState = "waiting" // for a person
	TaskRunning   TaskState = "running"
	TaskCompleted TaskState = "completed"
	TaskFailed    TaskState = "failed"
	TaskSkipped   TaskState = "skipped"
	TaskCancelled TaskState = "cancelled"
)

// Done reports whether the task has ended.
func (s TaskState) Done() bool {
	return s == TaskCompleted || s == TaskFailed || s == TaskSkipped || s == TaskCancelled
}

// SchedulerEvent is one change of a task's state. Index counts from 0.
type SchedulerEvent struct {
	Index  int       `json:"index"`
	TaskID int       `json:"task_id"`
	State  TaskState `json:"state"`
}

// Usage totals a run, with its failed attempts and sub-agents.
type Usage struct {
	ModelCalls   int `json:"model_calls"`
	ToolCalls    int `json:"tool_calls"`
	InputTokens  int `json:"input_tokens"`
	OutputTokens int `json:"output_tokens"`
	// CachedTokens is part of InputTokens, and ReasoningTokens of OutputTokens.
	CachedTokens    int `json:"cached_tokens,omitempty"`
	ReasoningTokens int `json:"reasoning_tokens,omitempty"`
	// Cost is known only if every counted call had a price.
	Cost Cost `json:"cost_usd,omitzero"`
	// Incomplete means that some call's count was lost, so the totals are a floor.
	Incomplete bool `json:"incomplete,omitempty"`
}
