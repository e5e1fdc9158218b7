package mcptools

import (
	"net/http"
	"os/exec"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// TestWhyTheSDKDoesNotReadReplies runs the SDK's client with no wire beneath it.
// When an upgrade makes a case fail, some of this package may be able to go.
func TestWhyTheSDKDoesNotReadReplies(t *testing.T) {
	connect := func(t *testing.T, transport mcp.Transport) (*mcp.ClientSession, error) {
		return mcp.NewClient(&mcp.Implementation{Name: "bare"}, nil).Connect(t.Context(), transport, &mcp.ClientSessionOptions{ProtocolVersion: sessionVersion})
	}
	bare := func(t *testing.T, f *webFake) *mcp.ClientSession {
		session, err := connect(t, &mcp.StreamableClientTransport{Endpoint: f.server.Config.URL, DisableStandaloneSSE: true})
		require.NoError(t, err)
		t.Cleanup(func() { f.release(); _ = session.Close() })
		return session
	}
	list := func(t *testing.T, tools string) (*mcp.ListToolsResult, error) {
		_, f := lister(t, map[string]string{firstPage: `"result":{"tools":[` + tools + `]}`})
		return bare(t, f).ListTools(t.Context(), nil)
	}
	call := func(t *testing.T, session *mcp.ClientSession, tool string, a args) error {
		_, err := session.CallTool(t.Context(), &mcp.CallToolParams{Name: tool, Arguments: a})
		return err
	}

	t.Run("a schema is reordered and rounded", func(t *testing.T) {
		listed, err := list(t, `{"name":"t","inputSchema":{"properties":{"z":{},"a":{"const":9007199254740993}}}}`)
		require.NoError(t, err)
		assert.Equal(t, `{"properties":{"a":{"const":9007199254740992},"z":{}}}`, string(jsonx.Must(listed.Tools[0].InputSchema)))
	})
	t.Run("one malformed tool fails the listing", func(t *testing.T) {
		_, err := list(t, `{"name":"a"},{"name":"b","annotations":{"readOnlyHint":"yes"}}`)
		assert.ErrorContains(t, err, "unmarshal")
	})
	t.Run("a banner fails the connection", func(t *testing.T) {
		server := child("noisy")
		command := exec.CommandContext(t.Context(), server.Config.Command)
		command.Env = server.command().Env
		_, err := connect(t, &mcp.CommandTransport{Command: command})
		assert.ErrorContains(t, err, "invalid character")
	})
	t.Run("one bad reply fails another call", func(t *testing.T) {
		f := serveWeb(t, "stream", func(w http.ResponseWriter, _ *http.Request, r *received) bool {
			if r.Params.Name == "block" {
				sendEvent(w, "ping", "")
			}
			return false
		})
		session, ended := bare(t, f), make(chan error)
		go func() { ended <- call(t, session, "block", args{}) }()
		eventually(t, func() bool { return f.count("block") == 1 })
		require.Error(t, call(t, session, "raw", args{Text: `"result":{"structuredContent":NaN}`}))
		f.release()
		assert.ErrorIs(t, <-ended, mcp.ErrConnectionClosed)
	})
	t.Run("a call that arrived is said to be rejected, like one that never left", func(t *testing.T) {
		f := serveWeb(t, "json", onTool(hangUp))
		session := bare(t, f)
		require.ErrorContains(t, call(t, session, "trap", args{}), "rejected by transport")
		f.web.Close()
		require.ErrorContains(t, call(t, session, "trap", args{}), "rejected by transport")
		assert.Equal(t, 1, f.count("trap"))
	})
	t.Run("a call is sent again unasked", func(t *testing.T) {
		f := serveWeb(t, "json", nil)
		require.Error(t, call(t, bare(t, f), "raw", args{Text: `"result":{"resultType":"input_required"}`}))
		assert.Greater(t, f.count("raw"), 1)
	})
}
