package wire

import "strconv"

// Option is a request parameter that a call can do without, or send another way.
type Option struct {
	// Name is in lower case, as an error would have it.
	Name string
	// Value is set when a server may object to the value and not the parameter,
	// so that one agent's bad value does not cost the others theirs.
	Value    string
	Evidence Evidence
}

// Evidence is what an error must show to count as rejecting an option.
type Evidence int

// The kinds of evidence.
const (
	Named       Evidence = iota // it names the parameter
	Unsupported                 // it also says that the parameter does not exist
	ExactField                  // a structured field is exactly the name, which is too common in prose
)

// Streams reports whether to ask for a stream.
func (r Request) Streams() bool { return r.Use(Option{Name: "stream", Evidence: ExactField}) }

// UsableTemperature is the temperature to send, or nil.
func (r Request) UsableTemperature() *float64 {
	if r.Temperature == nil || !r.Use(Option{Name: "temperature", Value: strconv.FormatFloat(*r.Temperature, 'g', -1, 64)}) {
		return nil
	}
	return r.Temperature
}

// UsableEffort is the effort to send, or empty.
func (r Request) UsableEffort() string {
	if r.Effort == "" || !r.Use(Option{Name: "effort", Value: r.Effort}) {
		return ""
	}
	return r.Effort
}
