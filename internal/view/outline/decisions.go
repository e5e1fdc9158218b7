package outline

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait"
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

// Undoing says whether and how a change can be taken back.
func Undoing(change plait.Change) string {
	if change.Undo == "" {
		return "cannot be undone"
	}
	return "undo: " + change.Undo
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
