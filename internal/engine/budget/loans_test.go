package budget_test

import (
	"encoding/json"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/budget"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
)

const callTokens = 10

// work is a task: a call, which may ask a person first, or a sub-agent.
type work struct {
	asks  bool
	batch [][]work
}

// someWork is a run's batches of tasks, and how many tasks are in and below them.
func someWork(random *rand.Rand, depth int) (batches [][]work, tasks int) {
	for range 1 + random.IntN(2) {
		batch := make([]work, 1+random.IntN([]int{2, 3, 12}[random.IntN(3)]))
		for i := range batch {
			below := 0
			if batch[i].asks = random.IntN(8) == 0; random.IntN(3) >= depth && depth < protocol.MaxAgentDepth && i < 3 {
				batch[i].batch, below = someWork(random, depth+1)
			}
			tasks += 1 + below
		}
		batches = append(batches, batch)
	}
	return batches, tasks
}

// node is one run, driven as the workflow drives it.
type node struct {
	*budget.Budget
	job          int
	parent       *node
	children     []*node
	batches      [][]work
	ready, asked []work
	running      int
	draft, quiet bool
	// grants arrive in any order, and reports in the order that they were sent.
	grants  []protocol.Grant
	reports []protocol.ChildReport
	heard   protocol.ChildReport
}

// tree is a root run and its sub-agents, with a ledger of what they really did.
type tree struct {
	t      *testing.T
	random *rand.Rand
	limits spec.Controls
	nodes  []*node
	// terminates and quiets allow those events.
	terminates, quiets bool

	jobs, started, tokens, messages int
	// overshoot is the tokens of calls that were in flight as their run used up what it held.
	overshoot map[*node]int
	failure   *plait.Error
}

func (n *node) waiting() bool {
	return len(n.asked) > 0 || slices.ContainsFunc(n.children, (*node).waiting)
}

func (n *node) demand() budget.Demand {
	return budget.Demand{Calls: n.running + len(n.children), Ready: len(n.ready), Waiting: n.waiting(), Draft: n.draft, Quiet: n.quiet}
}

func (n *node) report() protocol.ChildReport {
	return protocol.ChildReport{Job: n.job, Usage: n.Usage, Tasks: n.FirmTasks(n.draft), Claim: n.Debt.Claim}
}

func (tr *tree) fail(failure *plait.Error) {
	if tr.failure == nil {
		tr.failure = failure
	}
}

// advance starts what a run may start, and sends what it has to say.
func (tr *tree) advance(n *node) {
	for len(n.ready) > 0 && n.demand().Calls < n.Concurrency() {
		next := n.ready[0]
		n.ready = n.ready[1:]
		tr.started++
		if next.batch == nil {
			n.running++
			continue
		}
		tr.jobs++
		child := &node{Budget: &budget.Budget{Limits: tr.limits}, job: tr.jobs, parent: n, batches: next.batch}
		child.Limits.Concurrency = 1 + tr.random.IntN(8)
		n.children, tr.nodes = append(n.children, child), append(tr.nodes, child)
		loan := n.Lend(child.job)
		tr.balance(n)
		child.Borrow(loan.Grant)
	}
	tr.balance(n)
}

func (tr *tree) balance(n *node) {
	changed, news := n.Balance(n.demand())
	for _, loan := range changed {
		child := n.children[slices.IndexFunc(n.children, func(c *node) bool { return c.job == loan.Job })]
		if child.Debt != nil {
			child.grants = append(child.grants, loan.Grant)
			tr.messages++
		}
	}
	if news {
		n.reports = append(n.reports, n.report())
		tr.messages++
	}
}

func (tr *tree) hear(n *node, report protocol.ChildReport) {
	tr.fail(n.parent.Absorb(n.heard, report))
	n.heard = report
}

// end removes a run and all below it.
func (tr *tree) end(n *node) {
	for len(n.children) > 0 {
		tr.end(n.children[0])
	}
	same := func(other *node) bool { return other == n }
	if tr.nodes = slices.DeleteFunc(tr.nodes, same); n.parent != nil {
		n.parent.Reclaim(n.job)
		n.parent.children = slices.DeleteFunc(n.parent.children, same)
	}
}

