package mcptools_test

import (
	"context"
	"errors"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/tool/mcptools"
	"github.com/plait-run/plait/internal/tool/tooltest"
)

func TestConformance(t *testing.T) {
	type input struct {
		Text string `json:"text"`
	}
	server := mcp.NewServer(&mcp.Implementation{Name: "shop"}, nil)
	add := func(name string, answer func(string) (string, error)) tooltest.Use {
		mcp.AddTool(server, &mcp.Tool{Name: name}, func(_ context.Context, _ *mcp.CallToolRequest, in input) (*mcp.CallToolResult, any, error) {
			text, err := answer(in.Text)
			return &mcp.CallToolResult{Content: []mcp.Content{&mcp.TextContent{Text: text}}}, nil, err
		})
		return tooltest.Use{Tool: name, Arguments: input{}}
	}
	add("echo", func(text string) (string, error) { return text, nil })
	web := httptest.NewServer(mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return server }, nil))
	t.Cleanup(web.Close)
	tooltest.Run(t, tooltest.Fixture{
		Kind: mcptools.Kind{}, Agent: plait.Agent{MCPServers: map[string]plait.MCPServer{"shop": {URL: web.URL}}},
		Echo: func(text string) tooltest.Use { return tooltest.Use{Tool: "echo", Arguments: input{text}} },
		Fail: add("fail", func(string) (string, error) { return "", errors.New("out of stock") }),
		Hang: add("hang", func(string) (string, error) { <-t.Context().Done(); return "", nil }),
		Huge: add("huge", func(string) (string, error) { return strings.Repeat("x", plait.MaxResultBytes+1), nil }),
	})
}
