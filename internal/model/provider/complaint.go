package provider

import (
	"bytes"
	"encoding/json"
	"strconv"
	"strings"
	"time"
)

// complaint is a server's error, with what could be made of it.
type complaint struct {
	raw string
	// status is the HTTP status, or 0 for an error inside a 200.
	status int
	// innerStatus is a status given as the error's code.
	innerStatus int
	// codes are the error's codes and types, the most specific first.
	codes []string
	// fields are the request parameters that it points at.
	fields     []string
	wording    string
	retryDelay time.Duration
}

// errorNode has the fields of every level of every known error shape.
type errorNode struct {
	Code       word            `json:"code"`
	ErrorType  word            `json:"error_type"` // OpenRouter
	Type       word            `json:"type"`
	Status     word            `json:"status"` // Google
	Param      word            `json:"param"`
	Loc        []word          `json:"loc"` // FastAPI
	RetryDelay word            `json:"retryDelay"`
	Error      json.RawMessage `json:"error"`
	Message    json.RawMessage `json:"message"`
	Msg        json.RawMessage `json:"msg"`
	Detail     json.RawMessage `json:"detail"`
	Details    json.RawMessage `json:"details"`
	Metadata   json.RawMessage `json:"metadata"`
	Raw        word            `json:"raw"` // OpenRouter quotes its upstream here
}

func readComplaint(status int, body []byte) *complaint {
	c := &complaint{raw: string(body), status: status}
	body = bytes.TrimSpace(body)
	// A server that always streams frames its error as an event.
	if e, err := newEventReader(bytes.NewReader(body)).next(); err == nil && !json.Valid(body) {
		body = e.data
	}
	if json.Valid(body) {
		c.gather(body, 0)
	} else if !bytes.HasPrefix(body, []byte("<")) {
		c.wording = string(body)
	}
	return c
}

// gather takes a string, a list or an object, since any level may be any of them.
func (c *complaint) gather(value json.RawMessage, depth int) {
	const deepest = 8
	if len(value) == 0 || depth > deepest {
		return
	}
	// Errors are dropped below: a field of another type stays empty and the rest is kept.
	var inner []json.RawMessage
	switch value[0] {
	case '"':
		var words string
		_ = json.Unmarshal(value, &words)
		c.addWording(words)
	case '[':
		_ = json.Unmarshal(value, &inner)
	case '{':
		var node errorNode
		_ = json.Unmarshal(value, &node)
		c.addNode(node)
		inner = []json.RawMessage{node.Error, node.Metadata, node.Message, node.Msg, node.Detail, node.Details}
	}
	for _, item := range inner {
		c.gather(item, depth+1)
	}
}

func (c *complaint) addNode(node errorNode) {
	for _, code := range []word{node.Code, node.ErrorType, node.Type, node.Status} {
		number, err := strconv.Atoi(string(code))
		switch {
		case err != nil && code != "" && len(c.codes) < maxDetails:
			c.codes = append(c.codes, strings.ToLower(string(code)))
		case number >= 400 && number < 600 && c.innerStatus == 0:
			c.innerStatus = number
		}
	}
	for _, field := range append(node.Loc, node.Param) {
		if field != "" && len(c.fields) < maxDetails {
			c.fields = append(c.fields, string(field))
		}
	}
	if delay, err := time.ParseDuration(string(node.RetryDelay)); err == nil {
		c.retryDelay = max(c.retryDelay, delay)
	}
	c.addWording(string(node.Raw))
}

const maxDetails = 64

func (c *complaint) addWording(words string) {
	if words != "" && len(c.wording) < maxEnvelopeBytes {
		c.wording += words + "\n"
	}
}
