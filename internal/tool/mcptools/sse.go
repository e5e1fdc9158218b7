package mcptools

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
)

// openSSE starts the older HTTP transport: one long GET carries every reply, and
// its first event says where to post requests.
func openSSE(ctx context.Context, w *wire, e *endpoint) (*duplex, error) {
	defer context.AfterFunc(ctx, func() { w.end(errClosed) })()
	opening := &outgoing{exchange: &exchange{opening: true}}
	response, err := e.send(w.life, http.MethodGet, http.Header{"Accept": {eventStream}}, opening, false) //nolint:bodyclose // The receiving goroutine closes it.
	if err != nil {
		return nil, err
	}
	events := newEventReader(response.Body, w.limit)
	if err := readPostAddress(e, events); err != nil {
		_ = response.Body.Close()
		return nil, err
	}
	d := newDuplex(w, func(ctx context.Context, out *outgoing) error {
		request, abort := context.WithCancel(w.life)
		defer context.AfterFunc(ctx, abort)()
		response, err := e.send(request, http.MethodPost, http.Header{"Content-Type": {"application/json"}}, out, true) //nolint:bodyclose // finish closes it.
		finish(response, abort)
		return err
	})
	go func() {
		defer response.Body.Close()
		for {
			if err := events.next(); err != nil {
				w.end(fmt.Errorf("its event stream ended: %w", err))
				return
			}
			d.receive(events.message())
		}
	}()
	return d, nil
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
