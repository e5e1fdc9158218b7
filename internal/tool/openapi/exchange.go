package openapi

import (
	"cmp"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"mime"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"golang.org/x/text/encoding/htmlindex"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/sys/failure"
	"github.com/plait-run/plait/internal/tool"
)

const (
	maxRedirects = 5
	// maxErrorBodyBytes is more than the Task activity keeps of a message.
	maxErrorBodyBytes = 64 << 10
	// statusCutByProxy is nginx's and Google's status for a request that was cancelled under way.
	statusCutByProxy = 499
)

// exchange is one request and its reply.
type exchange struct {
	api string
	// changes means that the call is not a read, whatever its method.
	changes, wantsJSON bool
}

func (e exchange) run(transport *http.Transport, request *http.Request) (json.RawMessage, error) {
	send := (&http.Client{Transport: transport, CheckRedirect: stayHome}).Do
	if e.changes {
		// A write has a connection of its own. On a pooled one that dies, net/http sends a request
		// with an Idempotency-Key again, and nobody could tell whether the first had arrived.
		u, own := request.URL, transport.Clone()
		own.Proxy = func(*http.Request) (*url.URL, error) { return transport.Proxy(request) } // it would be asked without the port
		conn, err := own.NewClientConn(request.Context(), u.Scheme, net.JoinHostPort(u.Hostname(), u.Port()))
		if err != nil {
			return nil, &plait.TransportError{NotSent: true, Err: e.errorf("cannot connect to %s: %w", u.Host, err)}
		}
		defer conn.Close()
		send = conn.RoundTrip
	}
	if err := tool.MaySend(request.Context()); err != nil {
		return nil, err
	}
	response, err := send(request)
	if err != nil {
		if withURL, ok := errors.AsType[*url.Error](err); ok { // its query may hold a key
			err = withURL.Err
		}
		return nil, &plait.TransportError{Err: e.errorf("no reply from %s: %w", request.URL.Host, err)}
	}
	defer response.Body.Close()
	if response.StatusCode/100 != 2 {
		return nil, e.refusal(response)
	}
	return e.result(response)
}

// stayHome follows a read's redirects as long as they keep its method and its origin, which alone may see its headers.
func stayHome(next *http.Request, via []*http.Request) error {
	first := via[0]
	if len(via) > maxRedirects || next.Method != first.Method || next.URL.Scheme != first.URL.Scheme || !strings.EqualFold(next.URL.Host, first.URL.Host) {
		return http.ErrUseLastResponse
	}
	return nil
}

func (e exchange) errorf(format string, args ...any) error {
	return fmt.Errorf("API %s: %w", e.api, fmt.Errorf(format, args...))
}

// refusal classifies a reply that is not a success.
func (e exchange) refusal(response *http.Response) error {
	status := response.StatusCode
	message := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
	data, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBodyBytes)) // the status is the answer
	body, _ := readable(data, response.Header)
	if to, err := response.Location(); err == nil && status/100 == 3 {
		message += fmt.Sprintf(", to %s://%s%s, which was not followed; check base_url", to.Scheme, to.Host, to.EscapedPath())
	} else {
		message += quote(body)
	}
	failed := &plait.TransportError{StatusCode: status, RetryAfter: failure.RetryAfter(response.Header, time.Now()), Err: e.errorf("%s", message)}
	switch {
	case status == http.StatusTooManyRequests:
		failed.Reason, failed.NotSent = plait.ReasonRateLimit, true
	case status >= http.StatusInternalServerError, status == statusCutByProxy:
	case e.changes && status/100 == 3 && status != http.StatusMovedPermanently && status != http.StatusPermanentRedirect:
		// A server may answer so after it has acted, or in place of acting.
	default:
		return failed.Err
	}
	return failed
}

// result reads a success: JSON as itself, other text as a string, and nothing as null.
func (e exchange) result(response *http.Response) (json.RawMessage, error) {
	data, err := io.ReadAll(io.LimitReader(response.Body, plait.MaxResultBytes+1))
	switch {
	case len(data) > plait.MaxResultBytes:
		return nil, tool.TooLarge()
	case err != nil && e.changes:
		return nil, e.errorf("%w, as the reply was cut short: %w", tool.ErrUnreadable, err)
	case err != nil:
		return nil, &plait.TransportError{Err: e.errorf("the reply was cut short: %w", err)}
	}
	media := bareMedia(response.Header.Get("Content-Type"))
	body, isText := readable(data, response.Header)
	switch {
	case len(data) == 0 && e.changes && response.Header.Get("Location") != "": // all that some APIs say of what they made
		return jsonx.Marshal(map[string]string{"location": response.Header.Get("Location")})
	case len(data) == 0 || isText && strings.TrimSpace(body) == "" && isJSON(media):
		return json.RawMessage("null"), nil
	case isText && (isJSON(media) || e.wantsJSON) && json.Valid([]byte(body)):
		return json.RawMessage(body), nil
	case isJSON(media):
		return nil, e.errorf("%w, as it is not the JSON that it claims to be%s", tool.ErrUnreadable, quote(body))
	case e.wantsJSON && media == "text/html" && strings.HasPrefix(strings.TrimSpace(body), "<"):
		// A login page or a site's fallback, whose status says nothing of the call.
		err = e.errorf("it answered with a web page in place of JSON; check base_url and headers")
		if e.changes {
			err = &plait.TransportError{StatusCode: response.StatusCode, Err: err}
		}
		return nil, err
	case !isText:
		body = fmt.Sprintf("[%s, %d bytes]", cmp.Or(media, "binary"), len(data))
	}
	return jsonx.Marshal(body)
}

// quote adds a body to a message. The Task activity cuts it, after it has redacted the secrets that a cut could break.
func quote(body string) string {
	if body = strings.TrimSpace(body); body == "" || strings.Contains(body, "\x00") {
		return ""
	}
	return ": " + strings.ToValidUTF8(body, "\uFFFD")
}

// readable decodes a body by its charset, and reports whether it is text.
func readable(data []byte, header http.Header) (string, bool) {
	_, parameters, _ := mime.ParseMediaType(header.Get("Content-Type"))
	if charset, err := htmlindex.Get(parameters["charset"]); err == nil {
		data, _ = charset.NewDecoder().Bytes(data) // it replaces what it cannot read
	}
	body := text.Decode(data)
	_, err := text.Check(body)
	return body, err == nil
}
