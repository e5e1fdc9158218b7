package plait

// Request asks for one run. It names an agent and never carries one. It cannot
// lift the agent's deny, always, read_only, offline, review or atomic, or raise a
// limit that the agent sets.
type Request struct {
	// Input is the question or instruction.
	Input string `json:"input"`
	// Agent is an agent's name, or the path of its file in the project.
	// Empty means the agent called "default".
	Agent string `json:"agent,omitempty"`
	Mode  Mode   `json:"mode,omitempty"`
	// Plan is a fixed plan's text, used in place of the first planner call.
	Plan string `json:"plan,omitempty"`
	// Model, as provider/model, replaces every model that the agent names
	// except its fallbacks.
	Model string `json:"model,omitempty"`
	// Session names a conversation whose earlier turns the planner sees.
	Session string `json:"session,omitempty"`
	// IfBusy says what to do when another run of the Session is open.
	IfBusy IfBusy `json:"if_busy,omitempty"`
	// Messages is the conversation before Input, for a caller that keeps it in
	// place of a Session. The pointer keeps a Request comparable.
	Messages *Messages `json:"messages,omitempty"`
	// Workspace is a directory inside the worker's, for file tools and hooks.
	Workspace string `json:"workspace,omitempty"`
	// Interactive lets the run wait for a person.
	Interactive bool     `json:"interactive,omitempty"`
	Approval    Approval `json:"approval,omitempty"`
	Controls    Controls `json:"controls,omitzero"`
	Pins        Pins     `json:"pins,omitzero"`
	// Context has a value for each name in the agent's context, and no other. The
	// pointer keeps a Request comparable.
	Context *Context `json:"context,omitempty"`
	// Stream puts the answer among the run's events while the model writes it. It
	// changes nothing else, so two requests that differ only in this are the same.
	Stream bool `json:"stream,omitempty"`
	// Simulate makes the reads, and lists the writes without sending them.
	Simulate bool `json:"simulate,omitempty"`
	// Fork starts from an ended run's work. The pointer keeps a Request comparable.
	Fork *Fork `json:"fork,omitempty"`
}

// Messages is a conversation, oldest first. A Role is "user", "assistant" or
// "system". Each reaches the model as quoted text, and none as an instruction of the agent's.
type Messages []Message

// All returns the messages, of which a nil pointer has none.
func (m *Messages) All() []Message {
	if m == nil {
		return nil
	}
	return *m
}

// IfBusy is what a run does when its session has an open run. Empty means [IfBusyReject].
type IfBusy string

// The ways to meet a busy session.
const (
	IfBusyReject  IfBusy = "reject"
	IfBusyWait    IfBusy = "wait"    // be accepted, and begin in order of arrival
	IfBusyProceed IfBusy = "proceed" // begin now, knowing what the open runs wait for
)

// Mode says how far a run goes. Empty means [ModeFull].
type Mode string

// The modes of a run.
const (
	ModeFull Mode = "full"
	ModePlan Mode = "plan" // stop once the first plan is accepted
)

// Approval says what happens before a tool that is not a read is called.
type Approval string

// The approval modes.
const (
	ApprovalAsk  Approval = "ask"
	ApprovalAuto Approval = "auto"
	ApprovalDeny Approval = "deny"
	// ApprovalAlways is an ask that no request or signal can waive. Only an agent sets it.
	ApprovalAlways Approval = "always"
)

// Controls bound a run. A nil field keeps the agent's value or the default.
type Controls struct {
	MaxTasks    *int  `json:"max_tasks,omitempty"`   // default 1,000
	MaxReplans  *int  `json:"max_replans,omitempty"` // default 15
	Concurrency *int  `json:"concurrency,omitempty"` // default 32
	Streaming   *bool `json:"streaming,omitempty"`   // default true
	// TimeoutSeconds is the run's deadline. The default, 0, means none.
	TimeoutSeconds *int `json:"timeout_seconds,omitempty"`
	// MaxTokens bounds input plus output tokens: 2,000,000 by default, 0 for no limit.
	MaxTokens *int `json:"max_tokens,omitempty"`
	// MaxCostUSD bounds what model calls cost. The default, 0, means no limit.
	MaxCostUSD *float64 `json:"max_cost_usd,omitempty"`
	// FailFast fails the run at the first failed task.
	FailFast *bool `json:"fail_fast,omitempty"`
	// ReadOnly rejects an agent with a tool that writes or uses the network.
	ReadOnly *bool `json:"read_only,omitempty"`
	// DirectFinish lets the planner end with finish(value) and skip the joiner.
	DirectFinish *bool `json:"direct_finish,omitempty"`
	// Offline rejects an agent with a tool that has not declared that it uses no network.
	Offline *bool `json:"offline,omitempty"`
	// Review has a person see all of a round's writes, in one ask, before any is sent.
	Review *bool `json:"review,omitempty"`
	// Atomic undoes a round's writes when one of them fails, and the run's when it fails.
	Atomic *bool `json:"atomic,omitempty"`
}

// Pins reject a run unless its agent is exactly the one that was tested.
// Take the values from an earlier [Result].
type Pins struct {
	SpecDigest             string `json:"spec_digest,omitempty"`
	EnvironmentFingerprint string `json:"environment_fingerprint,omitempty"`
}
