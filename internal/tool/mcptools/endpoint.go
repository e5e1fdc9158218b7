package mcptools

import (
	"bytes"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"maps"
	"net"
	"net/http"
	"net/http/httptrace"
	"net/url"
	"strings"
	"sync/atomic"
	"time"

	"golang.org/x/net/http/httpguts"

	"github.com/plait-run/plait/internal/tool/oauth"
)

const maxRedirects = 5

func newHTTPTransport() *http.Transport {
	return &http.Transport{
		Proxy:               http.ProxyFromEnvironment,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		TLSHandshakeTimeout: 10 * time.Second,
		ForceAttemptHTTP2:   true,
		MaxIdleConnsPerHost: 512,
		// Node and uvicorn hang up after five idle seconds. A write that meets
		// that has an unknown outcome, so hang up first.
		IdleConnTimeout: 4 * time.Second,
	}
}

// endpoint makes HTTP requests to one server, and repeats none that may have run.
type endpoint struct {
	client http.RoundTripper
	// home is the configured URL. Only its origin gets the configured headers, and a token.
	home    *url.URL
	header  http.Header
	account *oauth.Account
	// target is where requests go. It moves only while a session opens.
	target atomic.Pointer[url.URL]
}

func newEndpoint(server *Server, client http.RoundTripper) (*endpoint, error) {
	config := &server.Config
	home, err := url.Parse(config.URL)
	if err != nil || !isWebURL(home) {
		return nil, errors.New("its url is not valid; write it as https://host/path")
	}
	e := &endpoint{client: client, home: home, header: http.Header{}, account: server.Account}
	if home.User != nil {
		e.header.Set("Authorization", "Basic "+basicToken(home.User))
	}
	for name, value := range config.Headers {
		if !httpguts.ValidHeaderFieldName(name) {
			return nil, errors.New("a name in its headers has a character that HTTP forbids, such as a space or colon")
		}
		if value = strings.TrimSpace(value); !httpguts.ValidHeaderFieldValue(value) {
			return nil, fmt.Errorf("its %s header has a line break or control character; remove it", name)
		}
		e.header.Set(name, value)
	}
	e.target.Store(home)
	return e, nil
}

func isWebURL(u *url.URL) bool { return (u.Scheme == "http" || u.Scheme == "https") && u.Host != "" }

// sameOrigin also allows the usual upgrade from http to https.
func sameOrigin(from, to *url.URL) bool {
	if !strings.EqualFold(from.Hostname(), to.Hostname()) {
		return false
	}
	return from.Scheme == to.Scheme && port(from) == port(to) ||
		to.Scheme == "https" && port(from) == "80" && port(to) == "443"
}

func port(u *url.URL) string {
	switch {
	case u.Port() != "":
		return u.Port()
	case u.Scheme == "https":
		return "443"
	}
	return "80"
}

// send is do for a request whose response must be a success.
func (e *endpoint) send(ctx context.Context, method string, header http.Header, out *outgoing, inSession bool) (*http.Response, error) {
	for range maxRedirects {
		response, err := e.do(ctx, method, header, out)
		switch {
		case err != nil || response.StatusCode/100 == 2:
			return response, err
		case response.StatusCode/100 != 3 || !out.exchange.opening:
			return nil, e.statusError(response, out, inSession)
		}
		// Where a handshake is led is remembered, so that no tool call has to follow.
		_ = response.Body.Close()
		next, err := response.Location()
		if err != nil || !isWebURL(next) {
			return nil, permanent(fmt.Errorf("it answered HTTP %d with no address to go to; check its url", response.StatusCode))
		}
		if next.Scheme == "http" && e.target.Load().Scheme == "https" {
			return nil, permanent(errors.New("it redirects from https to http; check its url, such as a trailing slash"))
		}
		e.target.Store(next)
	}
	return nil, permanent(errors.New("it redirects in circles; check its url"))
}

func (e *endpoint) atHome() bool { return sameOrigin(e.home, e.target.Load()) }

// once sends one request. It has no GetBody, so net/http cannot send it again.
func (e *endpoint) once(ctx context.Context, method string, header http.Header, out *outgoing, token string) (*http.Response, error) {
	target := e.target.Load()
	request := http.Request{Method: method, URL: target, Header: make(http.Header, len(e.header)+len(header))}
	if target == e.home || sameOrigin(e.home, target) {
		maps.Copy(request.Header, e.header)
		request.Host = e.header.Get("Host")
		if token != "" {
			request.Header.Set("Authorization", "Bearer "+token)
		}
	}
	maps.Copy(request.Header, header)
	if out.body != nil {
		request.Body, request.ContentLength = io.NopCloser(bytes.NewReader(out.body)), int64(len(out.body))
	}
	sent := &out.exchange.sent
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { sent.Store(true) }}
	response, err := e.client.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
	switch {
	case err == nil:
		return response, nil
	case sent.Load():
		return nil, brokenConnection(err)
	}
	return nil, connectError(target.Host, err)
}

func brokenConnection(err error) error {
	return transient(fmt.Errorf("the connection broke before the reply was complete: %w", err))
}

func connectError(host string, err error) error {
	if _, ok := errors.AsType[*tls.CertificateVerificationError](err); ok {
		return permanent(fmt.Errorf("cannot trust %s: %w; check its url and certificate", host, err))
	}
	return transient(fmt.Errorf("cannot connect to %s: %w; check its url and that it is running", host, err))
}

// finish reads what little is left of a response, if any, off the caller's path, so that
// its connection can be used again.
func finish(response *http.Response, abort context.CancelFunc) {
	if response == nil || response.Body == http.NoBody {
		abort()
		return
	}
	go func() {
		defer time.AfterFunc(time.Second, abort).Stop()
		_, _ = io.CopyN(io.Discard, response.Body, maxErrorBodyBytes)
		_ = response.Body.Close()
		abort()
	}()
}
