package wire

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/plait-run/plait"
)

// Servers disagree about the types of the fields around a reply's text. These
// types take whatever comes, so that an odd id or count never fails a reply.

// Word is a string, or a number as text. Anything else is empty.
type Word string

// UnmarshalJSON implements json.Unmarshaler.
func (w *Word) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(w))
	}
	if data[0] >= '0' && data[0] <= '9' {
		*w = Word(data)
	}
	return nil
}

// Count is a number of tokens, or an index. Anything else is 0.
type Count int

// UnmarshalJSON implements json.Unmarshaler.
func (c *Count) UnmarshalJSON(data []byte) error {
	const most = math.MaxInt32 / 4 // sums of counts cannot overflow
	*c = 0
	if n, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64); err == nil && n > 0 {
		*c = Count(min(n, most))
	}
	return nil
}

// Flag is true, or anything else.
type Flag bool

// UnmarshalJSON implements json.Unmarshaler.
func (f *Flag) UnmarshalJSON(data []byte) error {
	*f = string(data) == "true"
	return nil
}

// Cost is a number of dollars. Anything else is unknown.
type Cost plait.Cost

// UnmarshalJSON implements json.Unmarshaler.
func (c *Cost) UnmarshalJSON(data []byte) error {
	*c = Cost{}
	if n, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64); err == nil && n >= 0 && n <= math.MaxInt32 {
		*c = Cost{USD: n, Known: true}
	}
	return nil
}

// Details is the parts of a count or a cost. Anything but an object has none.
type Details struct {
	Cached     Count `json:"cached_tokens"`
	CacheWrite Count `json:"cache_write_tokens"`
	Reasoning  Count `json:"reasoning_tokens"`
	Thinking   Count `json:"thinking_tokens"`
	Upstream   Cost  `json:"upstream_inference_cost"`
}

// UnmarshalJSON implements json.Unmarshaler.
func (d *Details) UnmarshalJSON(data []byte) error {
	if data[0] != '{' {
		return nil
	}
	type plain Details
	return json.Unmarshal(data, (*plain)(d))
}

// Arguments is a call's JSON, which came as a string or as itself.
type Arguments string

// UnmarshalJSON implements json.Unmarshaler.
func (a *Arguments) UnmarshalJSON(data []byte) error {
	if data[0] == '"' || data[0] == 'n' {
		return json.Unmarshal(data, (*string)(a))
	}
	*a = Arguments(data)
	return nil
}

// HoldsAnything tells a value from the null, "" or {} that some servers put in its place.
func HoldsAnything(field json.RawMessage) bool {
	switch string(field) {
	case "", "null", `""`, "{}", "[]", "false":
		return false
	}
	return true
}

// Part is a block of content. Gateways pass either API's blocks through the other.
type Part struct {
	Type     string    `json:"type"`
	Text     string    `json:"text"`
	Thinking Parts     `json:"thinking"`
	ID       Word      `json:"id"`
	Name     Word      `json:"name"`
	Input    Arguments `json:"input"`
}

// Thinks reports whether the block is reasoning, whose text may be hidden.
func (p Part) Thinks() bool {
	return strings.Contains(p.Type, "thinking") || strings.HasPrefix(p.Type, "reasoning")
}

// Parts is content as a list of blocks, or as a plain string.
type Parts []Part

// UnmarshalJSON implements json.Unmarshaler.
func (p *Parts) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]Part)(p))
	}
	*p = Parts{{}}
	return json.Unmarshal(data, &(*p)[0].Text)
}

// Add takes the text, reasoning and calls in some content.
func (e *Event) Add(content Parts, reasoning bool) {
	for i, block := range content {
		e.Add(block.Thinking, true)
		if block.Text != "" {
			e.Deltas = append(e.Deltas, plait.Delta{Text: block.Text, Reasoning: reasoning || block.Thinks()})
		}
		if block.Type == "tool_use" {
			e.Calls = append(e.Calls, Call{Index: i, ID: string(block.ID), Name: string(block.Name), Arguments: string(block.Input)})
		}
	}
}
