package mcptools

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"strconv"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/jsonrpc"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/tool"
)

const (
	methodPing      = "ping"
	methodListTools = "tools/list"
)

// outgoing is a message to a server.
type outgoing struct {
	// id is zero when no reply is due.
	id       int64
	body     []byte
	exchange *exchange
}

// failed stands in for the reply that the message will not get.
func (o *outgoing) failed(err error) *incoming {
	return &incoming{ID: strconv.AppendInt(nil, o.id, 10), fault: err}
}

// incoming is a message from a server. Its values stay raw, so numbers stay exact.
type incoming struct {
	JSONRPC string          `json:"jsonrpc"`
	ID      json.RawMessage `json:"id"`
	Method  string          `json:"method"`
	Result  json.RawMessage `json:"result"`
	Error   *rpcError       `json:"error"`

	// fault says why a reply could not be had, or could not be read.
	fault error
}

// parseMessage returns nil for what is not a JSON object.
func parseMessage(f *frame) *incoming {
	if f.overflow != nil {
		return parseOutline(f.overflow, ErrTooLarge)
	}
	var message incoming
	err := json.Unmarshal(f.data, &message)
	if err == nil {
		return &message
	}
	// A reply with NaN in it should fail its call rather than leave it waiting.
	var shape outline
	shape.write(f.data)
	return parseOutline(&shape, permanent(&marked{"its reply is not valid JSON: " + err.Error(), tool.ErrUnreadable}))
}

func parseOutline(shape *outline, fault error) *incoming {
	message := incoming{fault: fault}
	if json.Unmarshal(shape.data, &message) != nil {
		return nil
	}
	return &message
}

// replyID is the id of the request that the message answers, or zero. Some
// servers turn the number into a string.
func (m *incoming) replyID() int64 {
	if m == nil || m.Method != "" {
		return 0
	}
	id, _ := strconv.ParseInt(string(bytes.Trim(m.ID, `"`)), 10, 64)
	return id
}

func (m *incoming) outcome() (json.RawMessage, error) {
	switch {
	case m.fault != nil:
		return nil, m.fault
	case m.Error != nil:
		return nil, m.Error
	case m.Result == nil:
		return nil, permanent(&marked{"its reply has neither a result nor an error", tool.ErrUnreadable})
	}
	return m.Result, nil
}

// rpcError is a server's refusal of one request.
type rpcError jsonrpc.Error

// UnmarshalJSON also takes a bare string, or an object of another shape.
func (e *rpcError) UnmarshalJSON(data []byte) error {
	if json.Unmarshal(data, (*jsonrpc.Error)(e)) != nil || e.Message == "" {
		e.Message, e.Data = jsonx.Text(data), nil
	}
	return nil
}

func (e *rpcError) Error() string {
	message := e.Message
	if detail := jsonx.Text(e.Data); detail != "" && detail != "null" {
		message += ": " + detail
	}
	if e.Code != 0 {
		message += fmt.Sprintf(" (JSON-RPC error %d)", e.Code)
	}
	return message
}

// relaysSilence reports whether the error is one that the MCP SDKs make up when no reply comes. A gateway
// passes it on, and the server behind it may have done the work. Servers reuse the codes, so the words count too.
func (e *rpcError) relaysSilence() bool {
	words := strings.ToLower(e.Message)
	switch e.Code {
	case -32000:
		return strings.Contains(words, "connection closed")
	case -32001, http.StatusRequestTimeout:
		return strings.Contains(words, "timed out") || strings.Contains(words, "timeout")
	}
	return false
}

func hasCode(err error, code int64) bool {
	refusal, ok := errors.AsType[*rpcError](err)
	return ok && refusal.Code == code
}
