package recording_test

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// wrappingServer serves wrap(value), which answers as FastMCP does and adds a remark with a secret in it.
func wrappingServer(t *testing.T) (url string) {
	s := mcp.NewServer(&mcp.Implementation{Name: "python"}, nil)
	s.AddTool(&mcp.Tool{
		Name: "wrap", Annotations: &mcp.ToolAnnotations{ReadOnlyHint: true}, InputSchema: json.RawMessage(`{"type":"object"}`),
		OutputSchema: json.RawMessage(`{"type":"object","properties":{"result":{}},"x-fastmcp-wrap-result":true}`),
	}, func(_ context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
		var call struct{ Value any }
		err := json.Unmarshal(request.Params.Arguments, &call)
		return &mcp.CallToolResult{
			Content: []mcp.Content{&mcp.TextContent{Text: "Fetched with " + key}}, StructuredContent: map[string]any{"result": call.Value},
		}, err
	})
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return s }, nil))
	t.Cleanup(web.Close)
	return web.URL
}
