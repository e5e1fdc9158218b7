package web

import (
	"compress/gzip"
	"context"
	"errors"
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

type site struct {
	url   string
	allow []string
	hits  atomic.Int32
}

func serve(t *testing.T, handler http.HandlerFunc) *site {
	s := &site{}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		s.hits.Add(1)
		handler(w, r)
	}))
	t.Cleanup(server.Close)
	s.url, s.allow = server.URL, []string{server.Listener.Addr().String()}
	return s
}

func hello(w http.ResponseWriter, _ *http.Request) { _, _ = io.WriteString(w, "hello") }

func requirePlain(t *testing.T, err error, want string) {
	t.Helper()
	require.ErrorContains(t, err, want)
	_, retried := errors.AsType[*plait.TransportError](err)
	require.False(t, retried)
}

func TestGuard(t *testing.T) {
	private := serve(t, hello)
	hop := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, private.url, http.StatusFound) })

	page, err := Fetch(t.Context(), hop.url, append(hop.allow, private.allow...))
	require.NoError(t, err)
	require.Equal(t, `"hello"`, string(page))

	// The connection that was just allowed must not serve these.
	for _, address := range []string{
		private.url, hop.url,
		strings.Replace(private.url, "127.0.0.1", "localhost", 1),
		strings.Replace(private.url, "127.0.0.1", "[::ffff:127.0.0.1]", 1),
	} {
		_, err := Fetch(t.Context(), address, hop.allow)
		requirePlain(t, err, "allow_hosts")
	}
	assert.EqualValues(t, 1, private.hits.Load())
	assert.Nil(t, newClient(nil).Transport.(*http.Transport).Proxy)
}

func TestBadAddresses(t *testing.T) {
	for _, address := range []string{"", "page.html", "file:///notes.txt", "data:text/plain,a", "http://", "http://a b/"} {
		_, err := Fetch(t.Context(), address, nil)
		requirePlain(t, err, "not a web address")
	}
}

func TestBadRedirects(t *testing.T) {
	for location, want := range map[string]string{"/": "more than 10", "file:///notes.txt": "not an http"} {
		s := serve(t, func(w http.ResponseWriter, r *http.Request) { http.Redirect(w, r, location, http.StatusFound) })
		_, err := Fetch(t.Context(), s.url, s.allow)
		requirePlain(t, err, want)
	}
}

func TestStatuses(t *testing.T) {
	for code, reason := range map[int]plait.Reason{
		404: "", 403: "", 408: plait.ReasonTimeout, 429: plait.ReasonRateLimit, 503: plait.ReasonTransient,
	} {
		s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
			w.Header().Set("Retry-After", "7")
			http.Error(w, "not\ntoday", code)
		})
		_, err := Fetch(t.Context(), strings.Replace(s.url, "//", "//me:secret@", 1), s.allow)
		require.ErrorContains(t, err, http.StatusText(code)+": not today")
		assert.NotContains(t, err.Error(), "secret")
		assert.EqualValues(t, 1, s.hits.Load())
		transport, retried := errors.AsType[*plait.TransportError](err)
		if assert.Equal(t, reason != "", retried, code) && retried {
			assert.Equal(t, plait.TransportError{Reason: reason, StatusCode: code, RetryAfter: 7 * time.Second, Err: transport.Err}, *transport)
		}
	}
}

func TestBrokenConnectionsAreRetried(t *testing.T) {
	for _, handler := range []http.HandlerFunc{
		func(http.ResponseWriter, *http.Request) { panic(http.ErrAbortHandler) },
		func(w http.ResponseWriter, r *http.Request) { w.Header().Set("Content-Length", "99"); hello(w, r) },
	} {
		s := serve(t, handler)
		_, err := Fetch(t.Context(), s.url, s.allow)
		require.ErrorAs(t, err, new(*plait.TransportError))
	}
}

