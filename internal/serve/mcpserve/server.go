// Package mcpserve offers agents as tools over the Model Context Protocol. Each
// call is one headless run.
package mcpserve

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"io"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
)

// Runs is the part of starter.Client that a server uses.
type Runs interface {
	Start(ctx context.Context, id string, request plait.Request) (plait.Result, error)
	Wait(ctx context.Context, id string) (plait.Result, error)
	Watch(ctx context.Context, id string, options starter.WatchOptions, update func(plait.Result)) (plait.Result, error)
	Cancel(ctx context.Context, id string, signal plait.CancelSignal) error
}

// Server offers each of Agents as a tool.
type Server struct {
	Agents []plait.Agent
	// Contexts has the context of each agent's runs, by name. No caller can set one, as a caller is a model.
	Contexts map[string]*plait.Context
	Runs     Runs
	Version  string
	// Outlive leaves a run open when its call ends, for a transport that can drop.
	Outlive bool
	// Logf gets a line for each run that ends, from any goroutine.
	Logf func(format string, args ...any)
}

// Tools is an MCP server whose calls end with ctx.
func (s Server) Tools(ctx context.Context) *mcp.Server {
	server := mcp.NewServer(&mcp.Implementation{Name: "plait", Version: s.Version}, &mcp.ServerOptions{
		Capabilities: &mcp.ServerCapabilities{Tools: &mcp.ToolCapabilities{}},
	})
	for _, agent := range s.Agents {
		server.AddTool(tool(agent), func(calling context.Context, request *mcp.CallToolRequest) (*mcp.CallToolResult, error) {
			// The SDK's shutdown waits for calls without cancelling them.
			calling, cancel := context.WithCancel(calling)
			defer cancel()
			defer context.AfterFunc(ctx, cancel)()
			return s.call(calling, agent.Name, request), nil
		})
	}
	return server
}

// Serve speaks to one client until it hangs up or ctx ends, and then cancels
// the open runs. Neither is an error.
func (s Server) Serve(ctx context.Context, transport mcp.Transport) error {
	err := s.Tools(ctx).Run(ctx, transport)
	if ctx.Err() != nil || errors.Is(err, io.EOF) || errors.Is(err, io.ErrClosedPipe) {
		return nil
	}
	return err
}

// Stream is a transport of JSON lines that leaves its streams open.
func Stream(in io.Reader, out io.Writer) mcp.Transport {
	return &mcp.IOTransport{Reader: io.NopCloser(in), Writer: unclosed{out}}
}

type unclosed struct{ io.Writer }

func (unclosed) Close() error { return nil }

const inputSchema = `{"type":"object","properties":{"input":{"type":"string","minLength":1,` +
	`"description":"The question or instruction. The agent sees nothing else, so include all that it needs."}},` +
	`"required":["input"],"additionalProperties":false}`

func tool(agent plait.Agent) *mcp.Tool {
	t := &mcp.Tool{
		Name: agent.Name, InputSchema: json.RawMessage(inputSchema),
		Description: cmp.Or(agent.Description, "Puts a request to the agent "+agent.Name+" and returns its answer."),
	}
	// Before protocol 2026-07-28, a schema for anything but an object makes clients refuse the whole list.
	var root struct {
		Type string `json:"type"`
	}
	if json.Unmarshal(agent.OutputSchema, &root) == nil && root.Type == "object" {
		t.OutputSchema = agent.OutputSchema
	}
	return t
}
