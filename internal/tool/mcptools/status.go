package mcptools

import (
	"errors"
	"fmt"
	"io"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/sys/failure"
)

const (
	maxErrorBodyBytes = 64 << 10
	// statusCutByProxy is nginx's and Google's status for a request that was cancelled under way.
	statusCutByProxy = 499
)

// statusError classifies a response that is not a success, and closes it.
func (e *endpoint) statusError(response *http.Response, out *outgoing, inSession bool) error {
	defer response.Body.Close()
	body, _ := io.ReadAll(io.LimitReader(response.Body, maxErrorBodyBytes))
	status := response.StatusCode
	var refusal *rpcError
	message := parseMessage(&frame{data: body})
	if message != nil {
		refusal = message.Error
	}
	answered := refusal != nil && out.id != 0 && message.replyID() == out.id

	summary := strings.TrimSpace(fmt.Sprintf("HTTP %d %s", status, http.StatusText(status)))
	if refusal != nil {
		summary += ": " + refusal.Error()
	}
	failed := &plait.TransportError{Reason: plait.ReasonPermanent, StatusCode: status, Err: errors.New(summary)}
	switch {
	case !out.exchange.opening && rejectsSession(status, string(body), refusal, answered, inSession):
		failed.Reason, failed.NotSent = plait.ReasonTransient, true
		failed.Err = fmt.Errorf("%w (%s)", errSessionLost, summary)
	case status == http.StatusUnauthorized, status == http.StatusForbidden:
		failed.NotSent = status == http.StatusUnauthorized
		failed.Err = e.denied(response, summary)
	case status == http.StatusTooManyRequests:
		failed.Reason, failed.NotSent = plait.ReasonRateLimit, true
		failed.RetryAfter = failure.RetryAfter(response.Header, time.Now())
	case status == http.StatusRequestTimeout:
		failed.Reason = plait.ReasonTimeout
	case status >= http.StatusInternalServerError, status == http.StatusConflict, status == statusCutByProxy:
		failed.Reason, failed.RetryAfter = plait.ReasonTransient, failure.RetryAfter(response.Header, time.Now())
	case status < http.StatusBadRequest:
		failed.Reason, failed.Err = plait.ReasonTransient, stale(summary+"; the next call looks for it anew")
	case answered:
		return refusal
	case status == http.StatusNotFound, status == http.StatusMethodNotAllowed, status == http.StatusGone:
		failed.Err = stale(summary + "; check its url, which often ends in /mcp or /sse")
	}
	return failed
}

// rejectsSession reports whether the server turned a request away unread for
// its session. A false yes would repeat a write, so a tool's own complaint about
// some other session must not count.
func rejectsSession(status int, body string, refusal *rpcError, answered, inSession bool) bool {
	if status != http.StatusNotFound && status != http.StatusBadRequest {
		return false
	}
	if refusal != nil {
		body = refusal.Message
	}
	words := strings.ToLower(body)
	switch {
	case answered:
		transportCode := refusal.Code == -32000 || refusal.Code == -32001 || refusal.Code == jsonrpc.CodeInvalidRequest
		return inSession && transportCode &&
			(status == http.StatusNotFound && strings.Contains(words, "session") || strings.Contains(words, "no valid session id"))
	case status == http.StatusNotFound:
		return inSession
	}
	return (inSession || refusal != nil) && (strings.Contains(words, "session") || strings.Contains(words, "not initialized"))
}

// refused reports whether the server understood enough to say no to this
// request, so that asking another way may work.
func refused(err error) bool {
	failed, ok := errors.AsType[*plait.TransportError](err)
	if !ok {
		return err != nil
	}
	status := failed.StatusCode
	return status == http.StatusBadRequest || status == http.StatusNotFound || status == http.StatusMethodNotAllowed
}
