package agentfile

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"reflect"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/plait-run/plait"
)

var variables = map[string]string{"BILLING_TOKEN": "hunter22", "NOT_A_URL": "hunter22", "BIN": "bin", "EMPTY": ""}

func newFinder(t testing.TB) Finder {
	return Finder{Dir: t.TempDir(), ConfigDir: t.TempDir(), Lookup: func(name string) (string, bool) {
		value, ok := variables[name]
		return value, ok
	}}
}

func write(t testing.TB, dir, name, content string) string {
	path := filepath.Join(dir, name)
	require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o700))
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func load(t testing.TB, source string) (*File, error) {
	f := newFinder(t)
	write(t, f.Dir, "shop.yaml", "") // the sample names it
	write(t, f.Dir, "agents/a.yaml", source)
	return f.Load("a", "")
}

func agentOf(t *testing.T, source string) plait.Agent {
	t.Helper()
	file, err := load(t, source)
	require.NoError(t, err, source)
	return file.Agent
}

func fullSource(t testing.TB) string {
	data, err := os.ReadFile("testdata/full.yaml")
	require.NoError(t, err)
	return strings.ReplaceAll(string(data), "\r\n", "\n")
}

func fullAgent() plait.Agent {
	return plait.Agent{
		Name: "a", Description: "Looks into a ticket and settles it.", Model: "openai/gpt-5-mini",
		Instructions: "Prefer the billing system's figures.\nPrices are in € or $, as in ${AMOUNT}.\n",
		Planner: plait.RoleSettings{Model: "local/org/big", Instructions: "Plan widely.", Examples: []string{"one", "two"}, MaxTokens: 4096, Temperature: new(0.0),
			Effort: "low", Seed: new(7), ExtraBody: json.RawMessage(`{"top_k":20}`)},
		Joiner:   plait.RoleSettings{Model: "local/small", Temperature: new(0.5)},
		Secrets:  map[string]bool{"PROJECT_KEY": false, "SALT": true},
		Fallback: []string{"local/small"},
		Providers: map[string]plait.Provider{
			"local": {API: "openai", BaseURL: "http://127.0.0.1:8080/v1", APIKeyEnv: "LOCAL_KEY", MaxInFlight: 8, MaxPending: 100,
				Grammar: "vllm", Headers: &plait.Headers{"X-Team": "blue"}},
			"anthropic": {APIKeyEnv: "OTHER_KEY"},
		},
		Builtin: []string{"calculator", "fetch"}, GoTools: []string{"crm_*"}, Agents: []string{"researcher"},
		MCPServers: map[string]plait.MCPServer{
			"billing": {
				Command: "npx", Args: []string{"billing-mcp", "--port", "8080"}, Env: map[string]string{"TOKEN": "${BILLING_TOKEN}"},
				Cwd: "servers", Timeout: 90 * time.Second, IncludeTools: []string{"get_*"}, ExcludeTools: []string{"get_all"},
			},
			"docs": {Type: "sse", URL: "https://docs.example.com/mcp", Headers: map[string]string{"Authorization": "Bearer ${DOCS_KEY:-none}"}},
			"crm": {URL: "https://crm.example.com/mcp", OAuth: &plait.OAuth{
				ClientID: "plait", ClientSecretEnv: "CRM_SECRET", Scopes: []string{"read", "crm:write"}, Grant: plait.GrantAuthorizationCode,
				RedirectURI: "http://localhost:8976/callback", Issuer: "https://login.example.com",
			}},
		},
		OpenAPI: map[string]plait.OpenAPIService{"shop": {
			Spec: "shop.yaml", BaseURL: "https://shop.example.com", Headers: map[string]string{"X-Team": "blue"},
			Timeout: 5 * time.Second, IncludeTools: []string{"*Order*"}, ExcludeTools: []string{"dropOrder"},
		}},
		Activities: map[string]plait.ActivityTool{
			"score_lead": {TaskQueue: "ml", Description: "Scores a lead.", InputSchema: json.RawMessage(`{"type":"object"}`), Effect: plait.EffectRead},
		},
		Tools: map[string]plait.ToolSettings{
			"send_*":     {Effect: plait.EffectWrite, Approval: plait.ApprovalAsk, Timeout: 90 * time.Second, Parallel: new(true), MaxConcurrent: 4},
			"drop_table": {Enabled: new(false)},
			"refund":     {Approval: plait.ApprovalAlways, Bind: map[string]string{"customer": "who"}, AskIf: "total.cents > 5000", Undo: "charge($args.cents)"},
			"lookup":     {ArgumentOrder: []string{"key", "region"}, Network: new(false), Returns: json.RawMessage(`[{"id":7}]`)},
			"fetch":      {AllowHosts: []string{"localhost"}},
		},
		Approval: plait.ApprovalAuto, Context: map[string]json.RawMessage{"who": json.RawMessage(`{"type":"string"}`)},
		Prices: map[string]plait.Price{"local/small": {Input: 2, CachedInput: new(0.2), CacheWrite: new(2.5)}},
		Controls: plait.Controls{
			Review: new(true), Atomic: new(true), MaxCostUSD: new(0.5),
			MaxTasks: new(10000), MaxReplans: new(0), Concurrency: new(32), Streaming: new(false), TimeoutSeconds: new(0),
			MaxTokens: new(2000000), FailFast: new(true), ReadOnly: new(false), Offline: new(false), DirectFinish: new(true),
		},
		Retry:    plait.Retry{MaxAttempts: 8, TransportRetries: new(0), OutputInvalidRetries: new(2), InitialBackoff: 50 * time.Millisecond, MaxBackoff: 30 * time.Second},
		Timeouts: plait.Timeouts{FirstEvent: 2 * time.Minute, Idle: time.Minute, Absolute: 10 * time.Minute},
		Hooks: plait.Hooks{
			RunStart: []string{"./notify.sh", "start"}, RunEnd: []string{"./notify.sh"},
			SessionStart: []string{"echo", "a"}, SessionEnd: []string{"echo", "b"}, Waiting: []string{"echo", "c"},
		},
		OutputSchema: json.RawMessage(`{"type":"object","properties":{"id":{"maximum":9007199254740993},"amount":{"const":null}}}`),
	}
}

