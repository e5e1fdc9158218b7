package workflows

import (
	"encoding/json"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/lang/condition"
)

// Registry is a Temporal worker, WorkflowReplayer or test environment.
type Registry interface {
	RegisterWorkflowWithOptions(workflow any, options workflow.RegisterOptions)
}

// Register adds AgentRun, and the workflow through which clients reach a worker.
func Register(registry Registry) {
	registry.RegisterWorkflowWithOptions(agentRun, workflow.RegisterOptions{Name: plait.WorkflowType})
	registry.RegisterWorkflowWithOptions(service, workflow.RegisterOptions{Name: protocol.WorkflowService})
}

// agentRun takes its request raw, so that admission can refuse a misspelt field.
func agentRun(root workflow.Context, request json.RawMessage, carry *protocol.Carry) (plait.Result, error) {
	r := newRun(newScope(root, readVersion(root, carry)))
	ctx := r.lasting
	if err := r.listen(ctx); err != nil {
		return plait.Result{}, err
	}
	if continues(r.info, carry) {
		r.resume(ctx, carry)
	} else {
		r.admit(ctx, request, carry)
	}
	next := r.drive(ctx)
	if next == nil {
		r.index(ctx) // the end may take a while, and nobody is asked meanwhile
		next = r.unwind(ctx)
	}
	if next != nil {
		return plait.Result{}, workflow.NewContinueAsNewError(ctx, plait.WorkflowType, nil, next)
	}
	return r.close(ctx)
}

// run joins the owners, for one history.
type run struct {
	*scope
	pace       *pace
	inbox      *inbox
	chores     *chores
	calls      *calls
	tasks      *tasks
	reviews    *reviews
	loans      *loans
	subAgents  *subAgents
	dispatcher *dispatcher
	planner    *planner
	commands   *commands
	uplink     *uplink
	pager      *pager
	view       *view
}

func newRun(s *scope) *run {
	r := &run{scope: s, pace: &pace{scope: s}}
	r.inbox = &inbox{scope: s, pace: r.pace}
	r.chores = &chores{scope: s, pace: r.pace}
	r.calls = &calls{scope: s, pace: r.pace, inbox: r.inbox, Open: map[string]*call{}, running: map[int]*call{}}
	r.tasks = newTasks(s, r.chores, r.calls)
	r.reviews = &reviews{scope: s, chores: r.chores, calls: r.calls, tasks: r.tasks}
	people := &people{scope: s, tasks: r.tasks, reviews: r.reviews}
	r.loans = &loans{scope: s, pace: r.pace, calls: r.calls, graph: &r.tasks.Graph}
	r.subAgents = &subAgents{scope: s, pace: r.pace, inbox: r.inbox, chores: r.chores, calls: r.calls, loans: r.loans, tasks: r.tasks, bookkeeper: r.tasks.bookkeeper}
	r.dispatcher = &dispatcher{
		scope: s, pace: r.pace, calls: r.calls, tasks: r.tasks, people: people, subAgents: r.subAgents,
		scales:  &scales{scope: s, chores: r.chores, calls: r.calls, tasks: r.tasks, people: people, Totals: map[string]condition.Totals{}},
		foreign: &foreign{scope: s, chores: r.chores, calls: r.calls, openKeys: map[string]bool{}},
	}
	r.dispatcher.undoer = &undoer{scope: s, chores: r.chores, calls: r.calls, tasks: r.tasks, foreign: r.dispatcher.foreign}
	r.planner = &planner{scope: s, chores: r.chores, calls: r.calls, tasks: r.tasks, people: people}
	r.commands = &commands{
		scope: s, inbox: r.inbox, chores: r.chores, calls: r.calls, tasks: r.tasks, people: people, subAgents: r.subAgents,
		Applied: map[string]bool{},
	}
	r.pager = &pager{scope: s, chores: r.chores, Paged: map[string]bool{}}
	r.uplink = &uplink{scope: s, bookkeeper: r.tasks.bookkeeper, inbox: r.inbox, chores: r.chores, calls: r.calls, tasks: r.tasks}
	r.view = &view{scope: s, inbox: r.inbox, calls: r.calls, tasks: r.tasks}
	return r
}

// listen serves queries, signals and Updates.
func (r *run) listen(ctx workflow.Context) error {
	if err := r.view.serve(ctx); err != nil {
		return err
	}
	r.inbox.listen(ctx, protocol.SignalProgress, "Internal.", decoded(func(news protocol.Progress) {
		r.calls.stuck(news)
		r.planner.progress(news)
	}))
	r.inbox.listen(ctx, protocol.SignalChild, "Internal.", decoded(r.subAgents.reported))
	r.inbox.listen(ctx, protocol.SignalGrant, "Internal.", decoded(r.budget.Granted))
	r.inbox.listen(ctx, protocol.SignalWeigh, "Internal.", decoded(r.dispatcher.scales.referred))
	r.inbox.listen(ctx, protocol.SignalWeighed, "Internal.", decoded(r.dispatcher.scales.answered))
	r.inbox.listen(ctx, protocol.SignalContest, "Internal.", func(ctx workflow.Context, payload json.RawMessage) {
		r.subAgents.contest(ctx, jsonx.Text(payload))
	})
	err := r.commands.serve(ctx) // last, so that no answer overtakes a contest
	workflow.Go(ctx, r.inbox.serve)
	return err
}

// drive starts whatever can start each time something changes. It returns when
// the run is ending, or with the state to continue as new from.
func (r *run) drive(ctx workflow.Context) *protocol.Carry {
	r.watchDeadline()
	for r.ending == nil {
		r.changed = false
		r.pace.checkHistory()
		r.makeWay()
		r.advance()
		if r.ending == nil && r.pace.draining && r.active == 0 {
			if next := r.handOver(ctx); next != nil {
				return next
			}
			continue
		}
		r.view.describe(ctx)
		r.index(ctx)
		_ = workflow.Await(ctx, func() bool { return r.changed }) // ctx is never cancelled
	}
	return nil
}

func (r *run) advance() {
	r.failIf(r.budget.OutOfTokens())
	r.tasks.checkFailFast()
	if r.ending != nil {
		return
	}
	r.loans.balance()
	r.uplink.tell() // also while draining, which may wait for an answer from above
	if r.pace.draining {
		if r.pace.children > 0 { // a sub-agent's ask may be what the hand-over waits for
			r.pager.page()
		}
		return
	}
	r.dispatcher.dispatch()
	r.reviews.advance(r.dispatcher.scales.Totals)
	if r.tasks.Graph.Finished() {
		r.tasks.tellUnsent()
	}
	if !r.dispatcher.undoer.holdsRound() && r.loans.mayConsult() {
		r.planner.advance()
	}
	r.loans.balance() // some tasks end as they are dispatched
	r.pager.page()
	if r.Admission.Replay && r.active == 0 && !r.changed {
		r.fail(plait.CodeToolReplayMiss, "the run waits for a decision that is not in the recording; freeze it again")
	}
}
