// Package budget counts what a run and its sub-agents spend against the run's
// limits. It has no clock and does no I/O. The budgets of a single call are in
// package retry.
package budget

import (
	"strconv"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
)

// Budget is a run's spending. It survives a round trip through JSON, but for its Limits.
type Budget struct {
	Limits spec.Controls `json:"-"`
	// Tasks counts against max_tasks, and RoundTasks is this round's part.
	Tasks      int `json:"task_count"`
	RoundTasks int `json:"round_tasks"`
	// InlineBytes is the size of the values that the workflow holds.
	InlineBytes int         `json:"inline_bytes"`
	Usage       plait.Usage `json:"usage"`
	// Uncounted says that a model answered, under a limit on cost, and gave no count.
	Uncounted bool `json:"uncounted,omitempty"`
	// Loans are to the run's open sub-agents, and Debt is its own to its parent.
	Loans []*Loan `json:"loans,omitempty"`
	Debt  *Loan   `json:"debt,omitempty"`
}

// Reserve counts tasks against max_tasks, if they all fit.
func (b *Budget) Reserve(tasks int) bool {
	if tasks > b.TasksLeft() {
		return false
	}
	b.Tasks += tasks
	b.RoundTasks += tasks
	return true
}

// BeginRound makes the tasks reserved so far final.
func (b *Budget) BeginRound() { b.RoundTasks = 0 }

// Refund gives back the round's tasks, as its draft was dropped.
func (b *Budget) Refund() { b.Tasks, b.RoundTasks = b.Tasks-b.RoundTasks, 0 }

// FirmTasks leaves out the tasks of a draft, which may yet be refunded.
func (b *Budget) FirmTasks(draft bool) int {
	if draft {
		return b.Tasks - b.RoundTasks
	}
	return b.Tasks
}

// TasksLeft is how many more tasks fit.
func (b *Budget) TasksLeft() int { return b.Limits.MaxTasks - b.Tasks }

// Charge counts an attempt: a model's, or with no role a tool's.
func (b *Budget) Charge(role plait.Role, attempt plait.Attempt) {
	if role == "" {
		b.Usage.ToolCalls++
		return
	}
	b.Usage.ModelCalls++
	if t := attempt.Tokens; t != nil {
		b.Usage = Sum(b.Usage, plait.Usage{InputTokens: t.Input, OutputTokens: t.Output, CachedTokens: t.Cached, ReasoningTokens: t.Reasoning, Cost: t.Cost})
	} else if f := attempt.Failure; f == nil || f.Kind != plait.KindHTTPStatus && f.Kind != plait.KindConnection {
		b.Usage.Incomplete = true // the model may have worked, and nobody counted
		b.Uncounted = b.Uncounted || b.Limits.MaxCostUSD > 0 && attempt.Status == plait.AttemptSucceeded
	}
}

// Tokens is what counts against max_tokens.
func (b *Budget) Tokens() int { return b.Usage.InputTokens + b.Usage.OutputTokens }

// OutOfTokens is why no model may be called again, for want of tokens or of money, or nil.
func (b *Budget) OutOfTokens() *plait.Error {
	if limit := b.Limits.MaxTokens; limit > 0 && b.Tokens() >= limit {
		return spec.Errorf(plait.CodeTokenLimitExceeded, "the run reached its limit of %d tokens; raise controls.max_tokens", limit)
	}
	switch limit := b.Limits.MaxCostUSD; {
	case limit == 0:
	case b.Uncounted || unpriced(b.Usage):
		return spec.Errorf(plait.CodeCostLimitExceeded, "the cost of a model call is unknown, so controls.max_cost_usd cannot be kept; add the model to prices, and have its server report usage")
	case b.Usage.Cost.USD >= limit:
		return spec.Errorf(plait.CodeCostLimitExceeded, "the run reached its limit of $%s; raise controls.max_cost_usd", strconv.FormatFloat(limit, 'f', -1, 64))
	}
	return nil
}

// CostLeft is [Budget.Share] for dollars.
func (b *Budget) CostLeft() float64 {
	if b.Limits.MaxCostUSD == 0 {
		return 0
	}
	return spec.Dollars(max(1e-9, b.Limits.MaxCostUSD-b.Usage.Cost.USD)).USD
}

// Share is the most that a new sub-agent could come to borrow: all that is left. No tokens means no limit.
func (b *Budget) Share() (tasks, tokens int) {
	if b.Limits.MaxTokens > 0 {
		tokens = max(1, b.Limits.MaxTokens-b.Tokens())
	}
	return max(1, b.TasksLeft()), tokens
}

// Absorb charges what a sub-agent spent between two reports, and notes its claim.
// It says why the run must end if its sub-agents have planned more tasks than fit.
func (b *Budget) Absorb(was, now protocol.ChildReport) *plait.Error {
	for _, l := range b.Loans {
		if l.Job == now.Job {
			l.Claim, l.Spent = now.Claim, spending(now.Tasks, now.Usage)
		}
	}
	b.Usage = Sum(b.Usage, since(was.Usage, now.Usage))
	if b.Tasks += now.Tasks - was.Tasks; b.TasksLeft() < 0 {
		return spec.Errorf(plait.CodeTaskLimitExceeded, "the run and its sub-agents need more than %d tasks; raise controls.max_tasks", b.Limits.MaxTasks)
	}
	return nil
}

// Hold counts bytes that the workflow keeps, or with a negative number lets go of.
func (b *Budget) Hold(bytes int) { b.InlineBytes += bytes }

// InlineLimit is the largest new value to keep in the workflow. It falls once
// the run holds a megabyte, so that history does not grow with results.
func (b *Budget) InlineLimit() int {
	if b.InlineBytes < 1<<20 {
		return protocol.InlineBytes
	}
	return 200
}
