package agentfile

import (
	"encoding/json"
	"maps"
	"math"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/condition"
	"github.com/plait-run/plait/internal/model/provider"
	"github.com/plait-run/plait/internal/model/wire"
	"github.com/plait-run/plait/internal/tool/builtin"
)

// extensionPrefix starts top-level keys that are only there to hold anchors.
const extensionPrefix = "x-"

var agentShape = block(agentKeys)

func agentKeys(a *plait.Agent) []key {
	return []key{
		field("description", &a.Description, anyText, "What the agent is for. Shown in lists, and to agents that call this one."),
		field("instructions", &a.Instructions, anyText, "Guidance for the planner and the joiner."),
		field("model", &a.Model, model, "The model, as provider/model."),
		field("planner", &a.Planner, role, "Settings of the model call that writes plans."),
		field("joiner", &a.Joiner, role, "Settings of the model call that reads the results, and answers or goes on."),
		field("fallback", &a.Fallback, list(model), "Models to try, in order, when one is out of retries or refuses for good."),
		field("providers", &a.Providers, providers, "Endpoints that serve models, by name."),
		field("prices", &a.Prices, fullTable(model, price), "Dollars a million tokens, by provider/model, for providers that report no cost."),
		field("context", &a.Context, contextSchemas, "Values that every request must supply and no model sees: a JSON Schema for each name."),
		field("builtin", &a.Builtin, set(enum(builtin.Names()...)), "The built-in tools that the agent may call. None by default."),
		field("go_tools", &a.GoTools, set(glob), "Names or globs of the worker's Go tools that the agent may call."),
		serversKey("mcpServers", a, "Model Context Protocol servers, by name."),
		foreign(serversKey("servers", a, "The same as mcpServers.")),
		field("openapi", &a.OpenAPI, table(someText, restAPI), "REST APIs whose operations are tools, by name."),
		field("activities", &a.Activities, table(someText, activity), "Temporal activities to offer as tools, by activity type."),
		field("agents", &a.Agents, set(agentName), "Other agents to offer as tools."),
		field("tools", &a.Tools, table(glob, toolSettings), "Settings by tool name or glob. The more specific key wins."),
		field("approval", &a.Approval, approval, "What happens before a tool that is not a read is called. Default ask."),
		field("controls", &a.Controls, block(controlKeys), "Limits of a run."),
		field("retry", &a.Retry, block(retryKeys), "Budgets of each step."),
		field("timeouts", &a.Timeouts, block(timeoutKeys), "Clocks on a model's stream."),
		field("hooks", &a.Hooks, block(hookKeys), "Commands run in the workspace, with the event as JSON on standard input."),
		field("secrets", &a.Secrets, secrets, "Whether a variable is a secret, in place of Plait's own judgement."),
		field("output_schema", &a.OutputSchema, embeddedSchema, "A JSON Schema that the answer must fit."),
		ignored("$schema", "For editors."),
		ignored("inputs", "Ignored. Use environment variables."),
	}
}

// keyHints answer likely keys that are not misspellings, by section and key.
var keyHints = map[string]string{
	"name":                        "an agent is named by its file, so remove it",
	"prompt":                      `did you mean "instructions"?`,
	"system":                      `did you mean "instructions"?`,
	"system_prompt":               `did you mean "instructions"?`,
	"mcp":                         `did you mean "mcpServers"?`,
	"temperature":                 "put it under planner or joiner",
	"examples":                    "put it under planner or joiner",
	"max_tokens":                  "put it under controls for a run, or under planner or joiner for one reply",
	"max_cost_usd":                "put it under controls",
	"max_tasks":                   "put it under controls",
	"max_replans":                 "put it under controls",
	"concurrency":                 "put it under controls",
	"read_only":                   "put it under controls",
	"offline":                     "put it under controls",
	"review":                      "put it under controls",
	"atomic":                      "put it under controls",
	"max_attempts":                "put it under retry",
	"timeout":                     "use controls.timeout_seconds for a run, or timeouts for a model's stream",
	"openapi.url":                 "put the API's address in base_url, and the path of its document in spec",
	"providers.api_key":           "put the key in a variable, and name that in api_key_env",
	"mcpServers.envFile":          "load the file with --env-file, and name its variables in env",
	"mcpServers.client_secret":    "put the secret in a variable, and name that in oauth.client_secret_env",
	"mcpServers.clientSecret":     "put the secret in a variable, and name that in oauth.client_secret_env",
	"mcpServers.callbackPort":     "write redirect_uri: http://localhost:PORT/callback",
	"mcpServers.auth":             "use oauth, or send a token in headers",
	"mcpServers.authProviderType": "use oauth, or send a token in headers",
}

