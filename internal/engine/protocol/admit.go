package protocol

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/retry"
	"github.com/plait-run/plait/internal/engine/spec"
)

// The activities of a run.
const (
	ActivityAdmit  = "Admit"
	ActivityPlan   = "Plan"
	ActivityReplan = "Replan"
	ActivityTask   = "Task"
	ActivityJoin   = "Join"
	// The rest have a prefix, as they share a worker with its owner's activities.
	ActivityHook     = "PlaitHook"
	ActivityRemember = "PlaitRemember"
	ActivityResolve  = "PlaitResolve"
	ActivityGather   = "PlaitGather"
	ActivityFinish   = "PlaitFinish"
	ActivitySave     = "PlaitSave"
	ActivityLoad     = "PlaitLoad"
	ActivityReport   = "PlaitReport"
	ActivityReview   = "PlaitReview"
)

// MaxAgentDepth is how many levels of sub-agents may lie below a run.
const MaxAgentDepth = 3

// Carry is AgentRun's second argument, which only Plait itself sets.
type Carry struct {
	// Started and TimeoutSeconds keep the deadline in force while State cannot be read.
	Started        time.Time `json:"started,omitzero"`
	TimeoutSeconds int       `json:"timeout_seconds,omitempty"`
	// Version is that of the run that goes on, or of the parent.
	Version Version `json:"version,omitempty"`
	// Parent is set when the run is a sub-agent.
	Parent *Parent `json:"parent,omitempty"`
	// State is set when the run continues as new.
	State *Packed[json.RawMessage] `json:"state,omitempty"`
	Run   Run                      `json:"run,omitzero"`
	// Accepted repeats the answer to the request, whose first history may be gone.
	Accepted *Accepted `json:"accepted,omitempty"`
	// Journal says where the events so far are.
	Journal []journal.Volume `json:"journal,omitempty"`
}

// UnmarshalJSON leaves a stray second input empty, for admission to refuse. An
// error here would fail the workflow before it had begun.
func (c *Carry) UnmarshalJSON(data []byte) error {
	if !bytes.HasPrefix(data, []byte("{")) {
		return nil
	}
	type plain Carry
	return json.Unmarshal(data, (*plain)(c))
}

// Parent is what a sub-agent inherits. It can only narrow the sub-agent.
type Parent struct {
	// Job identifies the call in the parent.
	Job   int `json:"job"`
	Depth int `json:"depth"`
	Run   Run `json:"run"`
	// Model serves a sub-agent that names none.
	Model          string         `json:"model,omitempty"`
	Approval       plait.Approval `json:"approval,omitempty"`
	MaxTokens      int            `json:"max_tokens,omitempty"`
	MaxTasks       int            `json:"max_tasks,omitempty"`
	MaxCostUSD     float64        `json:"max_cost_usd,omitempty"`
	TimeoutSeconds int            `json:"timeout_seconds,omitempty"`
	ReadOnly       bool           `json:"read_only,omitempty"`
	Offline        bool           `json:"offline,omitempty"`
	Review         bool           `json:"review,omitempty"`
	// Atomic also asks for its writes at the end, so that the parent can undo them.
	Atomic   bool `json:"atomic,omitempty"`
	Followed bool `json:"followed,omitempty"`
	// Earlier is the writes that it must not repeat. It is set if the parent keeps a book of writes.
	Earlier *Earlier `json:"earlier,omitempty"`
	// Grant is the first loan. Without one, the sub-agent may use all of MaxTokens and MaxTasks.
	Grant *Grant `json:"grant,omitempty"`
}

// ChildID is the workflow id of the sub-agent that a step calls.
func ChildID(parent, step string) string { return parent + "/" + step }

// Narrow binds a sub-agent by its parent's rules, which are the same for every call.
func (p *Parent) Narrow(c spec.Controls) spec.Controls {
	c.Atomic, c.Followed = c.Atomic || p.Atomic, p.Followed
	c.TimeoutSeconds, c.ReadOnly = lower(c.TimeoutSeconds, p.TimeoutSeconds), c.ReadOnly || p.ReadOnly
	c.Offline, c.Review = c.Offline || p.Offline, c.Review || p.Review
	return c
}

// Cap lowers a sub-agent's limits to what its parent has left. That differs
// from call to call, so it is no part of the stored agent.
func (p *Parent) Cap(c spec.Controls) spec.Controls {
	c.MaxTokens, c.MaxTasks = lower(c.MaxTokens, p.MaxTokens), lower(c.MaxTasks, p.MaxTasks)
	c.MaxCostUSD = lower(c.MaxCostUSD, p.MaxCostUSD)
	return c
}

// lower is the tighter of two limits, where 0 is none.
func lower[N int | float64](own, inherited N) N {
	if own == 0 || inherited == 0 {
		return max(own, inherited)
	}
	return min(own, inherited)
}

