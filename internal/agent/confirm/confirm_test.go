package confirm

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/agentfile"
)

func load(t *testing.T, source, script string) *agentfile.File {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(dir, "a.yaml"), []byte(source), 0o600))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "notify.sh"), []byte(script), 0o600))
	file, err := agentfile.Finder{Dir: dir, Lookup: func(string) (string, bool) { return "from-the-environment", true }}.Load("a.yaml", "")
	require.NoError(t, err)
	return file
}

func confirmed(t *testing.T, file *agentfile.File) *Record {
	ledger := Open(t.TempDir(), t.TempDir())
	require.NoError(t, ledger.Save(file, nil))
	record, err := ledger.Find(file)
	require.NoError(t, err)
	record.ConfirmedAt = time.Date(2030, 1, 2, 3, 4, 0, 0, time.UTC)
	return record
}

func TestNeeded(t *testing.T) {
	for source, want := range map[string]bool{
		"model: openai/x\napproval: auto\nagents: [b]":                         false,
		"builtin: [calculator, llm, fetch, ask_user, read_file, list_files]":   false,
		"providers: {openai: {api_key_env: OPENAI_API_KEY, max_in_flight: 1}}": false,
		"mcpServers: {s: {command: c, disabled: true}}\nhooks: {run_end: []}":  false,
		"providers: {openai: {headers: {X-Team: blue}}}":                       true,
		"providers: {openai: {api_key_env: ANTHROPIC_API_KEY}}":                true,
		"providers: {p: {base_url: 'http://h'}}":                               true,
		"mcpServers: {s: {command: c}}":                                        true,
		"mcpServers: {s: {url: 'http://h'}}":                                   true,
		"go_tools: [refund]":                                                   true,
		"hooks: {session_end: [c]}":                                            true,
		"activities: {a: {task_queue: q, effect: read}}":                       true,
		"builtin: [write_file]":                                                true,
		"builtin: [shell]\ntools: {shell: {effect: read}}":                     true,
		"tools: {'*': {allow_hosts: [localhost]}}":                             true,
	} {
		file := load(t, source, "")
		assert.Equal(t, want, Needed(file), source)
		file.Origin = agentfile.OriginCode
		assert.False(t, Needed(file))
	}
}

func TestLedger(t *testing.T) {
	config, project := filepath.Join(t.TempDir(), "new"), t.TempDir()
	ledger, file := Open(config, project), load(t, "hooks: {run_end: [./notify.sh]}", "1")
	tools := []plait.ToolSpec{{Name: "t", InputSchema: json.RawMessage(`{"maximum":9007199254740993}`)}}
	find := func(l *Ledger, file *agentfile.File) *Record {
		record, err := l.Find(file)
		require.NoError(t, err)
		return record
	}
	assert.Nil(t, find(ledger, file))
	assert.NoDirExists(t, config)

	var writers sync.WaitGroup
	for range 4 {
		writers.Go(func() { assert.NoError(t, ledger.Save(file, tools)) })
	}
	writers.Wait()
	record := find(Open(config, project+"/."), load(t, "description: edited", ""))
	require.NotNil(t, record)
	assert.Equal(t, &Record{
		Version: 1, Project: ledger.project, Path: "a.yaml", SpecDigest: file.Digest, EnvironmentFingerprint: Fingerprint(tools),
		Source: string(file.Source), Scripts: file.Scripts, Tools: tools, ConfirmedAt: record.ConfirmedAt,
	}, record)

	assert.Nil(t, find(Open(config, t.TempDir()), file), "another project")
	assert.Nil(t, find(ledger, &agentfile.File{Path: "b.yaml", Digest: file.Digest}), "another path")

	require.NoError(t, os.WriteFile(ledger.path(file), []byte(`{"version": 1, "spec_`), 0o600))
	assert.Nil(t, find(ledger, file), "damaged")
	assert.NoError(t, ledger.Save(file, tools))

	require.NoError(t, os.WriteFile(ledger.path(file), []byte(`{"tools": 5, "version": 2}`), 0o600))
	_, err := ledger.Find(file)
	assert.ErrorContains(t, err, "upgrade Plait")
	assert.ErrorContains(t, ledger.Save(file, tools), "upgrade Plait")

	assert.Nil(t, find(Open("", project), file))
	assert.ErrorContains(t, Open("", project).Save(file, nil), "set PLAIT_CONFIG")
}

