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

// Pruned counts what was, or would be, removed from the state directory or the store.
type Pruned struct {
	Runs  int   `json:"runs"`
	Bytes int64 `json:"bytes"`
}

// Copied counts what was copied from a state directory into a store.
type Copied struct {
	// Store is its URL, without parameters.
	Store   string `json:"store"`
	Objects int    `json:"objects"`
	Bytes   int64  `json:"bytes"`
	// Conflicts names the sessions and undo records that changed on both sides. The store's were kept.
	Conflicts []string `json:"conflicts"`
}
