package provider

import (
	"bytes"
	"cmp"
	"encoding/json"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/plait-run/plait/internal/model/wire"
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
	// generation is the output that the server could not make sense of.
	generation string
}

// errorNode has the fields of every level of every known error shape.
type errorNode struct {
	Code       wire.Word   `json:"code"`
	ErrorType  wire.Word   `json:"error_type"` // OpenRouter
	Type       wire.Word   `json:"type"`
	Status     wire.Word   `json:"status"` // Google
	Param      wire.Word   `json:"param"`
	Loc        []wire.Word `json:"loc"` // FastAPI
	RetryDelay wire.Word   `json:"retryDelay"`
	StatusCode wire.Word   `json:"status_code"`
	ErrorCode  wire.Word   `json:"error_code"`
	Generation wire.Word   `json:"failed_generation"` // Groq
	Raw        wire.Word   `json:"raw"`               // OpenRouter quotes its upstream here
}

var (
	// telling fields hold an error or its words, under whatever name a gateway has for them.
	telling = regexp.MustCompile(`(?i)^(err|metadata|fault|problem|reason$)|(errors?|msg|message|details?|resp|description)$`)
	// routine fields are in documents that have nothing to tell.
	routine = regexp.MustCompile(`^(id|object|type|created|model|provider|role|usage|timings|x_groq|obfuscation|service_tier|system_fingerprint|prompt_\w+)$`)
)

// saysMore reports whether a document holds anything but routine fields.
func saysMore(document []byte) bool {
	var fields map[string]json.RawMessage
	_ = json.Unmarshal(document, &fields) // what is not an object has none
	maps.DeleteFunc(fields, func(name string, value json.RawMessage) bool {
		return routine.MatchString(name) || !wire.HoldsAnything(value)
	})
	return len(fields) > 0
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
		var fields map[string]json.RawMessage
		_ = json.Unmarshal(value, &fields)
		for _, name := range slices.Sorted(maps.Keys(fields)) {
			if telling.MatchString(name) {
				inner = append(inner, fields[name])
			}
		}
	}
	for _, item := range inner {
		c.gather(item, depth+1)
	}
}

func (c *complaint) addNode(node errorNode) {
	for _, code := range []wire.Word{node.Code, node.ErrorCode, node.ErrorType, node.Type, node.Status, node.StatusCode} {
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
	c.generation = cmp.Or(c.generation, string(node.Generation))
	c.addWording(string(node.Raw))
}

const maxDetails = 64

func (c *complaint) addWording(words string) {
	if words != "" && len(c.wording) < maxEnvelopeBytes {
		c.wording += words + "\n"
	}
}
