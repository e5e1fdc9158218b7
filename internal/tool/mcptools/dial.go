package mcptools

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"
	"go.uber.org/zap"

	"github.com/plait-run/plait"
)

// dial opens a session. Its failures are all marked as not sent.
func (p *Pool) dial(server *Server) (*session, error) {
	patience := p.patience(server)
	ctx, cancel := context.WithTimeout(p.life, patience)
	defer cancel()
	s, err := p.dialTransport(ctx, server)
	switch {
	case err == nil:
		return s, nil
	case p.life.Err() != nil:
		err = transient(errClosed)
	case ctx.Err() != nil && !refused(err):
		err = tooSlow("the MCP handshake", patience)
	}
	return nil, notSent(err)
}

// patience is how long a server has to start, and to list its tools.
func (p *Pool) patience(server *Server) time.Duration {
	return max(p.limits.setup, server.Config.Timeout)
}

func tooSlow(what string, patience time.Duration) error {
	err := fmt.Errorf("it did not answer %s within %s; check that it is an MCP server, or raise its timeout", what, patience)
	return &plait.TransportError{Reason: plait.ReasonTimeout, Err: err}
}

func (p *Pool) dialTransport(ctx context.Context, server *Server) (*session, error) {
	config := &server.Config
	switch {
	case config.Type == "stdio", config.Type == "" && config.Command != "":
		return p.establish(ctx, func(w *wire) (mcp.Transport, error) {
			return startStdio(w, server.command(), p.limits.grace, p.log.With(zap.String("server", server.Name)))
		})
	case config.Type == "http", config.Type == "" && config.URL != "":
		return p.dialHTTP(ctx, server)
	case config.Type == "sse":
		return p.dialSSE(ctx, server)
	case config.Type == "":
		return nil, errors.New("it has neither a command nor a url; give it one")
	}
	return nil, fmt.Errorf("its type %q is unknown; use stdio, http or sse", config.Type)
}

// dialHTTP falls back to SSE, as a url seldom says which transport it speaks.
func (p *Pool) dialHTTP(ctx context.Context, server *Server) (*session, error) {
	e, err := newEndpoint(server, p.http)
	if err != nil {
		return nil, err
	}
	s, err := p.establish(ctx, func(w *wire) (mcp.Transport, error) { return newStreamable(w, e, p.limits.grace), nil })
	if _, byStatus := errors.AsType[*plait.TransportError](err); byStatus && refused(err) {
		ctx, cancel := context.WithTimeout(ctx, p.limits.fallback)
		defer cancel()
		if s, err := p.dialSSE(ctx, server); err == nil {
			return s, nil
		}
	}
	return s, err
}

func (p *Pool) dialSSE(ctx context.Context, server *Server) (*session, error) {
	e, err := newEndpoint(server, p.http)
	if err != nil {
		return nil, err
	}
	return p.establish(ctx, func(w *wire) (mcp.Transport, error) { return openSSE(ctx, w, e) })
}

// establish starts with initialize, because some older servers exit or fall
// silent on server/discover. Only a server that refuses is asked the new way.
func (p *Pool) establish(ctx context.Context, open func(*wire) (mcp.Transport, error)) (*session, error) {
	s := &session{wire: newWire(p.limits.message)}
	t, err := open(s.wire)
	if err != nil {
		s.end(errClosed)
		return nil, err
	}
	err = s.handshake(ctx, t, sessionVersion)
	if refused(err) {
		ctx, cancel := context.WithTimeout(ctx, p.limits.fallback)
		defer cancel()
		if s.handshake(ctx, t, statelessVersion) == nil {
			err = nil
		}
	}
	if _, overHTTP := t.(*mcp.StreamableClientTransport); err == nil && overHTTP && s.stateless() {
		_, err = s.listTools(ctx) // Calls need the schemas for their headers.
	}
	if err != nil {
		s.close(p.limits.grace / impatience)
		return nil, err
	}
	return s, nil
}
