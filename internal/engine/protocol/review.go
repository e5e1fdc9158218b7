package protocol

import (
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/lang/condition"
)

// ReviewInput asks what a round's writes come to, before any has run.
type ReviewInput struct {
	Run    Run                `json:"run"`
	Writes Packed[[]Proposed] `json:"writes"`
	// Binding has the values that any of them reads.
	Binding
	// Room is the most elements that the loops which are not expanded yet may have.
	Room    int      `json:"room"`
	Earlier *Earlier `json:"earlier,omitempty"`
	// Totals are those that ask_if reads. Below marks a sub-agent, which has none.
	Totals map[string]condition.Totals `json:"totals,omitempty"`
	Below  bool                        `json:"below,omitempty"`
}

// Proposed is a write that a review may list.
type Proposed struct {
	Step
	// Held lists its calls, if it waits for nothing but the review.
	Held []int `json:"held,omitempty"`
	// Awaited lists the open steps that it reads, and Needs the open writes without which it is skipped.
	Awaited []int `json:"awaited,omitempty"`
	Needs   []int `json:"needs,omitempty"`
}

// Listing is what a review shows.
type Listing struct {
	// Items has the calls that are shown, by task. Its lists ascend.
	Items  map[int][]int `json:"items,omitempty"`
	Prompt string        `json:"prompt,omitempty"`
	// List and Start are those of the [Question].
	List  Value          `json:"list,omitzero"`
	Start []plait.Change `json:"start,omitempty"`
	// More counts the changes that Start leaves out.
	More int `json:"more,omitempty"`
}

// FirstChanges is the start of a review, with each value clipped to width.
func FirstChanges(changes []plait.Change, count, width int) []plait.Change {
	changes = slices.Clone(changes[:min(len(changes), count)])
	for i := range changes {
		c := &changes[i]
		c.Arguments, c.Diff, c.Needs = ClipJSON(c.Arguments, width), text.Clip(c.Diff, width), c.Needs[:min(len(c.Needs), count)]
	}
	return changes
}
