// Package httpserve serves runs over HTTP: Plait's own API, OpenAI's chat
// completions, and MCP. It keeps nothing, so any server can take any request,
// and no request's end cancels a run.
package httpserve

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"strings"
	"time"

	"github.com/plait-run/plait/internal/serve/access"
)

// Config is what a server is made of.
type Config struct {
	Gate *access.Gate
	// Console, if set, gets every path that is not the API's. It signs its users in itself.
	Console http.Handler
	// Ping reports whether Temporal can be reached.
	Ping    func(context.Context) error
	Version string
	// Logf gets the errors that callers are not shown, from any goroutine.
	Logf func(format string, args ...any)
}

const (
	// clientWait is how long a client has to send a request, or to take one write.
	clientWait = 20 * time.Second
	// temporalWait bounds a call that does not follow a run. It outlasts starter's wait for a worker.
	temporalWait = 25 * time.Second
	stopWait     = 5 * time.Second
)

type server struct {
	Config
	catalog catalog
}

// Handler serves every route.
func Handler(config Config) http.Handler {
	s := &server{Config: config, catalog: catalog{fetch: config.Gate.Client.Agents, turn: make(chan struct{}, 1)}}
	api := http.NewServeMux()
	for _, route := range routes {
		api.Handle(route.method+" "+route.path, s.authenticated(route.serve))
	}
	api.Handle("/mcp", s.authenticated((*server).mcp))
	api.HandleFunc("/", func(w http.ResponseWriter, r *http.Request) { s.fail(w, r, noRoute(api, w, r)) })

	all := http.NewServeMux()
	all.Handle("/v1/", api)
	all.Handle("/mcp", api)
	description := describe(config.Version)
	all.HandleFunc("GET /openapi.json", func(w http.ResponseWriter, _ *http.Request) { reply(w, http.StatusOK, description) })
	all.HandleFunc("GET /healthz", s.health)
	if config.Console == nil {
		all.Handle("/", api)
	} else {
		all.Handle("/", s.console())
	}
	return s.guarded(all)
}

// handler serves one route for a known caller. It returns an error only if it has written nothing.
type handler func(s *server, w http.ResponseWriter, r *http.Request, runs access.Runs) error

func (s *server) authenticated(serve handler) http.HandlerFunc {
	return func(w http.ResponseWriter, r *http.Request) {
		w.Header().Set("Cache-Control", "no-store")
		scheme, secret, _ := strings.Cut(r.Header.Get("Authorization"), " ")
		if !strings.EqualFold(scheme, "Bearer") {
			secret = ""
		}
		caller, known := s.Gate.Tokens.Identify(strings.TrimSpace(secret))
		if !known {
			w.Header().Set("WWW-Authenticate", `Bearer realm="plait"`)
			s.fail(w, r, problemf(http.StatusUnauthorized, "unauthorized", `send one of this server's tokens, in the header "Authorization: Bearer TOKEN"`))
			return
		}
		err := receive(w, r)
		if err == nil {
			err = serve(s, w, r, s.Gate.For(caller))
		}
		if err != nil {
			s.fail(w, r, err)
		}
	}
}

// console refuses other sites' forms, as a browser would send the console's cookie with them.
func (s *server) console() http.Handler {
	return http.NewCrossOriginProtection().Handler(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if err := receive(w, r); err != nil {
			s.fail(w, r, err)
			return
		}
		s.Console.ServeHTTP(w, r)
	}))
}

func noRoute(api *http.ServeMux, w http.ResponseWriter, r *http.Request) error {
	var allowed []string
	for _, method := range []string{http.MethodGet, http.MethodPost} {
		if _, pattern := api.Handler(&http.Request{Method: method, URL: r.URL}); pattern != "/" {
			allowed = append(allowed, method)
		}
	}
	if len(allowed) == 0 {
		return problemf(http.StatusNotFound, "not_found", "there is no such route; /openapi.json lists them, and a slash in a run's id is written %%2F")
	}
	w.Header().Set("Allow", strings.Join(allowed, ", "))
	return problemf(http.StatusMethodNotAllowed, "method_not_allowed", "this route takes %s", strings.Join(allowed, " or "))
}

func (s *server) health(w http.ResponseWriter, r *http.Request) {
	ctx, cancel := context.WithTimeout(r.Context(), 2*time.Second)
	defer cancel()
	if s.Ping(ctx) != nil {
		http.Error(w, "Temporal is unreachable", http.StatusServiceUnavailable)
		return
	}
	fmt.Fprintln(w, "ok")
}

// Listen listens on an address. Without tokens, that must be on loopback.
func Listen(address string, tokens *access.Tokens) (net.Listener, error) {
	resolved, err := net.ResolveTCPAddr("tcp", address)
	if err != nil {
		return nil, fmt.Errorf("%w; write it like 127.0.0.1:8080", err)
	}
	if tokens == nil && !resolved.IP.IsLoopback() {
		return nil, fmt.Errorf("whoever can reach %q could run and approve anything; give --tokens FILE, or listen on 127.0.0.1", address)
	}
	return net.Listen("tcp", resolved.String())
}

var errStopping = errors.New("the server is stopping")

// Serve answers on listener until ctx ends. Open streams then end at once, for their clients to resume elsewhere.
func Serve(ctx context.Context, listener net.Listener, handler http.Handler) error {
	requests, stop := context.WithCancelCause(context.WithoutCancel(ctx))
	defer stop(errStopping)
	server := &http.Server{
		Handler: handler, BaseContext: func(net.Listener) context.Context { return requests },
		ReadHeaderTimeout: clientWait, IdleTimeout: 2 * time.Minute, MaxHeaderBytes: 128 << 10,
	}
	defer server.Close()
	failed := make(chan error, 1)
	go func() { failed <- server.Serve(listener) }()
	select {
	case err := <-failed:
		return err
	case <-ctx.Done():
	}
	stop(errStopping)
	stopping, cancel := context.WithTimeout(context.WithoutCancel(ctx), stopWait)
	defer cancel()
	_ = server.Shutdown(stopping) // Close ends what is left
	return nil
}
