//go:build interop

package mcptools

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

func TestReferenceFilesystemServer(t *testing.T) {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	c := newClient(t, Server{Name: "files", Dir: dir, Environ: os.Environ(), Config: plait.MCPServer{
		Command: "npx", Args: []string{"-y", "@modelcontextprotocol/server-filesystem@2026.8.31", dir}, Timeout: 3 * time.Minute,
	}})
	call := func(tool, file, content string) (json.RawMessage, error) {
		return c.Call(t.Context(), c.server, tool, jsonx.Must(map[string]string{"path": filepath.Join(dir, file), "content": content}))
	}

	tools, err := c.List(t.Context(), c.server)
	require.NoError(t, err)
	effects := map[string]plait.Effect{}
	for _, tool := range tools.Tools {
		effects[tool.Name] = tool.Effect
	}
	assert.Equal(t, plait.EffectRead, effects["read_text_file"])
	assert.Equal(t, plait.EffectWrite, effects["write_file"])

	_, err = call("write_file", "a.png", "héllo\n")
	require.NoError(t, err)
	together(32, func(int) {
		got, err := call("read_text_file", "a.png", "")
		assert.NoError(t, err)
		assert.JSONEq(t, `{"content":"héllo\n"}`, string(got))
	})

	got, err := call("read_media_file", "a.png", "")
	require.NoError(t, err)
	assert.Contains(t, string(got), `"data":"[image omitted: image/png, 7 bytes]"`)

	_, err = call("read_text_file", "missing.txt", "")
	requireToolError(t, err, "ENOENT")
}
