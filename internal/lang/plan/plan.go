// Package plan is the language in which a model writes a graph of tool calls.
//
// A [Stream] reads the planner's reply as it arrives and yields checked steps.
// Later, [Compile] turns one step's source into something that works out its
// arguments from earlier results. [ParseVerdict] and [ParseJSON] read the other
// replies that a run gets. Nothing here has a clock or does I/O.
package plan

import (
	"encoding/json"
	"strings"

	"github.com/plait-run/plait/internal/lang/schema"
)

// Tool is what the language needs to know of a tool.
type Tool struct {
	Name   string
	Schema *schema.Schema
	// Params is the order of positional arguments.
	Params []string
	Read   bool
	// Final marks a write that an atomic run could not undo, so that no write may follow it.
	// With Followed, one in a run above will, so that it cannot be called at all.
	Final, Followed bool
}

// Env is what a plan is checked against.
type Env struct {
	Tools map[string]Tool
	// Earlier holds the task ids of earlier rounds, ascending. New ids exceed them all.
	Earlier []int
	// Input is the user's input. A $N that it also holds is ambiguous in a string.
	Input string
	// MaxTasks is how many tasks are still allowed. A loop over a literal list
	// counts its length, and a loop over a reference nothing until it runs.
	MaxTasks    int
	AllowFinish bool
	// Answers lets a reply be an action in place of a plan. [Stream.Reply] reads it.
	Answers bool
	// Fixed marks a plan that a person wrote, whose prose hides no second plan or call.
	Fixed bool
	// FirstEdition is the language of the first release, with no functions, [*] or
	// named variables. What a recording of it refused is refused in the same words.
	FirstEdition bool
}

// Step is one checked call of a tool.
type Step struct {
	ID   int    `json:"id,omitempty"`
	Tool string `json:"tool,omitempty"`
	// Source is the step on one line, for [Compile]: numbered, with named
	// arguments, braced references and escaped dollars.
	Source string `json:"source,omitempty"`
	// Arguments are for people: named, with references shown as strings.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Deps are the steps that it waits for, ascending.
	Deps []int `json:"deps,omitempty"`
	// Uses are the Deps whose values it reads.
	Uses []int `json:"uses,omitempty"`
	// Whole are the Uses of which it takes all, so that a gap in one would go unseen.
	Whole []int `json:"whole,omitempty"`
	// Watches are the Deps that first or failed looks at. They need not succeed.
	Watches   []int `json:"watches,omitempty"`
	UsesInput bool  `json:"uses_input,omitempty"`
	// Over is the step whose items it loops over, if it needs nothing else of that step.
	Over int `json:"over,omitempty"`
	// Derived marks a loop whose list is worked out, and so may hide another's gaps.
	Derived bool `json:"derived,omitempty"`
	// Loop and Guard mark a for and an if clause.
	Loop  bool `json:"loop,omitempty"`
	Guard bool `json:"guard,omitempty"`
	// Again says that the step means to repeat a write of an earlier round.
	Again bool `json:"again,omitempty"`
}

// End is the join or finish that ends a plan, written or implied.
type End struct {
	ID     int  `json:"id,omitempty"`
	Finish bool `json:"finish,omitempty"`
	// Note is a join's note as planned. [Compiled.Answer] fills in its references.
	Note      string `json:"note,omitempty"`
	Source    string `json:"source,omitempty"`
	Uses      []int  `json:"uses,omitempty"`
	Watches   []int  `json:"watches,omitempty"`
	UsesInput bool   `json:"uses_input,omitempty"`
}

// Plan is an accepted reply.
type Plan struct {
	Steps []Step `json:"steps,omitempty"`
	End   End    `json:"end,omitzero"`
	// Text is the steps, one a line, and EndText the last line. Together they
	// parse to this plan again, whatever the input.
	Text    string `json:"text,omitempty"`
	EndText string `json:"end_text,omitempty"`
}

// Parse reads a whole reply, or a fixed plan.
func Parse(text string, env Env) (Plan, *Defect) {
	if env.Fixed && !strings.Contains(text, "\n") { // a file whose lines end in CR alone
		text = strings.ReplaceAll(text, "\r", "\n")
	}
	stream := NewStream(env)
	stream.Write(text)
	return stream.Close()
}
