// Package spec is an agent as admitted: every default applied, every tool
// listed, and fixed for the life of a run.
package spec

import (
	"encoding/json"
	"maps"
	"slices"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/retry"
)

// The formats of a stored Agent. A run, and its recording, keep theirs for good.
const (
	// VersionTolerant is the first whose flawed schemas are mended, whose optional
	// nulls are left out, and whose prompts show JSON text in a loop's results as JSON.
	VersionTolerant = 2
	// VersionConversation is the first that can be a conversation, and that says when an answer was forced.
	VersionConversation = 2
	// Version is the one that this Plait writes.
	Version = VersionConversation
)

// Agent is an admitted agent.
type Agent struct {
	Version      int    `json:"version"`
	Name         string `json:"name"`
	Digest       string `json:"spec_digest"`
	Fingerprint  string `json:"environment_fingerprint"`
	Instructions string `json:"instructions,omitempty"`
	// Model serves the llm tool. The roles always name their own.
	Model        string             `json:"model,omitempty"`
	Planner      plait.RoleSettings `json:"planner"`
	Joiner       plait.RoleSettings `json:"joiner"`
	Fallback     []string           `json:"fallback,omitempty"`
	Tools        []Tool             `json:"tools"`
	Approval     plait.Approval     `json:"approval"`
	Controls     Controls           `json:"controls"`
	Retry        retry.Policy       `json:"retry"`
	Timeouts     plait.Timeouts     `json:"timeouts_ns"`
	OutputSchema json.RawMessage    `json:"output_schema,omitempty"`
	Guides       []Guide            `json:"guides,omitempty"`
	// Prices has those of the agents above it too.
	Prices map[string]plait.Price `json:"prices,omitempty"`
	// Context has the schema of each value that a request supplies.
	Context map[string]json.RawMessage `json:"context,omitempty"`
	// Guards is what its sub-agents inherit, by tool.
	Guards map[string]Guard `json:"guards,omitempty"`
	// Conversation means that the roles have one model, and each of its replies is steps or the answer.
	Conversation bool `json:"conversation,omitempty"`
	// Warnings go into the result of each run.
	Warnings []string `json:"warnings,omitempty"`
	// Prompts is the prompt templates, so that an upgrade disturbs neither a
	// run in flight nor a recording.
	Prompts string `json:"prompts"`
	// Wiring may hold literal credentials, so it never leaves the worker.
	Wiring Wiring `json:"wiring,omitzero"`
}

// Wiring is how the worker reaches an agent's models, tools and hooks: the keys
// of the agent as written that the rest of Agent does not stand for. Variables
// in it are not expanded.
type Wiring struct {
	plait.Agent
	// Servers is MCPServers, under the name that it is stored by.
	Servers map[string]plait.MCPServer `json:"servers,omitempty"`
	// Kin is the other agents of the run, above, beside and below, by digest. Their secrets are this one's too.
	Kin map[string]Wiring `json:"kin,omitempty"`
	// Team is what the agent's sub-agents run as. Without one, each is read as it is called.
	Team Team `json:"team,omitempty"`
	// Defaulted means that nobody named the agent's Model, so another may stand in for it.
	Defaulted bool `json:"defaulted,omitempty"`
}

// Wire makes an agent's wiring. It names what to leave out, so that a new key
// reaches the worker, and no history, without being named here.
func Wire(a plait.Agent) Wiring {
	w := Wiring{Agent: a, Servers: a.MCPServers}
	w.Name, w.Description, w.Instructions, w.Model, w.Approval = "", "", "", "", ""
	w.Planner, w.Joiner, w.Fallback, w.OutputSchema = plait.RoleSettings{}, plait.RoleSettings{}, nil, nil
	w.Builtin, w.GoTools, w.MCPServers, w.Activities, w.Agents, w.Tools = nil, nil, nil, nil, nil, nil
	w.Controls, w.Retry, w.Timeouts, w.Context, w.Prices = plait.Controls{}, plait.Retry{}, plait.Timeouts{}, nil, nil
	return w
}

// Written is the wiring as the agent's text has it.
func (w Wiring) Written() plait.Agent {
	w.MCPServers = w.Servers
	return w.Agent
}

// Cast is the wiring of this agent and its kin, by digest.
func (a *Agent) Cast() map[string]Wiring {
	own := a.Wiring
	own.Kin, own.Team = nil, nil
	cast := map[string]Wiring{a.Digest: own}
	maps.Copy(cast, a.Wiring.Kin)
	return cast
}

// Public is the agent without its wiring, fit for history and recordings.
func (a *Agent) Public() *Agent {
	public := *a
	public.Wiring = Wiring{}
	return &public
}

// Models lists the models that serve a role, in the order they are tried.
func (a *Agent) Models(role plait.Role) []string {
	models := []string{a.Role(role).Model}
	for _, model := range a.Fallback {
		if !slices.Contains(models, model) {
			models = append(models, model)
		}
	}
	return models
}

// Role returns a role's settings.
func (a *Agent) Role(role plait.Role) plait.RoleSettings {
	switch role {
	case plait.RolePlanner:
		return a.Planner
	case plait.RoleJoiner:
		return a.Joiner
	default:
		return plait.RoleSettings{Model: a.Model}
	}
}

