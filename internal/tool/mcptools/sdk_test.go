package mcptools

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

// sdkServer is the official SDK's server, which checks what the fake lets pass.
func sdkServer(stateless bool) *mcp.Server {
	options := &mcp.ServerOptions{PageSize: 1}
	if stateless {
		options.SupportedProtocolVersions = []string{statelessVersion}
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "sdk", Version: "1"}, options)
	schema := json.RawMessage(`{"type":"object","properties":{"text":{"type":"string","x-mcp-header":"Text"},"count":{"type":"integer","x-mcp-header":"Count"}}}`)
	server.AddTool(&mcp.Tool{Name: "echo", InputSchema: schema}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		return &mcp.CallToolResult{StructuredContent: []any{r.Params.Arguments, r.Params.Meta["plait/idempotency_key"]}}, nil
	})
	server.AddTool(&mcp.Tool{Name: "pause", InputSchema: schema}, func(_ context.Context, r *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		r.Extra.CloseSSEStream(mcp.CloseSSEStreamArgs{RetryAfter: time.Millisecond})
		return &mcp.CallToolResult{StructuredContent: "resumed"}, nil
	})
	return server
}

func serveSDK(stateless bool) {
	_ = sdkServer(stateless).Run(context.Background(), &mcp.StdioTransport{})
}

func serveHandler(t *testing.T, handler http.Handler) Server {
	web := httptest.NewServer(handler)
	t.Cleanup(web.Close)
	return at(web.URL)
}

func streamableSDK(t *testing.T, stateless bool, options mcp.StreamableHTTPOptions) Server {
	server := sdkServer(stateless)
	return serveHandler(t, mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, &options))
}

func TestOfficialServers(t *testing.T) {
	untyped := serveHandler(t, mcp.NewSSEHandler(func(*http.Request) *mcp.Server { return sdkServer(false) }, nil))
	typed := untyped
	typed.Config.Type = "sse"
	for name, server := range map[string]Server{
		"stdio":               child("sdk"),
		"stdio, new protocol": child("stateless sdk"),
		"events":              streamableSDK(t, false, mcp.StreamableHTTPOptions{}),
		"json":                streamableSDK(t, false, mcp.StreamableHTTPOptions{JSONResponse: true}),
		"no sessions":         streamableSDK(t, false, mcp.StreamableHTTPOptions{Stateless: true}),
		"http, new protocol":  streamableSDK(t, true, mcp.StreamableHTTPOptions{Stateless: true}),
		"sse":                 typed,
		"sse, not declared":   untyped,
	} {
		t.Run(name, func(t *testing.T) {
			c := newClient(t, server)
			for _, a := range []args{{}, {Text: "plain", Count: 3}, {Text: " é\n"}} {
				got, err := c.Call(plait.WithIdempotencyKey(t.Context(), "k"), server, "echo", jsonx.Must(a))
				require.NoError(t, err)
				assert.JSONEq(t, string(jsonx.Must([]any{a, "k"})), string(got))
			}
			assert.Equal(t, "echo,pause", c.names())
			_, err := c.try("missing", args{})
			requireToolError(t, err, "unknown tool")
			assert.True(t, c.byName["test"][0].session.responsive(t.Context()))
		})
	}
}

func TestClosedStreamIsResumed(t *testing.T) {
	server := streamableSDK(t, false, mcp.StreamableHTTPOptions{EventStore: mcp.NewMemoryEventStore(nil)})
	assert.Equal(t, `"resumed"`, newClient(t, server).must("pause", args{}))
}

func TestHandshakeOffersNothing(t *testing.T) {
	offered := make(chan string, 1)
	server := serveHandler(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
		var r struct {
			Params struct{ Capabilities json.RawMessage }
		}
		assert.NoError(t, json.NewDecoder(request.Body).Decode(&r))
		offered <- string(r.Params.Capabilities)
		w.WriteHeader(http.StatusServiceUnavailable)
	}))
	_, err := newClient(t, server).try("echo", args{})
	assert.Equal(t, class{plait.ReasonTransient, true, http.StatusServiceUnavailable, 0}, classOf(t, err))
	assert.Equal(t, "{}", <-offered)
}
