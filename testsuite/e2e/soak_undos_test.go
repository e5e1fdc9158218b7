package e2e

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// fallen lists the bookings that ran or may have and must not stand, in plan order. It goes by the
// tasks alone, and not by what the result says of undos. A denial under review comes before any write.
func (j *job) fallen() []unit {
	all := units(j.results[0])
	return slices.DeleteFunc(slices.Clone(all), func(u unit) bool {
		fells := func(other unit) bool {
			return other.task.Round == u.task.Round && other.code != "" && (other.code != plait.CodeDenied || !j.review)
		}
		falls := j.results[0].Status != plait.StatusOK || slices.ContainsFunc(all, fells)
		return !j.atomic || !falls || u.task.ToolName != "book" || !u.done() && !u.unknown()
	})
}

// wronglyUndone finds an undo that came twice, out of order, or for anything but the answer of a write that fell.
func (j *job) wronglyUndone() (found []string) {
	booked, fallen, unbooked := j.arrived("book"), j.fallen(), j.arrived("unbook")
	for label, sent := range unbooked {
		answered := func(write entry) bool { return receipt(write.Call) == rig.Arg[string](sent[0].Call, "memo") }
		switch {
		case len(sent) > 1:
			found = append(found, fmt.Sprintf("%s was undone %d times", label, len(sent)))
		case !slices.ContainsFunc(booked[label], answered):
			found = append(found, label+" was undone with a receipt that it never gave")
		case !slices.ContainsFunc(fallen, func(u unit) bool { return u.label == label && u.done() }):
			found = append(found, label+" was undone, and is not a completed write that fell")
		}
	}
	// One that was given up may arrive at any time.
	done := slices.DeleteFunc(fallen, func(u unit) bool { return j.undoOf(u).State != plait.UndoDone || unbooked[u.label] == nil })
	for i := 1; i < len(done); i++ {
		if earlier, later := done[i-1], done[i]; earlier.task.Round == later.task.Round && unbooked[earlier.label][0].Start.Before(unbooked[later.label][0].Start) {
			found = append(found, earlier.label+" was undone before "+later.label)
		}
	}
	return found
}

func (j *job) undoOf(u unit) plait.Undo {
	for _, undo := range j.results[0].Undos {
		if undo.Write == u.call.Step {
			return undo
		}
	}
	return plait.Undo{}
}

// leftStanding lets a write that fell stand only if its outcome or its undo's is unknown, and a warning says so.
func (j *job) leftStanding() (found []string) {
	unbooked := j.arrived("unbook")
	for _, u := range j.fallen() {
		undo := j.undoOf(u)
		warned := slices.ContainsFunc(j.results[0].Warnings, func(warning string) bool { return strings.HasPrefix(warning, u.call.Step+" ") })
		switch {
		case undo.State == plait.UndoDone:
			if unbooked[u.label] == nil {
				found = append(found, u.label+" is said to be undone, and no undo arrived")
			}
		case u.done() && undo.State != plait.UndoUnknown:
			found = append(found, fmt.Sprintf("the undo of %s is %q: %s", u.label, undo.State, undo.Message))
		case !warned || u.task.Undone:
			found = append(found, u.label+" may stand, and the result does not say so")
		}
	}
	return found
}
