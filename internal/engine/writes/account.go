package writes

import (
	"fmt"
	"slices"
	"strings"

	"github.com/plait-run/plait/internal/engine/protocol"
)

// shownCalls is how many calls an account names, of each fate.
const shownCalls = 10

// Account is what the writes of a sub-agent, and of those below it, came to.
type Account struct {
	Ran, Unknown []string
	// Guarded says that a later round needs `again` for one of them.
	Guarded bool
}

// Close gives the account of the sub-agent that a step called. A doubt is
// settled if a person had the step retried, or the call repeated, and it then ran.
func (b *Book) Close(step string) (a Account) {
	var doubts []protocol.Write
	for _, w := range b.made(func(w protocol.Write) bool { return isBelow(w, step) }) {
		b.entry(w).Call = ""
		a.Guarded = a.Guarded || w.Print != ""
		if w.Ran {
			doubts = slices.DeleteFunc(doubts, func(d protocol.Write) bool { return d.Step == w.Step || w.Again && d.Print == w.Print })
		}
		switch {
		case w.Call == "": // a sub-agent's call, whose own writes speak for it
		case w.Ran:
			a.Ran = append(a.Ran, w.Call)
		default:
			doubts = append(doubts, w)
		}
	}
	for _, w := range doubts {
		a.Unknown = append(a.Unknown, w.Call)
	}
	return a
}

// Fate is that of the sub-agent's call as a whole.
func (a Account) Fate() Fate {
	switch {
	case !a.Guarded:
		return NotMade
	case len(a.Unknown) > 0:
		return Unknown
	default:
		return Ran
	}
}

// String is the sentences that begin the message of the sub-agent's failure.
func (a Account) String() string {
	return sentence("may or may not have taken effect", a.Unknown) + sentence("have taken effect", a.Ran)
}

func sentence(fate string, calls []string) string {
	if len(calls) == 0 {
		return ""
	}
	list := strings.Join(calls[:min(len(calls), shownCalls)], ", ")
	if more := len(calls) - shownCalls; more > 0 {
		list += fmt.Sprintf(" and %d more", more)
	}
	return fmt.Sprintf("Writes that %s: %s. ", fate, list)
}
