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

// Rollback is what undoing a run would change, or did.
type Rollback struct {
	// Runs are the run and its session's later runs.
	Runs    []string     `json:"runs"`
	Changes []FileChange `json:"changes"`
	// Omitted counts the changes left out of a very long list. Conflicts never are.
	Omitted int `json:"omitted,omitempty"`
	// Untracked names the tools that ran and whose changes cannot be undone.
	Untracked      []string `json:"untracked,omitempty"`
	Applied        bool     `json:"applied"`
	AlreadyApplied bool     `json:"already_applied,omitempty"`
}

// FileChange is one file of a [Rollback].
type FileChange struct {
	Path string `json:"path"`
	// Action is restore, remove, or conflict for a file that is left alone.
	Action string `json:"action"`
	Reason string `json:"reason,omitempty"`
}

// Queue is one worker's model calls, in all and by provider.
type Queue struct {
	// Provider is empty for the total.
	Provider    string  `json:"provider,omitempty"`
	MaxInFlight int     `json:"max_in_flight"`
	MaxPending  int     `json:"max_pending"`
	InFlight    int     `json:"in_flight"`
	Pending     int     `json:"pending"`
	Closed      bool    `json:"closed"`
	Providers   []Queue `json:"providers,omitempty"`
}

// Pruned counts what was, or would be, removed from the state directory.
type Pruned struct {
	Runs  int   `json:"runs"`
	Bytes int64 `json:"bytes"`
}
