package mcptools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"runtime/debug"
	"sync"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plait-run/plait"
)

const (
	// sessionVersion is the last protocol that opens with initialize.
	sessionVersion = "2025-11-25"
	// statelessVersion is the first that opens with server/discover.
	statelessVersion = "2026-07-28"
)

var clientInfo = sync.OnceValue(func() *mcp.Implementation {
	info := &mcp.Implementation{Name: "plait", Version: "unknown"}
	if build, ok := debug.ReadBuildInfo(); ok {
		info.Version = cmp.Or(build.Main.Version, info.Version)
	}
	return info
})

// handshake has the SDK agree a protocol version, starting from the given one.
func (s *session) handshake(ctx context.Context, version string) error {
	s.version = ""
	if version >= statelessVersion {
		s.version = version
	}
	b := &bridge{session: s, replies: make(chan jsonrpc.Message, 1), closed: make(chan struct{})}
	defer b.Close()
	client := mcp.NewClient(clientInfo(), &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	agreed, err := client.Connect(ctx, b, &mcp.ClientSessionOptions{ProtocolVersion: version})
	if err == nil {
		s.version, s.instructions = agreed.InitializeResult().ProtocolVersion, agreed.InitializeResult().Instructions
		return agreed.Close()
	}
	if b.failure != nil {
		return b.failure
	}
	if ctx.Err() != nil {
		return interrupted(ctx)
	}
	return fmt.Errorf("the MCP handshake failed: %w", err)
}

// bridge lends a session's transport to the SDK for the handshake. Closing it
// leaves the transport open.
type bridge struct {
	session *session
	replies chan jsonrpc.Message
	closed  chan struct{}
	once    sync.Once
	// failure is kept because the SDK flattens errors to text.
	failure error
}

func (b *bridge) Connect(context.Context) (mcp.Connection, error) { return b, nil }

func (b *bridge) SessionID() string { return "" }

func (b *bridge) Close() error {
	b.once.Do(func() { close(b.closed) })
	return nil
}

func (b *bridge) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case reply := <-b.replies:
		return reply, nil
	case <-b.closed:
		return nil, io.EOF
	}
}

func (b *bridge) Write(ctx context.Context, message jsonrpc.Message) error {
	request, ok := message.(*jsonrpc.Request)
	if !ok || request.Method == methodCancelled {
		return nil
	}
	if b.failure != nil {
		return b.failure
	}
	result, err := b.forward(ctx, request)
	if err != nil {
		if _, ok := errors.AsType[*plait.TransportError](err); !ok {
			err = fmt.Errorf("it refused the MCP handshake: %w", err)
		}
		b.failure = err
		return err
	}
	if request.IsCall() {
		b.replies <- &jsonrpc.Response{ID: request.ID, Result: result}
	}
	return nil
}

func (b *bridge) forward(ctx context.Context, request *jsonrpc.Request) (result json.RawMessage, err error) {
	s := b.session
	out := &outgoing{method: request.Method, version: s.version}
	if request.IsCall() {
		out.id = s.lastID.Add(1)
	}
	if s.stateless() {
		out.header = s.routingHeaders(request.Method, "", nil)
	}
	if out.body, err = encodeLine(envelope[json.RawMessage]{"2.0", out.id, out.method, request.Params}); err != nil {
		return nil, err
	}
	result, err = s.transport.exchange(ctx, out)
	// The notification that follows must already name the server's version.
	var chosen mcp.InitializeResult
	if err == nil && out.method == methodInitialize && json.Unmarshal(result, &chosen) == nil {
		s.version = chosen.ProtocolVersion
	}
	return result, err
}
