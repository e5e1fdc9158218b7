// Package undos decides which writes are taken back, and in what order: events
// in, work out. It has no clock or I/O.
//
// An undo is handed out only for a write that is known to have run, latest first,
// and never again once it is settled.
package undos

import (
	"fmt"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/writes"
)

// Ledger holds writes in the order in which they began. It survives a round trip through JSON.
type Ledger struct {
	Deeds []*protocol.Deed `json:"deeds,omitempty"`
	// Fell is the last round that fell, unless a write has run since.
	Fell int `json:"fell,omitempty"`

	bySteps map[string]*protocol.Deed
}

// Begin notes an attempt at a write, which is in doubt until it ends.
func (l *Ledger) Begin(write protocol.Deed) *protocol.Deed {
	if l.bySteps == nil {
		l.bySteps = map[string]*protocol.Deed{}
		for _, d := range l.Deeds {
			l.bySteps[d.Step] = d
		}
	}
	d := l.bySteps[write.Step]
	if d == nil {
		d = &write
		l.Deeds, l.bySteps[d.Step] = append(l.Deeds, d), d
	}
	d.Doubts++
	set(d, plait.UndoImpossible, plait.CodeOutcomeUnknown, protocol.InDoubt)
	return d
}

// End notes what came of that attempt. A retry that fails leaves an earlier doubt
// standing. A write that ran has no undo until [Ledger.Equip].
func (l *Ledger) End(d *protocol.Deed, fate writes.Fate) {
	switch fate {
	case writes.Ran:
		d.Doubts, l.Fell = 0, 0
		set(d, plait.UndoImpossible, "", protocol.NoUndo(d.Tool))
	case writes.NotMade:
		if d.Doubts--; d.Doubts == 0 {
			set(d, "", "", "")
		}
	case writes.Unknown:
	}
}

func set(d *protocol.Deed, state plait.UndoState, code plait.Code, message string) {
	d.State, d.Code, d.Message = state, code, message
}

// Equip gives a write that ran its undo, or the reason why it has none.
func (*Ledger) Equip(d *protocol.Deed, with protocol.Deed) {
	d.Print, d.Call, d.With, d.Arguments = with.Print, with.Call, with.With, with.Arguments
	set(d, with.State, with.Code, with.Message)
	d.Due = d.Fallen && d.State == plait.UndoPending // it answered after its run had stopped waiting
}

// Adopt takes over the writes of the sub-agent that a step called, and returns those that have fallen.
func (l *Ledger) Adopt(by *protocol.Deed, below []protocol.Deed) (fallen []*protocol.Deed) {
	for _, d := range below {
		d.Step, d.ID, d.Item, d.Round = protocol.ChildID(by.Step, d.Step), by.ID, by.Item, by.Round
		if l.Deeds = append(l.Deeds, &d); d.Fallen {
			fallen = append(fallen, &d)
		} else {
			l.Fell = 0
		}
	}
	return fallen
}

// Fall says that the writes of a round, and of those after it, must not stand.
// It returns those that had not fallen before, latest first.
func (l *Ledger) Fall(round int) (fallen []*protocol.Deed) {
	l.Fell = round
	for _, d := range slices.Backward(l.Deeds) {
		if d.Round >= round && d.State != "" && !d.Fallen {
			d.Fallen, d.Due, fallen = true, d.State == plait.UndoPending, append(fallen, d)
		}
	}
	return fallen
}

// Owes reports whether any undo is due.
func (l *Ledger) Owes() bool {
	return slices.ContainsFunc(l.Deeds, func(d *protocol.Deed) bool { return d.Due })
}

// Next is the undo to send, or nil. It stays due until it is settled.
func (l *Ledger) Next() *protocol.Deed {
	for _, d := range slices.Backward(l.Deeds) {
		if d.Due {
			d.State = plait.UndoRunning
			return d
		}
	}
	return nil
}

// Settle ends the undo that Next gave. Pending means that it was not sent.
func (*Ledger) Settle(d *protocol.Deed, state plait.UndoState, code plait.Code, message string) {
	d.Due = false
	set(d, state, code, message)
}

// Made lists the writes that ran or may have.
func (l *Ledger) Made() (made []protocol.Deed) {
	for _, d := range l.Deeds {
		if d.State != "" {
			made = append(made, *d)
		}
	}
	return made
}

// Stands reports whether any write of a task's call has yet to be undone.
func (l *Ledger) Stands(id, item int) bool {
	return slices.ContainsFunc(l.Deeds, func(d *protocol.Deed) bool {
		return d.ID == id && d.Item == item && d.State != "" && d.State != plait.UndoDone
	})
}

// Fallen lists the writes that have fallen, latest first.
func (l *Ledger) Fallen() []protocol.Deed {
	fallen := slices.DeleteFunc(l.Made(), func(d protocol.Deed) bool { return !d.Fallen })
	slices.Reverse(fallen)
	return fallen
}

// Tally is what became of one task's writes.
type Tally struct {
	// Undone says that all were taken back. Items has the loop's elements of which that is true, from 0.
	Undone bool
	Items  []int
	// Kept has the steps of those that fell and may still stand.
	Kept []string
}

// Tallies has one for each task that wrote, by id.
func (l *Ledger) Tallies() map[int]Tally {
	made, stands := l.Made(), map[[2]int]bool{}
	tallies := map[int]Tally{}
	for _, d := range made {
		if d.State != plait.UndoDone {
			stands[[2]int{d.ID, 0}], stands[[2]int{d.ID, d.Item}] = true, true
		}
	}
	for _, d := range made {
		t := tallies[d.ID]
		switch n := len(t.Items); {
		case d.Fallen && d.State != plait.UndoDone:
			t.Kept = append(t.Kept, d.Step)
		case d.Item > 0 && !stands[[2]int{d.ID, d.Item}] && (n == 0 || t.Items[n-1] != d.Item-1):
			t.Items = append(t.Items, d.Item-1)
		}
		t.Undone = !stands[[2]int{d.ID, 0}]
		tallies[d.ID] = t
	}
	return tallies
}

// maxWarnings bounds what a run says of the writes that it left. Its undos list them all.
const maxWarnings = 20

// Warnings name the writes that fell and may still stand. Until the run is over, those that are due are no news.
func (l *Ledger) Warnings(over bool) (warnings []string) {
	left := slices.DeleteFunc(l.Fallen(), func(d protocol.Deed) bool { return d.State == plait.UndoDone || d.Due && !over })
	for _, d := range left[:min(len(left), maxWarnings)] {
		warnings = append(warnings, warning(d))
	}
	if more := len(left) - maxWarnings; more > 0 {
		warnings = append(warnings, fmt.Sprintf("%d more writes were not undone; the result's undos list them", more))
	}
	return warnings
}

func warning(d protocol.Deed) string {
	write, undo := fmt.Sprintf("%s (%s)", d.Step, d.Tool), protocol.UndoStep(d.Step)
	switch d.State {
	case plait.UndoUnknown:
		return fmt.Sprintf("%s may not have been undone, as %s got no answer: %s", write, undo, d.Message)
	case plait.UndoFailed:
		return fmt.Sprintf("%s was not undone, as %s failed: %s", write, undo, d.Message)
	case plait.UndoPending:
		return fmt.Sprintf("%s was not undone, as %s could not be sent; `plait rollback` can send it later: %s", write, undo, d.Message)
	default:
		return fmt.Sprintf("%s was not undone: %s", write, d.Message)
	}
}
