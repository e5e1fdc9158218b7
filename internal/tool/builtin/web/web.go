// Package web fetches public pages as text or JSON for the fetch tool.
package web

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/sys/failure"
)

const maxRedirects = 10

// ErrTooLarge means that a page is over [plait.MaxResultBytes].
var ErrTooLarge = errors.New("the page is too large")

var errRedirect = errors.New("bad redirect")

// Fetch gets a URL. Only hosts that allowHosts names may have an address that
// is not public. What is worth trying again fails as a [*plait.TransportError].
func Fetch(ctx context.Context, address string, allowHosts []string) (json.RawMessage, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, strings.TrimSpace(address), nil)
	if err != nil || !isWeb(request.URL) {
		return nil, fmt.Errorf("%q is not a web address; give a whole URL that starts with https:// or http://", text.Clip(address, 200))
	}
	request.URL.RawQuery = strings.ReplaceAll(request.URL.RawQuery, " ", "%20")
	request.Header.Set("User-Agent", "Plait")
	request.Header.Set("Accept", "text/html, application/json, text/*;q=0.9, */*;q=0.5")
	response, err := newClient(allowHosts).Do(request)
	if err != nil {
		return nil, connectionError(request.URL, err)
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return nil, statusError(response)
	}
	if response.ContentLength > plait.MaxResultBytes {
		return nil, ErrTooLarge
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, plait.MaxResultBytes+1))
	if err != nil {
		return nil, connectionError(request.URL, err)
	} else if len(body) > plait.MaxResultBytes {
		return nil, ErrTooLarge
	}
	return convert(body, response.Header.Get("Content-Type"), response.Request.URL)
}

func isWeb(u *url.URL) bool {
	return (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}

// newClient uses no proxy, which would hide the address from the guard, and
// keeps no connection, which another agent's allow list might have opened.
func newClient(allowed allowList) *http.Client {
	return &http.Client{
		Transport: &http.Transport{
			DialContext:            allowed.dial,
			DisableKeepAlives:      true,
			ForceAttemptHTTP2:      true,
			TLSHandshakeTimeout:    15 * time.Second,
			MaxResponseHeaderBytes: 1 << 20,
		},
		CheckRedirect: func(next *http.Request, earlier []*http.Request) error {
			next.Header.Del("Referer")
			if !isWeb(next.URL) {
				return fmt.Errorf("%w: it is not an http or https URL", errRedirect)
			} else if len(earlier) > maxRedirects {
				return fmt.Errorf("%w: more than %d in a row", errRedirect, maxRedirects)
			}
			return nil
		},
	}
}

func connectionError(asked *url.URL, err error) error {
	where := show(asked)
	if urlErr, ok := errors.AsType[*url.Error](err); ok {
		if last, parseErr := asked.Parse(urlErr.URL); parseErr == nil {
			where = show(last)
		}
		err = urlErr.Err
	}
	dnsErr, _ := errors.AsType[*net.DNSError](err)
	_, untrusted := errors.AsType[*tls.CertificateVerificationError](err)
	netErr, _ := errors.AsType[net.Error](err)
	wrapped := fmt.Errorf("cannot fetch %s: %w", where, err)
	switch {
	case errors.Is(err, errPrivate):
		return fmt.Errorf("refused to fetch %s: it leads to a loopback, private or other non-public address; "+
			"to permit that, add the host to fetch's allow_hosts in the agent file", where)
	case dnsErr != nil && dnsErr.IsNotFound:
		return fmt.Errorf("cannot fetch %s: no such host; check the URL", where)
	case untrusted || errors.Is(err, errRedirect) || errors.Is(err, http.ErrSchemeMismatch) || errors.Is(err, context.Canceled):
		return wrapped
	case netErr != nil && netErr.Timeout():
		return &plait.TransportError{Reason: plait.ReasonTimeout, Err: wrapped}
	}
	return &plait.TransportError{Reason: plait.ReasonTransient, Err: wrapped}
}

func statusError(response *http.Response) error {
	code := response.StatusCode
	message := strings.TrimSpace(fmt.Sprintf("%s answered %d %s", show(response.Request.URL), code, http.StatusText(code)))
	if said := excerpt(response); said != "" {
		message += ": " + said
	}
	reason := plait.ReasonTransient
	switch {
	case code == http.StatusTooManyRequests:
		reason = plait.ReasonRateLimit
	case code == http.StatusRequestTimeout:
		reason = plait.ReasonTimeout
	case code < http.StatusInternalServerError:
		return errors.New(message)
	}
	wait := failure.RetryAfter(response.Header, time.Now())
	return &plait.TransportError{Reason: reason, StatusCode: code, RetryAfter: wait, Err: errors.New(message)}
}

// excerpt is the start of an error page, which often says what was wrong.
func excerpt(response *http.Response) string {
	body, _ := io.ReadAll(io.LimitReader(response.Body, 16<<10))
	page, _, _ := readable(body, response.Header.Get("Content-Type"), response.Request.URL)
	return text.Line(page, 300)
}

func show(u *url.URL) string { return text.Line(u.Redacted(), 200) }
