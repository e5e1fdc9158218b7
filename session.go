package plait

import "time"

// Session is a conversation that spans runs.
type Session struct {
	Name      string `json:"name"`
	Agent     string `json:"agent"`
	Workspace string `json:"workspace"`
	// Model is the session's planner model. It changes only between runs.
	Model string `json:"model,omitempty"`
	// Turns are the latest questions and answers, which the planner sees.
	Turns []Turn `json:"turns"`
	// InUseBy is the id of the run that holds the session.
	InUseBy string `json:"in_use_by,omitempty"`
	// Warning reports a session_end hook that failed.
	Warning string `json:"warning,omitempty"`
}

// Turn is one answered question of a session.
type Turn struct {
	RequestID string    `json:"request_id"`
	At        time.Time `json:"at,omitzero"`
	Question  string    `json:"question"`
	Answer    string    `json:"answer"`
}
