package mcptools

import (
	"context"
	"encoding/json"
	"net/http"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// exchange is what really became of one request. It rides in the request's
// context, through the SDK, to the transport.
type exchange struct {
	// header and emptyCursor are parts of the request that the SDK cannot write.
	header      http.Header
	emptyCursor bool
	// opening marks the handshake, whose results the SDK must read.
	opening bool
	// maySend, if set, is asked again after a wait for a token.
	maySend func() error

	id atomic.Int64
	// sent is set before a byte of the request can have left.
	sent  atomic.Bool
	reply atomic.Pointer[incoming]

	// events and idleResumes carry over when an HTTP stream is resumed.
	events      *eventReader
	idleResumes int
}

type exchangeKey struct{}

func exchangeOf(ctx context.Context) *exchange {
	x, _ := ctx.Value(exchangeKey{}).(*exchange)
	return x
}

// wire stands between a server and the SDK. It hands each reply to its
// exchange, and the SDK only a receipt, which it cannot misread or act on.
type wire struct {
	// limit bounds the bytes kept of one message.
	limit int
	// life ends with the connection, and its cause says why.
	life context.Context
	end  context.CancelCauseFunc
	// stop waits for what the transport started, once life has ended.
	stop func(grace time.Duration)
	// waiting maps a request's id to its *exchange.
	waiting sync.Map
}

func newWire(limit int) *wire {
	life, end := context.WithCancelCause(context.Background())
	return &wire{limit: limit, life: life, end: end, stop: func(time.Duration) {}}
}

// expect prepares a message from the SDK for sending, and for its reply if one is due.
func (w *wire) expect(ctx context.Context, body []byte) *outgoing {
	out := &outgoing{body: body, exchange: new(exchange)}
	if message := parseMessage(&frame{data: body}); message.Method != "" && message.ID != nil {
		out.id, _ = strconv.ParseInt(string(message.ID), 10, 64)
		out.exchange = exchangeOf(ctx)
		out.exchange.id.Store(out.id)
		w.waiting.Store(out.id, out.exchange)
	}
	return out
}

// sift returns what the SDK is to see of a server's message, or nil.
func (w *wire) sift(message *incoming) jsonrpc.Message {
	if message == nil {
		return nil
	}
	if message.Method != "" {
		return siftRequest(message)
	}
	waiting, ok := w.waiting.LoadAndDelete(message.replyID())
	if !ok {
		return nil
	}
	x := waiting.(*exchange)
	x.reply.Store(message)
	receipt := &jsonrpc.Response{Result: json.RawMessage("{}")}
	receipt.ID, _ = jsonrpc.MakeID(float64(message.replyID()))
	if x.opening {
		receipt.Result, receipt.Error = message.outcome()
	}
	return receipt
}

// siftRequest drops notifications, and has the SDK refuse every request but a
// ping. Plait offers no sampling, roots or elicitation, but a refusal lets the
// server go on.
func siftRequest(message *incoming) jsonrpc.Message {
	value, _ := jsonx.Decode(message.ID)
	id, _ := jsonrpc.MakeID(value)
	switch {
	case !id.IsValid():
		return nil
	case message.Method == methodPing:
		return &jsonrpc.Request{ID: id, Method: methodPing}
	}
	return &jsonrpc.Request{ID: id, Method: "plait/unsupported"}
}
