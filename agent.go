package plait

import (
	"encoding/json"
	"time"
)

// Agent is what an agent file says, and how a Go program defines an agent
// without one. Zero values take the defaults. Strings in Providers, MCPServers
// and OpenAPI may hold ${VAR} and ${VAR:-default}, which expand on the worker.
// An Agent's JSON has durations in nanoseconds, so it is not an agent file.
type Agent struct {
	// Name comes from the file's name, or is set here for an agent in code.
	Name         string `json:"name,omitempty"`
	Description  string `json:"description,omitempty"`
	Instructions string `json:"instructions,omitempty"`
	// Model is provider/model, split at the first slash.
	Model   string       `json:"model,omitempty"`
	Planner RoleSettings `json:"planner,omitzero"`
	Joiner  RoleSettings `json:"joiner,omitzero"`
	// Fallback models are tried in order when one is out of retries or refuses for good.
	Fallback  []string            `json:"fallback,omitempty"`
	Providers map[string]Provider `json:"providers,omitempty"`
	// Prices, by provider/model, serve where a provider reports no cost. Sub-agents inherit them.
	Prices map[string]Price `json:"prices,omitempty"`

	// Context holds a JSON Schema for each value that every request must supply
	// in [Request.Context].
	Context map[string]json.RawMessage `json:"context,omitempty"`

	// Builtin names the built-in tools that the agent may call.
	Builtin []string `json:"builtin,omitempty"`
	// GoTools names, exactly or by glob, the worker's Go tools that it may call.
	GoTools    []string                `json:"go_tools,omitempty"`
	MCPServers map[string]MCPServer    `json:"mcpServers,omitempty"`
	Activities map[string]ActivityTool `json:"activities,omitempty"`
	// OpenAPI holds REST APIs by name. Each of their operations is a tool.
	OpenAPI map[string]OpenAPIService `json:"openapi,omitempty"`
	// Agents names other agents to offer as tools.
	Agents []string `json:"agents,omitempty"`
	// Tools holds settings by tool name or glob. The more specific key wins.
	Tools map[string]ToolSettings `json:"tools,omitempty"`
	// Approval applies to tools that are not reads. The default is [ApprovalAsk].
	Approval Approval `json:"approval,omitempty"`

	Controls Controls `json:"controls,omitzero"`
	Retry    Retry    `json:"retry,omitzero"`
	Timeouts Timeouts `json:"timeouts,omitzero"`
	Hooks    Hooks    `json:"hooks,omitzero"`
	// Secrets says whether a variable is a secret, in place of Plait's own
	// judgement. A provider's key always is.
	Secrets map[string]bool `json:"secrets,omitempty"`
	// OutputSchema, a JSON Schema, makes the answer JSON that fits it.
	OutputSchema json.RawMessage `json:"output_schema,omitempty"`
}

// RoleSettings adjust the planner or the joiner.
type RoleSettings struct {
	Model        string `json:"model,omitempty"`
	Instructions string `json:"instructions,omitempty"`
	// Examples are shown to the model as written.
	Examples    []string `json:"examples,omitempty"`
	MaxTokens   int      `json:"max_tokens,omitempty"`
	Temperature *float64 `json:"temperature,omitempty"`
	// Effort is how much the model reasons: none, minimal, low, medium, high, xhigh or max.
	Effort string `json:"effort,omitempty"`
	// Seed makes sampling repeatable, where the API has one.
	Seed *int `json:"seed,omitempty"`
	// ExtraBody is a JSON object that is merged over each request's body. Null
	// removes a field. It may not set messages, model, stream or system.
	ExtraBody json.RawMessage `json:"extra_body,omitempty"`
}

// Provider is an HTTP endpoint that serves models.
type Provider struct {
	// API is "openai" (chat completions, the default) or "anthropic" (Messages).
	API string `json:"api,omitempty"`
	// BaseURL ends in /v1 for both APIs.
	BaseURL string `json:"base_url,omitempty"`
	// APIKeyEnv names the variable that holds the key.
	APIKeyEnv string `json:"api_key_env,omitempty"`
	// MaxInFlight bounds one worker's open requests. The default is 64.
	MaxInFlight int `json:"max_in_flight,omitempty"`
	// MaxPending is how many calls may wait before new runs are rejected.
	// The default is 10,000.
	MaxPending int `json:"max_pending,omitempty"`
	// Grammar says how the server takes a grammar: "llamacpp", "vllm" or "none".
	Grammar string `json:"grammar,omitempty"`
	// Headers go with every request. The pointer keeps a Provider comparable.
	Headers *Headers `json:"headers,omitempty"`
}

// Headers are HTTP headers by name.
type Headers map[string]string

// All returns the headers, of which a nil pointer has none.
func (h *Headers) All() map[string]string {
	if h == nil {
		return nil
	}
	return *h
}

