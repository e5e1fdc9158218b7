package mcptools

import (
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

// answer responds with a body in which ID stands for the request's id.
func answer(status int, body string, header ...string) func(http.ResponseWriter, *received) {
	return func(w http.ResponseWriter, r *received) {
		w.Header().Set("Content-Type", "application/json")
		for i := 0; i < len(header); i += 2 {
			w.Header().Set(header[i], header[i+1])
		}
		w.WriteHeader(status)
		_, _ = io.WriteString(w, strings.ReplaceAll(body, ":ID", ":"+string(r.ID)))
	}
}

func hangUp(http.ResponseWriter, *received) { panic(http.ErrAbortHandler) }

func TestHTTPFailures(t *testing.T) {
	const (
		again = plait.ReasonTransient
		never = plait.ReasonPermanent
	)
	for name, test := range map[string]struct {
		respond func(http.ResponseWriter, *received)
		// want is zero for the tool's own error.
		want       class
		text       string
		reconnects bool
	}{
		"401":       {respond: answer(401, ""), want: class{never, true, 401, 0}, text: "check the credentials"},
		"403":       {respond: answer(403, "<html>x</html>"), want: class{never, false, 403, 0}},
		"408":       {respond: answer(408, ""), want: class{plait.ReasonTimeout, false, 408, 0}},
		"413":       {respond: answer(413, ""), want: class{never, false, 413, 0}},
		"429":       {respond: answer(429, "", "Retry-After", "7"), want: class{plait.ReasonRateLimit, true, 429, 7 * time.Second}},
		"499":       {respond: answer(499, ""), want: class{again, false, 499, 0}},
		"500":       {respond: answer(500, `{"id":ID,"error":{"code":-32603,"message":"no session"}}`), want: class{again, false, 500, 0}},
		"503":       {respond: answer(503, `{"error":"busy"}`, "Retry-After", "2"), want: class{again, false, 503, 2 * time.Second}, text: "busy"},
		"plain 400": {respond: answer(400, "bad"), want: class{never, false, 400, 0}},
		"redirect":  {respond: answer(307, "", "Location", "/other"), want: class{again, false, 307, 0}, reconnects: true},
		"hang-up":   {respond: hangUp, want: class{Reason: again}, text: "connection broke"},
		"cut body":  {respond: answer(200, `{"id":ID,"result":{`, "Content-Length", "500"), want: class{Reason: again}},
		"cut stream": {
			respond: answer(200, `data: {"id":ID,"result":{`, "Content-Type", eventStream), want: class{Reason: again},
		},
		"error event": {
			respond: answer(200, "data: {\"error\":\"no session\"}\n\n", "Content-Type", eventStream),
			want:    class{Reason: again}, text: "no session", reconnects: true,
		},
		"event sent as JSON": {respond: answer(200, `data: {"error":"no session"}`), want: class{Reason: again}, reconnects: true},
		"another's reply":    {respond: answer(200, `{"id":999,"result":{}}`), want: class{Reason: again}, reconnects: true},
		"accepted only":      {respond: answer(202, ""), want: class{Reason: again}, reconnects: true},
		"web page":           {respond: answer(200, "<html>", "Content-Type", "text/html"), want: class{Reason: again}, reconnects: true},
		"unknown tool, 404":  {respond: answer(404, `{"id":ID,"error":{"code":-32602,"message":"no such tool"}}`), text: "no such tool"},
		"tool's own session": {respond: answer(400, `{"id":ID,"error":{"code":-32000,"message":"bank session expired"}}`), text: "bank session"},
		"announced too large": {
			respond: answer(200, "", "Content-Length", "99999999999"), text: ErrTooLarge.Error(),
		},
	} {
		t.Run(name, func(t *testing.T) {
			f := serveWeb(t, "json", onTool(test.respond))
			// With this header, net/http would resend a POST if it could.
			f.server.Config.Headers = map[string]string{"Idempotency-Key": "k"}
			c := newClient(t, f.server)
			wait := c.bystander()

			_, err := c.try("trap", args{})

			if test.want == (class{}) {
				requireToolError(t, err, test.text)
			} else {
				assert.Equal(t, test.want, classOf(t, err))
				assert.ErrorContains(t, err, test.text)
			}
			c.must("release", args{})
			require.NoError(t, wait())
			assert.Equal(t, 1, f.count("trap"))
			assert.Equal(t, test.reconnects, f.count(methodInitialize) == 2)
		})
	}
}

func TestRejectedSessionIsReplacedAndTheCallSentOnceMore(t *testing.T) {
	for name, respond := range map[string]func(http.ResponseWriter, *received){
		"404":           answer(404, ""),
		"404 with JSON": answer(404, `{"jsonrpc":"2.0","id":"server-error","error":{"code":-32600,"message":"Session not found"}}`),
		"400":           answer(400, `{"error":{"code":-32000,"message":"bad session"},"id":null}`),
		"400 with id":   answer(400, `{"error":{"code":-32000,"message":"Bad Request: No valid session ID provided"},"id":ID}`),
		"400 restarted": answer(400, `{"error":{"code":-32000,"message":"Bad Request: Server not initialized"},"id":null}`),
		"400 as text":   answer(400, "Invalid session ID"),
	} {
		for _, style := range []string{"json", "sse"} {
			t.Run(name+"/"+style, func(t *testing.T) {
				f := serveWeb(t, style, onTool(respond))
				_, err := newClient(t, f.server).try("trap", args{})
				got := classOf(t, err)
				assert.Equal(t, class{plait.ReasonTransient, true, got.StatusCode, 0}, got)
				assert.Equal(t, 2, f.count("trap"))
				assert.Equal(t, 2, f.count(methodInitialize))
			})
		}
	}
}

func TestCallsThatLoseTheirSessionShareTheNext(t *testing.T) {
	f := serveWeb(t, "json", nil)
	c := newClient(t, f.server)
	c.must("stats", args{})
	f.session.Add(1)
	together(32, func(int) {
		_, err := c.try("echo", args{})
		assert.NoError(t, err)
	})
	assert.Equal(t, 32, f.count("echo"))
	assert.Equal(t, 2, f.count(methodInitialize))

	f.session.Add(1)
	_, err := c.List(t.Context(), c.server)
	assert.NoError(t, err)
}

func TestNotFoundWithoutASessionIsNotResent(t *testing.T) {
	f := serveWeb(t, "json", onTool(answer(404, "")))
	f.session.Store(0)
	_, err := newClient(t, f.server).try("trap", args{})
	assert.Equal(t, class{Reason: plait.ReasonPermanent, StatusCode: 404}, classOf(t, err))
	assert.Equal(t, 1, f.count("trap"))
}

func TestFailedResumeNeitherResendsTheCallNorHarmsAnother(t *testing.T) {
	for name, test := range map[string]struct {
		resume http.HandlerFunc
		tries  int
	}{
		"refused":     {http.NotFound, 1},
		"hang-up":     {func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) }, 1},
		"nothing new": {func(w http.ResponseWriter, _ *http.Request) { w.Header().Set("Content-Type", eventStream) }, maxIdleResumes},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			f := serveWeb(t, "json", onTool(answer(200, "id: 1\ndata:\n\n", "Content-Type", eventStream)))
			var tries atomic.Int64
			c := newClient(t, serveHandler(t, http.HandlerFunc(func(w http.ResponseWriter, request *http.Request) {
				if request.Method != http.MethodGet {
					f.ServeHTTP(w, request)
					return
				}
				tries.Add(1)
				assert.Equal(t, "1", request.Header.Get("Last-Event-ID"))
				test.resume(w, request)
			})))
			wait := c.bystander()
			_, err := c.try("trap", args{})
			assert.Equal(t, class{Reason: plait.ReasonTransient}, classOf(t, err))
			c.must("release", args{})
			require.NoError(t, wait())
			assert.Equal(t, []int{1, 1}, []int{f.count("trap"), f.count(methodInitialize)})
			assert.GreaterOrEqual(t, int(tries.Load()), test.tries)
		})
	}
}

