package mcptools

import (
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"math"
	"net/http"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

const (
	sessionHeader = "Mcp-Session-Id"
	eventStream   = "text/event-stream"

	// maxIdleResumes bounds how often a stream is resumed without a new event.
	maxIdleResumes = 5
	minResumeDelay = 100 * time.Millisecond
)

// streamable is the [http.RoundTripper] under the SDK's streamable HTTP client.
// Whatever the server does, the SDK gets a well-formed event stream of what the
// wire lets through, so one request's failure is nothing to the others.
type streamable struct {
	*wire
	endpoint *endpoint
	grace    time.Duration
}

func newStreamable(w *wire, e *endpoint, grace time.Duration) *mcp.StreamableClientTransport {
	address := *e.home
	address.User = nil // The endpoint decides who gets credentials.
	return &mcp.StreamableClientTransport{
		Endpoint: address.String(), HTTPClient: &http.Client{Transport: &streamable{w, e, grace}}, DisableStandaloneSSE: true,
		// Running out of these would fail every call, so the bounds are kept here.
		MaxRetries: math.MaxInt, MaxEventSize: -1,
	}
}

func (t *streamable) RoundTrip(request *http.Request) (*http.Response, error) {
	if request.Method == http.MethodDelete {
		ctx, cancel := context.WithTimeout(request.Context(), t.grace)
		defer cancel()
		return t.endpoint.do(ctx, request.Method, request.Header, &outgoing{exchange: new(exchange)})
	}
	// The request outlives its context once it has its reply, so that finish can drain it.
	ctx, abort := context.WithCancel(t.life)
	detach := context.AfterFunc(request.Context(), abort)
	out, response, err := t.forward(ctx, request)
	done := func() { detach(); finish(response, abort) }
	if out.id == 0 {
		done()
		if err != nil {
			return nil, err
		}
		return &http.Response{StatusCode: http.StatusAccepted, Body: http.NoBody}, nil
	}
	header := http.Header{"Content-Type": {eventStream}}
	if err == nil && out.exchange.opening {
		header[sessionHeader] = response.Header[sessionHeader]
	}
	body, toSDK := io.Pipe()
	go func() {
		defer toSDK.Close()
		var reply *incoming
		switch {
		case err != nil:
			reply = out.failed(err)
		case hasType(response, eventStream):
			reply = t.readStream(response.Body, out, toSDK)
		default:
			reply = t.readBody(response, out)
		}
		done()
		t.relay(toSDK, reply)
	}()
	return &http.Response{StatusCode: http.StatusOK, Header: header, Body: body}, nil
}

// forward sends a POST, or the GET that resumes its stream.
func (t *streamable) forward(ctx context.Context, request *http.Request) (*outgoing, *http.Response, error) {
	if request.Method == http.MethodGet {
		x := exchangeOf(request.Context())
		out := &outgoing{id: x.id.Load(), exchange: x}
		response, err := t.endpoint.do(ctx, request.Method, request.Header, out)
		if err != nil || response.StatusCode != http.StatusOK || !hasType(response, eventStream) {
			// How the GET failed says nothing of whether the call ran.
			return out, response, brokenConnection(errors.New("its stream could not be resumed"))
		}
		return out, response, nil
	}
	defer request.Body.Close()
	body, _ := io.ReadAll(request.Body) // The SDK has just encoded it, in memory.
	out := t.expect(request.Context(), body)
	header := request.Header.Clone()
	maps.Copy(header, out.exchange.header)
	response, err := t.endpoint.send(ctx, request.Method, header, out, header.Get(sessionHeader) != "")
	return out, response, err
}

func (t *streamable) relay(toSDK io.Writer, message *incoming) {
	if sifted := t.sift(message); sifted != nil {
		data, _ := jsonrpc.EncodeMessage(sifted)
		_, _ = fmt.Fprintf(toSDK, "data: %s\n\n", data) // It fails only once the SDK has lost interest.
	}
}

func hasType(response *http.Response, mediaType string) bool {
	found, _, _ := strings.Cut(response.Header.Get("Content-Type"), ";")
	return strings.EqualFold(strings.TrimSpace(found), mediaType)
}

func (t *streamable) readBody(response *http.Response, out *outgoing) *incoming {
	if response.ContentLength > int64(t.limit) {
		return out.failed(ErrTooLarge)
	}
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(t.limit)+1))
	if err != nil {
		return out.failed(brokenConnection(err))
	}
	if len(body) > t.limit {
		return out.failed(ErrTooLarge)
	}
	message := parseMessage(&frame{data: body})
	switch {
	case message.replyID() == out.id:
		return message
	case hasType(response, "text/html") && out.exchange.opening: // later, a proxy may have put it in place of a reply
		return out.failed(permanent(stale("it sent a web page; check its url, which often ends in /mcp or /sse")))
	}
	return out.failed(strayReply(message))
}

// strayReply is the failure of a request that got something other than its reply.
func strayReply(message *incoming) error {
	if message != nil && message.Error != nil && message.fault == nil {
		return transient(stale("it sent an error in place of a reply: " + message.Error.Error()))
	}
	return transient(stale("what it sent is not an MCP reply; check its url"))
}

// readStream waits for the reply among events. When a server closes the stream
// early, it returns nil and tells the SDK where to resume, which does not send
// the request again.
func (t *streamable) readStream(body io.Reader, out *outgoing, toSDK io.Writer) *incoming {
	x := out.exchange
	if out.body != nil {
		x.events = newEventReader(body, t.limit)
	}
	events, from := x.events, x.events.lastID
	events.reader.Reset(body)
	err := events.next()
	for ; err == nil; err = events.next() {
		switch message := events.message(); {
		case message == nil:
		case message.replyID() == out.id:
			return message
		case message.Error != nil && message.replyID() == 0:
			return out.failed(strayReply(message))
		case message.Method != "":
			t.relay(toSDK, message)
		}
	}
	if x.idleResumes++; events.lastID != from {
		x.idleResumes = 0
	}
	if events.lastID == "" || x.idleResumes >= maxIdleResumes {
		return out.failed(brokenConnection(err))
	}
	_, _ = fmt.Fprintf(toSDK, "id: %s\nretry: %d\n\n", events.lastID, max(events.retry, minResumeDelay).Milliseconds())
	return nil
}
