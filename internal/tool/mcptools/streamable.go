package mcptools

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"net/http"
	"strings"
	"sync/atomic"
	"time"
)

const (
	sessionHeader = "Mcp-Session-Id"
	versionHeader = "Mcp-Protocol-Version"
	eventStream   = "text/event-stream"

	// maxIdleResumes bounds how often a stream is resumed without a new event.
	maxIdleResumes = 5
	minResumeDelay = 100 * time.Millisecond
)

var (
	contentJSON = []string{"application/json"}
	acceptBoth  = []string{"application/json, " + eventStream}
)

// streamable is the streamable HTTP transport. Each request has its own
// response, so one's failure is nothing to the others.
type streamable struct {
	endpoint *endpoint
	limit    int
	// sessionID is set by the reply to initialize, if at all.
	sessionID atomic.Pointer[string]
	life      context.Context
	end       context.CancelFunc
}

func newStreamable(e *endpoint, limits limits) *streamable {
	life, end := context.WithCancel(context.Background())
	return &streamable{endpoint: e, limit: limits.message, life: life, end: end}
}

func (t *streamable) exchange(ctx context.Context, out *outgoing) (json.RawMessage, error) {
	// The request outlives ctx once it has its reply, so that finish can drain it.
	request, abort := context.WithCancel(t.life)
	defer context.AfterFunc(ctx, abort)()
	response, err := t.post(request, out)
	if err != nil {
		abort()
		return nil, blame(ctx, t.life, err)
	}
	if out.id == 0 {
		finish(response.Body, abort)
		return nil, nil
	}
	var reply *incoming
	if hasType(response, eventStream) {
		reply, err = t.readStream(request, abort, response.Body, out)
	} else {
		reply, err = t.readBody(response, out)
		abort()
	}
	if err != nil {
		return nil, blame(ctx, t.life, err)
	}
	return reply.outcome()
}

func (t *streamable) post(ctx context.Context, out *outgoing) (*http.Response, error) {
	header := t.header(out.version)
	header["Content-Type"], header["Accept"] = contentJSON, acceptBoth
	maps.Copy(header, out.header)
	send := t.endpoint.do
	if out.opens() {
		send = t.endpoint.open
	}
	response, err := send(ctx, http.MethodPost, header, out.body)
	if err != nil {
		return nil, err
	}
	if response.StatusCode/100 != 2 {
		return nil, statusError(response, out, t.sessionID.Load() != nil)
	}
	if out.method == methodInitialize {
		if id := response.Header.Get(sessionHeader); id != "" {
			t.sessionID.Store(&id)
		}
	}
	return response, nil
}

func (t *streamable) header(version string) http.Header {
	header := http.Header{}
	if id := t.sessionID.Load(); id != nil {
		header[sessionHeader] = []string{*id}
	}
	if version != "" {
		header[versionHeader] = []string{version}
	}
	return header
}

func hasType(response *http.Response, mediaType string) bool {
	found, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(found), mediaType)
}

func (t *streamable) readBody(response *http.Response, out *outgoing) (*incoming, error) {
	defer response.Body.Close()
	if response.ContentLength > int64(t.limit) {
		return nil, ErrTooLarge
	}
	body := bytes.NewBuffer(make([]byte, 0, max(response.ContentLength, 0)+bytes.MinRead))
	if _, err := body.ReadFrom(io.LimitReader(response.Body, int64(t.limit)+1)); err != nil {
		return nil, brokenConnection(err)
	}
	if body.Len() > t.limit {
		return nil, ErrTooLarge
	}
	message := parseMessage(&frame{data: body.Bytes()})
	switch {
	case message.replyID() == out.id:
		return message, nil
	case hasType(response, "text/html"):
		return nil, permanent(stale("it sent a web page; check its url, which often ends in /mcp or /sse"))
	}
	return nil, strayReply(message)
}

// strayReply is the failure of a request that got something other than its reply.
func strayReply(message *incoming) error {
	if message != nil && message.Error != nil && message.fault == nil {
		return transient(stale("it sent an error in place of a reply: " + message.Error.Error()))
	}
	return transient(stale("what it sent is not an MCP reply; check its url"))
}

// readStream waits for the reply among events. A server may close the stream
// early and have it resumed, which does not send the request again.
func (t *streamable) readStream(ctx context.Context, abort context.CancelFunc, body io.ReadCloser, out *outgoing) (*incoming, error) {
	events := newEventReader(body, t.limit)
	for idle := 0; ; idle++ {
		seen := events.lastID
		reply, err := t.awaitReply(events, out)
		if err == nil {
			finish(body, abort)
			return reply, nil
		}
		_ = body.Close()
		if events.lastID != seen {
			idle = 0
		}
		if events.lastID != "" && idle < maxIdleResumes && !errors.Is(err, errStale) {
			if body = t.resume(ctx, events, out); body != nil {
				events.reader.Reset(body)
				continue
			}
		}
		abort()
		return nil, err
	}
}

func (t *streamable) awaitReply(events *eventReader, out *outgoing) (*incoming, error) {
	for {
		if err := events.next(); err != nil {
			return nil, brokenConnection(err)
		}
		switch message := events.message(); {
		case message == nil:
		case message.replyID() == out.id:
			return message, nil
		case message.Error != nil && message.replyID() == 0:
			return nil, strayReply(message)
		default:
			respond(t, message, out.version)
		}
	}
}

// resume returns nil when it cannot. Its own failure says nothing of whether
// the call ran, so it must not be reported as the call's.
func (t *streamable) resume(ctx context.Context, events *eventReader, out *outgoing) io.ReadCloser {
	select {
	case <-time.After(max(events.retry, minResumeDelay)):
	case <-ctx.Done():
		return nil
	}
	header := t.header(out.version)
	header.Set("Accept", eventStream)
	header.Set("Last-Event-ID", events.lastID)
	response, err := t.endpoint.do(ctx, http.MethodGet, header, nil)
	if err != nil {
		return nil
	}
	if response.StatusCode != http.StatusOK || !hasType(response, eventStream) {
		_ = response.Body.Close()
		return nil
	}
	return response.Body
}

func (t *streamable) broken() bool { return t.life.Err() != nil }

func (t *streamable) close(grace time.Duration) {
	closed := t.broken()
	t.end()
	if closed || t.sessionID.Load() == nil {
		return
	}
	ctx, cancel := context.WithTimeout(context.Background(), grace)
	defer cancel()
	if response, err := t.endpoint.do(ctx, http.MethodDelete, t.header(""), nil); err == nil {
		_ = response.Body.Close()
	}
}