func TestSloppyRepliesAreRead(t *testing.T) {
	const result = `"result":{"structuredContent":[1.10]}`
	for name, respond := range map[string]func(http.ResponseWriter, *received){
		"plain text":      answer(200, `{"id":ID,`+result+`}`, "Content-Type", "text/plain"),
		"another session": answer(200, `{"id":ID,`+result+`}`, sessionHeader, "other"),
		"after noise":     answer(200, "data: [ALIVE]\n\ndata: {\"id\":ID,"+result+"}\n\n", "Content-Type", eventStream),
		"id as a string":  func(w http.ResponseWriter, r *received) { sendJSON(w, 200, `{"id":"`+string(r.ID)+`",`+result+`}`) },
	} {
		assert.Equal(t, "[1.10]", newClient(t, serveWeb(t, "json", onTool(respond)).server).must("trap", args{}), name)
	}
}

func TestARefusedPostLeavesTheEventStreamOpen(t *testing.T) {
	f := serveWeb(t, "sse", onTool(answer(429, "")))
	c := newClient(t, f.server)
	_, err := c.try("trap", args{})
	assert.Equal(t, class{plait.ReasonRateLimit, true, 429, 0}, classOf(t, err))
	assert.Equal(t, 1, c.stats().Seen[methodInitialize])
}

func at(address string) Server { return Server{Name: "test", Config: plait.MCPServer{URL: address}} }

func TestConnectionsAreKeptAlive(t *testing.T) {
	f := serveWeb(t, "json", nil)
	c := newClient(t, f.server)
	together(16, func(int) {
		for range 50 {
			_, err := c.try("echo", args{})
			assert.NoError(t, err)
		}
	})
	assert.Less(t, f.connections.Load(), int64(100))
}