func TestFingerprint(t *testing.T) {
	schema := func(s string) json.RawMessage { return json.RawMessage(s) }
	a, b := plait.ToolSpec{Name: "a", InputSchema: schema(`{"x":9007199254740993,"y":"<"}`)}, plait.ToolSpec{Name: "b"}
	base := Fingerprint([]plait.ToolSpec{a, b})
	assert.Regexp(t, `^sha256:[0-9a-f]{64}$`, base)
	assert.Equal(t, base, Fingerprint([]plait.ToolSpec{
		{Name: "b", Effect: plait.EffectWrite, InputSchema: schema("")},
		{Name: "a", InputSchema: schema(`{ "y": "\u003c", "x": 9007199254740993 }`)},
	}))
	for _, change := range []func(*plait.ToolSpec){
		func(s *plait.ToolSpec) { s.Name = "c" },
		func(s *plait.ToolSpec) { s.Name, s.Description = "", "a" },
		func(s *plait.ToolSpec) { s.Effect = plait.EffectRead },
		func(s *plait.ToolSpec) { s.Network = true },
		func(s *plait.ToolSpec) { s.InputSchema = schema(`{"x":9007199254740992,"y":"<"}`) },
		func(s *plait.ToolSpec) { s.InputSchema, s.OutputSchema = nil, s.InputSchema },
	} {
		changed := a
		change(&changed)
		assert.NotEqual(t, base, Fingerprint([]plait.ToolSpec{changed, b}), changed)
	}
}

func TestDescribeTools(t *testing.T) {
	before := []plait.ToolSpec{{Name: "same"}, {Name: "gone"}, {Name: "twin", Description: "1"}, {Name: "twin", Description: "2"}}
	after := []plait.ToolSpec{
		{Name: "twin", Description: "2"}, {Name: "same"}, {Name: "new\n", Description: "Two\nlines\x1b[2J"},
		{Name: "twin", Description: "3", Effect: plait.EffectRead, InputSchema: json.RawMessage("{}")},
	}
	assert.Equal(t, `added    "new\n" (write): Two lines\u001b[2J
changed  twin: effect was write, is read; input schema; description is now "3"
removed  gone
`, DescribeTools(before, after))
	reversed := slices.Clone(before)
	slices.Reverse(reversed)
	assert.Empty(t, DescribeTools(before, reversed))
}

func TestDescribe(t *testing.T) {
	file := load(t, `
providers:
  openai: {base_url: "https://proxy.example.com/v1"}
  groq: {api_key_env: OTHER_KEY, headers: {X-Team: $TEAM}}
builtin: [calculator, shell]
go_tools: ["crm_*"]
mcpServers:
  billing:
    command: npx
    args: [-y, two words, "", --token, hunter22]
    env: {TOKEN: "${BILLING}", PASSWORD: hunter33, LEVEL: debug}
    cwd: sub
  docs:
    url: https://docs.example.com/mcp?key=hunter44
    headers: {Authorization: "Bearer ${BILLING}"}
activities: {score: {task_queue: ml}}
agents: [researcher]
approval: auto
tools:
  "send_*": {effect: read, approval: auto}
  fetch: {allow_hosts: [localhost]}
  other: {timeout: 1s}
hooks: {run_end: [./notify.sh, $CHANNEL]}
`, "")
	assert.Equal(t, `Agent a (a.yaml)

Starts these commands:
  billing: npx -y "two words" "" --token [redacted]
    in sub
    with LEVEL=debug
    with PASSWORD=[redacted]
    with TOKEN=${BILLING}

Runs these hooks in the workspace:
  run_end: ./notify.sh $CHANNEL

Uses these local files, and must be confirmed again if one changes:
  notify.sh (sha256 e3b0c44298fc)

Connects to:
  server docs: https://docs.example.com/mcp?key=[redacted]
    with Authorization: "Bearer ${BILLING}"
  provider groq: the usual address of groq, which sees prompts and tool results
    with X-Team: $TEAM
  provider openai: https://proxy.example.com/v1, which sees prompts and tool results

Reads these variables:
  BILLING: passed to server billing, sent to https://docs.example.com/mcp?key=[redacted]
  OPENAI_API_KEY: sent to https://proxy.example.com/v1
  OTHER_KEY: sent to the usual address of groq
  TEAM: sent to the usual address of groq

Calls these Go tools of the worker:
  crm_*

Calls these Temporal activities:
  score on queue ml (write)

Calls these agents, each confirmed on its own:
  researcher

Has these built-in tools that write:
  shell

Has these other built-in tools:
  calculator

Approval:
  auto: tools that write run without asking
  fetch: may reach the private hosts localhost
  send_*: treated as a read, which by default runs without asking; approval auto

[redacted] hides text that looks like a credential. Open the file to check it.
`, Describe(file, nil))
}