// Controls are a run's bounds, with nothing left unset.
type Controls struct {
	MaxTasks       int  `json:"max_tasks"`
	MaxReplans     int  `json:"max_replans"`
	Concurrency    int  `json:"concurrency"`
	Streaming      bool `json:"streaming"`
	TimeoutSeconds int  `json:"timeout_seconds"`
	MaxTokens      int  `json:"max_tokens"`
	FailFast       bool `json:"fail_fast"`
	ReadOnly       bool `json:"read_only"`
	DirectFinish   bool `json:"direct_finish"`
	Offline        bool `json:"offline,omitempty"`
	Review         bool `json:"review,omitempty"`
	Atomic         bool `json:"atomic,omitempty"`
	// MaxCostUSD is 0 for no limit.
	MaxCostUSD float64 `json:"max_cost_usd,omitempty"`
	// Followed marks an atomic sub-agent whose call other writes follow. It may make none that cannot be undone.
	Followed bool `json:"followed,omitempty"`
}

// Kind says how a tool is run.
type Kind string

// The kinds that Plait runs, or treats, in a way of its own. Any other is called by the Task activity.
const (
	KindBuiltin  Kind = "builtin"
	KindLLM      Kind = "llm"
	KindQuestion Kind = "question"
	KindMCP      Kind = "mcp"
	KindGo       Kind = "go"
	KindActivity Kind = "activity"
	KindAgent    Kind = "agent"
)

// Tool is a tool with its settings applied.
type Tool struct {
	// Name is what plans call it. Original is its name at its source.
	Name         string          `json:"name"`
	Original     string          `json:"original"`
	Server       string          `json:"server,omitempty"`
	Description  string          `json:"description,omitempty"`
	InputSchema  json.RawMessage `json:"input_schema,omitempty"`
	OutputSchema json.RawMessage `json:"output_schema,omitempty"`
	// Returns is the agent's own word on that: a schema or an example.
	Returns json.RawMessage `json:"returns,omitempty"`
	// Route is what its kind noted at admission about how to call it.
	Route json.RawMessage `json:"route,omitempty"`
	// Declared, Network and Offline are as the tool's source gave them.
	Declared plait.Effect `json:"declared_effect"`
	Network  bool         `json:"network,omitempty"`
	Offline  bool         `json:"offline,omitempty"`
	// NetworkSetting is the agent's own word on that.
	NetworkSetting *bool `json:"network_setting,omitempty"`
	// Params is the order of positional arguments.
	Params []string `json:"params,omitempty"`
	// Manual is the tool's entry in the planner's prompt.
	Manual     string   `json:"manual"`
	AllowHosts []string `json:"allow_hosts,omitempty"`
	Policy     Policy   `json:"policy"`
	// Bind, AskIf and Undo are the agent's settings. InputSchema has the bound
	// parameters, and Params and Manual do not. One bound to "" is barred, and not sent.
	Bind  map[string]string `json:"bind,omitempty"`
	AskIf string            `json:"ask_if,omitempty"`
	Undo  string            `json:"undo,omitempty"`

	// AskIfAbove is the conditions that it inherited, and Sums the parameters that are added up.
	AskIfAbove []string `json:"ask_if_above,omitempty"`
	Sums       []string `json:"sums,omitempty"`
	// Held is set in a replay: the steps for which a condition was true.
	Held *[]string `json:"held,omitempty"`

	// Cuts is what Manual leaves out. Unhinted means that it counts as a write only
	// because nobody has said what it is. They are for `plait check`, and not stored.
	Cuts     []string `json:"-"`
	Unhinted bool     `json:"-"`
}

// Policy is what the workflow needs to know of a tool.
type Policy struct {
	Kind   Kind         `json:"kind"`
	Effect plait.Effect `json:"effect"`
	Source string       `json:"source"`
	// Approval is empty for a tool that needs none.
	Approval      plait.Approval `json:"approval,omitempty"`
	Timeout       time.Duration  `json:"timeout_ns"`
	Parallel      bool           `json:"parallel,omitempty"`
	MaxConcurrent int            `json:"max_concurrent,omitempty"`
	// Undo is how its writes are taken back.
	Undo UndoKind `json:"undo,omitempty"`
	// Target is the activity type or agent to call, and TaskQueue the activity's.
	Target    string `json:"target,omitempty"`
	TaskQueue string `json:"task_queue,omitempty"`
	// Bound lists the parameters that are sent a value of the context.
	Bound []string `json:"bound,omitempty"`
	// Conditional says that ask_if makes some calls [plait.ApprovalAlways]. Approval is for the rest.
	Conditional bool `json:"conditional,omitempty"`
	// Tally is the tool's name among the run's totals, if some ask_if reads them.
	Tally string `json:"tally,omitempty"`
	// Waived says that no call needs a person, as none is really sent. It can still be denied.
	Waived bool `json:"waived,omitempty"`
}

// Weighed reports whether each call must be tested or counted before it is sent.
func (p Policy) Weighed() bool { return p.Conditional || p.Tally != "" }

// Mode is ask, auto or deny: the tool's mode under a run's override, which lifts neither deny nor always.
func (p Policy) Mode(override plait.Approval) plait.Approval {
	switch {
	case p.Approval == "":
		return plait.ApprovalAuto
	case p.Waived && p.Approval != plait.ApprovalDeny && override != plait.ApprovalDeny:
		return plait.ApprovalAuto
	case p.Approval == plait.ApprovalAlways && override != plait.ApprovalDeny:
		return plait.ApprovalAsk
	case p.Approval == plait.ApprovalDeny || override == "":
		return p.Approval
	default:
		return override
	}
}

// Early reports whether a call may start before its plan is accepted.
func (p Policy) Early() bool {
	return p.Effect == plait.EffectRead && p.Approval == "" && !p.Weighed() && p.Kind != KindQuestion && p.Kind != KindAgent
}
