package mcptools

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

const (
	roleVariable = "MCPTOOLS_TEST_ROLE"

	methodInitialize = "initialize"
	methodDiscover   = "server/discover"
	methodCancelled  = "notifications/cancelled"
	methodCallTool   = "tools/call"
	versionHeader    = "Mcp-Protocol-Version"
)

func TestMain(m *testing.M) {
	switch role := os.Getenv(roleVariable); role {
	case "":
		m.Run()
	case "sdk", "stateless sdk":
		serveSDK(role == "stateless sdk")
	default:
		serveStdio(role)
	}
}

func child(role string) Server {
	path, err := os.Executable()
	if err != nil {
		panic(err)
	}
	env := map[string]string{roleVariable: role, "GORACE": "atexit_sleep_ms=0"}
	return Server{Name: "test", Config: plait.MCPServer{Command: path, Env: env}}
}

// webFake serves a fake over HTTP on loopback.
type webFake struct {
	*fake
	web    *httptest.Server
	server Server
	// style is "json", "stream" or "sse".
	style string
	// intercept may answer a POST in place of the fake.
	intercept interceptor
	// session is the one known session. Zero means that there are none.
	session     atomic.Int64
	connections atomic.Int64
	deletes     atomic.Int64
	stream      atomic.Pointer[chan string]
}

type interceptor func(w http.ResponseWriter, request *http.Request, r *received) (handled bool)

// onTool intercepts the calls of the tool named "trap".
func onTool(respond func(w http.ResponseWriter, r *received)) interceptor {
	return func(w http.ResponseWriter, _ *http.Request, r *received) bool {
		if r.Params.Name == "trap" {
			respond(w, r)
		}
		return r.Params.Name == "trap"
	}
}

func serveWeb(t testing.TB, style string, intercept interceptor) *webFake {
	f := &webFake{fake: newFake(), style: style, intercept: intercept}
	f.session.Store(1)
	f.web = httptest.NewUnstartedServer(f)
	f.web.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			f.connections.Add(1)
		}
	}
	f.web.Start()
	t.Cleanup(func() { f.release(); f.web.CloseClientConnections(); f.web.Close() })
	f.server = Server{Name: "test", Config: plait.MCPServer{URL: f.web.URL + "/mcp"}}
	if style == "sse" {
		f.server.Config.Type = "sse"
	}
	return f
}

func (f *webFake) ServeHTTP(w http.ResponseWriter, request *http.Request) {
	switch {
	case request.Method == http.MethodPost:
		f.post(w, request)
	case request.Method == http.MethodDelete:
		f.deletes.Add(1)
	case f.style == "sse":
		messages := make(chan string, 1024)
		f.stream.Store(&messages)
		sendEvent(w, "endpoint", "/messages?session=1")
		for {
			select {
			case message := <-messages:
				sendEvent(w, "message", message)
			case <-request.Context().Done():
				return
			}
		}
	default:
		w.WriteHeader(http.StatusMethodNotAllowed)
	}
}

func (f *webFake) post(w http.ResponseWriter, request *http.Request) {
	var r received
	body, _ := io.ReadAll(request.Body)
	_ = json.Unmarshal(body, &r)
	if session := f.session.Load(); session != 0 && f.style != "sse" {
		id := strconv.FormatInt(session, 10)
		if r.Method != methodInitialize && request.Header.Get(sessionHeader) != id {
			w.WriteHeader(http.StatusNotFound)
			return
		}
		w.Header().Set(sessionHeader, id)
	}
	f.note(&r)
	switch {
	case f.intercept != nil && f.intercept(w, request, &r):
	case f.style == "sse":
		messages := *f.stream.Load()
		go f.handle(&r, func(message string) { messages <- message })
		w.WriteHeader(http.StatusAccepted)
	case r.ID == nil || r.Method == "":
		f.handle(&r, nil)
		w.WriteHeader(http.StatusAccepted)
	case f.style == "stream":
		f.handle(&r, func(message string) { sendEvent(w, "message", message) })
	default:
		f.handle(&r, func(message string) { sendJSON(w, http.StatusOK, message) })
	}
}