// Run tells an activity what it works for.
type Run struct {
	// Agent is the key of the admitted agent.
	Agent string `json:"agent"`
	// Store is the id of the state directory that holds the run's values.
	Store string `json:"store"`
	// Root is the top run's id, which owns those values.
	Root string `json:"root"`
	// Workspace is relative to the worker's directory.
	Workspace string    `json:"workspace,omitempty"`
	Session   string    `json:"session,omitempty"`
	Started   time.Time `json:"started"`
	// Simulate says that neither the run nor its sub-agents may send a write.
	Simulate bool `json:"simulate,omitempty"`
	// Context is the request's, as admitted.
	Context json.RawMessage `json:"context,omitempty"`
	// Unreachable lists the models, of the top agent and its sub-agents, that could
	// not be called even at admission. Any other is waited for. It is nil if not known.
	Unreachable []string `json:"unreachable,omitzero"`
	// Heartbeat is the heartbeat timeout of the worker that admitted the top run.
	Heartbeat time.Duration `json:"heartbeat_ns,omitempty"`
	// Firing is the top run's; see [WithFiring].
	Firing string `json:"firing,omitempty"`
}

// AdmitInput is the rest of what admission needs. The request is a separate
// argument, exactly as it was sent.
type AdmitInput struct {
	// Execution is the run id of the first history, which a reset keeps, [WithFiring].
	Execution string    `json:"execution"`
	Started   time.Time `json:"started"`
	Parent    *Parent   `json:"parent,omitempty"`
	Version   Version   `json:"version,omitempty"`
	// Patient makes what a worker lacks an error, for Temporal to retry.
	Patient bool `json:"patient,omitempty"`
}

// AdmitOutput is a rejection or an admission.
type AdmitOutput struct {
	// Lacking means that the rejection is only this worker's, and another should be asked.
	Lacking   bool              `json:"lacking,omitempty"`
	Rejection *plait.Error      `json:"rejection,omitempty"`
	Admission Packed[Admission] `json:"admission,omitzero"`
	// Agent records the prompts, budgets and tool schemas for people to read.
	Agent json.RawMessage `json:"agent,omitempty"`
	Run   Run             `json:"run,omitzero"`
	// Indexed says that the namespace has the search [Attributes].
	Indexed bool `json:"indexed,omitempty"`
}

// Admission is what the workflow needs to drive a run.
type Admission struct {
	Accepted
	Input       Value          `json:"input"`
	Memory      Value          `json:"memory,omitzero"`
	Mode        plait.Mode     `json:"mode,omitempty"`
	Interactive bool           `json:"interactive,omitempty"`
	Approval    plait.Approval `json:"approval,omitempty"`
	// Denied means that the agent itself sets approval: deny.
	Denied   bool                    `json:"denied,omitempty"`
	Controls spec.Controls           `json:"controls"`
	Retry    retry.Policy            `json:"retry"`
	Absolute time.Duration           `json:"absolute_ns"`
	Models   map[plait.Role][]string `json:"models"`
	Tools    map[string]spec.Policy  `json:"tools"`
	Warnings []string                `json:"warnings,omitempty"`
	// Behind names a run that this one waits for. Memory then comes from [ActivityAwait].
	Behind string `json:"behind,omitempty"`
	// Hooks lists the events that have one in this run.
	Hooks []string `json:"hooks,omitempty"`
	// Date is the day that prompts give as today. Conversation is the agent's.
	Date         string `json:"date,omitempty"`
	Conversation bool   `json:"conversation,omitempty"`
	// Speaks means that the answer is sent to the journal while it is written.
	Speaks bool `json:"speaks,omitempty"`
	// Structured means that the answer is JSON.
	Structured bool     `json:"structured,omitempty"`
	Fixed      *Planned `json:"fixed,omitempty"`
	// Inheritance is set for a fork, until it has begun.
	Inheritance *Inheritance `json:"inheritance,omitempty"`
	// BooksWrites is unset for a recording that may have repeated a write.
	BooksWrites bool `json:"books_writes,omitempty"`
	// Replay runs one task at a time and takes people's decisions from Script.
	Replay bool             `json:"replay,omitempty"`
	Script []plait.Decision `json:"script,omitempty"`
}

// Accepted is the answer to an accepted request. The workflow records it in
// its only side effect, where any client can read it without a worker.
type Accepted struct {
	RequestDigest string `json:"request_digest"`
	Agent         string `json:"agent"`
	SpecDigest    string `json:"spec_digest"`
	Fingerprint   string `json:"environment_fingerprint"`
	// Question is the start of the input, for lists.
	Question   string `json:"question"`
	ForkedFrom string `json:"forked_from,omitempty"`
}

// RememberInput adds a turn to the run's session. With no Answer and no Recap, the run was
// rejected after all, and a session that it made is removed.
type RememberInput struct {
	Run      Run            `json:"run"`
	Question Value          `json:"question,omitzero"`
	Answer   Value          `json:"answer,omitzero"`
	Recap    *Packed[Recap] `json:"recap,omitempty"`
}
