// Package protocol is what the workflow, its activities and its clients say to
// each other. All of it is stored in Temporal histories, so fields may be added
// but never renamed or given a new meaning.
package protocol

import (
	"encoding/json"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// Sizes that keep a run clear of Temporal's limits: 2 MB a payload, 4 MB a
// workflow task and 50 MB a history.
const (
	// InlineBytes is the largest value kept in history.
	InlineBytes = 8 << 10
	// PackBytes is the largest structure passed whole.
	PackBytes = 32 << 10
	// PageBytes is how much of a stored value one read returns.
	PageBytes = 1 << 20
	// SummaryBytes is the largest result that Temporal holds.
	SummaryBytes = 256 << 10
)

// Value is a JSON value: inline when small, else a key into the blob store.
// The zero Value is absent.
type Value struct {
	JSON    json.RawMessage `json:"json,omitempty"`
	Key     string          `json:"key,omitempty"`
	Size    int             `json:"size,omitempty"`
	Preview string          `json:"preview,omitempty"`
	// About holds the [About] of a result that has one.
	About *Value `json:"about,omitempty"`
}

// About is what came with a tool's result. It is never sent to another tool.
type About struct {
	// Aside is text that came beside the result, for models to read.
	Aside string `json:"aside,omitempty"`
	// Wraps names the result's one field, if that field merely wraps the answer.
	Wraps string `json:"wraps,omitempty"`
	// Items has the same for a loop's results, by position from 0.
	Items map[int]About `json:"items,omitempty"`
}

// IsZero reports whether nothing came with the result.
func (a About) IsZero() bool { return a.Aside == "" && a.Wraps == "" && len(a.Items) == 0 }

// Inline holds a small value.
func Inline(value any) Value { return Value{JSON: jsonx.Must(value)} }

// IsZero reports whether the value is absent.
func (v Value) IsZero() bool { return v.JSON == nil && v.Key == "" }

// Shown is the value if it is inline, else its preview as a string.
func (v Value) Shown() json.RawMessage {
	if v.Key != "" {
		return jsonx.Must(v.Preview)
	}
	return v.JSON
}

// Text is Shown as text.
func (v Value) Text() string { return jsonx.Text(jsonx.Unescape(v.Shown())) }

// Packed is a structure: whole when small, else a key into the blob store.
type Packed[T any] struct {
	Whole T      `json:"whole,omitzero"`
	Key   string `json:"key,omitempty"`
}
