package fork

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/writes"
)

// Ledger is the source's writes that stand, and which of them the fork has inherited. It survives a round trip through JSON.
type Ledger struct {
	Precedents []*protocol.Precedent `json:"precedents,omitempty"`

	// byPrint has their positions, by what was sent and by what was planned.
	byPrint map[string][]int
}

// Call is a write that a task is about to make.
type Call struct {
	Print string
	// Edited says that its arguments are a person's, which are meant as they are.
	Edited bool
}

// Match is what becomes of a [Call].
type Match struct {
	// Inherits is the precedent that stands for it, if there is one.
	Inherits *protocol.Precedent
	// Repeats says that it is the same as a precedent that cannot stand for it, so the book of writes will refuse it.
	Repeats bool
	// Caution says why it needs a person, if it does.
	Caution string
}

// Match takes all of a task's calls, as a loop's elements may have moved. Each precedent stands for one call at most.
//
// A call that is not inherited may be a changed form of a precedent that is left over,
// so it needs a person. With delegates it is a sub-agent's, which may use any tool.
func (l *Ledger) Match(task int, calls []Call, delegates bool) []Match {
	matches, repeated := make([]Match, len(calls)), map[*protocol.Precedent]bool{}
	var fresh []int
	for i, call := range calls {
		if matches[i].Inherits = l.take(task, call); matches[i].Inherits != nil || call.Print == "" {
			continue
		}
		for _, at := range l.byPrint[call.Print] {
			if p := l.Precedents[at]; p.Print == call.Print && inPage(p) {
				repeated[p], matches[i].Repeats = true, true
			}
		}
		if matches[i].Repeats = matches[i].Repeats && !l.resends(call.Print); !matches[i].Repeats {
			fresh = append(fresh, i)
		}
	}
	if len(fresh) == 0 {
		return matches
	}
	tool := writes.AnyCall(calls[fresh[0]].Print)
	left := slices.DeleteFunc(slices.Clone(l.Precedents), func(p *protocol.Precedent) bool {
		// One of a later task is that task's to inherit. Another run of a tool such as shell is ordinary work.
		related := p.Task < task && (p.Task != 0 || !p.Exempt) && (delegates || writes.AnyCall(p.Print) == tool)
		return p.Taken || p.Resend || repeated[p] || !related && p.Task != task || p.Delegated
	})
	for n, i := range fresh {
		switch {
		case len(left) == 0 || l.resends(calls[i].Print):
		case len(left) == len(fresh):
			matches[i].Caution = caution(left[n : n+1])
		default:
			matches[i].Caution = caution(left)
		}
	}
	return matches
}

// Foresee words for a preview what a task's matches come to. sends has its calls' arguments.
func Foresee(step *plait.ForkStep, sends []json.RawMessage, matches []Match) {
	inherited, withheld := 0, false
	for i, match := range matches {
		switch {
		case match.Inherits != nil:
			inherited++
		case match.Repeats:
			withheld = true
		default:
			if step.Sends = append(step.Sends, sends[i]); match.Caution != "" {
				step.Action = plait.ForkAsk
			}
		}
	}
	switch {
	case inherited == len(matches):
		step.Action, step.Why = plait.ForkInherit, "the same write stands, and is sent again only if it is resent"
	case withheld && len(step.Sends) == 0:
		step.Action, step.Why = plait.ForkWithhold, "the same write may have taken effect, and is sent again only if it is resent"
	case inherited > 0:
		step.Why += fmt.Sprintf("; %d of its %d elements are inherited", inherited, len(matches))
	}
}

// take finds a precedent for a call: one of its task's own, or else one of a round that was left out.
func (l *Ledger) take(task int, call Call) *protocol.Precedent {
	if l.byPrint == nil {
		l.byPrint = map[string][]int{}
		for at, p := range l.Precedents {
			if l.byPrint[p.Print] = append(l.byPrint[p.Print], at); p.Planned != "" {
				l.byPrint[p.Planned] = append(l.byPrint[p.Planned], at)
			}
		}
	}
	for _, home := range []int{task, 0} {
		for _, at := range l.byPrint[call.Print] {
			p := l.Precedents[at]
			if p.Task != home || home == 0 && p.Exempt || p.Taken || p.Resend || p.Output.IsZero() || call.Edited && p.Print != call.Print {
				continue
			}
			for _, below := range l.Precedents[at:] {
				if !Within(below.Name, p.Name) || below != p && !p.Delegated {
					break
				}
				below.Taken = true
			}
			return p
		}
	}
	return nil
}

func (l *Ledger) resends(id string) bool {
	return slices.ContainsFunc(l.byPrint[id], func(at int) bool { return l.Precedents[at].Resend })
}

// inPage is false for the call of a sub-agent that did not finish. It may go again, and its own writes are in the page.
func inPage(p *protocol.Precedent) bool { return !p.Delegated || !p.Output.IsZero() }

// Page is the precedents for the book of writes, which refuses any repeat that was not inherited, in sub-agents too.
func (l *Ledger) Page() writes.Page {
	page := writes.Page{}
	for _, p := range l.Precedents {
		for _, id := range []string{p.Print, p.Planned} {
			if last, found := page[id]; id != "" && inPage(p) && (!found || last.Ran) {
				page[id] = protocol.Write{Step: p.Name, Ran: p.Told.Outcome == plait.OutcomeCompleted, Source: true, Exempt: p.Exempt}
			}
		}
	}
	for _, p := range l.Precedents {
		if p.Resend {
			delete(page, p.Print)
			delete(page, p.Planned)
		}
	}
	return page
}

// Left lists the writes that stand and that no step of the fork shows.
func (l *Ledger) Left() []*protocol.Precedent {
	return slices.DeleteFunc(slices.Clone(l.Precedents), func(p *protocol.Precedent) bool { return p.Taken || p.Delegated })
}

// Expects reports whether a task has precedents of its own that it has yet to be compared with.
func (l *Ledger) Expects(task int) bool {
	return slices.ContainsFunc(l.Precedents, func(p *protocol.Precedent) bool { return p.Task == task && !p.Taken && !p.Resend })
}

func caution(left []*protocol.Precedent) string {
	return "This may be a changed form of what was already sent: " + list(left)
}

// list names the first few precedents.
func list(precedents []*protocol.Precedent) string {
	const shown = 3
	var calls []string
	for _, p := range precedents[:min(len(precedents), shown)] {
		if calls = append(calls, p.Told.Call+" at "+p.Name); p.Told.Outcome == plait.OutcomeUnknown {
			calls[len(calls)-1] += " (outcome unknown)"
		}
	}
	if more := len(precedents) - shown; more > 0 {
		calls = append(calls, fmt.Sprintf("and %d more", more))
	}
	return strings.Join(calls, ", ")
}

// Warnings are those of a fork that has ended. With fell, it has undone its own writes.
func (l *Ledger) Warnings(source string, fell bool) (warnings []string) {
	if left := l.Left(); len(left) > 0 {
		warnings = append(warnings, "these writes were made before the fork and not undone, though none of its tasks shows them: "+list(left))
	}
	if fell && len(l.Precedents) > 0 {
		warnings = append(warnings, "an atomic fork undoes only its own writes; those of run "+source+" stand until that run is rolled back")
	}
	return warnings
}