var (
	model     = matching(`^[^/\s]+/\S(.*\S)?$`, "must be provider/model, such as "+provider.ExampleModel()+", not %s")
	approval  = enum(plait.ApprovalAsk, plait.ApprovalAuto, plait.ApprovalDeny, plait.ApprovalAlways)
	effect    = enum(plait.EffectRead, plait.EffectIdempotent, plait.EffectWrite)
	agentName = refined(anyText, func(name string) string {
		if err := ValidName(name); err != nil {
			return "is wrong: " + err.Error()
		}
		return ""
	}, func(s *jsonSchema) { s.Pattern = namePattern.String() })
)

var role = block(func(s *plait.RoleSettings) []key {
	return []key{
		field("model", &s.Model, model, "This role's model. Default: the agent's."),
		field("instructions", &s.Instructions, anyText, "Guidance for this role alone."),
		field("examples", &s.Examples, examples, "Examples shown to the model as written."),
		field("max_tokens", &s.MaxTokens, integer(1, unbounded), "The most tokens in one reply."),
		field("temperature", &s.Temperature, optional(number(0, 2)), "Default: the provider's."),
		field("effort", &s.Effort, enum("none", "minimal", "low", "medium", "high", "xhigh", "max"), "How much the model reasons. Default: the provider's."),
		field("seed", &s.Seed, optional(integer(0, unbounded)), "Makes sampling repeatable, where the API has a seed."),
		field("extra_body", &s.ExtraBody, extraBody, "Fields to merge over each request's body. Null removes one."),
	}
})

var dollars = number(0, spec.MaxDollars)

// price needs both input and output, as one that was forgotten would be free.
var price = func() shape[plait.Price] {
	s := then(block(func(p *plait.Price) []key {
		return []key{
			given(field("input", &p.Input, dollars, "The price of input.")),
			given(field("output", &p.Output, dollars, "The price of output, reasoning included.")),
			field("cached_input", &p.CachedInput, optional(dollars), "The price of input read from the provider's cache. Default: that of input."),
			field("cache_write", &p.CacheWrite, optional(dollars), "The price of input written to that cache. Default: that of input."),
		}
	}), func(r *reader, n *node, path string, p plait.Price) plait.Price {
		for _, name := range []string{"input", "output"} {
			if !slices.ContainsFunc(n.entries, func(e entry) bool { return e.key == name }) {
				r.fail(n.line, "%s needs %s, in dollars a million tokens; write 0 if it is free", path, name)
			}
		}
		return p
	})
	s.schema.Required = []string{"input", "output"}
	return s
}()

var extraBody = shape[json.RawMessage]{jsonSchema{
	Type: types{"object"}, PropertyNames: &jsonSchema{Not: new(enum(provider.ReservedFields()...).schema)},
}, func(r *reader, n *node, path string) json.RawMessage {
	if !r.expect(n, path, kindMap, "a block of fields such as {top_k: 20}") {
		return nil
	}
	for _, e := range n.entries {
		if slices.Contains(provider.ReservedFields(), e.key) {
			r.fail(e.line, "%s cannot set %s, which is Plait's own to send; remove it", path, e.key)
		}
	}
	return r.appendJSON(nil, n, path)
}}

