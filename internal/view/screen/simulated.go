package screen

import (
	"io"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/outline"
)

// Simulation writes what a simulated run would have sent, and nothing of any other run.
func Simulation(w io.Writer, r plait.Result) {
	if s := open(w); r.Simulated {
		s.print(s.simulation(r)...)
	}
}

func (s screen) simulation(r plait.Result) []string {
	lines := []string{s.paint(yellow, outline.Simulation(r))}
	for _, write := range r.SimulatedWrites[:min(len(r.SimulatedWrites), statusSteps)] {
		lines = append(lines, "  "+outline.SimulatedWrite(write, 600))
	}
	return append(lines, more(len(r.SimulatedWrites)-statusSteps)...)
}

// standing is a run's status in its colour.
func (s screen) standing(status plait.Status, code plait.Code, simulated bool) string {
	standing := s.paint(statusStyle(status), verdict(status, code))
	if simulated {
		standing += ", " + s.paint(yellow, "simulated")
	}
	return standing
}
