package protocol

// SignalGrant carries a [Grant] to a sub-agent.
const SignalGrant = "plait_grant"

// Resource is a limit that a run shares with its sub-agents.
type Resource int

// The resources. Tasks, tokens and cost are used up, while a slot serves one call after another.
const (
	Tasks Resource = iota
	Tokens
	Slots
	Cost // in millionths of a dollar
	Resources
)

// Amounts is so much of each resource.
type Amounts [Resources]int

// Grant is a parent's side of a loan. Lent and [Claim.Returned] only ever grow,
// and the sub-agent holds their difference, so messages that cross do no harm.
type Grant struct {
	// Serial rises with each change, as signals may overtake each other.
	Serial int     `json:"serial"`
	Lent   Amounts `json:"lent"`
	// Recall asks for whatever the sub-agent holds and does not need.
	Recall [Resources]bool `json:"recall,omitzero"`
}

// Claim is a sub-agent's side of a loan. Need is all that it wants to hold.
type Claim struct {
	Need     Amounts `json:"need"`
	Returned Amounts `json:"returned,omitzero"`
}
