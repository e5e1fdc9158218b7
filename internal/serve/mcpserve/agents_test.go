package mcpserve

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/runtime/host"
)

func project(t *testing.T, trust bool) *host.Host {
	t.Helper()
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "agents"), 0o700))
	for name, source := range map[string]string{
		"harmless":  "builtin: [calculator]\nagents: [harmless]",
		"confirmed": "builtin: [shell]",
		"pending":   "mcpServers: {tools: {command: no-such-program}}",
		"parent":    "agents: [pending]",
		"broken":    "flavour: x",
	} {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "agents", name+".yaml"), []byte(source), 0o600))
	}
	h, err := host.New(host.Config{Dir: dir, ConfigDir: t.TempDir(), Trust: trust, Log: zap.NewNop()})
	require.NoError(t, err)
	t.Cleanup(h.Close)
	file, err := h.Load("confirmed", "")
	require.NoError(t, err)
	require.NoError(t, h.Ledger.Save(file, nil))
	return h
}

func choose(t *testing.T, h *host.Host, names ...string) (served []string, reasons map[string]string) {
	t.Helper()
	agents, omitted, err := Choose(h, names)
	require.NoError(t, err)
	for _, agent := range agents {
		served = append(served, agent.Name)
	}
	reasons = map[string]string{}
	for _, omission := range omitted {
		reasons[omission.Name] = omission.Reason
	}
	return served, reasons
}

func TestOnlyAgentsThatMayRunAreChosen(t *testing.T) {
	served, reasons := choose(t, project(t, false))
	assert.Equal(t, []string{"confirmed", "default", "harmless"}, served)
	assert.Len(t, reasons, 3)
	assert.Contains(t, reasons["pending"], "`plait confirm pending`")
	assert.Contains(t, reasons["parent"], "sub-agent pending")
	assert.Contains(t, reasons["broken"], "flavour")

	served, _ = choose(t, project(t, true))
	assert.Equal(t, []string{"confirmed", "default", "harmless", "parent", "pending"}, served)
}

func TestNamedAgentsMustAllBeServed(t *testing.T) {
	h := project(t, false)
	served, reasons := choose(t, h, "harmless")
	assert.Equal(t, []string{"harmless"}, served)
	assert.Empty(t, reasons)
	for name, want := range map[string]string{"pending": "not_confirmed", "harmles": "did you mean", "agents/harmless.yaml": "give a name"} {
		_, _, err := Choose(h, []string{"confirmed", name})
		assert.ErrorContains(t, err, want)
	}
}

func TestEachAgentGetsTheContextThatItDeclares(t *testing.T) {
	needs := func(name, value string) plait.Agent {
		return plait.Agent{Name: name, Context: map[string]json.RawMessage{value: []byte(`{}`)}}
	}
	agents := []plait.Agent{{Name: "plain"}, needs("support", "who"), needs("admin", "role")}
	served, contexts, omitted, err := Supply(agents, plait.Context{"who": "ada"})
	require.NoError(t, err)
	assert.Equal(t, agents[:2], served)
	assert.Equal(t, map[string]*plait.Context{"support": {"who": "ada"}}, contexts)
	assert.Contains(t, omitted[0].Reason, `needs the context value "role"`)

	_, _, _, err = Supply(agents, plait.Context{"whom": "ada"})
	assert.ErrorContains(t, err, `"whom"`)
}
