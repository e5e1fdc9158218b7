package protocol

// Simulated is a write that was listed and not sent.
type Simulated struct {
	// Step is as the run that holds it names it.
	Step      string `json:"step"`
	Tool      string `json:"tool"`
	Arguments Value  `json:"arguments"`
	Undone    bool   `json:"undone,omitempty"`
}
