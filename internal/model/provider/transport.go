package provider

import (
	"bytes"
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/sys/failure"
)

const (
	maxErrorBytes = 64 << 10
	// tailGrace bounds the wait for what follows a verdict: an error's body, or
	// the usage after a finish reason.
	tailGrace = 3 * time.Second
	// drainGrace bounds the wait for the end of a body, which frees its connection.
	drainGrace = 50 * time.Millisecond
)

func newHTTPClient() *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			Proxy:               http.ProxyFromEnvironment,
			DialContext:         (&net.Dialer{Timeout: 30 * time.Second}).DialContext,
			TLSHandshakeTimeout: 30 * time.Second,
			MaxIdleConnsPerHost: 512,
			IdleConnTimeout:     90 * time.Second,
			ForceAttemptHTTP2:   true,
			// Without pings, every retry would go down the same dead connection.
			HTTP2: &http.HTTP2Config{SendPingTimeout: 30 * time.Second},
			// A compressing proxy holds tokens back until its buffer fills.
			DisableCompression: true,
		},
		// Following a redirect would take the key and the prompt elsewhere.
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
}

// exchange sends one request and reads its response into got.
func (c *client) exchange(ctx context.Context, body any, got *reply) *plait.ModelError {
	ctx, hangUp := context.WithCancel(ctx)
	defer hangUp()
	data, err := jsonx.Marshal(body)
	if err != nil {
		return failf(plait.ReasonPermanent, plait.KindProtocol, err.Error(), "the request cannot be encoded; check that temperature is a finite number")
	}
	if extra := got.request.ExtraBody; len(extra) > 0 {
		data = overlay(data, extra)
	}
	response, err := c.send(ctx, http.MethodPost, c.api.Path(), data)
	if err != nil {
		return c.unreachable(err)
	}
	defer response.Body.Close()
	got.header = response.Header
	got.requestID = cmp.Or(response.Header.Get("Request-Id"), response.Header.Get("X-Request-Id"))

	linger := time.AfterFunc(tailGrace, hangUp)
	defer linger.Stop()
	var failed *plait.ModelError
	if response.StatusCode/100 == 2 {
		linger.Stop()
		got.onComplete = func() { linger.Reset(tailGrace) }
		failed = got.read(response.Body, c.api.Decoder())
	} else {
		words, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBytes)) // the status is enough to go on
		failed = got.refuse(response.StatusCode, words)
	}
	if failed = got.conclude(failed); failed != nil {
		failed.RetryAfter = max(failed.RetryAfter, failure.RetryAfter(response.Header, time.Now()))
	} else if response.ProtoMajor == 1 && !response.Close {
		linger.Reset(drainGrace)
		_, _ = io.CopyN(io.Discard, response.Body, maxErrorBytes)
	}
	return failed
}

func (c *client) send(ctx context.Context, method, path string, body []byte) (*http.Response, error) {
	address := c.base
	address.Path += path
	request, err := http.NewRequestWithContext(ctx, method, address.String(), bytes.NewReader(body))
	if err != nil {
		return nil, err
	}
	request.GetBody = nil // net/http replays only a request that it can rewind
	request.Header.Set("Content-Type", "application/json")
	request.Header.Set("Accept", "text/event-stream, application/json")
	request.Header.Set("User-Agent", "plait")
	c.api.Authorize(request.Header, c.config.APIKey)
	for name, value := range c.config.Headers {
		request.Header.Set(name, strings.TrimSpace(value))
	}
	return c.http.Do(request)
}

// unreachable classifies a request that got no response.
func (c *client) unreachable(err error) *plait.ModelError {
	if wrapper, ok := errors.AsType[*url.Error](err); ok {
		err = wrapper.Err // the wrapper quotes the whole URL
	}
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	_, notTLS := errors.AsType[tls.RecordHeaderError](err)
	_, unresolved := errors.AsType[*net.DNSError](err)
	network, isNetwork := errors.AsType[*net.OpError](err)
	timer, isTimer := errors.AsType[net.Error](err)

	reason, message := plait.ReasonTransient, "the connection to %s broke before it answered"
	switch {
	case untrusted:
		reason, message = plait.ReasonPermanent, "the TLS certificate of %s is not trusted; check the base URL, or install the authority that signed it"
	case notTLS || errors.Is(err, http.ErrSchemeMismatch):
		reason, message = plait.ReasonPermanent, "%s does not speak TLS; start the base URL with http://"
	case unresolved:
		message = "the name %s did not resolve; check the base URL and the network"
	case isTimer && timer.Timeout():
		reason, message = plait.ReasonTimeout, "connecting to %s timed out; check the base URL and the network"
	case isNetwork && network.Op == "proxyconnect":
		message = "the proxy for %s could not be reached; check HTTPS_PROXY and HTTP_PROXY"
	case isNetwork && network.Op == "dial":
		message = "could not connect to %s; check that the server is running and that the base URL is right"
	}
	return failf(reason, plait.KindConnection, err.Error(), message, c.base.Host)
}
