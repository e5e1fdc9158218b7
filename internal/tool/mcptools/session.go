package mcptools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plait-run/plait"
)

// asideTimeout bounds a message that no caller waits for.
const asideTimeout = 5 * time.Second

// transport carries a session's messages. It is safe for concurrent use.
type transport interface {
	// exchange sends a message once and returns the result in its reply, if one
	// is due. It fails with *rpcError, ErrTooLarge or *plait.TransportError.
	exchange(ctx context.Context, out *outgoing) (json.RawMessage, error)
	// broken reports whether no further exchange can work.
	broken() bool
	// close fails the exchanges in flight, and gives the server grace to tidy up.
	// Closing again does nothing.
	close(grace time.Duration)
}

// session is an agreed conversation with one server.
type session struct {
	transport transport
	// version and instructions come from the handshake.
	version, instructions string
	lastID                atomic.Int64
	// replies counts signs of life.
	replies atomic.Int64
	// mirrored holds, by tool, the arguments that must also go in headers.
	mirrored atomic.Pointer[map[string][]mirror]
}

// meta is a request's _meta. The stateless protocol has no handshake to carry
// the last three.
type meta struct {
	IdempotencyKey string              `json:"plait/idempotency_key,omitempty"`
	Version        string              `json:"io.modelcontextprotocol/protocolVersion,omitempty"`
	Client         *mcp.Implementation `json:"io.modelcontextprotocol/clientInfo,omitempty"`
	Capabilities   *struct{}           `json:"io.modelcontextprotocol/clientCapabilities,omitempty"`
}

// params has the parameters of every request made after the handshake.
type params struct {
	Name      string          `json:"name,omitempty"`
	Arguments json.RawMessage `json:"arguments,omitempty"`
	Cursor    *string         `json:"cursor,omitempty"`
	RequestID int64           `json:"requestId,omitempty"`
	Meta      meta            `json:"_meta,omitzero"`
}

type envelope[P any] struct {
	JSONRPC string `json:"jsonrpc"`
	ID      int64  `json:"id,omitempty"`
	Method  string `json:"method"`
	Params  P      `json:"params,omitzero"`
}

func (s *session) stateless() bool { return s.version >= statelessVersion }

// request asks once, and tells the server when the caller gives up.
func (s *session) request(ctx context.Context, method string, p params) (json.RawMessage, error) {
	if ctx.Err() != nil {
		return nil, notSent(interrupted(ctx))
	}
	out, err := s.encode(s.lastID.Add(1), method, p)
	if err != nil {
		return nil, err
	}
	result, err := s.transport.exchange(ctx, out)
	if failed, ok := errors.AsType[*plait.TransportError](err); !ok || failed.StatusCode != 0 {
		s.replies.Add(1)
	} else if ctx.Err() != nil && !failed.NotSent && method == methodCallTool {
		if cancel, err := s.encode(0, methodCancelled, params{RequestID: out.id}); err == nil {
			go sendAside(s.transport, cancel)
		}
	}
	return result, err
}

func (s *session) encode(id int64, method string, p params) (*outgoing, error) {
	var header http.Header
	if s.stateless() {
		p.Meta.Version, p.Meta.Client, p.Meta.Capabilities = s.version, clientInfo(), &struct{}{}
		header = s.routingHeaders(method, p.Name, p.Arguments)
	}
	body, err := encodeLine(envelope[params]{"2.0", id, method, p})
	if err != nil {
		return nil, fmt.Errorf("the arguments are not valid JSON: %w", err)
	}
	return &outgoing{id: id, method: method, body: body, version: s.version, header: header}, nil
}

// responsive reports whether the server answers a ping, or anything else, before
// ctx ends. Even a refusal shows that it is there.
func (s *session) responsive(ctx context.Context) bool {
	method := methodPing
	if s.stateless() {
		method = methodDiscover
	}
	before := s.replies.Load()
	_, err := s.request(ctx, method, params{})
	return s.replies.Load() > before && !spoils(err)
}

// spoils reports whether a request's failure ends its session for new requests.
func spoils(err error) bool {
	return errors.Is(err, errSessionLost) || errors.Is(err, errStale) || hasCode(err, mcp.CodeUnsupportedProtocolVersion)
}

// respond answers a server's request, if message is one, without holding up the reader.
func respond(t transport, message *incoming, version string) {
	if out := message.response(); out != nil {
		out.version = version
		go sendAside(t, out)
	}
}

func sendAside(t transport, out *outgoing) {
	ctx, cancel := context.WithTimeout(context.Background(), asideTimeout)
	defer cancel()
	_, _ = t.exchange(ctx, out) // Nobody could act on a failure.
}
