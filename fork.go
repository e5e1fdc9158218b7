package plait

import "encoding/json"

// Fork asks for a run that inherits what an ended run finished, and does the rest
// under today's agent.
type Fork struct {
	// Run is the id of the source.
	Run string `json:"run"`
	// From is the step to run again, with all that depends on it.
	From string `json:"from"`
	// Arguments, a JSON object, replace those of From.
	Arguments json.RawMessage `json:"arguments,omitempty"`
	// Resend names the writes that may be sent although the source sent them.
	Resend []string `json:"resend,omitempty"`
}
