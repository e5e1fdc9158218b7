package budget

import (
	"cmp"
	"math"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

// The root run owns the limits. A sub-agent starts only what it has borrowed
// from its parent, and lends to its own sub-agents out of that.
//
//   - It begins with the slot of the call that started it, so nesting cannot
//     deadlock, and gives that up only while it waits for a person.
//   - It is lent more than it asks for, so that most calls cost no message. A run
//     that is short recalls the surplus, so that uneven shares fail nothing.
//   - Nobody is refused. A need that cannot be met is spending past the limit,
//     which [Budget.Absorb] or [Budget.OutOfTokens] turns into the run's end.

const (
	// maxIdle bounds the sub-agents that are open beyond concurrency, as Temporal bounds a run's children.
	maxIdle = 100
	// unlimited leaves room for sums.
	unlimited = math.MaxInt / 4
)

// Loan is the account of one sub-agent.
type Loan struct {
	Job   int            `json:"job"`
	Grant protocol.Grant `json:"grant"`
	Claim protocol.Claim `json:"claim"`
	// Spent is what the sub-agent had spent by its last word.
	Spent protocol.Amounts `json:"spent"`
}

func (l *Loan) held(r protocol.Resource) int { return l.Grant.Lent[r] - l.Claim.Returned[r] }

// lacks counts Spent too, as tokens are known only once they are gone.
func (l *Loan) lacks(r protocol.Resource) int {
	return max(0, max(l.Claim.Need[r], l.Spent[r])-l.held(r))
}

// Demand is what a run is doing.
type Demand struct {
	// Calls are running, those of sub-agents included, and Ready ones lack only a slot.
	Calls, Ready int
	// Waiting says that an ask is open, and Draft that the round's plan may yet be dropped.
	Waiting, Draft bool
	// Quiet says that the history is long, so slots are not worth the messages of a recall.
	Quiet bool
}

// Shared reports whether the run lends or borrows.
func (b *Budget) Shared() bool { return b.Debt != nil || len(b.Loans) > 0 }

// Borrow makes the run a borrower, with its first grant. Granted takes the later ones.
func (b *Budget) Borrow(grant protocol.Grant) { b.Debt = &Loan{Grant: grant} }

// Granted takes a parent's word, unless a later one has overtaken it.
func (b *Budget) Granted(grant protocol.Grant) {
	if b.Debt != nil && grant.Serial > b.Debt.Grant.Serial {
		b.Debt.Grant = grant
	}
}

// Lend hands a running call's slot to its sub-agent. The next [Budget.Balance] adds the rest.
func (b *Budget) Lend(job int) *Loan {
	loan := &Loan{Job: job}
	loan.Grant.Lent[protocol.Slots] = 1
	b.Loans = append(b.Loans, loan)
	return loan
}

// Reclaim takes back all that an ended sub-agent held and had not spent.
func (b *Budget) Reclaim(job int) {
	b.Loans = slices.DeleteFunc(b.Loans, func(l *Loan) bool { return l.Job == job })
}

// Concurrency is how many calls may be running now, those of sub-agents included.
func (b *Budget) Concurrency() int {
	if !b.covered() {
		return 0
	}
	calls := b.room(protocol.Slots) + len(b.Loans)
	for _, l := range b.Loans { // one that is back from a person goes before any new call
		calls -= max(l.held(protocol.Slots), min(1, l.Claim.Need[protocol.Slots]))
	}
	return min(calls, b.Limits.Concurrency+maxIdle)
}

// MayConsult reports whether the planner or the joiner may be called now.
func (b *Budget) MayConsult(d Demand) bool {
	return b.covered() && (d.Waiting || b.room(protocol.Slots) > 0)
}

// Balance lends, recalls and returns what a demand calls for. It lists the loans
// whose grant has changed, and says whether the parent must hear of Debt's claim.
func (b *Budget) Balance(d Demand) (changed []*Loan, news bool) {
	news = b.Debt != nil && b.claim(d)
	before := make([]protocol.Grant, len(b.Loans))
	for i, l := range b.Loans {
		before[i] = l.Grant
	}
	for r := range protocol.Resources {
		b.lend(r, d)
	}
	for i, l := range b.Loans {
		if l.Grant != before[i] || l.Grant.Serial == 0 {
			l.Grant.Serial++
			changed = append(changed, l)
		}
	}
	return changed, news
}

// claim gives up what is recalled, and renews the claim if the parent has to know.
func (b *Budget) claim(d Demand) (news bool) {
	debt := b.Debt
	claim, spent := debt.Claim, spending(b.FirmTasks(d.Draft), b.Usage)
	for r := range protocol.Resources {
		need, held, recalled := min(b.need(r, d), b.limit(r)), debt.held(r), debt.Grant.Recall[r]
		if r == protocol.Slots {
			if !d.Waiting {
				need = max(need, 1) // for the planner and the joiner
			}
			recalled = recalled || need == 0
			news = news || need > held && debt.Claim.Need[r] <= held // one request at a time
		} else if recalled || need > held { // only exact figures tell a wait from the limit
			news = news || need != debt.Claim.Need[r] || spent[r] != debt.Spent[r]
		}
		if claim.Need[r] = need; recalled && held > need {
			claim.Returned[r] += held - need
			news = true
		}
	}
	if news {
		debt.Claim, debt.Spent = claim, spent
	}
	return news
}

// lend meets needs in the order that the sub-agents began.
func (b *Budget) lend(r protocol.Resource, d Demand) {
	spare := b.room(r) - b.need(r, d)
	recall := (spare < 0 || b.Debt != nil && b.Debt.Grant.Recall[r]) && (r != protocol.Slots || !d.Quiet)
	free := spare
	for _, l := range b.Loans {
		free += l.lacks(r)
	}
	for _, l := range b.Loans {
		if r == protocol.Slots && spare < 0 && l.held(r) == 0 && l.lacks(r) > 0 && free+d.Ready > 0 {
			l.Grant.Lent[r]++
			free--
		}
	}
	for _, l := range b.Loans {
		amount := max(0, min(l.lacks(r), free))
		free -= amount
		if amount == 0 && l.Grant.Serial > 0 { // a recall is lifted only with a loan, which saves a message
			l.Grant.Recall[r] = l.Grant.Recall[r] || recall
			continue
		}
		if !recall && spare > 0 {
			surplus := spare / (d.Calls + 1)
			amount, spare = amount+surplus, spare-surplus
		}
		l.Grant.Lent[r] += amount
		l.Grant.Recall[r] = recall
	}
}

// covered reports whether the run holds all the tasks, tokens and money that it has counted or lent.
func (b *Budget) covered() bool {
	holds := func(r protocol.Resource) bool { return b.need(r, Demand{}) <= b.room(r) }
	return !b.Shared() || holds(protocol.Tasks) && holds(protocol.Tokens) && holds(protocol.Cost)
}

// need is the run's own use, and what its sub-agents hold or ask for.
func (b *Budget) need(r protocol.Resource, d Demand) int {
	need := protocol.Amounts{b.Tasks, b.Tokens(), d.Calls - len(b.Loans) + d.Ready, millionths(b.Usage.Cost.USD)}[r]
	for _, l := range b.Loans {
		need += l.held(r) + l.lacks(r) - l.Spent[r] // Spent is in the run's own count already
	}
	return need
}

func (b *Budget) limit(r protocol.Resource) int {
	tokens, cost := min(cmp.Or(b.Limits.MaxTokens, unlimited), unlimited), cmp.Or(millionths(b.Limits.MaxCostUSD), unlimited)
	return protocol.Amounts{b.Limits.MaxTasks, tokens, b.Limits.Concurrency, cost}[r]
}

func spending(tasks int, u plait.Usage) protocol.Amounts {
	return protocol.Amounts{protocol.Tasks: tasks, protocol.Tokens: u.InputTokens + u.OutputTokens, protocol.Cost: millionths(u.Cost.USD)}
}

// room is how much the run and its sub-agents may have between them.
func (b *Budget) room(r protocol.Resource) int {
	if b.Debt == nil {
		return b.limit(r)
	}
	return min(b.limit(r), b.Debt.held(r))
}
