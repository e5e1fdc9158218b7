package httpserve

import (
	"bytes"
	"errors"
	"io"
	"net/http"
	"net/netip"
	"net/url"
	"os"
	"slices"
	"strings"
	"time"
	"unicode/utf8"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

// guarded bounds how slow a client may be. Without tokens it also keeps out other sites' pages.
func (s *server) guarded(next http.Handler) http.Handler {
	return http.HandlerFunc(func(plain http.ResponseWriter, r *http.Request) {
		w := paced{plain, http.NewResponseController(plain)}
		defer w.allow()
		w.Header().Set("X-Content-Type-Options", "nosniff")
		if r.ContentLength != 0 {
			_ = w.control.SetReadDeadline(time.Now().Add(clientWait)) // only a recorder has no deadlines
			// Until the body is in. Otherwise net/http holds a refusal back while it waits for the rest.
			w.Header().Set("Connection", "close")
		}
		if s.Gate.Tokens == nil {
			if err := checkLocal(r); err != nil {
				s.fail(w, r, err)
				return
			}
		}
		next.ServeHTTP(w, r)
	})
}

// checkLocal refuses a page of another origin, and one whose own name was made to resolve to loopback.
func checkLocal(r *http.Request) error {
	name := (&url.URL{Host: r.Host}).Hostname()
	if address, _ := netip.ParseAddr(name); !address.IsLoopback() && !strings.EqualFold(name, "localhost") {
		return problemf(http.StatusForbidden, "forbidden", "without --tokens, the server answers only as localhost or 127.0.0.1")
	}
	origin, site := r.Header.Get("Origin"), r.Header.Get("Sec-Fetch-Site")
	link := r.Method == http.MethodGet && r.Header.Get("Sec-Fetch-Dest") == "document"
	foreign := origin != "" && origin != "http://"+r.Host
	// The browser's word comes first, as a page with no referrer sends its own forms with the origin null.
	if site != "same-origin" && (foreign || site != "" && site != "none" && !link) {
		return problemf(http.StatusForbidden, "forbidden", "without --tokens, the server refuses pages of other origins; call it from your application's server")
	}
	return nil
}

// paced gives each write a deadline, so that a client which stops reading is dropped.
type paced struct {
	http.ResponseWriter
	control *http.ResponseController
}

func (p paced) allow() { _ = p.control.SetWriteDeadline(time.Now().Add(clientWait)) }

// Write goes in pieces, as a large result on a slow link needs more than one deadline.
func (p paced) Write(data []byte) (written int, err error) {
	for piece := range slices.Chunk(data, 64<<10) {
		p.allow()
		n, err := p.ResponseWriter.Write(piece)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

func (p paced) FlushError() error {
	p.allow()
	return p.control.Flush()
}

func (p paced) Flush() { _ = p.FlushError() }

func (p paced) Unwrap() http.ResponseWriter { return p.ResponseWriter }

// maxBodyBytes has room for a request's 1 MiB of text, in \u escapes.
const maxBodyBytes = 4 << 20

// receive reads the whole body into memory, and lifts the deadline, which would end a long answer.
func receive(w http.ResponseWriter, r *http.Request) (err error) {
	var body []byte
	if r.ContentLength <= maxBodyBytes {
		body, err = io.ReadAll(io.LimitReader(r.Body, maxBodyBytes+1))
	}
	switch {
	case r.ContentLength > maxBodyBytes || len(body) > maxBodyBytes:
		err = problemf(http.StatusRequestEntityTooLarge, plait.CodeRequestTooLarge, "the body is over 4 MiB; put large data where a tool can read it")
	case errors.Is(err, os.ErrDeadlineExceeded):
		err = problemf(http.StatusRequestTimeout, "request_timeout", "the body did not arrive within %s", clientWait)
	case err != nil:
		err = invalid("the body was cut short")
	default:
		_ = http.NewResponseController(w).SetReadDeadline(time.Time{})
		w.Header().Del("Connection")
		r.Body = io.NopCloser(bytes.NewReader(body))
	}
	return err
}

// object returns a body that is one JSON object. An empty one is {}.
func object(r *http.Request) ([]byte, error) {
	body, _ := io.ReadAll(r.Body) // it is in memory
	switch body = bytes.TrimSpace(bytes.TrimPrefix(body, []byte("\ufeff"))); {
	case len(body) == 0:
		return []byte("{}"), nil
	case !utf8.Valid(body): // the decoder would replace the bytes in silence
		return nil, invalid("the body is not UTF-8; send JSON in that encoding, uncompressed")
	case body[0] != '{':
		return nil, invalid("the body must be one JSON object")
	case jsonx.Depth(body) > plait.MaxDepth:
		return nil, invalid("the body nests deeper than %d levels", plait.MaxDepth)
	}
	return body, nil
}

// decode reads a body strictly.
func decode(r *http.Request, target any) error {
	body, err := object(r)
	if err != nil {
		return err
	}
	return malformed(jsonx.Strict(body, target))
}

func malformed(err error) error {
	if err == nil {
		return nil
	}
	return invalid("the body is malformed: %.200s", strings.TrimPrefix(err.Error(), "json: "))
}
