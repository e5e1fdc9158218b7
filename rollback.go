package plait

// Rollback is what undoing a run would change, or did.
type Rollback struct {
	// Runs are the run and its session's later runs.
	Runs    []string     `json:"runs"`
	Changes []FileChange `json:"changes"`
	// Omitted counts the changes left out of a very long list. Conflicts never are.
	Omitted int `json:"omitted,omitempty"`
	// Undos are the declared undos that had not been done, latest write first. In
	// a preview, those that would be sent are pending.
	Undos []Undo `json:"undos,omitempty"`
	// UndosOmitted counts those left out of a very long list. Repeating the rollback reaches them.
	UndosOmitted int `json:"undos_omitted,omitempty"`
	// Untracked names the tools that ran and whose changes cannot be undone.
	Untracked      []string `json:"untracked,omitempty"`
	Applied        bool     `json:"applied"`
	AlreadyApplied bool     `json:"already_applied,omitempty"`
}

// FileChange is one file of a [Rollback].
type FileChange struct {
	// Path is relative to the workspace. A directory's ends in a slash.
	Path   string     `json:"path"`
	Action FileAction `json:"action"`
	// Reason explains a conflict.
	Reason string `json:"reason,omitempty"`
}

// FileAction is what a rollback does with a file.
type FileAction string

// The actions of a rollback.
const (
	FileRestore  FileAction = "restore"
	FileRemove   FileAction = "remove"
	FileConflict FileAction = "conflict" // left alone, as someone else has changed it
)
