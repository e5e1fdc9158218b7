package screen

import (
	"io"
	"strings"

	"github.com/charmbracelet/x/ansi"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/outline"
)

// Fork writes what a fork would do. A person decides by it, so long lines wrap and are not cut.
func Fork(w io.Writer, request plait.Request, preview plait.ForkPreview) {
	s, forecast := open(w), outline.ForecastOf(preview, request)
	lines := []string{s.paint(bold, "A fork of "+name(request.Fork.Run)+" from "+name(request.Fork.From)) + ", under agent " + name(preview.Agent) + " as it is now"}
	add := func(label, content string) {
		lines = append(lines, labelled(label, ansi.Wrap(content, max(s.width()-cells(label)-1, leastLast), ""))...)
	}
	widest := 0
	for _, step := range forecast.Steps {
		widest = max(widest, cells(step.Step))
	}
	for _, step := range forecast.Steps {
		look := cyan
		if step.Writes {
			look = yellow
		} else if step.Verb == string(plait.ForkInherit) {
			look = green
		}
		label := "  " + padRight(step.Step, widest+2) + padRight(s.paint(look, step.Verb), 11)
		indent := strings.Repeat(" ", cells(label))
		if add(label, step.Call); step.Why != "" {
			add(indent+"  ", step.Why)
		}
		for _, call := range step.Sends {
			add(indent+s.paint(yellow, "→ "), call)
		}
	}
	if len(forecast.Standing) > 0 {
		lines = append(lines, s.paint(bold, "Sent before, and not undone"))
	}
	for _, write := range forecast.Standing {
		add("  ", write)
	}
	s.print(append(lines, forecast.Notes...)...)
}
