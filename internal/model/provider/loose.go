package provider

import (
	"encoding/json"
	"math"
	"strconv"
	"strings"

	"github.com/plait-run/plait"
)

// Servers disagree about the types of the fields around a reply's text. These
// types take whatever comes, so that an odd id or count never fails a reply.

// word is a string, or a number as text. Anything else is empty.
type word string

func (w *word) UnmarshalJSON(data []byte) error {
	if data[0] == '"' {
		return json.Unmarshal(data, (*string)(w))
	}
	if data[0] >= '0' && data[0] <= '9' {
		*w = word(data)
	}
	return nil
}

// count is a number of tokens. Anything else is 0.
type count int

func (c *count) UnmarshalJSON(data []byte) error {
	const most = math.MaxInt32 / 4 // sums of counts cannot overflow
	*c = 0
	if n, err := strconv.ParseFloat(strings.Trim(string(data), `"`), 64); err == nil && n > 0 {
		*c = count(min(n, most))
	}
	return nil
}

// holdsAnything tells an error from the null, "" or {} that some servers put in its place.
func holdsAnything(field json.RawMessage) bool {
	switch string(field) {
	case "", "null", `""`, "{}", "[]", "false":
		return false
	}
	return true
}

// part is a block of content.
type part struct {
	Type     string `json:"type"`
	Text     string `json:"text"`
	Thinking parts  `json:"thinking"`
}

// parts is content as a list of blocks, or as a plain string.
type parts []part

func (p *parts) UnmarshalJSON(data []byte) error {
	if data[0] != '"' {
		return json.Unmarshal(data, (*[]part)(p))
	}
	*p = parts{{}}
	return json.Unmarshal(data, &(*p)[0].Text)
}

func (r *reply) sayParts(content parts, reasoning bool) {
	for _, block := range content {
		r.sayParts(block.Thinking, true)
		r.say(block.Text, reasoning || strings.HasPrefix(block.Type, "reasoning"))
	}
}

// countTokens keeps the latest count. Counts are running totals, and zeros are a placeholder.
func (r *reply) countTokens(input, output count) {
	if input+output > 0 {
		r.tokens = &plait.Tokens{Input: int(input), Output: int(output)}
	}
}