func TestDescribeHidesNoCommand(t *testing.T) {
	got := Describe(load(t, `mcpServers:
  "s\nApproval:":
    command: "ls\r\e[2K"
    args: ["\u202egnp.sh", "ехample.com", second-program]
    env: {TOKEN: second-program}
`, ""), nil)
	assert.Contains(t, got, `  "s\nApproval:": "ls\r\x1b[2K" "\u202egnp.sh" "\u0435\u0445ample.com" second-program`+"\n")
}

func TestDescribeChanges(t *testing.T) {
	const source = "description: one\nhooks: {run_end: [./notify.sh, --token, hunter22]}\n# TOKEN: hunter33\n"
	record := confirmed(t, load(t, source, "1"))
	assert.NotContains(t, record.Source, "hunter")
	for want, file := range map[string]*agentfile.File{
		"as it was confirmed on 2030-01-02 03:04 UTC":        load(t, source, "1"),
		"UTC:\n  file notify.sh has changed\n":               load(t, source, "2"),
		"file notify.sh is gone":                             load(t, "", "1"),
		"  -description: one\n  +description: \\u202etwo\n":  load(t, strings.Replace(source, "one", "\u202etwo", 1), "1"),
		"only a hidden credential, the encoding or the line": load(t, "\ufeff"+strings.NewReplacer("\n", "\r\n", "22", "44").Replace(source), "1"),
	} {
		got := Describe(file, record)
		assert.Contains(t, got, want)
		assert.NotContains(t, got, "hunter")
	}
}

func BenchmarkFingerprint(b *testing.B) {
	tools := make([]plait.ToolSpec, 100)
	for i := range tools {
		tools[i] = plait.ToolSpec{Name: fmt.Sprint("tool", i), InputSchema: fmt.Appendf(nil, `{"title":"%0500d"}`, i)}
	}
	for b.Loop() {
		Fingerprint(tools)
	}
}

// A change to either hash would undo every confirmation and pin that users hold.
func TestFormat1StillConfirms(t *testing.T) {
	ledger, file := &Ledger{configDir: t.TempDir(), project: "/project"}, load(t, "hooks: {run_end: [./notify.sh]}", "1")
	file.Path = "/project/a.yaml"
	stored := filepath.Join(ledger.configDir, "confirmed", "1f27c3176e9525518bd6cd8079d4f5d20c5cba7ae47fc1145e9f5edf948a46bd.json")
	require.NoError(t, os.Mkdir(filepath.Dir(stored), 0o700))
	require.NoError(t, os.WriteFile(stored, []byte(`{"version": 1, "project": "/project", "path": "/project/a.yaml",
		"spec_digest": "sha256:6c15341e5a87e17f5406abee36f6fcb695885e20fda28260e43bc2dc9c08d390",
		"environment_fingerprint": "sha256:11b77f8d82ee7bb615b7a91750c077aacf3391b6d103251b808790cb65050e27",
		"source": "", "tools": [{"name": "t", "input_schema": {"type": "object"}}], "confirmed_at": "2030-01-02T03:04:05Z"}`), 0o600))
	record, err := ledger.Find(file)
	require.NoError(t, err)
	require.NotNil(t, record)
	assert.Equal(t, record.SpecDigest, file.Digest)
	assert.Equal(t, record.EnvironmentFingerprint, Fingerprint(record.Tools))
}

func TestAReviewIsDescribedBeforeTheSettingsThatItOverrides(t *testing.T) {
	require.Regexp(t, `auto: .*\n  review: .*whatever else`, Describe(load(t, "approval: auto\ncontrols: {review: true}\n", ""), nil))
}
