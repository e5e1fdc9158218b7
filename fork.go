package plait

import "encoding/json"

// Fork asks for a run that inherits what an ended run finished, and does the rest
// under today's agent. The source's input, context, workspace and controls carry over.
type Fork struct {
	// Run is the id of the source.
	Run string `json:"run"`
	// From is the step to run again, with all that depends on it: task-3, task-3.1, plan-1, replan-2 or join-1.
	From string `json:"from"`
	// Arguments, a JSON object, replace all those of From.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Resend names the writes that may be sent although the source sent them.
	Resend []string `json:"resend,omitempty"`
}

// ForkEdit is the arguments that a call has in place of the planned ones: from [Fork.Arguments], or from a person, in the fork or before it.
type ForkEdit struct {
	Step      string          `json:"step"`
	Arguments json.RawMessage `json:"arguments"`
}

// ForkPreview is what a fork would do before a model decides anything.
type ForkPreview struct {
	Agent string `json:"agent"`
	// Steps are the source's tasks that the fork keeps, in plan order.
	Steps []ForkStep `json:"steps"`
	// Then is the model's step that follows them. It is empty if the plan gives the answer itself.
	Then string `json:"then,omitempty"`
	// Standing has the source's writes that no step inherits for certain. None is sent again unless it is resent.
	Standing []ForkWrite `json:"standing,omitempty"`
	// Omitted counts the steps and writes left out of a very long list. Inherited steps go first.
	Omitted int `json:"omitted,omitempty"`
}

// ForkStep is what a fork does with one of its source's tasks.
type ForkStep struct {
	Step   string     `json:"step"`
	Tool   string     `json:"tool_name"`
	Action ForkAction `json:"action"`
	Why    string     `json:"why,omitempty"`
	// Arguments are as planned, or as the request replaces them.
	Arguments json.RawMessage `json:"arguments"`
	// Sends has the first few writes that it would send, if its inputs are known. MoreSends counts the others.
	Sends     []json.RawMessage `json:"sends,omitempty"`
	MoreSends int               `json:"more_sends,omitempty"`
}

// ForkAction says what becomes of a task in a fork.
type ForkAction string

// The actions of a fork.
const (
	ForkInherit  ForkAction = "inherit"
	ForkRerun    ForkAction = "rerun"    // a read
	ForkSend     ForkAction = "send"     // a write, under the usual approval
	ForkAsk      ForkAction = "ask"      // a write that needs a person, whatever the approval mode
	ForkCompare  ForkAction = "compare"  // inherited if its arguments turn out the same, and else asked about
	ForkWithhold ForkAction = "withhold" // it may have taken effect, so it fails unsent
)

// ForkWrite is a write of a fork's source, or of a run before that.
type ForkWrite struct {
	// Step begins with the id of the run that made it, as in ticket-42/task-3.
	Step string `json:"step"`
	Call string `json:"call"`
	// Unknown says that it may or may not have taken effect.
	Unknown bool `json:"unknown,omitempty"`
	Resend  bool `json:"resend,omitempty"`
}
