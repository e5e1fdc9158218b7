package plait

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