var secrets = refined(table(matching(`^[A-Za-z_][\w-]*$`, "must be a variable's name, with no $"), boolean), func(declared map[string]bool) string {
	for _, name := range provider.KeyVariables() {
		if secret, set := declared[name]; set && !secret {
			return "cannot make " + name + " public, as a provider's key is always a secret"
		}
	}
	return ""
}, func(s *jsonSchema) {
	s.PatternProperties = map[string]jsonSchema{"^(" + strings.Join(provider.KeyVariables(), "|") + ")$": {Enum: []any{true, nil}}}
})

var examples = shape[[]string]{
	jsonSchema{Type: types{"array", "string"}, Items: &anyText.schema},
	func(r *reader, n *node, path string) []string {
		if n.kind == kindText {
			return []string{n.text}
		}
		return list(anyText).read(r, n, path)
	},
}

var endpoint = block(func(p *plait.Provider) []key {
	return []key{
		field("api", &p.API, enum(provider.APIs()...), "The wire protocol. Default openai."),
		field("base_url", &p.BaseURL, httpURL, "The endpoint, usually ending in /v1. A built-in provider may leave it out."),
		field("api_key_env", &p.APIKeyEnv, keyVariable, "The name of the variable that holds the key."),
		field("max_in_flight", &p.MaxInFlight, integer(1, unbounded), "The most requests that one worker has open. Default 64."),
		field("max_pending", &p.MaxPending, integer(1, unbounded), "The most calls that wait before new runs are rejected. Default 10000."),
		field("grammar", &p.Grammar, enum(wire.GrammarLlamaCpp, wire.GrammarVLLM, wire.GrammarNone), "How the server takes a grammar. Default none, except for llamacpp."),
		action("headers", headers, "Headers to send with every request.", func(all map[string]string) { p.Headers = new(plait.Headers(all)) }),
	}
})

// providers lets an entry with only limits go without a URL, since the worker
// may supply that provider in Go.
var providers = func() shape[map[string]plait.Provider] {
	builtinProviders := provider.Names()
	named := table(matching(`^[^/\s]+$`, "must have no slash or space, unlike %s"), endpoint)
	s := then(named, func(r *reader, n *node, path string, all map[string]plait.Provider) map[string]plait.Provider {
		for _, e := range n.entries {
			if p := all[e.key]; p.BaseURL == "" && p.API+p.APIKeyEnv != "" && !slices.Contains(builtinProviders, e.key) {
				r.fail(e.line, "%s needs base_url, since it is not built in (%s)", join(path, e.key), strings.Join(builtinProviders, ", "))
			}
		}
		return all
	})
	s.schema.AllOf = []jsonSchema{{
		PatternProperties: map[string]jsonSchema{"^(" + strings.Join(builtinProviders, "|") + ")$": {}},
		AdditionalProperties: jsonSchema{
			If:   &jsonSchema{AnyOf: []jsonSchema{having("api"), having("api_key_env")}},
			Then: new(having("base_url")),
		},
	}}
	return s
}()

var restAPI = refined(block(func(s *plait.OpenAPIService) []key {
	return []key{
		field("spec", &s.Spec, localFile, "The OpenAPI 3.0 or 3.1 document, JSON or YAML, relative to the project."),
		field("base_url", &s.BaseURL, httpURL, "What comes before each operation's path. Default: the document's first server."),
		field("headers", &s.Headers, headers, "Headers to send with every request."),
		field("timeout", &s.Timeout, duration, "The limit on one call. Default 60s."),
		field("includeTools", &s.IncludeTools, chosen, "Offer only these operations, by name or glob."),
		field("excludeTools", &s.ExcludeTools, set(glob), "Leave out these operations, by name or glob."),
	}
}), func(s plait.OpenAPIService) string {
	if s.Spec == "" {
		return "needs spec, the path of its OpenAPI document"
	}
	return ""
}, func(s *jsonSchema) { s.AnyOf = []jsonSchema{{Type: types{"null"}}, having("spec")} })