func TestEveryKeyHoweverSaved(t *testing.T) {
	clean := fullSource(t)
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	asJSON, err := json.MarshalIndent(json.RawMessage(toJSON(t, clean)), "\t", "\t")
	require.NoError(t, err)
	for name, source := range map[string]string{
		"clean":          clean,
		"BOM and CRLF":   "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"),
		"UTF-16":         utf16,
		"document marks": "---\n" + clean + "---\n# nothing more\n",
		"JSON with tabs": "\t" + string(asJSON),
	} {
		assert.Equal(t, fullAgent(), agentOf(t, source), name)
	}
}

// A field added to plait.Agent must reach the sample, and so the loader and the docs.
func TestEveryFieldIsSampledAndDocumented(t *testing.T) {
	var docs []byte
	for _, name := range []string{"agent-files.md", "mcp-servers.md", "oauth.md"} {
		page, err := os.ReadFile("../../../docs/reference/" + name)
		require.NoError(t, err)
		docs = append(docs, page...)
	}
	sample := fullSource(t)
	var visit func(reflect.Type)
	visit = func(of reflect.Type) {
		if of.Kind() == reflect.Map || of.Kind() == reflect.Pointer {
			of = of.Elem()
		}
		if of.Kind() != reflect.Struct {
			return
		}
		for field := range of.Fields() {
			if name, _, _ := strings.Cut(field.Tag.Get("json"), ","); name != "name" {
				assert.True(t, regexp.MustCompile(`\b`+name+`:`).MatchString(sample), "the sample lacks %s", name)
				assert.True(t, strings.Contains(string(docs), "`"+name+"`"), "the docs lack %s", name)
				visit(field.Type)
			}
		}
	}
	visit(reflect.TypeFor[plait.Agent]())
}

