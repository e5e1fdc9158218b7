package httpserve

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/serve/access"
	"github.com/plait-run/plait/starter"
)

// offline has no Temporal, so a request that is not refused before it gets there panics.
func offline(tokens *access.Tokens) http.Handler {
	console := http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, "console") })
	return Handler(Config{Gate: &access.Gate{Tokens: tokens}, Console: console})
}

func request(line, body string, headers ...string) *http.Request {
	method, path, _ := strings.Cut(line, " ")
	r := httptest.NewRequest(method, "http://127.0.0.1:8080"+path, strings.NewReader(body))
	for _, header := range headers {
		name, value, _ := strings.Cut(header, ": ")
		if r.Header.Add(name, value); name == "Host" {
			r.Host = value
		}
	}
	return r
}

func send(handler http.Handler, r *http.Request) *httptest.ResponseRecorder {
	w := httptest.NewRecorder()
	handler.ServeHTTP(w, r)
	return w
}

const secret = "audit-0123456789abcdef"

func auditor(t *testing.T) *access.Tokens {
	tokens, err := access.ParseTokens([]byte("- {name: audit, token_env: T, can: [read]}"), func(string) string { return secret })
	require.NoError(t, err)
	return tokens
}

func TestBadInputIsRefusedWithItsCause(t *testing.T) {
	handler := offline(nil)
	for _, tc := range []struct {
		line, body string
		status     int
		says       string
	}{
		{"POST /v1/runs", "", 400, "is empty"},
		{"POST /v1/runs", "input=q", 400, "one JSON object"},
		{"POST /v1/runs", `{"input": "q"`, 400, "malformed"},
		{"POST /v1/runs", `{"input": "q"} {}`, 400, "after the JSON"},
		{"POST /v1/runs", "{\"input\": \"caf\xe9\"}", 400, "not UTF-8"},
		{"POST /v1/runs", "\ufeff" + `{"inptu": "q"}`, 400, `did you mean \"input\"`},
		{"POST /v1/runs", `{"input": "q", "Approval": "auto"}`, 400, "unknown field"},
		{"POST /v1/runs", `{"input": "q", "id": 7}`, 400, "must be a string"},
		{"POST /v1/runs", `{"input": "q", "id": ""}`, 400, "must be a string"},
		{"POST /v1/runs", `{"input": "q", "id": "a/task-1"}`, 400, "no slash"},
		{"POST /v1/runs", `{"input": ` + strings.Repeat("[", 100_000), 400, "nests deeper"},
		{"POST /v1/runs", `{"input": "` + strings.Repeat("x", 2<<20) + `"}`, 400, "1 MiB"},
		{"POST /v1/runs", strings.Repeat(" ", maxBodyBytes+1), 413, "4 MiB"},
		{"POST /mcp", strings.Repeat(" ", maxBodyBytes+1), 413, "4 MiB"},
		{"POST /console/x", strings.Repeat(" ", maxBodyBytes+1), 413, "4 MiB"},
		{"POST /v1/runs?wait=soon", `{"input": "q"}`, 400, "true or false"},
		{"POST /v1/runs/r/answer", `{"step": "task-1", "approve": true, "argumnets": {}}`, 400, "argumnets"},
		{"POST /v1/runs/r/answer", `{"step": "task-1", "approve": "no"}`, 400, "approve"},
		{"POST /v1/runs/r/retry", `[]`, 400, "one JSON object"},
		{"GET /v1/runs?state=waiting", "", 400, "unknown parameter"},
		{"GET /v1/runs?agent=a&agent=b", "", 400, "twice"},
		{"GET /v1/runs?agent=a;b", "", 400, "malformed"},
		{"GET /v1/runs?status=stuck", "", 400, "waiting"},
		{"GET /v1/runs?since=yesterday", "", 400, "24h"},
		{"GET /v1/runs?session=", "", 400, "session is empty"},
		{"GET /v1/runs?agent", "", 400, "agent is empty"},
		{"GET /v1/runs?limit=0", "", 400, "1 to 1000"},
		{"GET /v1/runs?after=x", "", 400, "cursor"},
		{"GET /v1/runs/r/events?after=x", "", 400, "Last-Event-ID"},
		{"GET /v1/runs/r/task-1", "", 404, "%2F"},
		{"DELETE /v1/runs/r", "", 405, "takes GET"},
	} {
		got := send(handler, request(tc.line, tc.body))
		assert.Equal(t, tc.status, got.Code, "%s %.50s", tc.line, tc.body)
		assert.Contains(t, got.Body.String(), tc.says)
	}
}

func TestEveryRouteNeedsAToken(t *testing.T) {
	handler := offline(auditor(t))
	for _, route := range append([]route{{method: "POST", path: "/mcp"}}, routes...) {
		line := route.method + " " + strings.ReplaceAll(route.path, "{id}", "r")
		for _, given := range []string{"", "Bearer", "Bearer wrong", "Basic " + secret, secret} {
			assert.Equal(t, 401, send(handler, request(line+"?token="+secret, "", "Authorization: "+given)).Code, line)
		}
		if body := map[bool]string{true: `{"model": "a", "messages": [{"role": "user", "content": "q"}]}`}[route.name == "createChatCompletion"]; route.method == "POST" {
			assert.Equal(t, 403, send(handler, request(line, body, "Authorization: bearer "+secret)).Code, line)
		}
	}
	assert.Equal(t, 200, send(handler, request("GET /openapi.json", "", "Host: plait.example")).Code)
	assert.Equal(t, 403, send(handler, request("POST /console/x", "", "Sec-Fetch-Site: same-site")).Code)
}