func sendJSON(w http.ResponseWriter, status int, body string) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = io.WriteString(w, body)
}

func sendEvent(w http.ResponseWriter, name, data string) {
	w.Header().Set("Content-Type", eventStream)
	_, _ = fmt.Fprintf(w, "event: %s\r\ndata: %s\r\n\r\n", name, data)
	w.(http.Flusher).Flush()
}

// client is a pool and one server.
type client struct {
	*Pool
	t      testing.TB
	server Server
}

func newClient(t testing.TB, server Server) *client {
	c := &client{Pool: NewPool(nil), t: t, server: server}
	t.Cleanup(c.Close)
	return c
}

// Call gives the value of a tool that has no output schema.
func (c *client) Call(ctx context.Context, s Server, name string, arguments json.RawMessage) (json.RawMessage, error) {
	result, err := c.Pool.Call(ctx, s, name, arguments, nil)
	return result.Value, err
}

// eachTransport runs a test against the fake over every transport.
func eachTransport(t *testing.T, test func(t *testing.T, c *client)) {
	t.Run("stdio", func(t *testing.T) { t.Parallel(); test(t, newClient(t, child("plain"))) })
	for _, style := range []string{"json", "stream", "sse"} {
		t.Run(style, func(t *testing.T) { t.Parallel(); test(t, newClient(t, serveWeb(t, style, nil).server)) })
	}
}

// timeToSend is a limit that passes only after the call has left, on a busy machine too.
const timeToSend = 2 * time.Second

func (c *client) within(limit time.Duration, tool string, a args) (string, error) {
	arguments := jsonx.Must(a) // a large one could use up the limit
	ctx, cancel := context.WithTimeout(c.t.Context(), limit)
	defer cancel()
	result, err := c.Call(ctx, c.server, tool, arguments)
	return string(result), err
}

func (c *client) try(tool string, a args) (string, error) { return c.within(time.Minute, tool, a) }

func (c *client) must(tool string, a args) string {
	c.t.Helper()
	result, err := c.try(tool, a)
	require.NoError(c.t, err)
	return result
}

func (c *client) stats() (s stats) {
	c.t.Helper()
	require.NoError(c.t, json.Unmarshal([]byte(c.must("stats", args{})), &s))
	return s
}

func (c *client) awaitSeen(name string, count int) {
	c.t.Helper()
	eventually(c.t, func() bool { return c.stats().Seen[name] >= count })
}

// bystander starts a call that stays in flight, and returns a way to await it.
func (c *client) bystander() (wait func() error) {
	c.t.Helper()
	ended := make(chan error, 1)
	go func() { _, err := c.try("block", args{}); ended <- err }()
	c.awaitSeen("block", 1)
	return func() error { return <-ended }
}

func eventually(t testing.TB, condition func() bool) {
	t.Helper()
	for deadline := time.Now().Add(20 * time.Second); !condition(); time.Sleep(2 * time.Millisecond) {
		require.True(t, time.Now().Before(deadline), "the condition never held")
	}
}

func together(count int, work func(i int)) {
	var group sync.WaitGroup
	for i := range count {
		group.Go(func() { work(i) })
	}
	group.Wait()
}

// class is a TransportError without its text.
type class struct {
	Reason     plait.Reason
	NotSent    bool
	StatusCode int
	RetryAfter time.Duration
}

func classOf(t testing.TB, err error) class {
	t.Helper()
	var failed *plait.TransportError
	require.ErrorAs(t, err, &failed)
	return class{failed.Reason, failed.NotSent, failed.StatusCode, failed.RetryAfter}
}

func requireToolError(t testing.TB, err error, want string) {
	t.Helper()
	require.ErrorContains(t, err, want)
	var failed *plait.TransportError
	require.NotErrorAs(t, err, &failed)
}
