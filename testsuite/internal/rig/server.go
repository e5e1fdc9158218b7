// Package rig tests the plait binary from outside. A [Server] plays a model
// provider and an MCP server on loopback and logs every call. A [Project] is a
// scratch directory in which the binary runs against that server.
package rig

import (
	"context"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"sync"
	"time"
)

// TB is the part of [testing.TB] that the rig uses.
type TB interface {
	Helper()
	Cleanup(func())
	Failed() bool
	Fatalf(format string, args ...any)
	Logf(format string, args ...any)
}

// Server serves /v1/chat/completions and /mcp. It is safe for concurrent use.
type Server struct {
	// URL has the form http://127.0.0.1:port.
	URL string

	mu                    sync.Mutex
	scripts               map[string][]Reply
	tools                 map[string]Tool
	modelCalls, toolCalls []*Call
	requests              int
	listing               *Gate
}

// NewServer starts a server with no scripts and no tools, until the test ends.
func NewServer(tb TB) *Server {
	s := &Server{scripts: map[string][]Reply{}, tools: map[string]Tool{}}
	routes := http.NewServeMux()
	routes.HandleFunc("POST /v1/chat/completions", s.complete)
	routes.HandleFunc("POST /mcp", s.serveMCP)
	closing, stop := context.WithCancel(context.Background())
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.locked(func() { s.requests++ })
		ctx, cancel := context.WithCancel(r.Context())
		defer cancel()
		defer context.AfterFunc(closing, cancel)()
		routes.ServeHTTP(w, r.WithContext(ctx))
	}))
	tb.Cleanup(func() {
		stop()
		server.CloseClientConnections()
		server.Close()
	})
	s.URL = server.URL
	return s
}

// Call is one request to a model or a tool.
type Call struct {
	// Name is the model's or the tool's.
	Name string
	// Body is a model's whole request, or a tool's arguments.
	Body   json.RawMessage
	Header http.Header
	// Prompt is the text of a model call's messages.
	Prompt string
	// Key is a tool call's idempotency key.
	Key string
	// End is zero while the call is open.
	Start, End time.Time
	// HungUp means that the client left before the answer was complete.
	HungUp bool
}

// Arg decodes one argument of a tool call. It is zero if absent or of another type.
func Arg[T any](call Call, name string) T {
	var arguments map[string]json.RawMessage
	var value T
	if json.Unmarshal(call.Body, &arguments) == nil {
		_ = json.Unmarshal(arguments[name], &value)
	}
	return value
}

// ModelCalls returns the calls to a model so far, or to every model for "".
func (s *Server) ModelCalls(model string) []Call { return s.named(&s.modelCalls, model) }

// ToolCalls returns the calls to a tool so far, or to every tool for "".
func (s *Server) ToolCalls(tool string) []Call { return s.named(&s.toolCalls, tool) }

// Requests counts HTTP requests of any kind, handshakes included.
func (s *Server) Requests() (n int) {
	s.locked(func() { n = s.requests })
	return n
}

// Forget empties the logs.
func (s *Server) Forget() {
	s.locked(func() { s.modelCalls, s.toolCalls, s.requests = nil, nil, 0 })
}

func (s *Server) named(log *[]*Call, name string) (calls []Call) {
	s.locked(func() {
		for _, call := range *log {
			if name == "" || call.Name == name {
				calls = append(calls, *call)
			}
		}
	})
	return calls
}

// begin logs a call, and returns the function that logs its end.
func (s *Server) begin(ctx context.Context, log *[]*Call, call Call) (end func()) {
	s.locked(func() { *log = append(*log, &call) })
	return sync.OnceFunc(func() {
		s.locked(func() { call.End, call.HungUp = time.Now(), ctx.Err() != nil })
	})
}

func (s *Server) locked(do func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do()
}

// Raw is an HTTP response that is sent exactly as given. It is a model's
// [Reply], or a tool's result.
type Raw struct {
	Status int
	Body   string
	Header http.Header
}

func (r Raw) send(w http.ResponseWriter) {
	w.Header().Set("Content-Type", "application/json")
	for name, values := range r.Header {
		w.Header()[http.CanonicalHeaderKey(name)] = values
	}
	w.WriteHeader(r.Status)
	_, _ = w.Write([]byte(r.Body)) // clients hang up on purpose
}

func encode(value any) string {
	data, err := json.Marshal(value)
	if err != nil {
		panic(err)
	}
	return string(data)
}
