package mcptools

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"time"
)

// sse is the older HTTP transport: one long GET carries every reply, and its
// first event says where to post requests.
type sse struct {
	endpoint *endpoint
	inbox    *inbox
	life     context.Context
	end      context.CancelFunc
}

func openSSE(ctx context.Context, e *endpoint, limits limits) (_ *sse, err error) {
	life, end := context.WithCancel(context.Background())
	defer context.AfterFunc(ctx, end)()
	defer func() {
		if err != nil {
			err = blame(ctx, life, err)
			end()
		}
	}()
	response, err := e.open(life, http.MethodGet, http.Header{"Accept": {eventStream}}, nil) //nolint:bodyclose // The receiving goroutine closes it.
	if err != nil {
		return nil, err
	}
	if response.StatusCode != http.StatusOK {
		return nil, statusError(response, &outgoing{method: methodInitialize}, false)
	}
	events := newEventReader(response.Body, limits.message)
	if err := readPostAddress(e, events); err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	t := &sse{endpoint: e, inbox: newInbox(), life: life, end: end}
	go func() {
		defer response.Body.Close()
		t.inbox.end(t.receive(events))
	}()
	return t, nil
}

func readPostAddress(e *endpoint, events *eventReader) error {
	for events.name != "endpoint" {
		if events.next() != nil {
			return transient(errors.New(`it sent no "endpoint" event; check its url, or try type: http`))
		}
	}
	stream := e.target.Load()
	address, err := stream.Parse(strings.TrimSpace(string(events.data.data)))
	if err != nil || !sameOrigin(stream, address) {
		return permanent(errors.New("it asks for requests to be sent to another host; use that host in its url"))
	}
	e.target.Store(address)
	return nil
}

// receive returns why the stream ended.
func (t *sse) receive(events *eventReader) error {
	for {
		if err := events.next(); err != nil {
			if t.life.Err() != nil {
				return errClosed
			}
			return fmt.Errorf("its event stream ended: %w", err)
		}
		if message := events.message(); message != nil {
			t.inbox.deliver(message)
			respond(t, message, "")
		}
	}
}

func (t *sse) exchange(ctx context.Context, out *outgoing) (json.RawMessage, error) {
	return t.inbox.exchange(ctx, out, t.send)
}

func (t *sse) send(ctx context.Context, out *outgoing) error {
	request, abort := context.WithCancel(t.life)
	defer context.AfterFunc(ctx, abort)()
	send := t.endpoint.do
	if out.opens() {
		send = t.endpoint.open
	}
	response, err := send(request, http.MethodPost, http.Header{"Content-Type": contentJSON}, out.body)
	if err == nil && response.StatusCode/100 != 2 {
		err = statusError(response, out, true)
	}
	if err != nil {
		abort()
		return blame(ctx, t.life, err)
	}
	finish(response.Body, abort)
	return nil
}

func (t *sse) broken() bool { return isClosed(t.inbox.ended) }

func (t *sse) close(time.Duration) {
	t.end()
	<-t.inbox.ended
}
