//go:build interop

package interop

import (
	"fmt"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

func TestAnAgentUsesTheReferenceFilesystemServer(t *testing.T) {
	p, modules := rig.NewProject(t), t.TempDir()
	npmInstall(t, modules, "@modelcontextprotocol/server-filesystem@2026.8.31")
	server := filepath.Join(modules, "node_modules", "@modelcontextprotocol", "server-filesystem", "dist", "index.js")
	p.Agent("a", fmt.Sprintf("{approval: ask, mcpServers: {rig: null, files: {command: %q, args: [%q, %q]}}}", need(t, "node"), server, p.Path("notes")))
	p.Write("notes/a.txt", "héllo")
	p.Write("notes/b.txt", "world")
	p.Script("planner", rig.Plan(
		`read_text_file("${item}.txt") for $item in ["a", "b"]`,
		`read_text_file("missing.txt")`,
		`write_file("both.txt", "${1[0].content} ${1[1].content}")`,
		`read_text_file("both.txt")`,
	))
	delete(p.Env, "PLAIT_TRUST")

	result, _ := p.Result("run", "-a", "a", "Join the notes")
	require.Equal(t, plait.CodeNotConfirmed, result.FailureCode)
	confirmed := p.Plait("confirm", "a", "--yes")
	require.Equal(t, 0, confirmed.Code, confirmed.Stderr)

	result, _ = p.Result("run", "-a", "a", "Join the notes")
	requireOK(t, result)
	assert.Equal(t, plait.TaskCompleted, result.Tasks[0].State, "the server's readOnlyHint spares reads an approval")
	assert.Contains(t, result.Tasks[1].Message, "ENOENT")
	assert.Equal(t, plait.CodeApprovalRequired, result.Tasks[2].FailureCode)
	assert.NoFileExists(t, p.Path("notes/both.txt"))

	result, _ = p.Result("run", "-a", "a", "--approval", "auto", "Join the notes")
	requireOK(t, result)
	assert.Equal(t, "héllo world", p.Read("notes/both.txt"))
	assert.JSONEq(t, `{"content":"héllo world"}`, string(result.Tasks[3].Output), "a read waits for the write before it")
}
