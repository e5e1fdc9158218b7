package openapi

import (
	"context"
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/tool"
	"github.com/plait-run/plait/internal/tool/tooltest"
)

// seen is a request as it arrived.
type seen struct {
	line, body string
	header     http.Header
}

// api is a server, and the tools of a document that is pointed at it.
type api struct {
	*httptest.Server
	agent    plait.Agent
	driver   *driver
	tools    map[string]spec.Tool
	warnings []string

	mu       sync.Mutex
	requests []seen
}

func withPaths(paths string) string { return "openapi: 3.0.3\npaths:\n" + paths }

func writeDocument(t *testing.T, document string) string {
	path := filepath.Join(t.TempDir(), "api.yaml")
	require.NoError(t, os.WriteFile(path, []byte(document), 0o600))
	return path
}

// serve answers with handler, or else with 204. In config, the BaseURL is what follows the server's own.
func serve(t *testing.T, document string, config plait.OpenAPIService, handler http.HandlerFunc) *api {
	a := &api{tools: map[string]spec.Tool{}}
	a.Server = httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		body, _ := io.ReadAll(r.Body)
		a.mu.Lock()
		a.requests = append(a.requests, seen{r.Method + " " + r.RequestURI, string(body), r.Header})
		a.mu.Unlock()
		if r.Body = io.NopCloser(strings.NewReader(string(body))); handler != nil {
			handler(w, r)
		} else {
			w.WriteHeader(http.StatusNoContent)
		}
	}))
	t.Cleanup(a.Close)
	config.Spec, config.BaseURL = writeDocument(t, document), a.URL+config.BaseURL
	a.agent = plait.Agent{OpenAPI: map[string]plait.OpenAPIService{"shop": config}}
	opened, err := Kind{}.Open(tool.Worker{})
	require.NoError(t, err)
	a.driver = opened.(*driver)
	listing, err := a.driver.List(t.Context(), tooltest.Listing(a.agent), Kind{}.Sources(a.agent)[0])
	require.NoError(t, err)
	tools, unusable, err := spec.Tools(a.agent, listing.Offers)
	require.NoError(t, err)
	require.Empty(t, unusable)
	for _, made := range tools {
		a.tools[made.Name] = made
	}
	a.warnings = listing.Warnings
	require.NoError(t, os.Remove(config.Spec), "no call may need the document")
	return a
}

func offered(t *testing.T, document string) *api {
	return serve(t, document, plait.OpenAPIService{}, nil)
}

func (a *api) call(ctx context.Context, name, arguments string) (string, error) {
	call := tool.Call{Scope: tooltest.Listing(a.agent), Tool: a.tools[name], Arguments: json.RawMessage(arguments)}
	result, err := a.driver.Call(plait.WithIdempotencyKey(ctx, "key-1"), call)
	return string(result.Value), err
}

// take returns the requests since it was last called.
func (a *api) take() (requests []seen) {
	a.mu.Lock()
	defer a.mu.Unlock()
	requests, a.requests = a.requests, nil
	return requests
}

// sent makes a call that must succeed with one request.
func (a *api) sent(t *testing.T, name, arguments string) seen {
	t.Helper()
	_, err := a.call(t.Context(), name, arguments)
	require.NoError(t, err, arguments)
	requests := a.take()
	require.Len(t, requests, 1)
	return requests[0]
}

// refuses makes a call that must fail unsent.
func (a *api) refuses(t *testing.T, name, arguments, why string) {
	t.Helper()
	_, err := a.call(t.Context(), name, arguments)
	require.ErrorContains(t, err, why, arguments)
	require.Equal(t, plait.CodeInvalidArguments, spec.Coded(err, "").Code)
	require.Empty(t, a.take())
}

func TestConformance(t *testing.T) {
	document := withPaths(`
  /echo: {post: {operationId: echo, requestBody: {content: {application/json: {}}}}}
  /fail: {get: {operationId: fail}}
  /hang: {get: {operationId: hang}}
  /huge: {get: {operationId: huge}}`)
	a := serve(t, document, plait.OpenAPIService{}, func(w http.ResponseWriter, r *http.Request) {
		switch w.Header().Set("Content-Type", "application/json"); r.URL.Path {
		case "/echo":
			_, _ = io.Copy(w, r.Body)
		case "/fail":
			http.Error(w, "out of stock", http.StatusConflict)
		case "/hang":
			<-r.Context().Done()
		case "/huge":
			_ = json.NewEncoder(w).Encode(strings.Repeat("x", plait.MaxResultBytes))
		}
	})
	none := struct{}{}
	tooltest.Run(t, tooltest.Fixture{
		Kind:  Kind{},
		Agent: plait.Agent{OpenAPI: map[string]plait.OpenAPIService{"shop": {Spec: writeDocument(t, document), BaseURL: a.URL}}},
		Echo: func(text string) tooltest.Use {
			return tooltest.Use{Tool: "echo", Arguments: map[string]string{"body": text}}
		},
		Fail: tooltest.Use{Tool: "fail", Arguments: none}, Hang: tooltest.Use{Tool: "hang", Arguments: none}, Huge: tooltest.Use{Tool: "huge", Arguments: none},
	})
}
