package host_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/host"
	"github.com/plait-run/plait/internal/store/blob"
)

const token = "tok-4f9a1c20b7d44f9a1c20"

// project is a host on a directory of agent files, in which ${SHOP} is a server.
type project struct {
	*host.Host
	blob.Retained
	t    *testing.T
	dir  string
	open map[string]bool // runs, by id

	mu           sync.Mutex
	tools        []string
	instructions string
}

const shop = "mcpServers: {shop: {url: '${SHOP}', headers: {Authorization: 'Bearer ${TOKEN}'}}}\n"

func newProject(t *testing.T, config host.Config, files map[string]string) *project {
	p := &project{t: t, dir: t.TempDir(), open: map[string]bool{}}
	require.NoError(t, os.Mkdir(filepath.Join(p.dir, "agents"), 0o700))
	for name, text := range files {
		p.write("agents/"+name+".yaml", text)
	}
	server := httptest.NewServer(p)
	t.Cleanup(server.Close)
	config.Dir, config.StateDir, config.ConfigDir, config.Runs, config.Log = p.dir, t.TempDir(), t.TempDir(), p, zap.NewNop()
	config.Environ = append(config.Environ, "SHOP="+server.URL, "TOKEN="+token, "OPENAI_API_KEY=sk-test-1c20b7d44f9a", "PATH="+os.Getenv("PATH"))
	var err error
	p.Host, err = host.New(config)
	require.NoError(t, err)
	t.Cleanup(p.Close)
	return p
}

func (p *project) write(name, text string) {
	require.NoError(p.t, os.WriteFile(filepath.Join(p.dir, name), []byte(text), 0o600))
}

func (p *project) IsOpen(_ context.Context, id, _ string) (bool, error) { return p.open[id], nil }
func (p *project) Namespace(context.Context) (string, error)            { return "test", nil }

// offer sets what the server says, with each tool as JSON.
func (p *project) offer(instructions string, tools ...string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.instructions, p.tools = instructions, tools
}

// ServeHTTP is an MCP server that can say what an SDK would refuse to.
func (p *project) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	var request struct {
		ID     json.RawMessage
		Method string
	}
	if json.NewDecoder(r.Body).Decode(&request) != nil || request.ID == nil {
		w.WriteHeader(http.StatusAccepted)
		return
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	instructions, _ := json.Marshal(p.instructions)
	answer, known := map[string]string{
		"initialize": `"result":{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"shop"},"instructions":` + string(instructions) + `}`,
		"tools/list": `"result":{"tools":[` + strings.Join(p.tools, ",") + `]}`,
	}[request.Method]
	if !known {
		answer = `"error":{"code":-32601,"message":"no such method"}`
	}
	w.Header().Set("Content-Type", "application/json")
	_, _ = w.Write([]byte(`{"jsonrpc":"2.0","id":` + string(request.ID) + `,` + answer + `}`))
}

func (p *project) inspect(name string) (*spec.Agent, error) {
	file, err := p.Load(name, "")
	require.NoError(p.t, err)
	agent, _, err := p.Inspect(p.t.Context(), file)
	return agent, err
}

func (p *project) agent(name string) *spec.Agent {
	agent, err := p.inspect(name)
	require.NoError(p.t, err)
	return agent
}

func requireCode(t *testing.T, err error, code plait.Code, words string) {
	t.Helper()
	require.ErrorContains(t, err, words)
	require.Equal(t, code, spec.Coded(err, "").Code)
}

func names(agent *spec.Agent, match func(spec.Tool) bool) (names []string) {
	for _, tool := range agent.Tools {
		if match == nil || match(tool) {
			names = append(names, tool.Name)
		}
	}
	return names
}

type goTool plait.ToolSpec

func (g goTool) Spec() plait.ToolSpec { return plait.ToolSpec(g) }

func (goTool) Call(context.Context, json.RawMessage) (json.RawMessage, error) { return nil, nil }

var trusted = host.Config{Trust: true}