func TestWithoutTokensOnlyThisMachinesOwnPagesAreServed(t *testing.T) {
	handler := offline(nil)
	for headers, status := range map[string]int{
		"Host: localhost:1": 200, "Host: [::1]:8080": 200, "Origin: http://127.0.0.1:8080": 200, "Sec-Fetch-Site: none": 200,
		"Origin: null|Sec-Fetch-Site: same-origin": 200, "Sec-Fetch-Site: cross-site|Sec-Fetch-Dest: document": 200,

		"Host: shop.example": 403, "Host: 127.0.0.1.example": 403, "Host: shop.example|Sec-Fetch-Site: same-origin": 403,
		"Origin: https://shop.example": 403, "Origin: http://127.0.0.1:3000": 403, "Origin: null": 403,
		"Sec-Fetch-Site: same-site": 403, "Sec-Fetch-Site: cross-site|Sec-Fetch-Dest: iframe": 403,
	} {
		assert.Equal(t, status, send(handler, request("GET /", "", strings.Split(headers, "|")...)).Code, headers)
	}
	assert.Equal(t, 403, send(handler, request("POST /v1/runs", "", "Sec-Fetch-Site: cross-site", "Sec-Fetch-Dest: document")).Code)
	for _, address := range []string{":0", "0.0.0.0:0", "[::]:0", ""} {
		_, err := Listen(address, nil)
		assert.ErrorContains(t, err, "--tokens", address)
	}
}

func TestTemporalsWordsGoOnlyToTheLog(t *testing.T) {
	var logged string
	s := &server{Config: Config{Logf: func(format string, args ...any) { logged = fmt.Sprintf(format, args...) }}}
	cause := errors.New("dial temporal.internal:7233")
	for _, err := range []error{fmt.Errorf("%w: %w", starter.ErrNoWorker, cause), fmt.Errorf("%w: %w", starter.ErrNotFound, cause), cause} {
		assert.NotContains(t, s.explain(request("GET /v1/runs", ""), err).Message, "temporal.internal")
	}
	assert.Contains(t, logged, "temporal.internal")
}

// pipes is a listener in memory, on which time can pass at once.
type pipes struct {
	net.Listener
	conns chan net.Conn
	once  sync.Once
}

func (p *pipes) Accept() (net.Conn, error) {
	if conn, open := <-p.conns; open {
		return conn, nil
	}
	return nil, net.ErrClosed
}

func (p *pipes) Close() error {
	p.once.Do(func() { close(p.conns) })
	return nil
}

func dial(t *testing.T, handler http.Handler, sent string) net.Conn {
	listener := &pipes{conns: make(chan net.Conn, 1)}
	client, accepted := net.Pipe()
	listener.conns <- accepted
	served := make(chan error, 1)
	go func() { served <- Serve(t.Context(), listener, handler) }()
	t.Cleanup(func() {
		client.Close()
		assert.NoError(t, <-served) // its shutdown may need the clock, which stops when the test ends
	})
	_, err := io.WriteString(client, sent)
	require.NoError(t, err)
	return client
}

func TestAClientThatSendsSlowlyIsDropped(t *testing.T) {
	const head = "POST /v1/runs HTTP/1.1\r\nHost: localhost\r\n"
	for sent, want := range map[string]string{
		head:                                 "",
		head + "Content-Length: 50\r\n\r\n{": "408",
		head + "Transfer-Encoding: chunked\r\n\r\n":       "408",
		head + "Content-Length: 50\r\nOrigin: x\r\n\r\n{": "403",
	} {
		synctest.Test(t, func(t *testing.T) {
			began := time.Now()
			got, _ := io.ReadAll(dial(t, offline(nil), sent))
			assert.Contains(t, string(got), want)
			assert.LessOrEqual(t, time.Since(began), clientWait+time.Second)
		})
	}
}

func TestAnIdleStreamLastsUntilItsClientStopsReading(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		left := make(chan time.Time, 1)
		idle := func(ctx context.Context) iter.Seq2[starter.Event, error] {
			return func(func(starter.Event, error) bool) {
				<-ctx.Done()
				left <- time.Now()
			}
		}
		console := http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { _ = (&stream{w: w}).relay(r.Context(), idle, nil) })
		client := dial(t, Handler(Config{Gate: &access.Gate{}, Console: console}), "POST / HTTP/1.1\r\nHost: localhost\r\nContent-Length: 2\r\n\r\n{}")
		require.NoError(t, client.SetReadDeadline(time.Now().Add(time.Hour)))
		got, _ := io.ReadAll(client)
		assert.Equal(t, int(time.Hour/keepAlive), strings.Count(string(got), ": waiting"))
		stalled := time.Now()
		assert.WithinRange(t, <-left, stalled, stalled.Add(keepAlive+clientWait))
	})
}

func TestTheWorkersAreAskedForAgentsOnlyNowAndThen(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		asked := 0
		c := catalog{turn: make(chan struct{}, 1), fetch: func(context.Context) ([]plait.Agent, error) {
			asked++
			return []plait.Agent{{Name: "a"}, {Name: "b"}}, nil
		}}
		for _, name := range []string{"b", "a", "b"} {
			agents, err := c.of(t.Context(), access.Caller{Agents: []string{name}})
			require.NoError(t, err)
			assert.Equal(t, []plait.Agent{{Name: name}}, agents)
			time.Sleep(catalogAge * 3 / 4)
		}
		assert.Equal(t, 2, asked)
	})
}
