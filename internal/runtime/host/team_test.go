package host_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/host"
	"github.com/plait-run/plait/internal/runtime/world"
)

// under admits an agent at a depth, and returns it as the store would.
func (p *project) under(above *spec.Agent, depth int, name string) (stored *spec.Agent, err error) {
	claim := world.Claim{ID: "run", Request: plait.Request{Agent: name}, Above: above, Prepare: func(agent *spec.Agent) ([]plait.Role, error) {
		return nil, json.Unmarshal(jsonx.Must(agent), &stored)
	}}
	if above != nil {
		claim.Parent = &protocol.Parent{Depth: depth, Model: above.Planner.Model, TimeoutSeconds: 60}
	}
	_, err = p.Admit(p.t.Context(), claim)
	return stored, err
}

func (p *project) mustUnder(above *spec.Agent, depth int, name string) *spec.Agent {
	p.t.Helper()
	agent, err := p.under(above, depth, name)
	require.NoError(p.t, err)
	return agent
}

func TestASubAgentRunsAsItWasWhenTheRootWasAdmitted(t *testing.T) {
	const written = shop + "instructions: Look <only>.\nretry: {max_backoff: 2s}\ntimeouts: {idle: 3s}\ncontrols: {max_replans: 0}\ntools: {probe: {timeout: 5s}}\n"
	for name, change := range map[string]func(*project){
		"edited":      func(p *project) { p.write("agents/c.yaml", "builtin: [write_file]") },
		"deleted":     func(p *project) { require.NoError(t, os.RemoveAll(filepath.Join(p.dir, "agents"))) },
		"unconfirmed": func(p *project) { require.NoError(t, os.RemoveAll(p.Finder.ConfigDir)) },
		"new tools":   func(p *project) { p.offer("", `{"name":"probe"}`, `{"name":"wipe"}`) },
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, host.Config{}, map[string]string{"a": "model: openai/top\nagents: [b]", "b": "agents: [c]", "c": written})
			p.offer("Be kind.", `{"name":"probe","annotations":{"readOnlyHint":true}}`)
			file, err := p.Load("c", "")
			require.NoError(t, err)
			tools, err := p.ServerTools(t.Context(), file)
			require.NoError(t, err)
			require.NoError(t, p.Ledger.Save(file, tools))

			// The first release stored no team, so its runs read each file as it is called.
			root := p.mustUnder(nil, 0, "a")
			released := *root
			released.Wiring.Team = nil
			above := p.mustUnder(&released, 1, "b")
			want := p.mustUnder(above, 2, "c")

			change(p)
			got := p.mustUnder(p.mustUnder(root, 1, "b"), 2, "c")
			assert.Equal(t, want, got)
			assert.Equal(t, "openai/top", got.Model)
			assert.Equal(t, 60, got.Controls.TimeoutSeconds)
			assert.NoError(t, p.Lacks(t.Context(), root, protocol.Run{Unreachable: []string{}}))
			_, err = p.under(above, 2, "c")
			assert.Error(t, err)
		})
	}
}

func TestAgentsThatCallEachOtherAreKeptOnceForEachDepth(t *testing.T) {
	const all = "builtin: [calculator]\nagents: [a, b, c]"
	p := newProject(t, trusted, map[string]string{"a": all, "b": all, "c": all})
	agent := p.mustUnder(nil, 0, "a")
	for depth, name := range []string{"b", "a", "c"} {
		require.Len(t, agent.Wiring.Team, 3*(protocol.MaxAgentDepth-depth))
		require.Len(t, agent.Tools, 4)
		agent = p.mustUnder(agent, depth+1, name)
	}
	assert.Equal(t, []string{"calculator"}, names(agent, nil))
}

func TestAWorkerKnowsWhatAnAdmittedSubAgentNeeds(t *testing.T) {
	p := newProject(t, trusted, map[string]string{"a": "agents: [b]", "b": shop})
	p.offer("", `{"name":"probe"}`)
	root := p.mustUnder(nil, 0, "a")
	p.write("agents/b.yaml", "builtin: [calculator]")
	bare, err := host.New(host.Config{Dir: p.dir, ConfigDir: t.TempDir(), Environ: []string{"SHOP=http://127.0.0.1"}, Log: p.Log})
	require.NoError(t, err)
	defer bare.Close()
	assert.ErrorContains(t, bare.Lacks(t.Context(), root, protocol.Run{}), "sub-agent b: MCP server shop")
}
