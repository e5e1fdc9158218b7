package httpserve

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"net/http"
	"strconv"
	"time"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/serve/access"
	"github.com/plait-run/plait/starter"
)

const (
	// keepAlive is below proxies' usual idle limits. It also finds the clients that have vanished.
	keepAlive = 15 * time.Second
	// resumeWait is how long a resumed stream holds its status back, in case that is 204 or 400.
	resumeWait = 2 * time.Second
)

func (s *server) events(w http.ResponseWriter, r *http.Request, runs access.Runs) error {
	query, err := parameters(r, "after")
	if err != nil {
		return err
	}
	after, err := strconv.Atoi(cmp.Or(r.Header.Get("Last-Event-ID"), query.Get("after"), "0"))
	if err != nil || after < 0 {
		return invalid("Last-Event-ID must be the id of one of this run's events")
	}
	id := r.PathValue("id")
	finding, cancel := context.WithTimeout(r.Context(), temporalWait)
	reader, err := runs.Reader(finding, id)
	if cancel(); err != nil {
		return err
	}
	out := &stream{w: w}
	if after == 0 {
		out.open()
	}
	err = out.relay(r.Context(), func(ctx context.Context) iter.Seq2[starter.Event, error] { return reader.Events(ctx, id, after) }, func(event starter.Event) {
		if event.Result != nil {
			event.Result = new(runs.Veil(*event.Result))
		}
		out.printf("id: %d\nevent: %s\ndata: %s\n\n", event.ID, event.Type, jsonx.Must(event.Data()))
	})
	switch {
	case !out.opened && err == nil: // 204 is what stops an EventSource from reconnecting
		w.WriteHeader(http.StatusNoContent)
	case !out.opened && r.Context().Err() == nil:
		return err
	case err != nil: // not a status, after which an EventSource would give up
		out.printf("event: error\ndata: %s\n\n", jsonx.Must(errorBody{s.explain(r, err)}))
	}
	return nil
}

// stream writes server-sent events. Its status goes out with the first.
type stream struct {
	w      http.ResponseWriter
	opened bool
	// lost is the first write's error.
	lost error
}

func (s *stream) open() { s.printf(": open\n\n") }

func (s *stream) printf(format string, args ...any) {
	if !s.opened {
		s.opened = true
		s.w.Header().Set("Content-Type", "text/event-stream")
		s.w.Header().Set("X-Accel-Buffering", "no")
	}
	if s.lost == nil {
		_, err := fmt.Fprintf(s.w, format, args...)
		s.lost = cmp.Or(err, http.NewResponseController(s.w).Flush())
	}
}

// relay passes events to send, with a comment in each silence, until they end or the client has gone.
func (s *stream) relay(ctx context.Context, follow func(context.Context) iter.Seq2[starter.Event, error], send func(starter.Event)) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	events := make(chan starter.Event)
	var failure error
	go func() {
		defer close(events)
		for event, err := range follow(ctx) {
			if failure = err; err != nil {
				return
			}
			select {
			case events <- event:
			case <-ctx.Done():
				failure = ctx.Err()
				return
			}
		}
	}()
	for s.lost == nil {
		silence := keepAlive
		if !s.opened {
			silence = resumeWait
		}
		select {
		case event, more := <-events:
			if !more {
				return failure
			}
			send(event)
		case <-time.After(silence):
			s.printf(": waiting\n\n")
		}
	}
	return nil
}
