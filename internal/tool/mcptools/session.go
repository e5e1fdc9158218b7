package mcptools

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime/debug"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/tool"
)

const (
	// sessionVersion is the last protocol that opens with initialize.
	sessionVersion = "2025-11-25"
	// statelessVersion is the first that opens with server/discover.
	statelessVersion = "2026-07-28"
)

// session is an agreed conversation with one server. It is safe for concurrent use.
type session struct {
	*wire
	sdk *mcp.ClientSession
	// replies counts signs of life.
	replies atomic.Int64
	// mirrored holds, by tool, the arguments that must also go in headers.
	mirrored atomic.Pointer[map[string][]mirror]
}

func newSDKClient() *mcp.Client {
	info := &mcp.Implementation{Name: "plait", Version: "unknown"}
	if build, ok := debug.ReadBuildInfo(); ok {
		info.Version = cmp.Or(build.Main.Version, info.Version)
	}
	client := mcp.NewClient(info, &mcp.ClientOptions{Capabilities: &mcp.ClientCapabilities{}})
	client.AddSendingMiddleware(keepEmptyCursor)
	return client
}

// keepEmptyCursor sends the cursor "", which the SDK takes for none.
func keepEmptyCursor(next mcp.MethodHandler) mcp.MethodHandler {
	type params struct {
		*mcp.ListToolsParams
		Cursor string `json:"cursor"`
	}
	return func(ctx context.Context, method string, request mcp.Request) (mcp.Result, error) {
		if list, ok := request.GetParams().(*mcp.ListToolsParams); ok && exchangeOf(ctx).emptyCursor {
			request = &mcp.ClientRequest[params]{Session: request.GetSession().(*mcp.ClientSession), Params: params{ListToolsParams: list}}
		}
		return next(ctx, method, request)
	}
}

// handshake agrees a protocol version, starting from the given one.
func (s *session) handshake(ctx context.Context, t mcp.Transport, version string) error {
	// A handshake that is given up must not wait for the SDK's farewells.
	defer context.AfterFunc(ctx, func() { s.end(errClosed) })()
	var err error
	_, refusal := s.request(ctx, &exchange{opening: true}, func(ctx context.Context) error {
		s.sdk, err = newSDKClient().Connect(ctx, t, &mcp.ClientSessionOptions{ProtocolVersion: version})
		return err
	})
	if s.sdk != nil {
		return nil
	}
	if failed, ok := errors.AsType[*plait.TransportError](cmp.Or(refusal, s.cutShort(ctx), err)); ok {
		return failed
	}
	if refusal != nil {
		return fmt.Errorf("it refused the MCP handshake: %w", refusal)
	}
	return fmt.Errorf("the MCP handshake failed: %w", err)
}

func (s *session) stateless() bool {
	return s.sdk.InitializeResult().ProtocolVersion >= statelessVersion
}

// request has the SDK ask once, and returns the reply's result as the server
// wrote it. It fails with *rpcError, ErrTooLarge or *plait.TransportError.
func (s *session) request(ctx context.Context, x *exchange, ask func(context.Context) error) (result json.RawMessage, err error) {
	if err := s.cutShort(ctx); err != nil {
		return nil, notSent(err)
	}
	asking, giveUp := context.WithCancel(context.WithValue(ctx, exchangeKey{}, x))
	defer giveUp()
	defer context.AfterFunc(s.life, giveUp)()
	err = ask(asking)
	s.waiting.Delete(x.id.Load())
	// A reply that made it in time beats an unknown outcome.
	if reply := x.reply.Load(); reply != nil {
		result, err = reply.outcome()
	} else {
		err = transient(stale(fmt.Sprintf("the connection failed: %v", err)))
	}
	failed, ok := errors.AsType[*plait.TransportError](err)
	if !ok || failed.StatusCode != 0 {
		s.replies.Add(1)
		return result, err
	}
	if cause, ok := errors.AsType[*plait.TransportError](s.cutShort(ctx)); ok {
		failed = cause
	}
	failed.NotSent = !x.sent.Load()
	return nil, failed
}

// cutShort is the true cause of a failure once ctx or the connection has ended, and else nil.
func (s *session) cutShort(ctx context.Context) error {
	switch {
	case ctx.Err() != nil:
		return interrupted(ctx)
	case s.broken():
		return transient(context.Cause(s.life))
	}
	return nil
}

func (s *session) callTool(ctx context.Context, name string, arguments json.RawMessage, state string) (json.RawMessage, error) {
	maySend := func() error { return tool.MaySend(ctx) }
	if err := maySend(); err != nil { // opening the session may have taken long
		return nil, err
	}
	params := &mcp.CallToolParams{Name: name, Arguments: arguments, RequestState: state}
	if key := plait.IdempotencyKey(ctx); key != "" {
		params.Meta = mcp.Meta{"plait/idempotency_key": key}
	}
	return s.request(ctx, &exchange{header: s.mirrorHeaders(name, arguments), maySend: maySend}, func(ctx context.Context) error {
		_, err := s.sdk.CallTool(ctx, params)
		return err
	})
}

// listPage reads the first page when cursor is nil.
func (s *session) listPage(ctx context.Context, cursor *string) (json.RawMessage, error) {
	params := new(mcp.ListToolsParams)
	if cursor != nil {
		params.Cursor = *cursor
	}
	return s.request(ctx, &exchange{emptyCursor: cursor != nil && *cursor == ""}, func(ctx context.Context) error {
		_, err := s.sdk.ListTools(ctx, params)
		return err
	})
}

// responsive reports whether the server answers a ping, or anything else, before
// ctx ends. Even a refusal shows that it is there.
func (s *session) responsive(ctx context.Context) bool {
	before := s.replies.Load()
	var err error
	if s.stateless() { // That protocol has no ping.
		_, err = s.listPage(ctx, nil)
	} else {
		_, err = s.request(ctx, new(exchange), func(ctx context.Context) error { return s.sdk.Ping(ctx, nil) })
	}
	return s.replies.Load() > before && !spoils(err)
}

// spoils reports whether a request's failure ends its session for new requests.
func spoils(err error) bool {
	return errors.Is(err, errSessionLost) || errors.Is(err, errStale) || hasCode(err, mcp.CodeUnsupportedProtocolVersion)
}

func (s *session) broken() bool { return s.life.Err() != nil }

// close fails the requests in flight, and gives the server grace to tidy up.
// Closing again does nothing.
func (s *session) close(grace time.Duration) {
	s.end(errClosed)
	s.stop(grace)
	if s.sdk != nil {
		_ = s.sdk.Close() // Nobody could act on a failure.
	}
}
