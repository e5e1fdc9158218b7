package outline

import (
	"cmp"
	"encoding/json"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
)

// Inherited says how much of a task a fork took from its source, if any.
func Inherited(task *plait.Task) string {
	switch {
	case task.Inherited:
		return "inherited"
	case task.Loop != nil && len(task.Loop.Inherited) > 0:
		return Number(len(task.Loop.Inherited)) + " inherited"
	}
	return ""
}

// Forecast is a fork's preview in words, each on one safe line.
type Forecast struct {
	Steps []Foreseen
	// Standing has the writes that were made before, and that no step is sure to inherit.
	Standing []string
	Notes    []string
}

// Foreseen is what becomes of one task.
type Foreseen struct {
	Step, Verb, Call string
	// Writes says that it may send something.
	Writes bool
	// Why explains the verb, and Sends has the calls that are known.
	Why   string
	Sends []string
}

var forkWords = map[plait.ForkAction]struct{ verb, more string }{
	plait.ForkAsk:     {"ask first", "it needs approval, whatever the mode"},
	plait.ForkCompare: {"compare", "it is inherited if its arguments stay the same, and else needs approval"},
	plait.ForkSend:    {verb: "write"},
}

// ForecastOf words the preview of a request.
func ForecastOf(preview plait.ForkPreview, request plait.Request) (f Forecast) {
	for _, step := range preview.Steps {
		call := func(arguments json.RawMessage) string {
			return Signature(&plait.Task{ToolName: step.Tool, Arguments: arguments}, 600)
		}
		words, writes := forkWords[step.Action]
		if writes && request.Simulate && step.Action != plait.ForkCompare {
			words.verb, words.more = "simulate", ""
		}
		seen := Foreseen{
			Step: text.Line(step.Step, 100), Verb: cmp.Or(words.verb, text.Line(string(step.Action), 100)), Call: call(step.Arguments),
			Writes: writes, Why: text.Line(Join("; ", step.Why, words.more), 600),
		}
		for _, arguments := range step.Sends {
			seen.Sends = append(seen.Sends, call(arguments))
		}
		if step.MoreSends > 0 {
			seen.Sends = append(seen.Sends, "and "+Number(step.MoreSends)+" more")
		}
		f.Steps = append(f.Steps, seen)
	}
	for _, write := range preview.Standing {
		line := write.Step + "  " + write.Call
		if write.Unknown {
			line += ", outcome unknown"
		}
		if write.Resend {
			line += ", may be resent"
		}
		f.Standing = append(f.Standing, text.Line(line, 1000))
	}
	if preview.Omitted > 0 {
		f.Notes = append(f.Notes, "Not listed: "+Number(preview.Omitted)+" more.")
	}
	if preview.Then != "" {
		f.Notes = append(f.Notes, "Then the model goes on at "+text.Line(preview.Then, 100)+", and may plan other calls.")
	}
	if request.Simulate {
		f.Notes = append(f.Notes, "Simulated: no write is sent.")
	}
	return f
}