var localFile = refined(someText, func(path string) string {
	switch {
	case strings.Contains(path, "://"):
		return "must be a file, since its bytes are confirmed; download it into the project"
	case strings.Contains(path, "${"):
		return "takes no variable, since its bytes are confirmed; write the file's path"
	}
	return ""
}, nil)

var chosen = refined(set(glob), func(globs []string) string {
	if len(globs) == 0 {
		return "is empty; name some operations, or remove it for all of them"
	}
	return ""
}, func(s *jsonSchema) { s.MinItems = 1 })

var activity = refined(block(func(a *plait.ActivityTool) []key {
	return []key{
		field("task_queue", &a.TaskQueue, someText, "The queue that the activity's worker polls."),
		field("description", &a.Description, anyText, "What the planner is told about it."),
		field("input_schema", &a.InputSchema, embeddedSchema, "A JSON Schema of the one object that it takes."),
		field("effect", &a.Effect, effect, "Default write."),
	}
}), func(a plait.ActivityTool) string {
	if a.TaskQueue == "" {
		return "needs task_queue, the queue that the activity's worker polls"
	}
	return ""
}, func(s *jsonSchema) { s.AnyOf = []jsonSchema{{Type: types{"null"}}, having("task_queue")} })

var toolSettings = block(func(t *plait.ToolSettings) []key {
	return []key{
		field("enabled", &t.Enabled, optional(boolean), "False hides the tool."),
		field("effect", &t.Effect, effect, "Overrides what the tool says of itself."),
		field("approval", &t.Approval, approval, "Overrides the agent's approval mode."),
		field("timeout", &t.Timeout, duration, "The limit on one call. Default: its server's, else 60s; none for llm and sub-agents."),
		field("parallel", &t.Parallel, optional(boolean), "Frees the tool from plan order within its source."),
		field("max_concurrent", &t.MaxConcurrent, integer(1, unbounded), "The most calls open at once in a run."),
		field("argument_order", &t.ArgumentOrder, argumentOrder, "The order of positional arguments."),
		field("returns", &t.Returns, resultShape, "The shape of the result: a JSON Schema, or an example, which a simulated write gives as its result."),
		field("allow_hosts", &t.AllowHosts, set(host), "Private hosts that fetch may reach."),
		field("network", &t.Network, optional(boolean), "Whether the tool uses the network. False cannot clear a built-in tool or a sub-agent."),
		given(field("bind", &t.Bind, bindings, "Parameters that are sent a context value, and that no model sees or sets.")),
		given(field("ask_if", &t.AskIf, askIf, "A condition on args, context, count and total. If it is true a person must approve, and if false nobody.")),
		given(field("undo", &t.Undo, someText, "The call that takes the write back, such as cancel($result.id, guest=$args.guest).")),
	}
})

var askIf = refined(someText, func(source string) string {
	if _, err := condition.Compile(source); err != nil {
		return "is not a usable condition: " + err.Error()
	}
	return ""
}, nil)

var (
	contextName    = matching(`^[A-Za-z_]\w*$`, "must be a name of letters, digits and _, unlike %s")
	contextSchemas = fullTable(contextName, embeddedSchema)
	bindings       = refined(fullTable(someText, contextName), func(bound map[string]string) string {
		if len(bound) == 0 {
			return "binds nothing; write {parameter: context_name}"
		}
		return ""
	}, func(s *jsonSchema) { s.MinProperties = 1 })
)

var host = matching(`^[^/\s@]+$`, "must be a host such as localhost or 10.0.0.5:8080, with no scheme or path")

var argumentOrder = refined(list(someText), func(names []string) string {
	if len(slices.Compact(slices.Sorted(slices.Values(names)))) < len(names) {
		return "names an argument twice"
	}
	return ""
}, func(s *jsonSchema) { s.UniqueItems = true })

