//go:build unix

package host_test

import (
	"context"
	"encoding/json"
	"errors"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/tool"
)

func (p *project) call(agent *spec.Agent, name, arguments string) world.Call {
	for _, t := range agent.Tools {
		if t.Name == name {
			return world.Call{Agent: agent, Run: protocol.Run{Root: "r", Started: time.Now()}, ID: "r", Tool: t, Arguments: json.RawMessage(arguments)}
		}
	}
	p.t.Fatalf("no tool %s", name)
	return world.Call{}
}

func TestARollbackUndoesFileToolsAndNamesOtherWrites(t *testing.T) {
	p := newProject(t, trusted, map[string]string{"a": "builtin: [write_file, shell, calculator]"})
	agent := p.agent("a")
	for name, arguments := range map[string]string{
		"write_file": `{"path":"a.txt","content":"hi"}`, "shell": `{"argv":["true"]}`, "calculator": `{"expression":"1"}`,
	} {
		_, err := p.Call(t.Context(), p.call(agent, name, arguments))
		require.NoError(t, err)
	}
	require.FileExists(t, filepath.Join(p.dir, "a.txt"))
	rollback, err := p.Rollback(t.Context(), protocol.RollbackInput{ID: "r", Apply: true})
	require.NoError(t, err)
	assert.Equal(t, []string{"shell"}, rollback.Untracked)
	assert.NoFileExists(t, filepath.Join(p.dir, "a.txt"))
}

func TestCommandsSeeNoSecret(t *testing.T) {
	p := newProject(t, trusted, map[string]string{"a": shop + "builtin: [shell]\nhooks: {run_end: [sh, -c, 'env >&2; exit 3']}"})
	agent := p.agent("a")
	result, err := p.Call(t.Context(), p.call(agent, "shell", `{"argv":["env"]}`))
	require.NoError(t, err)
	warning := p.Hook(t.Context(), agent, ".", protocol.HookEvent{Event: protocol.HookRunEnd})
	assert.Contains(t, warning, "the run_end hook exited with status 3")
	assert.Contains(t, string(result.Value), "SHOP=")
	assert.NotRegexp(t, "TOKEN|OPENAI_API_KEY", string(result.Value)+warning)
}

func TestACallThatThisWorkerMustNotMakeIsLeftUnsent(t *testing.T) {
	p := newProject(t, trusted, map[string]string{"a": "builtin: [write_file]"})
	call := p.call(p.agent("a"), "write_file", `{"path":"a.txt","content":"hi"}`)
	_, givenUp := p.Call(tool.WithGuard(t.Context(), func(context.Context) error { return errors.New("given up") }), call)
	call.Tool.Policy.Kind = "from-a-later-release"
	_, unknown := p.Call(t.Context(), call)
	var failed *plait.TransportError
	require.ErrorAs(t, givenUp, &failed)
	assert.True(t, failed.NotSent)
	assert.ErrorAs(t, unknown, new(*tool.Lack))
	assert.NoFileExists(t, filepath.Join(p.dir, "a.txt"))
}
