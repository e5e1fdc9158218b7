package outline

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

// Decided is a decision in a line, and then one for each thing that it changed or said.
func Decided(d plait.Decision) (headline string, details []string) {
	verb := map[plait.AskKind][2]string{
		plait.AskQuestion: {"", "answered"}, plait.AskRetry: {"given up", "retried"},
		plait.AskApproval: {"denied", "approved"}, plait.AskChanges: {"denied", "approved"},
	}[d.Kind]
	if headline = d.Step + " " + verb[0]; d.Proceed {
		headline = d.Step + " " + verb[1]
	}
	if d.By != "" {
		headline += " by " + d.By
	}
	if !d.At.IsZero() {
		headline += " at " + d.At.UTC().Format("2006-01-02 15:04:05 UTC")
	}
	add := func(label, value string) {
		if value != "" {
			details = append(details, label+": "+value)
		}
	}
	add("reason", d.Reason)
	add("answer", d.Answer)
	add("arguments", Compact(d.Arguments))
	add("dropped", strings.Join(d.Drop, ", "))
	for _, step := range slices.Sorted(maps.Keys(d.Edits)) {
		add("edited "+step, Compact(d.Edits[step]))
	}
	return headline, details
}

// addEdits keeps a step from showing arguments that were never sent.
func (r *Run) addEdits(decisions []plait.Decision, forked []plait.ForkEdit) {
	edits, counts := map[string]json.RawMessage{}, map[string]int{}
	for _, edit := range forked {
		edits[edit.Step] = edit.Arguments
	}
	for _, d := range decisions {
		if maps.Copy(edits, d.Edits); len(d.Arguments) > 0 {
			edits[d.Step] = d.Arguments
		}
	}
	for step := range edits {
		counts[Owner(step)]++
	}
	for _, round := range r.Rounds {
		for _, step := range round.Tasks {
			if step.Edited = counts[step.Name]; edits[step.Name] != nil {
				step.Task = new(*step.Task)
				step.Task.Arguments = edits[step.Name]
			}
		}
	}
}

// Signature is that of a step's task, marked if a person edited it. The mark comes first, as a line's end may be cut.
func (s *Step) Signature(limit int) string {
	switch signature := Signature(s.Task, limit); {
	case s.Edited == 0:
		return signature
	case s.IsLoop():
		return "[" + Number(s.Edited) + " edited] " + signature
	default:
		return "[edited] " + signature
	}
}

// Undoing says whether and how a change can be taken back.
func Undoing(change plait.Change) string {
	if change.Undo == "" {
		return "cannot be undone"
	}
	return "undo: " + change.Undo
}

// Two of the [Notes].
const (
	Referred = "from an earlier change"
	Removed  = "taken out"
)

// Notes says, by name, where a change's arguments come from, and what an edit makes of them.
func Notes(change plait.Change, edit json.RawMessage) map[string]string {
	notes, edited := map[string]string{}, map[string]string{}
	after, _ := Fields(edit)
	for _, field := range after {
		notes[field.Name], edited[field.Name] = "added", normal(field.Value)
	}
	before, _ := Fields(change.Arguments)
	for _, field := range before {
		var about []string
		switch now, kept := edited[field.Name]; {
		case edit != nil && !kept:
			about = append(about, Removed)
		case edit != nil && now != normal(field.Value):
			about = append(about, "was "+text.Line(Compact(field.Value), 60))
		case slices.Contains(change.References, field.Name):
			about = append(about, Referred)
		}
		for _, bound := range change.Bound {
			if inner, within := strings.CutPrefix(bound, field.Name+"."); within {
				about = append(about, inner+" from the context")
			} else if bound == field.Name {
				about = append(about, "from the context")
			}
		}
		notes[field.Name] = strings.Join(about, "; ")
	}
	return notes
}

func normal(value json.RawMessage) string {
	decoded, _ := jsonx.Decode(value) // it is a field of valid JSON
	return string(jsonx.Must(decoded))
}

// Changes sums a review up, as in "2 refund, 1 book".
func Changes(changes []plait.Change) string {
	var tools []string
	counts := map[string]int{}
	for _, change := range changes {
		if counts[change.Tool]++; counts[change.Tool] == 1 {
			tools = append(tools, change.Tool)
		}
	}
	for i, tool := range tools {
		tools[i] = fmt.Sprintf("%s × %s", Number(counts[tool]), tool)
	}
	return strings.Join(tools, ", ")
}

// Left maps each change that an answer would leave unsent to the dropped one that it needs, or to itself.
func Left(changes []plait.Change, drop []string) map[string]string {
	left, sent := map[string]string{}, map[string]bool{}
	for _, step := range drop {
		left[step] = step
	}
	for _, change := range changes {
		task, element, _ := strings.Cut(change.Step, ".")
		// A loop has a result even if all its elements are dropped, and a plain task has none.
		need := slices.IndexFunc(change.Needs, func(need string) bool { return left[need] != "" && !sent[need] })
		switch {
		case slices.Contains(drop, task) || left[change.Step] != "":
			left[change.Step], sent[task] = change.Step, element != ""
		case need >= 0:
			left[change.Step], left[task] = change.Needs[need], change.Needs[need]
		}
	}
	return left
}