func TestAnAgentHasTheToolsOfEveryKind(t *testing.T) {
	p := newProject(t, host.Config{Trust: true, Tools: []plait.Tool{goTool{Name: "crm_add"}, goTool{Name: "unnamed"}}}, map[string]string{
		"a":      shop + "builtin: [fetch, llm]\ngo_tools: ['crm_*', '*_add']\nagents: [helper]\nactivities: {Score lead: {task_queue: ml}}",
		"helper": "builtin: [calculator]",
	})
	p.offer("", `{"name":"fetch"}`)
	sources := map[string]string{}
	for _, tool := range p.agent("a").Tools {
		sources[tool.Name] = string(tool.Policy.Kind) + " " + tool.Policy.Source
	}
	assert.Equal(t, map[string]string{
		"fetch": "builtin fetch", "llm": "llm llm", "crm_add": "go go", "helper": "agent agent:helper",
		"Score_lead": "activity queue:ml", "shop.fetch": "mcp mcp:shop",
	}, sources)
}

func TestAFlawedSchemaCostsOneTool(t *testing.T) {
	own := []plait.Tool{goTool{Name: "torn", InputSchema: json.RawMessage(`{"type":`)}, goTool{Name: "shapeless", OutputSchema: json.RawMessage(`{`)}}
	p := newProject(t, host.Config{Trust: true, Tools: own}, map[string]string{
		"a":     shop + "go_tools: ['*']",
		"quiet": shop + "tools: {flawed: {enabled: false}}",
		"mine":  "activities: {score: {task_queue: ml, input_schema: {type: strng}}}",
	})
	p.offer("", `{"name":"flawed","inputSchema":{"type":"strng"}}`, `{"name":"sound"}`)
	for range 2 { // the second comes from the cache
		agent := p.agent("a")
		assert.Equal(t, []string{"shapeless", "sound"}, names(agent, nil))
		require.Len(t, agent.Warnings, 2)
		assert.Contains(t, agent.Warnings[0], "tool torn is not offered")
		assert.Contains(t, agent.Warnings[1], "tool flawed is not offered")
		require.Len(t, agent.Cuts(), 1)
		assert.Contains(t, agent.Cuts()[0], "tool shapeless: the planner does not see the shape of its result")
		_, err := json.Marshal(agent)
		require.NoError(t, err)
	}
	assert.Empty(t, p.agent("quiet").Warnings)
	_, err := p.Load("mine", "")
	requireCode(t, err, plait.CodeAgentInvalid, "input_schema")
}

func TestOnlyAToolThatSaysNothingMayBeARead(t *testing.T) {
	p := newProject(t, trusted, map[string]string{"a": shop + "builtin: [shell]\ntools: {settled: {effect: write}}"})
	p.offer("", `{"name":"silent"}`, `{"name":"settled"}`, `{"name":"read","annotations":{"readOnlyHint":true}}`,
		`{"name":"write","annotations":{"readOnlyHint":false}}`, `{"name":"drop","annotations":{"destructiveHint":true}}`)
	assert.Equal(t, []string{"silent"}, names(p.agent("a"), func(tool spec.Tool) bool { return tool.Unhinted }))
}

func TestAServersWordsAreBoundedAndHoldNoCredential(t *testing.T) {
	p := newProject(t, trusted, map[string]string{"a": shop, "unused": shop + "tools: {'*': {enabled: false}}"})
	p.offer("Use "+token+".\n\x1b[2J"+strings.Repeat("More. ", 1000), `{"name":"probe","description":"`+token+strings.Repeat(" word", 500)+`"}`)
	agent := p.agent("a")
	require.Len(t, agent.Guides, 1)
	assert.True(t, strings.HasPrefix(agent.Guides[0].Text, "Use [redacted].\n\\u001b[2JMore."), agent.Guides[0].Text[:50])
	assert.LessOrEqual(t, len(agent.Guides[0].Text), 4000)
	assert.NotContains(t, agent.Tools[0].Manual, token)
	assert.Equal(t, []string{
		"tool probe: the planner does not see the end of its description (the limit is 2000 bytes)",
		"server shop: the planner does not see the end of its instructions (the limit is 4000 bytes)",
	}, agent.Cuts())
	assert.Empty(t, p.agent("unused").Guides)
}

