package openapi

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/tool"
)

const verbs = `
  /t/{v}:
    get: {operationId: get, responses: {200: {content: {application/json: {}}}}}
    head: {operationId: head}
    post: {operationId: post, responses: {200: {content: {application/json: {}}}}}
    put: {operationId: put}
    delete: {operationId: delete}`

// fate words an error as the Task activity will take it.
func fate(err error) string {
	failed, unanswered := errors.AsType[*plait.TransportError](err)
	switch {
	case err == nil:
		return "ok"
	case errors.Is(err, tool.ErrUnreadable), spec.Coded(err, "").Code == plait.CodeResultTooLarge:
		return "ran"
	case !unanswered || failed.Reason == plait.ReasonPermanent:
		return "error"
	case failed.NotSent:
		return "unsent"
	}
	return "unknown"
}

func (a *api) pointAt(address string) {
	config := a.agent.OpenAPI["shop"]
	config.BaseURL = address
	a.agent.OpenAPI["shop"] = config
}

func TestEffectsAndKeys(t *testing.T) {
	a := offered(t, withPaths(verbs))
	for name, key := range map[string]string{"get": "", "head": "", "post": "key-1", "put": "key-1", "delete": "key-1"} {
		assert.Equal(t, key == "", a.tools[name].Policy.Effect == plait.EffectRead, name)
		assert.Equal(t, key, a.sent(t, name, `{"v":1}`).header.Get("Idempotency-Key"), name)
	}
}

func TestStatuses(t *testing.T) {
	a := serve(t, withPaths(verbs), plait.OpenAPIService{}, func(w http.ResponseWriter, r *http.Request) {
		status, _ := strconv.Atoi(strings.TrimPrefix(r.URL.Path, "/t/"))
		w.Header().Set("Retry-After", "7")
		http.Error(w, `{"why":"because"}`, status)
	})
	for status, want := range map[int]string{400: "error", 401: "error", 404: "error", 409: "error", 429: "unsent", 499: "unknown", 500: "unknown", 503: "unknown"} {
		for _, name := range []string{"get", "post"} {
			_, err := a.call(t.Context(), name, fmt.Sprintf(`{"v":%d}`, status))
			assert.Equal(t, want, fate(err), "%s %d", name, status)
			assert.Regexp(t, fmt.Sprintf(`^API shop: HTTP %d.*: {"why":"because"}$`, status), err.Error())
			assert.Len(t, a.take(), 1)
			if failed, ok := errors.AsType[*plait.TransportError](err); ok {
				assert.Equal(t, []any{status, 7 * time.Second, status == 429}, []any{failed.StatusCode, failed.RetryAfter, failed.Reason == plait.ReasonRateLimit})
			}
		}
	}
}

func TestReplies(t *testing.T) {
	const page = "<html>Sign in</html>"
	for _, c := range []struct{ tool, media, body, want, fate string }{
		{"get", "application/json", `{"id":18446744073709551617}`, `{"id":18446744073709551617}`, "ok"},
		{"get", "application/hal+json", "\ufeff[1]", `[1]`, "ok"},
		{"get", "text/plain", `[1]`, `[1]`, "ok"},
		{"put", "text/plain", `007`, `"007"`, "ok"},
		{"put", "text/csv; charset=latin1", "caf\xe9", `"café"`, "ok"},
		{"put", "text/html", page, `"` + page + `"`, "ok"},
		{"put", "image/png", "\x89PNG\x00", `"[image/png, 5 bytes]"`, "ok"},
		{"post", "application/json", "", `null`, "ok"},
		{"head", "application/json", `{}`, `null`, "ok"},
		{"post", "application/json", `{"id":`, "", "ran"},
		{"post", "text/plain", strings.Repeat("x", plait.MaxResultBytes+1), "", "ran"},
		{"post", "text/html", page, "", "unknown"},
		{"get", "text/html", page, "", "error"},
	} {
		a := serve(t, withPaths(verbs), plait.OpenAPIService{}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", c.media)
			_, _ = io.WriteString(w, c.body)
		})
		got, err := a.call(t.Context(), c.tool, `{"v":1}`)
		assert.Equal(t, []string{c.want, c.fate}, []string{got, fate(err)}, "%s %s: %v", c.tool, c.media, err)
	}
}

func TestARefusalKeepsItsBody(t *testing.T) {
	for body, want := range map[string]string{
		"caf\xe9 is closed":                          "Bad Request: caf\uFFFD is closed",
		"x" + strings.Repeat("é", maxErrorBodyBytes): "Bad Request: xéé",
	} {
		a := serve(t, withPaths(verbs), plait.OpenAPIService{}, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Content-Type", "text/plain")
			w.WriteHeader(http.StatusBadRequest)
			_, _ = io.WriteString(w, body)
		})
		_, err := a.call(t.Context(), "post", `{"v":1}`)
		assert.ErrorContains(t, err, want)
	}
}

func TestAWriteThatAnswersWithAnAddressAlone(t *testing.T) {
	a := serve(t, withPaths(verbs), plait.OpenAPIService{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Location", "/t/9")
		w.WriteHeader(http.StatusCreated)
	})
	got, err := a.call(t.Context(), "post", `{"v":1}`)
	require.NoError(t, err)
	assert.JSONEq(t, `{"location":"/t/9"}`, got)
}