// spellings pairs a file as people write it with the plain file that it means.
var spellings = []struct{ written, plain string }{
	{"", "{}"},
	{"# only a comment\n", "{}"},
	{"model:\nplanner: ~\nbuiltin: []\ntools: {a: null}\ncontrols: {max_tasks: null}\napproval:\nmcpServers: {s: null}", "{}"},
	{"planner: {examples: one}", "planner: {examples: [one]}"},
	{"builtin: [llm, fetch, llm]", "builtin: [llm, fetch]"},
	{"description: 2025-01-02", `description: "2025-01-02"`},
	{`{"description": "\ud83d\ude00 \/", "$schema": "x"}`, "description: 😀 /"},
	{"controls: {max_tokens: 2_000_000, max_tasks: 1e3, concurrency: 8.0}", "controls: {max_tokens: 2000000, max_tasks: 1000, concurrency: 8}"},
	{"retry: {initial_backoff: 0s}", "retry: {initial_backoff: 1ms}"},
	{"output_schema: {enum: [+1, .5, 2., 0x1F, 010, -0.50, 1e400, True, no]}", `{"output_schema": {"enum": [1, 0.5, 2, 31, 10, -0.50, "1e400", true, "no"]}}`},
	{
		"x-a: &a {effect: read, timeout: 1s}\nx-b: &b {timeout: 2s, parallel: true}\ntools: {t: {effect: write, <<: [*a, *b]}, u: *a}",
		"tools: {t: {effect: write, timeout: 1s, parallel: true}, u: {effect: read, timeout: 1s}}",
	},
	{
		"mcpServers: {s: {command: c, args: [1.10, 007, true], env: {A: 8080, B: False, C: ~}}}",
		`mcpServers: {s: {command: c, args: ["1.10", "007", "true"], env: {A: "8080", B: "False"}}}`,
	},
	{
		"model: a/b\n\"mcpServers\": {\n\t\"s\": {\n\t\t\"command\": \"c\",\n\t\t\"args\": [],\n\t}\n}\n",
		"model: a/b\nmcpServers: {s: {command: c}}",
	},
	{
		"// settings\n{\"inputs\": [], /* mine */ \"servers\": {\"s\": {\"type\": \"http\", \"url\": \"http://h//a,]\", \"gallery\": true,},},}",
		`mcpServers: {s: {type: http, url: "http://h//a,]"}}`,
	},
	{"servers: {a: {command: c}}\nmcpServers: {b: {command: c}}", "mcpServers: {a: {command: c}, b: {command: c}}"},
	{"mcpServers: {s: {type: streamable-http, url: 'http://h'}}", "mcpServers: {s: {type: http, url: 'http://h'}}"},
	{"mcpServers: {s: {transport: streamableHttp, url: 'http://h', env: {}}}", "mcpServers: {s: {type: http, url: 'http://h'}}"},
	{"mcpServers: {s: {httpUrl: 'http://h', timeout: 500, trust: true}}", "mcpServers: {s: {type: http, url: 'http://h', timeout: 500ms}}"},
	{"mcpServers: {s: {serverUrl: 'http://h/${env:BIN}'}}", "mcpServers: {s: {url: 'http://h/${env:BIN}'}}"},
	{"mcpServers: {s: {command: c, timeout: 60}}", "mcpServers: {s: {command: c, timeout: 60s}}"},
	{"mcpServers: {s: {command: c, timeout: 300, autoApprove: [a], disabled: false}}", "mcpServers: {s: {command: c, timeout: 5m}}"},
	{"mcpServers: {s: {command: c, timeout: 30000, alwaysAllow: [a], description: d}}", "mcpServers: {s: {command: c, timeout: 30s}}"},
	{"mcpServers: {s: {command: c, tools: ['*'], excludeTools: [a], disabledTools: [b]}}", "mcpServers: {s: {command: c, includeTools: ['*'], excludeTools: [a, b]}}"},
	{"mcpServers: {s: {command: '${UNSET}', args: ['${input:x}'], disabled: true}, t: {url: '${UNSET}', enabled: false}}", "{}"},
	{"providers: {mine: {max_in_flight: 2}}", `{"providers": {"mine": {"max_in_flight": 2}}}`},
}

func TestSpellings(t *testing.T) {
	for _, c := range spellings {
		assert.Equal(t, agentOf(t, c.plain), agentOf(t, c.written), c.written)
	}
	assert.Equal(t, plait.Controls{Streaming: new(false), FailFast: new(true)}, agentOf(t, "controls: {streaming: no, fail_fast: On}").Controls)
}

