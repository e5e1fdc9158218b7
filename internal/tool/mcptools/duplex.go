package mcptools

import (
	"context"
	"io"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"
	"github.com/modelcontextprotocol/go-sdk/mcp"
)

// duplex is an [mcp.Transport] whose replies all come on one stream, as they do
// over stdio and HTTP+SSE.
type duplex struct {
	*wire
	send   func(context.Context, *outgoing) error
	sifted chan jsonrpc.Message
}

func newDuplex(w *wire, send func(context.Context, *outgoing) error) *duplex {
	return &duplex{wire: w, send: send, sifted: make(chan jsonrpc.Message)}
}

func (d *duplex) receive(message *incoming) {
	if sifted := d.sift(message); sifted != nil {
		select {
		case d.sifted <- sifted:
		case <-d.life.Done():
		}
	}
}

func (d *duplex) Connect(context.Context) (mcp.Connection, error) {
	open, end := context.WithCancel(d.life)
	return &loan{d, open.Done(), end}, nil
}

// loan lends the stream to the SDK. Closing it leaves the stream open, so that
// a refused handshake can be followed by another.
type loan struct {
	*duplex
	closed <-chan struct{}
	close  func()
}

func (l *loan) Read(context.Context) (jsonrpc.Message, error) {
	select {
	case message := <-l.sifted:
		return message, nil
	case <-l.closed:
		return nil, io.EOF
	}
}

// Write turns a failure into the request's reply. Returned, it would make the
// SDK close the connection.
func (l *loan) Write(ctx context.Context, message jsonrpc.Message) error {
	body, err := jsonrpc.EncodeMessage(message)
	if err != nil {
		return err
	}
	out := l.expect(ctx, append(body, '\n'))
	if err := l.send(ctx, out); err != nil {
		l.receive(out.failed(err))
	}
	return nil
}

func (l *loan) Close() error {
	l.close()
	return nil
}

func (l *loan) SessionID() string { return "" }