// MCPServer is a Model Context Protocol server: a Command or a URL.
type MCPServer struct {
	// Type is "stdio", "http" or "sse". Empty infers one of the first two.
	Type    string            `json:"type,omitempty"`
	Command string            `json:"command,omitempty"`
	Args    []string          `json:"args,omitempty"`
	Env     map[string]string `json:"env,omitempty"`
	Cwd     string            `json:"cwd,omitempty"`
	URL     string            `json:"url,omitempty"`
	Headers map[string]string `json:"headers,omitempty"`
	// OAuth, if set, gets the tokens that are sent to URL.
	OAuth *OAuth `json:"oauth,omitempty"`
	// Timeout is the default for calls to this server's tools.
	Timeout      time.Duration `json:"timeout,omitempty"`
	IncludeTools []string      `json:"includeTools,omitempty"`
	ExcludeTools []string      `json:"excludeTools,omitempty"`
}

// OpenAPIService is a REST API and the OpenAPI 3.0 or 3.1 document that describes it.
type OpenAPIService struct {
	// Spec is the document's file, JSON or YAML, relative to the project directory.
	Spec string `json:"spec,omitempty"`
	// BaseURL comes before each operation's path. The default is the document's first server.
	BaseURL string `json:"base_url,omitempty"`
	// Headers go with every request, and no model can set them.
	Headers map[string]string `json:"headers,omitempty"`
	// Timeout is the default for calls to its operations.
	Timeout time.Duration `json:"timeout,omitempty"`
	// IncludeTools and ExcludeTools choose operations by name or glob.
	IncludeTools []string `json:"includeTools,omitempty"`
	ExcludeTools []string `json:"excludeTools,omitempty"`
}

// ActivityTool offers a Temporal activity, in any language, as a tool. The
// activity takes one JSON object.
type ActivityTool struct {
	TaskQueue   string          `json:"task_queue,omitempty"`
	Description string          `json:"description,omitempty"`
	InputSchema json.RawMessage `json:"input_schema,omitempty"`
	Effect      Effect          `json:"effect,omitempty"`
}

// ToolSettings override what a tool says of itself.
type ToolSettings struct {
	Enabled  *bool    `json:"enabled,omitempty"`
	Effect   Effect   `json:"effect,omitempty"`
	Approval Approval `json:"approval,omitempty"`
	// Timeout bounds one call. The default is its server's, else a minute,
	// and none for llm and sub-agents.
	Timeout time.Duration `json:"timeout,omitempty"`
	// Parallel frees the tool from plan order within its source.
	Parallel *bool `json:"parallel,omitempty"`
	// MaxConcurrent bounds the tool's open calls within a run.
	MaxConcurrent int `json:"max_concurrent,omitempty"`
	// ArgumentOrder is the order of positional arguments.
	ArgumentOrder []string `json:"argument_order,omitempty"`
	// Returns shows the planner the shape of the tool's result. It is a JSON Schema,
	// or an example, of which only the keys and types reach a model. A simulated write gives the example.
	Returns json.RawMessage `json:"returns,omitempty"`
	// AllowHosts names private hosts that fetch may reach.
	AllowHosts []string `json:"allow_hosts,omitempty"`
	// Network says whether the tool uses the network. False has no effect on
	// built-in tools and sub-agents, of which Plait knows.
	Network *bool `json:"network,omitempty"`
	// Bind maps a parameter to the name of the context value that it is always
	// sent. No model sees or sets a bound parameter.
	Bind map[string]string `json:"bind,omitempty"`
	// AskIf is a condition on args, context, count and total. A call for which it
	// is true, or fails, is [ApprovalAlways], and any other [ApprovalAuto].
	AskIf string `json:"ask_if,omitempty"`
	// Undo is the call that takes this tool's write back, such as cancel($result.id).
	Undo string `json:"undo,omitempty"`
}

// Retry sets the budgets of each step. Transport failures and invalid output
// draw on separate budgets, and neither can spend the other's.
type Retry struct {
	// MaxAttempts caps a step's calls on one model: 1 to 100, 8 by default.
	MaxAttempts          int           `json:"max_attempts,omitempty"`
	TransportRetries     *int          `json:"transport_retries,omitempty"`      // default 5
	OutputInvalidRetries *int          `json:"output_invalid_retries,omitempty"` // default 2
	InitialBackoff       time.Duration `json:"initial_backoff,omitempty"`        // default 1s
	MaxBackoff           time.Duration `json:"max_backoff,omitempty"`            // default 30s
}

// Timeouts are the three clocks on a model's stream.
type Timeouts struct {
	FirstEvent time.Duration `json:"first_event,omitempty"` // default 120s
	Idle       time.Duration `json:"idle,omitempty"`        // default 60s
	Absolute   time.Duration `json:"absolute,omitempty"`    // default 10m
}

// Hooks are commands, each an argv list, run in the workspace with the event
// as JSON on standard input.
type Hooks struct {
	RunStart     []string `json:"run_start,omitempty"`
	RunEnd       []string `json:"run_end,omitempty"`
	SessionStart []string `json:"session_start,omitempty"`
	SessionEnd   []string `json:"session_end,omitempty"`
	// Waiting runs when an ask has opened.
	Waiting []string `json:"waiting,omitempty"`
}
