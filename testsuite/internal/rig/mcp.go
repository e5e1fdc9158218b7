package rig

import (
	"cmp"
	"context"
	"encoding/json"
	"io"
	"maps"
	"net/http"
	"slices"
	"strings"
	"time"
)

// Tool is an MCP tool.
type Tool struct {
	// Params are in positional order, each as "name" or "name:type" with a JSON
	// Schema type. A final "?" makes one optional.
	Params   []string
	ReadOnly bool
	// Run returns a string, a [Raw] response, or a value to send as JSON. An
	// error is the tool's own. ctx ends when the client hangs up.
	Run func(ctx context.Context, call Call) (any, error)
}

// SetTool adds or replaces a tool.
func (s *Server) SetTool(name string, tool Tool) { s.locked(func() { s.tools[name] = tool }) }

// RemoveTool takes a tool away.
func (s *Server) RemoveTool(name string) { s.locked(func() { delete(s.tools, name) }) }

// HoldListing makes tools/list, and so admission, wait at a gate.
func (s *Server) HoldListing(gate *Gate) { s.locked(func() { s.listing = gate }) }

type rpcRequest struct {
	ID     json.RawMessage
	Method string
	Params struct {
		Name      string
		Arguments json.RawMessage
		Meta      struct {
			Key string `json:"plait/idempotency_key"`
		} `json:"_meta"`
	}
}

// answer is a JSON-RPC response whose member is "result" or "error".
func (r rpcRequest) answer(member, value string) Raw {
	return Raw{Status: http.StatusOK, Body: `{"jsonrpc":"2.0","id":` + string(r.ID) + `,"` + member + `":` + value + `}`}
}

func (s *Server) serveMCP(w http.ResponseWriter, r *http.Request) {
	var request rpcRequest
	body, err := io.ReadAll(r.Body)
	if err = cmp.Or(err, json.Unmarshal(body, &request)); err != nil {
		http.Error(w, err.Error(), http.StatusBadRequest)
		return
	}
	response := request.answer("error", `{"code":-32601,"message":"method not found"}`)
	switch {
	case request.ID == nil:
		response = Raw{Status: http.StatusAccepted}
	case request.Method == "initialize":
		response = request.answer("result", `{"protocolVersion":"2025-06-18","capabilities":{"tools":{}},"serverInfo":{"name":"rig","version":"1"}}`)
	case request.Method == "ping":
		response = request.answer("result", `{}`)
	case request.Method == "tools/list":
		response = request.answer("result", `{"tools":`+encode(s.listTools(r.Context()))+`}`)
	case request.Method == "tools/call":
		response = s.callTool(r, request)
	}
	response.send(w)
}

type listedTool struct {
	Name        string `json:"name"`
	Description string `json:"description"`
	InputSchema schema `json:"inputSchema"`
	Annotations struct {
		ReadOnly bool `json:"readOnlyHint"`
	} `json:"annotations"`
}

type schema struct {
	Type       string            `json:"type,omitempty"`
	Properties map[string]schema `json:"properties,omitempty"`
	Required   []string          `json:"required,omitempty"`
}

func (t Tool) schema() schema {
	object := schema{Type: "object", Properties: map[string]schema{}}
	for _, param := range t.Params {
		param, optional := strings.CutSuffix(param, "?")
		name, kind, _ := strings.Cut(param, ":")
		object.Properties[name] = schema{Type: kind}
		if !optional {
			object.Required = append(object.Required, name)
		}
	}
	return object
}

func (s *Server) listTools(ctx context.Context) []listedTool {
	var gate *Gate
	var tools map[string]Tool
	s.locked(func() { gate, tools = s.listing, maps.Clone(s.tools) })
	if gate != nil {
		_ = gate.Wait(ctx) // after a hang-up, the answer goes nowhere
	}
	listed := []listedTool{}
	for _, name := range slices.Sorted(maps.Keys(tools)) {
		entry := listedTool{Name: name, Description: "The " + name + " tool.", InputSchema: tools[name].schema()}
		entry.Annotations.ReadOnly = tools[name].ReadOnly
		listed = append(listed, entry)
	}
	return listed
}

func (s *Server) callTool(r *http.Request, request rpcRequest) Raw {
	params := request.Params
	call := Call{Name: params.Name, Body: params.Arguments, Header: r.Header, Key: params.Meta.Key, Start: time.Now()}
	defer s.begin(r.Context(), &s.toolCalls, call)()
	var tool Tool
	if s.locked(func() { tool = s.tools[call.Name] }); tool.Run == nil {
		return request.answer("error", `{"code":-32602,"message":"unknown tool"}`)
	}
	content := func(text, more string) Raw {
		return request.answer("result", `{"content":[{"type":"text","text":`+encode(text)+`}]`+more+`}`)
	}
	value, err := tool.Run(r.Context(), call)
	if err != nil {
		return content(err.Error(), `,"isError":true`)
	}
	switch value := value.(type) {
	case Raw:
		return value
	case string:
		return content(value, "")
	}
	text := encode(value)
	if strings.HasPrefix(text, "{") {
		return content(text, `,"structuredContent":`+text)
	}
	return content(text, "")
}