func TestBrokenEventStreamIsReopenedForTheNextCall(t *testing.T) {
	f := serveWeb(t, "sse", nil)
	f.web.Config.SetKeepAlivesEnabled(false) // or the next call could pick an idle connection that is being cut
	c := newClient(t, f.server)
	wait := c.bystander()
	f.web.CloseClientConnections()
	assert.Equal(t, class{Reason: plait.ReasonTransient}, classOf(t, wait()))
	_, err := c.List(t.Context(), c.server)
	require.NoError(t, err)
	assert.Equal(t, 1, f.count("block"))
}

func TestUnreachableServerIsNotSent(t *testing.T) {
	f := serveWeb(t, "json", nil)
	c := newClient(t, f.server)
	c.must("echo", args{})
	f.web.Close()
	c.http.CloseIdleConnections()
	for _, c := range []*client{c, newClient(t, f.server)} {
		_, err := c.try("echo", args{})
		require.ErrorContains(t, err, "cannot connect to 127.0.0.1")
		assert.Equal(t, class{Reason: plait.ReasonTransient, NotSent: true}, classOf(t, err))
	}
}

func TestTLS(t *testing.T) {
	f := serveWeb(t, "json", onTool(hangUp))
	web := httptest.NewUnstartedServer(f)
	web.EnableHTTP2, web.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	web.StartTLS()
	t.Cleanup(web.Close)

	_, err := newClient(t, at(web.URL)).try("echo", args{})
	require.ErrorContains(t, err, "cannot trust")
	assert.Equal(t, class{Reason: plait.ReasonPermanent, NotSent: true}, classOf(t, err))

	c := newClient(t, at(web.URL))
	c.http.TLSClientConfig = web.Client().Transport.(*http.Transport).TLSClientConfig.Clone()
	assert.Equal(t, "{}", c.must("echo", args{}))
	_, err = c.try("trap", args{})
	assert.Equal(t, class{Reason: plait.ReasonTransient}, classOf(t, err))
	assert.Equal(t, 1, f.count("trap"))
}

func TestHeadersStayWithTheConfiguredHost(t *testing.T) {
	var last atomic.Value
	f := serveWeb(t, "json", func(w http.ResponseWriter, request *http.Request, _ *received) bool {
		if request.URL.Path == "/old" || request.URL.Path == "/loop" {
			http.Redirect(w, request, strings.Replace(request.URL.Path, "old", "mcp", 1), http.StatusTemporaryRedirect)
			return true
		}
		last.Store(request.Header.Clone())
		return false
	})
	other := httptest.NewServer(http.RedirectHandler(f.web.URL+"/mcp", http.StatusPermanentRedirect))
	t.Cleanup(other.Close)
	for address, want := range map[string][]string{
		f.web.URL + "/mcp": {"secret", "Basic dTpw"}, f.web.URL + "/old": {"secret", "Basic dTpw"}, other.URL: {"", ""},
	} {
		server := at(strings.Replace(address, "//", "//u:p@", 1))
		server.Config.Headers = map[string]string{"x-key": "secret"}
		newClient(t, server).must("echo", args{})
		header := last.Load().(http.Header)
		assert.Equal(t, want, []string{header.Get("X-Key"), header.Get("Authorization")}, address)
		assert.Equal(t, "2025-06-18", header.Get(versionHeader))
	}
	_, err := newClient(t, at(f.web.URL+"/loop")).try("echo", args{})
	assert.ErrorContains(t, err, "in circles")
}

func TestSSEMayNotNameAnotherHost(t *testing.T) {
	other := serveWeb(t, "json", nil)
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { sendEvent(w, "endpoint", other.web.URL) }))
	t.Cleanup(web.Close)
	server := at(web.URL)
	server.Config.Type = "sse"
	_, err := newClient(t, server).try("echo", args{})
	require.ErrorContains(t, err, "another host")
	assert.Zero(t, other.connections.Load())
}

func TestErrorsHoldNoCredentials(t *testing.T) {
	for status, want := range map[int]string{200: "refused the MCP handshake", 401: "HTTP 401", 404: "check its url", 502: "HTTP 502"} {
		f := serveWeb(t, "json", func(w http.ResponseWriter, request *http.Request, r *received) bool {
			token := strings.TrimPrefix(request.Header.Get("Authorization"), "Bearer ")
			id := "null"
			if status == http.StatusOK {
				id = string(r.ID)
			}
			sendJSON(w, status, fmt.Sprintf(`{"id":%s,"error":"bad %s, %s, %s"}`, id, token, request.URL, request.FormValue("key")))
			return true
		})
		server := at(strings.Replace(f.web.URL, "//", "//me:canary-1@", 1) + "/mcp?key=canary%2F2")
		server.Config.Headers = map[string]string{"Authorization": "Bearer canary-3"}
		_, err := newClient(t, server).List(t.Context(), server)
		require.ErrorContains(t, err, want)
		assert.ErrorContains(t, err, "[redacted]")
		assert.NotContains(t, err.Error(), "canary")
		assert.True(t, classOf(t, err).NotSent)
	}
}