// mistakes are those that the JSON Schema catches as well.
var mistakes = map[string]string{
	"prices: {a/b: {input: 1}}":             "needs output",
	"prices: {b: {input: 1, output: 1}}":    "must be provider/model",
	"prices: {a/b: {input: -1, output: 1}}": "must be from 0",
	"controls: {max_cost_usd: -1}":          "must be from 0",
	"model: a/b\ninstrctions: x":            `2: unknown key "instrctions"; did you mean "instructions"?`,
	"{\n\"retry\": {\n\"attempt\": 1}}":     `3: unknown key "attempt" in retry; use one of: max_attempts, transport_retries`,
	"tools:\n a:\n  bind:":                  "3: tools.a.bind must be a block of name: value pairs, not empty",
	"tools: {a: {bind: {b: }}}":             "tools.a.bind.b must be text, not empty",
	"tools: {a: {bind: {}}}":                "tools.a.bind binds nothing",
	"tools: {a: {ask_if: }}":                "tools.a.ask_if must be text, not empty",
	"context: {who: }":                      "context.who must be a JSON Schema",
	"mcp_servers: {}":                       `did you mean "mcpServers"?`,
	"name: a":                               "named by its file",
	"planner: {x-a: 1}":                     `unknown key "x-a" in planner`,
	"- model":                               "1: an agent file must be a block of keys, not a list",
	"description: 5":                        "description must be text, not a number; put it in quotes",
	"model: gpt-5":                          `model must be provider/model, such as openai/`,
	"fallback:\n- a/b\n- a/":                "3: fallback[1] must be provider/model",
	"fallback: a/b":                         "fallback must be a list such as [a, b], not text",
	"builtin: [calculatro]":                 `builtin[0] cannot be "calculatro"; did you mean "calculator"?`,
	"builtin: [~]":                          "builtin[0] must be text, not empty",
	"approval: never":                       "use one of: always, ask, auto, deny",
	"agents: [../a]":                        "is not an agent name",
	"planner: {temperature: 3}":             "must be from 0 to 2, not 3",
	"retry: {max_attempts: 0}":              "retry.max_attempts must be a whole number from 1 to 100, not 0",
	"retry: {max_attempts: 101}":            "from 1 to 100, not 101",
	"retry: {transport_retries: -1}":        "not -1",
	"controls: {max_tasks: 10001}":          "from 1 to 10000",
	"controls: {concurrency: 1001}":         "from 1 to 1000,",
	"controls: {max_replans: 1.5}":          "not 1.5",
	"controls: {max_tokens: 1e30}":          "not 1e30",
	`controls: {max_tasks: "5"}`:            "must be a whole number, not text",
	`controls: {streaming: "no"}`:           "must be true or false, not text",
	"timeouts: {idle: 60}":                  "timeouts.idle needs a unit; write 60s",
	"timeouts: {idle: -1s}":                 "must not be negative",
	"timeouts: {idle: 0s}":                  "must be more than zero",
	"timeouts: {idle: 1 day}":               `must be a duration such as 500ms, 60s, 10m or 1h30m, not "1 day"`,
	"hooks: {run_end: ./a.sh}":              "hooks.run_end must be a list",
	"output_schema: object":                 "must be a JSON Schema",
	"activities:\n a:\n  effect: read":      "2: activities.a needs task_queue",
	"providers: {p: {api: gemini}}":         "use one of: anthropic, openai",
	"providers: {p: {api_key_env: K}}":      "providers.p needs base_url",
	"secrets: {GROQ_API_KEY: false}":        "cannot make GROQ_API_KEY public",
	"secrets: {$SALT: true}":                "with no $",
	"joiner: {extra_body: {stream: false}}": "joiner.extra_body cannot set stream",
	"providers: {p: {api_key: hunter22}}":   "name that in api_key_env",
	"providers: {a/b: {}}":                  "a key of providers must have no slash",

	"providers: {openai: {api_key_env: sk-hunter22}}":       "must be the name of the variable",
	"providers: {p: {base_url: 'localhost:80/hunter22'}}":   "must be a URL that starts with http://",
	"tools: {a: {argument_order: [x, x]}}":                  "names an argument twice",
	"tools: {fetch: {allow_hosts: ['http://h']}}":           "with no scheme or path",
	"openapi: {a: {base_url: 'http://h'}}":                  "openapi.a needs spec",
	"openapi: {a: {spec: s, includeTools: []}}":             "includeTools is empty",
	"mcpServers:\n s:\n  args: [a]":                         "2: mcpServers.s needs a command or a url",
	"mcpServers: {s: {command: c, url: 'http://h'}}":        "has both command and url",
	"mcpServers: {s: {url: 'http://h', httpUrl: http://h}}": "has both url and httpUrl",
	"mcpServers: {s: {command: c, type: sse}}":              "has the wrong type",
	"mcpServers: {s: {url: 'http://h', type: stdio}}":       "has the wrong type",
	"mcpServers: {s: {url: 'http://h', type: ws}}":          `cannot be "ws"`,
	"mcpServers: {s: {command: c, headers: {A: b}}}":        "pass values to a command in env",
	"mcpServers: {s: {url: 'http://h', env: {A: b}}}":       "pass values to a url in headers",
	"mcpServers: {s: {url: 'http://h', headers: {A B: c}}}": "must be a header's name",
	"mcpServers: {s: {command: c, env: [A=hunter22]}}":      "must be a block of name: value pairs, not a list",
	"mcpServers: {s: {command: c, includeTools: []}}":       "includeTools is empty",
	"mcpServers: {s: {command: c, timeout: 0}}":             "not 0",
	"servers: {s: {command: c, envFile: .env}}":             "--env-file",
	"mcpServers: {s: {command: c, sandboxEnabled: true}}":   `unknown key "sandboxEnabled"`,
}

