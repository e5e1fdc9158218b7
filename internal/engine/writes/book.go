// Package writes keeps the account of a run's writes, so that a later round repeats
// none by mistake and a parent knows those of its sub-agents. It has no clock or I/O.
package writes

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// Fate is what came of an attempt.
type Fate int

// The fates.
const (
	NotMade Fate = iota // it was not sent, or the tool refused it
	Ran
	Unknown
)

// FateOf reads an attempt's outcome.
func FateOf(outcome protocol.Outcome) Fate {
	failure := cmp.Or(outcome.Attempt.Failure, new(plait.Failure))
	switch {
	case outcome.Attempt.Status == plait.AttemptSucceeded || failure.SafeMessage == protocol.RanUnread:
		return Ran
	case outcome.Code == plait.CodeOutcomeUnknown || failure.SafeMessage == protocol.ToolPanicked || outcome.Abort && outcome.Attempt.Status != "":
		return Unknown
	default:
		return NotMade
	}
}

// Book holds one round's writes, its sub-agents' included. Earlier rounds' are in
// the store, so that history never carries them. It survives a round trip through JSON.
type Book struct {
	Earlier protocol.Earlier `json:"earlier,omitzero"`
	Round   int              `json:"round,omitempty"`
	Writes  []protocol.Write `json:"writes,omitempty"`
	// Below says that the run is a sub-agent. Untold then holds the changes that
	// its parent has yet to hear of. Told counts the others, and Tools has their tools.
	Below  bool             `json:"below,omitempty"`
	Untold []protocol.Write `json:"untold,omitempty"`
	Told   int              `json:"told,omitempty"`
	Tools  []string         `json:"tools,omitempty"`

	positions map[[2]string]int
}

// Begin notes an attempt that is under way, and so in doubt.
func (b *Book) Begin(w protocol.Write) {
	w.Doubts = b.entry(w).Doubts + 1
	b.own(w)
}

// End notes what came of that attempt. A retry that fails leaves an earlier doubt standing.
func (b *Book) End(w protocol.Write, fate Fate) {
	switch w.Doubts = b.entry(w).Doubts; fate {
	case Ran:
		w.Ran, w.Doubts = true, 0
	case NotMade:
		w.Doubts--
	case Unknown:
	}
	b.own(w)
}

func (b *Book) own(w protocol.Write) {
	b.Hear(w)
	b.entry(w).Call = "" // only a parent has a use for it
}

// Strike forgets a sub-agent's call and its writes, which have all been undone.
func (b *Book) Strike(step string) {
	for _, w := range b.made(func(w protocol.Write) bool { return w.Step == step || isBelow(w, step) }) {
		b.Hear(protocol.Write{Step: w.Step, Print: w.Print})
	}
}

// InDoubt reports whether one of a step's attempts may have taken effect.
func (b *Book) InDoubt(step string) bool {
	return slices.ContainsFunc(b.Writes, func(w protocol.Write) bool { return w.Step == step && w.Doubts > 0 })
}

// Hear takes a sub-agent's changes.
func (b *Book) Hear(changes ...protocol.Write) {
	for _, w := range changes {
		*b.entry(w) = w
	}
	if b.Below {
		b.Untold = append(b.Untold, changes...)
	}
}

// Due reports whether the parent should be told now: when there is more to tell than one part
// in growth of what it knows, or a tool that is new to it, which [Book.Vanished] must not miss.
func (b *Book) Due(growth int) bool {
	return len(b.Untold) > b.Told/growth || slices.ContainsFunc(b.Untold, b.newTool)
}

func (b *Book) newTool(w protocol.Write) bool {
	return w.Print != "" && !slices.Contains(b.Tools, AnyCall(w.Print))
}

// Tell hands over the changes for the parent.
func (b *Book) Tell() (changes []protocol.Write) {
	changes, b.Untold, b.Told = b.Untold, nil, b.Told+len(b.Untold)
	for _, w := range changes {
		if b.newTool(w) {
			b.Tools = append(b.Tools, AnyCall(w.Print))
		}
	}
	return changes
}

// Vanished notes that a step's sub-agent ended without its last report. It may
// have made any call to the tools that it is known to have used.
func (b *Book) Vanished(step string) {
	var doubts []protocol.Write
	for _, w := range b.Writes {
		if w.Print == "" || !isBelow(w, step) {
			continue
		}
		if doubt := (protocol.Write{Step: step + "/", Print: AnyCall(w.Print), Doubts: 1}); !slices.Contains(doubts, doubt) {
			doubts = append(doubts, doubt)
		}
	}
	b.Hear(doubts...)
}

// entry finds or adds a write.
func (b *Book) entry(w protocol.Write) *protocol.Write {
	if b.positions == nil {
		b.positions = map[[2]string]int{}
		for i, old := range b.Writes {
			b.positions[[2]string{old.Step, old.Print}] = i
		}
	}
	i, found := b.positions[[2]string{w.Step, w.Print}]
	if !found {
		i, b.Writes = len(b.Writes), append(b.Writes, protocol.Write{Step: w.Step, Print: w.Print})
		b.positions[[2]string{w.Step, w.Print}] = i
	}
	return &b.Writes[i]
}

// Page is the round's writes as later rounds must know them. Of those with one print the
// last in plan order stands, but only a repeat that a person approved settles a doubt.
func (b *Book) Page() Page {
	page := Page{}
	for _, w := range b.made(func(w protocol.Write) bool { return w.Print != "" }) {
		if last, found := page[w.Print]; !found || last.Ran || w.Again {
			page[w.Print] = protocol.Write{Step: w.Step, Ran: w.Ran}
		}
	}
	return page
}

// Turn begins a round, once the last one's page is stored under key. An empty page needs none.
func (b *Book) Turn(round int, key string) {
	b.Round, b.Writes, b.positions = round, nil, nil
	if key != "" {
		b.Earlier.Pages = append(b.Earlier.Pages, key)
	}
}

// made lists the chosen writes that ran or may have. They are in plan order, so that a replay has the same.
func (b *Book) made(chosen func(protocol.Write) bool) (writes []protocol.Write) {
	places := map[string][]int{}
	for _, w := range b.Writes {
		if (w.Ran || w.Doubts > 0) && chosen(w) {
			writes, places[w.Step] = append(writes, w), numbers(w.Step)
		}
	}
	slices.SortStableFunc(writes, func(a, b protocol.Write) int { return slices.Compare(places[a.Step], places[b.Step]) })
	return writes
}

func numbers(step string) (list []int) {
	for digits := range strings.FieldsFuncSeq(step, func(r rune) bool { return r < '0' || r > '9' }) {
		n, _ := strconv.Atoi(digits)
		list = append(list, n)
	}
	return list
}
