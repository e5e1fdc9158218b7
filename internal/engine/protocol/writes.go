package protocol

// Write is what is known of the attempts that one step made with one set of arguments.
type Write struct {
	// Step is the whole path from the top run, such as task-1/task-2.
	Step string `json:"step,omitempty"`
	// Print identifies the tool and its arguments. It is empty for a call that may be repeated freely.
	Print string `json:"print,omitempty"`
	// Call is the start of the call, for a parent's message.
	Call string `json:"call,omitempty"`
	// Again says that it repeats a write of an earlier round on purpose.
	Again bool `json:"again,omitempty"`
	Ran   bool `json:"ran,omitempty"`
	// Doubts counts the attempts that are under way, or whose outcome is unknown.
	Doubts int `json:"doubts,omitempty"`
	// Source marks a write of a fork's source, and Exempt one of those that a run could repeat freely.
	Source bool `json:"source,omitempty"`
	Exempt bool `json:"exempt,omitempty"`
}

// Earlier is the writes of earlier rounds: a run's own, and those of the runs above it.
type Earlier struct {
	// Pages holds the key of each round's stored writes, oldest first.
	Pages []string `json:"pages,omitempty"`
	// Repeated lists the calls of sub-agents that are being made again on purpose.
	Repeated []string `json:"repeated,omitempty"`
	// Forked says that the first page is that of a fork's source, which has the calls of every tool that is not a read.
	Forked bool `json:"forked,omitempty"`
}
