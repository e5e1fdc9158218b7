package plait

import "encoding/json"

// Cost is an amount of US dollars, which may be unknown. In JSON it is a number,
// and a field whose cost is unknown is left out.
type Cost struct {
	USD   float64
	Known bool
}

// MarshalJSON implements json.Marshaler.
func (c Cost) MarshalJSON() ([]byte, error) {
	if !c.Known {
		return []byte("null"), nil
	}
	return json.Marshal(c.USD)
}

// UnmarshalJSON implements json.Unmarshaler.
func (c *Cost) UnmarshalJSON(data []byte) error {
	*c = Cost{Known: string(data) != "null"}
	return json.Unmarshal(data, &c.USD)
}

// Price is what a model charges, in US dollars a million tokens.
type Price struct {
	Input  float64 `json:"input"`
	Output float64 `json:"output"`
	// CachedInput and CacheWrite are for tokens read from the provider's cache
	// and written to it. Each defaults to Input.
	CachedInput *float64 `json:"cached_input,omitempty"`
	CacheWrite  *float64 `json:"cache_write,omitempty"`
}
