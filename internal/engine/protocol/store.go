package protocol

// SaveInput stores data that the workflow holds. It goes to a local activity, whose
// input stays out of history, unless it is small and the store has failed.
type SaveInput struct {
	Run Run `json:"run"`
	// Data is JSON. Anything else is stored as a string, and nothing as null.
	Data []byte `json:"data"`
	// Inline returns data up to this size as it is.
	Inline int `json:"inline,omitempty"`
	// Redact is for data from outside the worker.
	Redact bool `json:"redact,omitempty"`
}

// LoadInput reads one page of stored values, laid end to end.
type LoadInput struct {
	// Store is the state directory expected, when the caller knows it.
	Store  string   `json:"store,omitempty"`
	Keys   []string `json:"keys"`
	Offset int      `json:"offset,omitempty"`
	// Limit, if set, turns a longer value into a string of its start.
	Limit int `json:"limit,omitempty"`
	// Lenient makes a value that cannot be read empty, and lists it in Lost.
	Lenient bool `json:"lenient,omitempty"`
}

// QueryPage asks [WorkflowService] for the [Page] of a [LoadInput].
const QueryPage = "plait_page"

// Page is the next bytes of the values asked for. Every part but the last
// ends its value, and the last does too unless More is set.
type Page struct {
	Parts [][]byte `json:"parts"`
	More  bool     `json:"more,omitempty"`
	// Lost says, by key, why a value could not be read.
	Lost map[string]string `json:"lost,omitempty"`
}

// Fetch reads whole values a page at a time.
func Fetch(keys []string, load func(LoadInput) (Page, error)) ([][]byte, error) {
	const keysPerPage = 2000
	values := make([][]byte, 0, len(keys))
	var partial []byte
	for len(values) < len(keys) {
		rest := keys[len(values):]
		page, err := load(LoadInput{Keys: rest[:min(len(rest), keysPerPage)], Offset: len(partial)})
		if err != nil {
			return nil, err
		}
		for i, part := range page.Parts {
			partial = append(partial, part...)
			if i < len(page.Parts)-1 || !page.More {
				values, partial = append(values, partial), nil
			}
		}
	}
	return values, nil
}
