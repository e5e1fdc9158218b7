package protocol

import "github.com/plait-run/plait/internal/lang/condition"

// ActivityWeigh tests ask_if.
const ActivityWeigh = "PlaitWeigh"

// The top run keeps the totals, so a sub-agent sends it a [Weighing] as
// SignalWeigh, and gets [Weighed] back as SignalWeighed.
const (
	SignalWeigh   = "plait_weigh"
	SignalWeighed = "plait_weighed"
)

// Load is some of a task's calls.
type Load struct {
	ID int `json:"id"`
	Binding
	Items []int `json:"items"`
}

// Weighing asks, of each call in a load, whether it needs a person if it is the next to go.
type Weighing struct {
	// From and Serial are the workflow that asks, and its number for this message.
	From   string `json:"from,omitempty"`
	Serial int    `json:"serial,omitempty"`
	Run    Run    `json:"run"`
	// Load holds a [Load].
	Load Value `json:"load"`
	// Tally is the tool's name among the totals.
	Tally string `json:"tally,omitempty"`
	// Going says that the load is one call, which counts unless it needs a person.
	// Approved says that a person has seen it already.
	Going    bool `json:"going,omitempty"`
	Approved bool `json:"approved,omitempty"`
	// Totals are those of the calls that have gone. The top run fills them in.
	Totals condition.Totals `json:"totals,omitzero"`
}

// Weighed is the answer.
type Weighed struct {
	Serial int `json:"serial,omitempty"`
	// Held lists the calls that need a person.
	Held []Held `json:"held,omitempty"`
	// Totals include the call that is going.
	Totals condition.Totals `json:"totals,omitzero"`
}

// Held is a call that needs a person. Why may quote the context, so it is for no model.
type Held struct {
	Item int    `json:"item,omitempty"`
	Why  string `json:"why"`
}