func TestAWriteIsNotResentWhenItsConnectionDies(t *testing.T) {
	a := serve(t, withPaths(verbs), plait.OpenAPIService{}, func(_ http.ResponseWriter, r *http.Request) {
		if r.URL.Path == "/t/die" {
			panic(http.ErrAbortHandler)
		}
	})
	for _, name := range []string{"post", "put", "delete"} {
		a.sent(t, "get", `{"v":"warm"}`)
		a.sent(t, name, `{"v":"warm"}`)
		_, err := a.call(t.Context(), name, `{"v":"die"}`)
		assert.Equal(t, "unknown", fate(err))
		assert.Len(t, a.take(), 1, name)
	}

	// The pool would have: a POST that is declared a read goes through it.
	read := a.tools["post"]
	read.Policy.Effect = plait.EffectRead
	a.tools["post"] = read
	_, err := a.call(t.Context(), "post", `{"v":"die"}`)
	require.Error(t, err)
	assert.Len(t, a.take(), 2)
}

func TestAReplyThatIsCutShort(t *testing.T) {
	a := serve(t, withPaths(verbs), plait.OpenAPIService{}, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Length", "100")
		_, _ = io.WriteString(w, "12")
	})
	for name, want := range map[string]string{"get": "unknown", "post": "ran"} {
		_, err := a.call(t.Context(), name, `{"v":1}`)
		assert.Equal(t, want, fate(err), name)
	}
}

func TestFailuresBeforeAnythingIsSent(t *testing.T) {
	a := offered(t, withPaths(verbs))
	_, err := a.call(tool.WithGuard(t.Context(), func(context.Context) error { return errors.New("given up") }), "post", `{"v":1}`)
	assert.Equal(t, "unsent", fate(err))

	secure := httptest.NewUnstartedServer(a.Config.Handler)
	secure.EnableHTTP2, secure.Config.ErrorLog = true, log.New(io.Discard, "", 0)
	secure.StartTLS()
	defer secure.Close()
	a.pointAt(secure.URL + "?key=hunter22")
	_, err = a.call(t.Context(), "post", `{"v":1}`)
	assert.ErrorAs(t, err, new(*tls.CertificateVerificationError))
	assert.Equal(t, "unsent", fate(err))
	assert.Empty(t, a.take())

	a.driver.transport.TLSClientConfig.RootCAs = secure.Client().Transport.(*http.Transport).TLSClientConfig.RootCAs
	assert.Equal(t, "POST /t/1?key=hunter22", a.sent(t, "post", `{"v":1}`).line)

	secure.Close()
	for name, want := range map[string]string{"get": "unknown", "post": "unsent"} {
		_, err = a.call(t.Context(), name, `{"v":1}`)
		assert.Equal(t, want, fate(err))
		assert.NotContains(t, err.Error(), "hunter22")
	}
}

func TestRedirects(t *testing.T) {
	other := offered(t, withPaths(verbs))
	config := plait.OpenAPIService{Headers: map[string]string{"X-Key": "k"}}
	a := serve(t, withPaths(verbs), config, func(w http.ResponseWriter, r *http.Request) {
		switch v := strings.TrimPrefix(r.URL.Path, "/t/"); v {
		case "here":
		case "away":
			http.Redirect(w, r, other.URL+"/t/1?signature=s", http.StatusTemporaryRedirect)
		case "circle":
			http.Redirect(w, r, v, http.StatusFound)
		default:
			status, _ := strconv.Atoi(v)
			http.Redirect(w, r, "here", status)
		}
	})
	for _, c := range []struct {
		tool, to, fate string
		requests       int
	}{
		{"get", "302", "ok", 2}, {"get", "away", "error", 1}, {"get", "circle", "error", maxRedirects + 1},
		{"post", "301", "error", 1}, {"post", "308", "error", 1},
		{"post", "302", "unknown", 1}, {"post", "303", "unknown", 1}, {"post", "307", "unknown", 1}, {"post", "away", "unknown", 1},
	} {
		_, err := a.call(t.Context(), c.tool, `{"v":"`+c.to+`"}`)
		requests := a.take()
		assert.Equal(t, []any{c.fate, c.requests}, []any{fate(err), len(requests)}, "%+v", c)
		assert.Equal(t, "k", requests[len(requests)-1].header.Get("X-Key"))
		assert.NotContains(t, fmt.Sprint(err), "signature")
	}
	assert.Empty(t, other.take())
}

func TestReadsAndWritesTakeTheSameProxy(t *testing.T) {
	a, proxy := offered(t, withPaths(verbs)), offered(t, withPaths(verbs))
	a.driver.transport.Proxy = func(r *http.Request) (*url.URL, error) {
		assert.Equal(t, a.Listener.Addr().String(), r.URL.Host, "NO_PROXY may name a port")
		return url.Parse(proxy.URL)
	}
	for _, name := range []string{"get", "post"} {
		_, err := a.call(t.Context(), name, `{"v":1}`)
		require.NoError(t, err)
		assert.Equal(t, strings.ToUpper(name)+" "+a.URL+"/t/1", proxy.take()[0].line)
	}
	assert.Empty(t, a.take())
}

func TestCredentialsInTheAddress(t *testing.T) {
	a := offered(t, withPaths(verbs))
	a.pointAt(strings.Replace(a.URL, "//", "//ada:secret@", 1))
	for _, name := range []string{"get", "post"} {
		assert.Equal(t, "Basic YWRhOnNlY3JldA==", a.sent(t, name, `{"v":1}`).header.Get("Authorization"))
	}
}
