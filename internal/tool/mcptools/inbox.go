package mcptools

import (
	"context"
	"encoding/json"
	"sync"
)

// inbox hands the replies on a shared stream to the requests that wait for them.
type inbox struct {
	mu      sync.Mutex
	waiting map[int64]chan *incoming
	// ended closes when the stream has, and then cause says why.
	ended chan struct{}
	cause error
}

func newInbox() *inbox {
	return &inbox{waiting: map[int64]chan *incoming{}, ended: make(chan struct{})}
}

// exchange sends a message with send and waits for the reply, if one is due.
func (b *inbox) exchange(ctx context.Context, out *outgoing, send func(context.Context, *outgoing) error) (json.RawMessage, error) {
	if isClosed(b.ended) {
		return nil, notSent(transient(b.cause))
	}
	if out.id == 0 {
		return nil, send(ctx, out)
	}
	reply := make(chan *incoming, 1)
	b.mu.Lock()
	b.waiting[out.id] = reply
	b.mu.Unlock()
	defer b.take(out.id)

	if err := send(ctx, out); err != nil && len(reply) == 0 {
		return nil, err
	}
	select {
	case message := <-reply:
		return message.outcome()
	case <-b.ended:
	case <-ctx.Done():
	}
	// A reply that made it in time beats an unknown outcome.
	switch {
	case len(reply) > 0:
		return (<-reply).outcome()
	case ctx.Err() != nil:
		return nil, interrupted(ctx)
	}
	return nil, transient(b.cause)
}

// deliver drops a reply whose request has given up.
func (b *inbox) deliver(message *incoming) {
	if reply := b.take(message.replyID()); reply != nil {
		reply <- message
	}
}

func (b *inbox) take(id int64) chan *incoming {
	b.mu.Lock()
	defer b.mu.Unlock()
	reply := b.waiting[id]
	delete(b.waiting, id)
	return reply
}

// end is called once, by the stream's reader.
func (b *inbox) end(cause error) {
	b.cause = cause
	close(b.ended)
}

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}
