package plan

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/lang/schema"
)

// ParseJSON finds the one JSON value in a reply, which may have a fence or
// prose around it, and checks it against s. It returns the value compacted.
func ParseJSON(reply string, s *schema.Schema) (json.RawMessage, *Defect) {
	reply = strings.ToValidUTF8(reply, "\uFFFD")
	if _, isJSON := schema.FromText(reply); !isJSON { // else any tag is in one of its strings
		reply = stripReasoning(reply)
	}
	var fitting json.RawMessage
	found := flaws{flawf(nowhere, noJSON, "the reply holds no JSON")}
	longest := -1
	for _, c := range candidates(reply) {
		value, wrong := c.check(s)
		switch {
		case len(wrong) > 0:
			if len(c.text) > longest {
				found, longest = wrong, len(c.text)
			}
		case fitting != nil && !bytes.Equal(fitting, value):
			return nil, newDefect(plait.CodeOutputInvalid, reply, flawf(c.at, severalValues, "this is a second JSON value; reply with exactly one"))
		default:
			fitting = value
		}
	}
	if fitting == nil {
		defect := newDefect(plait.CodeOutputInvalid, reply, found...)
		defect.Message += "\nReply with only a JSON value of this shape: " + s.Shape()
		return nil, defect
	}
	return fitting, nil
}

// candidate is a stretch of a reply that may be the value.
type candidate struct {
	at   pos
	text string
}

func (c candidate) check(s *schema.Schema) (json.RawMessage, flaws) {
	var found flaws
	if jsonx.Depth([]byte(c.text)) > plait.MaxDepth {
		found.add(c.at, tooDeep, "the value nests more than %d deep; flatten it", plait.MaxDepth)
		return nil, found
	}
	value, err := jsonx.Decode([]byte(c.text))
	if err != nil {
		found.add(c.at, noJSON, "this is not valid JSON: %v", err)
		return nil, found
	}
	for _, issue := range s.Validate(value) {
		found.add(c.at, schemaMismatch, "the value does not fit the schema: %s", issue)
	}
	var compact bytes.Buffer
	_ = json.Compact(&compact, []byte(c.text)) // it has just been decoded
	return compact.Bytes(), found
}

// candidates gives the likeliest stretches: the whole reply, else fenced
// blocks, else brackets on lines of their own, else the longest brackets.
func candidates(reply string) []candidate {
	if json.Valid([]byte(reply)) {
		return []candidate{{0, reply}}
	}
	if blocks := fenced(reply); len(blocks) > 0 {
		return blocks
	}
	spans := bracketed(reply)
	if len(spans) == 0 {
		return nil
	}
	longest := slices.MaxFunc(spans, func(a, b candidate) int { return len(a.text) - len(b.text) })
	spans = slices.DeleteFunc(spans, func(c candidate) bool {
		before := strings.TrimRight(reply[:c.at], " \t")
		after := strings.TrimLeft(reply[int(c.at)+len(c.text):], " \t\r")
		return before != "" && before[len(before)-1] != '\n' || after != "" && after[0] != '\n'
	})
	if len(spans) == 0 {
		return []candidate{longest}
	}
	return spans
}

// fenced gives the code blocks that hold JSON or are labelled so.
func fenced(reply string) (blocks []candidate) {
	start, at, label := -1, 0, ""
	for line := range strings.Lines(reply) {
		if info, ok := strings.CutPrefix(strings.TrimSpace(line), "```"); ok && start < 0 {
			start, label = at+len(line), info
		} else if ok {
			if body := reply[start:at]; strings.EqualFold(label, "json") || json.Valid([]byte(body)) {
				blocks = append(blocks, candidate{pos(start), body})
			}
			start = -1
		}
		at += len(line)
	}
	return blocks
}

// bracketed gives the outermost brackets. It never looks inside them, where a
// part of a broken value could pass for the whole.
func bracketed(reply string) (spans []candidate) {
	start, depth, quoted := 0, 0, false
	for i := 0; i < len(reply); i++ {
		switch c := reply[i]; {
		case quoted && c == '\\':
			i++
		case c == '"' && depth > 0:
			quoted = !quoted
		case quoted:
		case c == '[' || c == '{':
			if depth++; depth == 1 {
				start = i
			}
		case (c == ']' || c == '}') && depth > 0:
			if depth--; depth == 0 {
				spans = append(spans, candidate{pos(start), reply[start : i+1]})
			}
		}
	}
	if depth > 0 {
		spans = append(spans, candidate{pos(start), reply[start:]})
	}
	return spans
}
