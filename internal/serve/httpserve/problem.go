package httpserve

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/serve/access"
	"github.com/plait-run/plait/starter"
)

// problem is an error as a caller sees it. OpenAI's clients can read it too.
type problem struct {
	status  int
	Code    plait.Code `json:"code"`
	Message string     `json:"message"`
}

type errorBody struct {
	Error *problem `json:"error"`
}

func (p *problem) Error() string { return p.Message }

func problemf(status int, code plait.Code, format string, args ...any) *problem {
	return &problem{status, code, fmt.Sprintf(format, args...)}
}

func invalid(format string, args ...any) error {
	return problemf(http.StatusBadRequest, plait.CodeInvalidRequest, format, args...)
}

// explain words an error for the caller. Temporal's own words can name its
// hosts and the workers' files, so they go only to the log.
func (s *server) explain(r *http.Request, err error) *problem {
	if known, ok := errors.AsType[*problem](err); ok {
		return known
	}
	switch {
	case errors.Is(err, access.ErrForbidden):
		return problemf(http.StatusForbidden, "forbidden", "%v", err)
	case errors.Is(err, starter.ErrNotFound):
		return problemf(http.StatusNotFound, "not_found", "%v", starter.ErrNotFound)
	case errors.Is(err, starter.ErrRefused):
		return problemf(http.StatusConflict, "refused", "%v", err)
	case errors.Is(err, starter.ErrBadFilter), errors.Is(err, starter.ErrBadCursor):
		return problemf(http.StatusBadRequest, plait.CodeInvalidRequest, "%v", err)
	case errors.Is(err, starter.ErrNoWorker):
		return problemf(http.StatusServiceUnavailable, "no_worker", "no worker answered; start one, and ask again")
	case context.Cause(r.Context()) != nil: // unless it is stopping, nobody reads this
		return problemf(http.StatusServiceUnavailable, "unavailable", "the server is stopping, and its runs go on")
	}
	s.Logf("%s %s: %s", r.Method, text.Line(r.URL.EscapedPath(), 300), text.Line(err.Error(), 1000))
	return problemf(http.StatusServiceUnavailable, "unavailable", "Temporal or a worker's store failed or did not answer; the server's log says why")
}

func (s *server) fail(w http.ResponseWriter, r *http.Request, err error) {
	p := s.explain(r, err)
	reply(w, p.status, errorBody{p})
}

func reply(w http.ResponseWriter, status int, body any) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_, _ = w.Write(append(jsonx.Must(body), '\n')) // the client has gone
}

// rejectionStatus is the status of a request that was rejected with a code.
func rejectionStatus(code plait.Code) int {
	switch code {
	case plait.CodeRequestConflict, plait.CodeSessionInUse:
		return http.StatusConflict
	case plait.CodeAgentNotFound, plait.CodeSessionNotFound:
		return http.StatusNotFound
	case plait.CodeEngineBusy:
		return http.StatusTooManyRequests
	case plait.CodeEngineNotReady, plait.CodeStorageFailed, plait.CodeInternalError:
		return http.StatusServiceUnavailable
	default:
		return http.StatusBadRequest
	}
}