func TestUntrustedCertificate(t *testing.T) {
	server := httptest.NewUnstartedServer(http.HandlerFunc(hello))
	server.Config.ErrorLog = log.New(io.Discard, "", 0)
	server.StartTLS()
	defer server.Close()
	_, err := Fetch(t.Context(), server.URL, []string{server.Listener.Addr().String()})
	requirePlain(t, err, "certificate")
}

func TestCancel(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	s := serve(t, func(_ http.ResponseWriter, r *http.Request) { cancel(); <-r.Context().Done() })
	_, err := Fetch(ctx, s.url, s.allow)
	require.ErrorIs(t, err, context.Canceled)
}

func TestLimitCountsUnpackedBytes(t *testing.T) {
	s := serve(t, func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Encoding", "gzip")
		packed, _ := gzip.NewWriterLevel(w, gzip.BestSpeed)
		_, _ = packed.Write(make([]byte, plait.MaxResultBytes+1))
		_ = packed.Close()
	})
	_, err := Fetch(t.Context(), s.url, s.allow)
	require.ErrorIs(t, err, ErrTooLarge)
}

var base = &url.URL{Scheme: "https", Host: "site.test", Path: "/docs/page"}

func TestConvert(t *testing.T) {
	late := strings.Repeat("a", 2000) + "é"
	for _, c := range []struct{ contentType, body, want string }{
		{"application/json", "\ufeff{\"id\": 9007199254740993, \"x\": 1.10}", `{"id":9007199254740993,"x":1.10}`},
		{"application/ld+json", "[ 1 ]", "[1]"},
		{"application/json", "{cut", `"{cut"`},
		{"text/plain", "<b>1</b>", `"<b>1</b>"`},
		{"text/plain", late, `"` + late + `"`},
		{"text/plain", "", `""`},
		{"text/csv; charset=iso-8859-1", "caf\xe9", `"café"`},
		{"text/plain", "\xff\xfeh\x00i\x00", `"hi"`},
		{"text/html", "<meta charset=shift_jis>\x93\xfa\x96\x7b", `"日本"`},
		{"", "<html><p>hi", `"hi"`},
		{"application/octet-stream", "a,b", `"a,b"`},
	} {
		got, err := convert([]byte(c.body), c.contentType, base)
		require.NoError(t, err)
		assert.Equal(t, c.want, string(got))
	}
	for contentType, body := range map[string]string{"image/png": "\x89PNG\r\n\x1a\n", "application/pdf": "%PDF-1.7", "text/plain": "a\x00b"} {
		_, err := convert([]byte(body), contentType, base)
		assert.ErrorContains(t, err, "binary", contentType)
	}
}

func TestHTMLText(t *testing.T) {
	for page, want := range map[string]string{
		"<title>A &amp; B</title><style>p{}</style><h2>Top</h2><p>one\n  <b>t</b>wo<br>three<script>x<y</script>":    "A & B\n\n## Top\n\none two\nthree",
		`see <a href="../a (1)?q=1&amp;r"> this <i>page</i> </a>, <a href="javascript:x()">no</a> <a href="/x"></a>`: "see [this page](https://site.test/a%20%281%29?q=1&r) , no",
		`<base href="https://other.test/b/"><a href=c><img alt="Logo"></a>`:                                          "[Logo](https://other.test/b/c)",
		"<ul><li>a<li><p>b</ul>end": "- a\n\n- b\nend",
		"<table><tr><th>k<th>v<th>w<tr><td><p>a</p><td><td>10<sup>3</sup></table>": "k | v | w\na | | 10^3",
		"<pre>if x:\n  y</pre>": "if x:\n  y",
		"<div hidden><div>a</div>b</div>c<svg/>d<svg><text>e</text></svg><!-- f -->": "cd",
		"<noscript><p>plain</p></noscript>":                                          "plain",
		strings.Repeat("<div>", 50_000) + "deep":                                     "deep",
	} {
		got, err := htmlText(page, base)
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}