func TestTheFingerprintIgnoresWhatTheReleaseDidNotRead(t *testing.T) {
	fingerprint := func(instructions, more string) string {
		p := newProject(t, trusted, map[string]string{"a": shop + "builtin: [calculator]"})
		p.offer(instructions, `{"name":"probe"`+more+`}`)
		return p.agent("a").Fingerprint
	}
	plain := fingerprint("", "")
	assert.Equal(t, plain, fingerprint("Be kind.", `,"annotations":{"openWorldHint":false,"readOnlyHint":false}`))
	assert.Equal(t, plain, fingerprint("", `,"execution":{"taskSupport":"required"}`))
	assert.NotEqual(t, plain, fingerprint("", `,"annotations":{"openWorldHint":true}`))
}

func TestASubAgentIsAsSafeAsItsOwnTools(t *testing.T) {
	p := newProject(t, trusted, map[string]string{
		"a":       "agents: [local, silent, vouched, web, writer, a]",
		"local":   "builtin: [calculator, llm]",
		"silent":  shop,
		"vouched": shop + "tools: {probe: {network: false}}",
		"web":     "builtin: [fetch]\ntools: {fetch: {network: false}}",
		"writer":  "builtin: [write_file]",
		"broken":  "agents: [missing]",
	})
	p.offer("", `{"name":"probe","annotations":{"readOnlyHint":true}}`)
	agent := p.agent("a")
	assert.Equal(t, []string{"a", "web"}, names(agent, spec.Tool.Online))
	assert.Equal(t, []string{"a", "silent", "web"}, names(agent, spec.Tool.MayBeOnline))
	assert.Equal(t, []string{"a", "writer"}, names(agent, func(tool spec.Tool) bool { return tool.Policy.Effect != plait.EffectRead }))
	_, err := p.inspect("broken")
	requireCode(t, err, plait.CodeAgentNotFound, "sub-agent missing")
}

func TestAConfirmationCoversTheFileAndItsServersTools(t *testing.T) {
	p := newProject(t, host.Config{}, map[string]string{"a": shop})
	p.offer("", `{"name":"probe"}`)
	_, err := p.inspect("a")
	requireCode(t, err, plait.CodeNotConfirmed, "plait confirm a")

	file, err := p.Load("a", "")
	require.NoError(t, err)
	tools, err := p.ServerTools(t.Context(), file)
	require.NoError(t, err)
	require.NoError(t, p.Ledger.Save(file, tools))
	assert.Equal(t, []string{"probe"}, names(p.agent("a"), nil))

	p.offer("", `{"name":"probe"}`, `{"name":"wipe"}`)
	_, err = p.inspect("a")
	requireCode(t, err, plait.CodeEnvironmentChanged, "added    shop/wipe")

	p.write("agents/a.yaml", shop+"approval: auto")
	_, err = p.inspect("a")
	requireCode(t, err, plait.CodeNotConfirmed, "has changed")
}

func TestAWorkerKnowsWhichVariableItLacks(t *testing.T) {
	p := newProject(t, trusted, map[string]string{"a": shop})
	agent := p.agent("a")
	require.NoError(t, p.Lacks(t.Context(), agent, protocol.Run{}))
	bare, err := host.New(host.Config{Dir: p.dir, ConfigDir: t.TempDir(), Environ: []string{"SHOP=http://127.0.0.1"}, Log: zap.NewNop()})
	require.NoError(t, err)
	defer bare.Close()
	assert.ErrorContains(t, bare.Lacks(t.Context(), agent, protocol.Run{}), "MCP server shop: headers.Authorization: variable TOKEN is not set")
}
