package plait

import "time"

// Session is a conversation that spans runs.
type Session struct {
	Name      string `json:"name"`
	Agent     string `json:"agent"`
	Workspace string `json:"workspace"`
	// Model is the session's planner model. It changes only between runs.
	Model string `json:"model,omitempty"`
	// Turns are the latest questions, calls and answers, which the planner sees.
	Turns []Turn `json:"turns"`
	// InUseBy is the id of the run that holds the session.
	InUseBy string `json:"in_use_by,omitempty"`
	// Queued has the ids of the runs that wait for it, in order.
	Queued []string `json:"queued,omitempty"`
	// Warning reports a session_end hook that failed.
	Warning string `json:"warning,omitempty"`
}

// Turn is one run of a session: one that answered, or one that did not and tried to write.
type Turn struct {
	RequestID string    `json:"request_id"`
	At        time.Time `json:"at,omitzero"`
	Question  string    `json:"question"`
	Answer    string    `json:"answer"`
	// Status and FailureCode are empty for a turn that answered.
	Status      Status `json:"status,omitempty"`
	FailureCode Code   `json:"failure_code,omitempty"`
	// Waiting says what a turn that is still running needs from a person.
	Waiting string `json:"waiting,omitempty"`
	// Calls are in plan order. The pointer keeps a Turn comparable.
	Calls *TurnCalls `json:"calls,omitempty"`
	// MoreWrites counts the writes for which Calls had no room.
	MoreWrites int `json:"more_writes,omitempty"`
	// Lost means that the run could not say what it did.
	Lost bool `json:"lost,omitempty"`
}

// TurnCalls is what a turn did with its tools.
type TurnCalls []TurnCall

// All returns the calls, of which a nil pointer has none.
func (c *TurnCalls) All() []TurnCall {
	if c == nil {
		return nil
	}
	return *c
}

// TurnCall is one call of a tool, cut to fit a prompt.
type TurnCall struct {
	// Call is the tool and its resolved arguments, without any that are bound.
	Call    string      `json:"call"`
	Write   bool        `json:"write,omitempty"`
	Outcome CallOutcome `json:"outcome"`
	// Result is the output, or why there is none.
	Result string `json:"result,omitempty"`
}

// CallOutcome is how a turn's call stands.
type CallOutcome string

// The outcomes of a turn's call.
const (
	OutcomeCompleted CallOutcome = "completed"
	OutcomeFailed    CallOutcome = "failed"
	OutcomeUnknown   CallOutcome = "unknown" // it may have taken effect
	OutcomeUndone    CallOutcome = "undone"
	OutcomePending   CallOutcome = "pending" // its run is open, and has not made it yet
)