// events lists what can happen to a run next, but for a person's answer.
func (tr *tree) events(n *node) (events []func()) {
	when := func(possible bool, event func()) {
		if possible {
			events = append(events, event)
		}
	}
	when(len(n.grants) > 0, func() {
		i := tr.random.IntN(len(n.grants))
		n.Granted(n.grants[i])
		n.grants = slices.Delete(n.grants, i, i+1)
	})
	when(len(n.reports) > 0, func() { tr.hear(n, n.reports[0]); n.reports = n.reports[1:] })
	when(n.running > 0, func() {
		held := n.Concurrency() > 0
		n.running--
		n.Charge(plait.RoleLLM, plait.Attempt{Tokens: &plait.Tokens{Output: callTokens}})
		if tr.tokens += callTokens; held {
			tr.overshoot[n] = max(tr.overshoot[n], (n.running+1)*callTokens)
		}
	})
	when(n.draft, func() { // it held tasks that the run turns out not to need
		n.Refund()
		n.draft = false
	})
	idle := !n.draft && n.demand().Calls+len(n.ready)+len(n.asked) == 0 && n.MayConsult(n.demand())
	when(idle && len(n.batches) > 0 && n.parent != nil, func() {
		n.BeginRound()
		n.draft = n.Reserve(1 + tr.random.IntN(20))
	})
	when(idle && len(n.batches) > 0, func() {
		if n.BeginRound(); !n.Reserve(len(n.batches[0])) {
			tr.fail(&plait.Error{Code: plait.CodeTaskLimitExceeded})
			return
		}
		for _, w := range n.batches[0] {
			if w.asks {
				n.asked = append(n.asked, w)
			} else {
				n.ready = append(n.ready, w)
			}
		}
		n.batches = n.batches[1:]
	})
	when(idle && len(n.batches) == 0, func() {
		if n.parent != nil {
			tr.hear(n, n.report())
		}
		tr.end(n)
	})
	when(len(events) > 0 && tr.random.IntN(20) == 0, func() { // continue-as-new
		next := &budget.Budget{Limits: n.Limits}
		require.NoError(tr.t, json.Unmarshal(jsonx.Must(n.Budget), next))
		n.Budget, n.quiet = next, tr.quiets && tr.random.IntN(2) == 0
	})
	when(tr.terminates && n.parent != nil && tr.random.IntN(50) == 0, func() { tr.end(n) })
	return events
}

// play runs to the end. People answer only once nothing else can happen, and by
// then no call may be left waiting for something that they hold up.
func (tr *tree) play(batches [][]work) {
	root := &node{Budget: &budget.Budget{Limits: tr.limits}, batches: batches}
	tr.nodes, tr.overshoot = []*node{root}, map[*node]int{}
	for len(tr.nodes) > 0 && tr.failure == nil {
		var events []func()
		open := 0
		for i := 0; i < len(tr.nodes); i++ {
			tr.advance(tr.nodes[i])
			open += tr.nodes[i].running
		}
		for _, n := range tr.nodes {
			events = append(events, tr.events(n)...)
		}
		if open > tr.limits.Concurrency || !tr.terminates && tr.started > tr.limits.MaxTasks {
			tr.t.Fatalf("%d calls are open and %d tasks have started, under %+v", open, tr.started, tr.limits)
		}
		if len(events) == 0 {
			for _, n := range tr.nodes {
				require.Empty(tr.t, n.ready, "a call is starved")
				if len(n.asked) > 0 {
					events = append(events, func() { n.ready, n.asked = n.asked[:1:1], n.asked[1:] })
				}
			}
		}
		require.NotEmpty(tr.t, events, "deadlock")
		events[tr.random.IntN(len(events))]()
		tr.fail(root.OutOfTokens())
	}
}

func TestNoOrderOfEventsPassesALimitOrStallsARun(t *testing.T) {
	for seed := range uint64(400) {
		t.Run(fmt.Sprint(seed), func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			batches, tasks := someWork(random, 0)
			tr := &tree{t: t, random: random, quiets: random.IntN(3) == 0}
			tr.limits = spec.Controls{MaxTasks: tasks, MaxTokens: tasks*callTokens + 1, Concurrency: []int{1, 2, 5, 32}[random.IntN(4)]}
			var want plait.Code
			switch seed % 4 {
			case 1:
				tr.limits.MaxTasks, want = max(1, random.IntN(tasks)), plait.CodeTaskLimitExceeded
			case 2:
				tr.limits.MaxTokens, want = 1+random.IntN(tasks*callTokens/3), plait.CodeTokenLimitExceeded
			case 3:
				tr.terminates = true
			}
			tr.play(batches)
			if want == "" {
				require.Nil(t, tr.failure, "the run fits its limits exactly")
				require.True(t, tr.terminates || tr.started == tasks)
				return
			}
			require.NotNil(t, tr.failure)
			require.Equal(t, want, tr.failure.Code)
			allowed := tr.limits.MaxTokens
			for _, tokens := range tr.overshoot {
				allowed += tokens
			}
			require.LessOrEqual(t, tr.tokens, allowed)
		})
	}
}

func TestMostCallsCostNoMessage(t *testing.T) {
	oneByOne := slices.Repeat([][]work{{{}}}, plait.MaxTasks-1)
	tr := &tree{t: t, random: rand.New(rand.NewPCG(1, 0)), limits: spec.Controls{MaxTasks: plait.MaxTasks, MaxTokens: plait.MaxTasks * callTokens, Concurrency: 32}}
	tr.play([][]work{{{batch: oneByOne}}})
	require.Equal(t, plait.MaxTasks, tr.started)
	require.Less(t, tr.messages, 300)
}

func TestOnlySoManySubAgentsWaitBeyondConcurrency(t *testing.T) {
	b := &budget.Budget{Limits: spec.Controls{MaxTasks: 1000, Concurrency: 2}}
	for job := 0; len(b.Loans) < b.Concurrency() && job < 1000; job++ {
		b.Lend(job)
		require.Nil(t, b.Absorb(protocol.ChildReport{}, protocol.ChildReport{Job: job, Claim: protocol.Claim{Returned: protocol.Amounts{protocol.Slots: 1}}}))
	}
	require.Len(t, b.Loans, 102)
}