// deeperMistakes are beyond a JSON Schema.
var deeperMistakes = map[string]string{
	"model: a/b\n\nmodel: a/c":                                        `3: duplicate key "model", first on line 1`,
	`{"output_schema": {"type": 1, "type": 2}}`:                       `duplicate key "type"`,
	"model: a/b\n---\nmodel: a/c":                                     "2: a second YAML document",
	"tools: {'a[': {}}":                                               `is a bad glob, "a["`,
	"openapi: {a: {spec: 'https://h/openapi.json'}}":                  "download it into the project",
	"openapi: {a: {spec: '${SPEC}'}}":                                 "takes no variable",
	"go_tools: ['{a,b}']":                                             "is a bad glob",
	"hooks: {run_end: ['']}":                                          "must start with a command",
	"\noutput_schema: {type: objekt}":                                 "2: output_schema is not a usable JSON Schema",
	"output_schema: {maximum: .inf}":                                  "JSON has no number for",
	"planner: {temperature: .nan}":                                    "must be from 0 to 2",
	"mcpServers:\n s:\n  command: a\n  args: [a, '${UNSET}']":         "4: mcpServers.s.args[1]: variable UNSET is not set",
	"mcpServers: {s: {command: '${input:key}'}}":                      "${input:…} asks an editor",
	"mcpServers: {s: {command: '${EMPTY}'}}":                          "is empty once its variables are expanded",
	"mcpServers: {s: {url: '${NOT_A_URL}'}}":                          "must be a URL",
	"servers: {s: {command: c}}\nmcpServers: {s: {command: c}}":       "under both",
	"m\x00:\x001\x00":                                                 "1: this line holds a NUL byte",
	"model: a/b\ndescription: caf\xe9":                                "2: this line is not UTF-8",
	"model: a/b\n\x1b[2J: 1":                                          "2: this line holds the control character U+001B",
	`"\e[2J\n": 1`:                                                    `unknown key "\x1b[2J\n"`,
	"model: !env MODEL":                                               "YAML tags are not supported",
	"description: {{name}}":                                           "a key must be text",
	"planner: {<<: 1}":                                                "<< must be followed by a block",
	"description: Note: this":                                         "1: not valid YAML: mapping values are not allowed in this context; quote text that holds a colon",
	"model: a/b\nplanner:\n\tmodel: a/b\n\n":                          "3: not valid YAML: found character that cannot start any token; indent with spaces",
	"model: a/b\ntools:\n  *_file: {}\n\n\n":                          "3: not valid YAML: unknown anchor",
	"\nretry:\n  a: 1\n  b: 1\n c: 1\nmodel: a/b":                     "5: not valid YAML: did not find expected key",
	"\n{\n\"a\": 1,\n\"b\": 1\n\"c\": 1,\n\"d\": 1\n}":                "5: not valid YAML: did not find expected ',' or '}'; look for a missing comma",
	"model: *hunter22":                                                "1: not valid YAML: unknown anchor",
	"\n```yaml\nmodel: a/b\n```":                                      "2: not valid YAML: remove the Markdown fence",
	"planner:\n\u00a0 model: a/b":                                     "2: this line is indented with a no-break space",
	"model:\u00a0a/b\napproval: ask":                                  "1: not valid YAML: a no-break space",
	"x-a: &a [*a]":                                                    "nest more than 64 deep",
	`{"a":` + strings.Repeat("[", 70) + strings.Repeat("]", 70) + "}": "nest more than 64 deep",
	"#" + strings.Repeat("x", plait.MaxTextBytes):                     "larger than the limit of 1 MiB",
	aliasBomb(): "aliases expand to more than 2 MiB",
}

