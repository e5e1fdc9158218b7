// Package wire is what a provider API implements: it writes a request's body
// and reads a reply's documents. HTTP, framing, errors and sending again are
// package provider's, and the same for all.
package wire

import (
	"encoding/json"
	"errors"
	"net/http"

	"github.com/plait-run/plait"
)

// API is one way of asking for a completion over HTTP.
type API interface {
	// Path follows the base URL.
	Path() string
	// Authorize sets the API's own headers. The key may be empty.
	Authorize(header http.Header, key string)
	// Encode returns the body to send as JSON.
	Encode(request Request) any
	// Decoder returns a function that reads one reply's documents, in order.
	Decoder() Decode
}

// Request is a prompt for one server.
type Request struct {
	plait.ModelRequest
	// GrammarStyle is one of the Grammar constants, or empty for a server that
	// is not known to run the model's chat template itself.
	GrammarStyle string
	// Use reports whether an option may go in the body. Ask only for one that
	// then does, so that it can be left out if the server objects.
	Use func(Option) bool
}

// The ways in which a server takes a grammar.
const (
	GrammarLlamaCpp = "llamacpp"
	GrammarVLLM     = "vllm"
	GrammarNone     = "none"
)

// NoEffort is the effort that turns reasoning off.
const NoEffort = "none"

// Decode reads an event of a stream, or a whole reply. An error other than
// those below means that the document is garbled.
type Decode func(document []byte) (Event, error)

// Done is the document with which many servers end a stream.
const Done = "[DONE]"

// What a Decode may find in place of a reply.
var (
	ErrOtherAPI = errors.New("the reply is in another API")
	ErrCut      = errors.New("the stream ended before the model did")
)

// Event is what one document said. Every field may be empty.
type Event struct {
	// Ours means that the document has the API's form, and Answers that it is
	// about the model's output, even if that is empty.
	Ours, Answers bool
	ID, Model     string
	// Tokens is the count so far.
	Tokens plait.Tokens
	Deltas []plait.Delta
	Calls  []Call
	// Thinking, if set, says whether a thinking block is open from here on.
	Thinking *bool
	// Stop is why the model stopped, in the server's word.
	Stop string
	// End is the API's mark that nothing follows.
	End bool
	// Error is the server's error, as it came.
	Error json.RawMessage
}

// Call is a native tool call, or a piece of the one at Index.
type Call struct {
	Index    int
	ID, Name string
	// Arguments is JSON text once the pieces are joined.
	Arguments string
}