func controlKeys(c *plait.Controls) []key {
	count, flag := optional(integer(0, unbounded)), optional(boolean)
	return []key{
		field("max_tasks", &c.MaxTasks, optional(integer(1, plait.MaxTasks)), "The most tasks in a run. Default 1000."),
		field("max_replans", &c.MaxReplans, count, "The most plans after the first. Default 15."),
		field("concurrency", &c.Concurrency, optional(integer(1, plait.MaxConcurrency)), "The most tasks running at once. Default 32."),
		field("streaming", &c.Streaming, flag, "Start reads while the plan is still being written. Default true."),
		field("timeout_seconds", &c.TimeoutSeconds, count, "The run's deadline. Default 0, which means none."),
		field("max_tokens", &c.MaxTokens, optional(integer(0, min(math.MaxInt, 1e15))), "Input plus output tokens in a run. Default 2000000; 0 means no limit."),
		field("max_cost_usd", &c.MaxCostUSD, optional(dollars), "What a run's model calls may cost. Every model then needs a price. Default 0, which means no limit."),
		field("fail_fast", &c.FailFast, flag, "Fail the run at the first failed task."),
		field("read_only", &c.ReadOnly, flag, "Reject the agent if any tool writes or uses the network."),
		field("offline", &c.Offline, flag, "Reject the agent unless every tool has declared that it uses no network."),
		field("review", &c.Review, flag, "Have a person see all of a round's writes, in one ask, before any is sent."),
		field("atomic", &c.Atomic, flag, "Undo a round's writes when one of them fails, and the run's when it fails."),
		field("direct_finish", &c.DirectFinish, flag, "Let the planner end with finish(value) and skip the joiner."),
	}
}

func retryKeys(r *plait.Retry) []key {
	count := optional(integer(0, unbounded))
	return []key{
		field("max_attempts", &r.MaxAttempts, integer(1, 100), "The most calls for one step on one model. Default 8."),
		field("transport_retries", &r.TransportRetries, count, "Retries after rate limits, timeouts and broken connections. Default 5."),
		field("output_invalid_retries", &r.OutputInvalidRetries, count, "Repairs of invalid model output. Default 2."),
		field("initial_backoff", &r.InitialBackoff, backoff, "The first wait between retries. Default 1s."),
		field("max_backoff", &r.MaxBackoff, backoff, "The longest wait between retries. Default 30s."),
	}
}

func timeoutKeys(t *plait.Timeouts) []key {
	return []key{
		field("first_event", &t.FirstEvent, duration, "Until the model's first output. Default 120s."),
		field("idle", &t.Idle, duration, "Between pieces of output. Default 60s."),
		field("absolute", &t.Absolute, duration, "For the whole reply. Default 10m."),
	}
}

func hookKeys(h *plait.Hooks) []key {
	// A hook is run as written, so that its shell can have its own dollar signs.
	argv := refined(list(word), func(argv []string) string {
		if len(argv) > 0 && strings.TrimSpace(argv[0]) == "" {
			return "must start with a command"
		}
		return ""
	}, nil)
	return []key{
		field("run_start", &h.RunStart, argv, "A command and its arguments, run when a run starts."),
		field("run_end", &h.RunEnd, argv, "A command and its arguments, run when a run ends."),
		field("session_start", &h.SessionStart, argv, "A command and its arguments, run when a session starts."),
		field("session_end", &h.SessionEnd, argv, "A command and its arguments, run when a session ends."),
		field("waiting", &h.Waiting, argv, "A command and its arguments, run when an ask has opened."),
	}
}

// Hook is one of an agent's hooks under its key in the file.
type Hook struct {
	Event string
	Argv  []string
}

// Hooks lists the hooks that are set, in a fixed order.
func Hooks(h plait.Hooks) []Hook {
	byEvent := map[string][]string{"run_start": h.RunStart, "run_end": h.RunEnd, "session_start": h.SessionStart, "session_end": h.SessionEnd, "waiting": h.Waiting}
	var hooks []Hook
	for _, event := range slices.Sorted(maps.Keys(byEvent)) {
		if len(byEvent[event]) > 0 {
			hooks = append(hooks, Hook{event, byEvent[event]})
		}
	}
	return hooks
}