func aliasBomb() string {
	source := "x-0: &a0 lol\n"
	for i := range 12 {
		source += fmt.Sprintf("x-%d: &a%[1]d [%s]\n", i+1, strings.Repeat(fmt.Sprintf("*a%d, ", i), 9))
	}
	return source
}

func refusal(t *testing.T, err error, code plait.Code) string {
	t.Helper()
	var failure *plait.Error
	require.ErrorAs(t, err, &failure)
	assert.Equal(t, code, failure.Code, failure.Message)
	return failure.Message
}

func TestMistakes(t *testing.T) {
	for _, cases := range []map[string]string{mistakes, deeperMistakes} {
		for source, want := range cases {
			t.Run(want, func(t *testing.T) {
				_, err := load(t, source)
				message := refusal(t, err, plait.CodeAgentInvalid)
				assert.Regexp(t, `^agents/a\.yaml:[^\n]+$`, message)
				assert.Contains(t, message, want)
				assert.NotContains(t, message, "hunter22")
			})
		}
	}
}

func TestProblemsComeTogetherInOrder(t *testing.T) {
	_, err := load(t, "hooks: {run_end: ['']}\nmdoel: a/b\nretry: {max_attempts: 0}")
	assert.Regexp(t, `^agents/a.yaml:1: hooks.*\nagents/a.yaml:2: unknown.*\nagents/a.yaml:3: retry.*$`, refusal(t, err, plait.CodeAgentInvalid))

	_, err = load(t, "fallback: ["+strings.Repeat("x,", 100)+"]")
	assert.Contains(t, refusal(t, err, plait.CodeAgentInvalid), "and 80 more problems")
}

func TestFromCode(t *testing.T) {
	agent := fullAgent()
	agent.MCPServers["more"] = plait.MCPServer{URL: "${UNSET}", Timeout: 50 * time.Millisecond}
	file, err := FromCode(agent)
	require.NoError(t, err)
	assert.Equal(t, agent, file.Agent)
	assert.Equal(t, OriginCode, file.Origin)

	agent.Instructions = "other"
	other, err := FromCode(agent)
	require.NoError(t, err)
	assert.NotEqual(t, file.Digest, other.Digest)

	for want, agent := range map[string]plait.Agent{
		"is not an agent name":                    {},
		`agent "a": model must be provider/model`: {Name: "a", Model: "gpt"},
		"timeouts.idle must not be negative":      {Name: "a", Timeouts: plait.Timeouts{Idle: -1}},
		"needs a command or a url":                {Name: "a", MCPServers: map[string]plait.MCPServer{"s": {}}},
		"must be a URL":                           {Name: "a", MCPServers: map[string]plait.MCPServer{"s": {URL: "h"}}},
		"no closing brace":                        {Name: "a", MCPServers: map[string]plait.MCPServer{"s": {Command: "${"}}},
		"JSON input":                              {Name: "a", OutputSchema: json.RawMessage("{")},
	} {
		_, err := FromCode(agent)
		assert.Contains(t, refusal(t, err, plait.CodeAgentInvalid), want)
	}
}

func TestStarter(t *testing.T) {
	source := string(Starter("a"))
	agent := agentOf(t, source)
	assert.Empty(t, agent.Model)
	assert.NotEmpty(t, agent.Builtin)

	uncommented := regexp.MustCompile(`(?m)^# ([a-z]\w*:|  )`).ReplaceAllString(source, "$1")
	agent = agentOf(t, strings.ReplaceAll(uncommented, "DOCS_KEY", "BILLING_TOKEN"))
	assert.NotEmpty(t, agent.Model)
	assert.Len(t, agent.MCPServers, 2)
}

func FuzzParse(f *testing.F) {
	f.Add(fullSource(f))
	for _, c := range spellings {
		f.Add(c.written)
	}
	f.Fuzz(func(t *testing.T, source string) {
		parsed := parse([]byte(source), false)
		agent := parsed.named("a")
		if len(parsed.check(func(string) (string, bool) { return "", false }, true)) == 0 && !strings.Contains(source, "$") {
			again, err := FromCode(agent)
			require.NoError(t, err)
			require.Equal(t, agent, again.Agent)
		}
	})
}
