package workflows

import (
	"fmt"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/rounds"
)

// planner does the work that the rounds hand out.
type planner struct {
	*scope
	chores *chores
	calls  *calls
	tasks  *tasks
	people *people
}

func (p *planner) beginRound() {
	p.rounds.Begin()
	p.beginTasks()
	p.record(journal.Event{Kind: journal.Round})
}

// beginTasks makes the tasks so far final, so that a dropped draft takes none of them.
func (p *planner) beginTasks() {
	p.budget.BeginRound()
	p.tasks.Graph.Begin()
}

func (p *planner) advance() {
	start := func(step string, role plait.Role, body func(workflow.Context, *call)) {
		if c := p.calls.begin(step, role); p.calls.running[c.Serial] == nil && c.Ask == nil {
			p.calls.launch(c, body)
		}
	}
	switch work := p.rounds.Next(&p.tasks.Graph); work.Action {
	case rounds.Plan:
		start(work.Step, plait.RolePlanner, p.plan)
	case rounds.Conclude:
		p.spawn(p.work, p.conclude)
	case rounds.Join:
		start(work.Step, plait.RoleJoiner, p.join)
	}
}

// consult tells a model the run so far, and reports whether its call succeeded.
// The steps that an attempt streamed are dropped unless it ends in a plan.
func (p *planner) consult(ctx workflow.Context, c *call, attempt func(workflow.Context, protocol.PlanInput) protocol.Outcome) (protocol.Outcome, bool) {
	standing, more := p.tasks.bookkeeper.standing()
	story, err := pack(ctx, p.chores, protocol.Story{
		Date: p.Admission.Date, Input: p.Admission.Input, Memory: p.Admission.Memory,
		Tasks: p.tasks.reports(), Reasons: p.rounds.Reasons, Note: p.rounds.Note, Rounds: p.rounds.Told, Standing: standing, MoreStanding: more,
	})
	if err != nil {
		return p.prevented(err), false
	}
	input := protocol.PlanInput{Story: story, Speak: p.speaks()}
	if p.drafts(c) {
		input.Earlier, input.NextID, input.TasksLeft = p.rounds.Plan.Text, p.rounds.Plan.End.ID+1, p.budget.TasksLeft()
		input.Stream = rounds.Speculates(&p.Admission)
	}
	outcome, end := p.calls.attempts(ctx, c, func(ctx workflow.Context) protocol.Outcome {
		input.Try = p.calls.try(c)
		outcome := attempt(ctx, input)
		if outcome.Plan == nil && p.drafts(c) && p.ending == nil {
			p.rounds.Drop()
			p.tasks.dropDraft()
		}
		answered := outcome.Attempt.Status == plait.AttemptSucceeded && outcome.Plan == nil && !outcome.Replan
		if !answered && p.ending == nil {
			p.journal.Unsay(p.rounds.Round, journal.AnyAttempt)
		}
		return outcome
	})
	switch end {
	case succeeded:
		p.calls.end(c, plait.CallSucceeded)
	case failed:
		p.people.giveUp(ctx, c)
	}
	return outcome, end == succeeded
}

// drafts reports whether a call may write steps.
func (p *planner) drafts(c *call) bool {
	return c.Role == plait.RolePlanner || c.Role == plait.RoleJoiner && p.rounds.Ahead()
}

func (p *planner) plan(ctx workflow.Context, c *call) {
	activity := protocol.ActivityPlan
	if p.rounds.Round > 1 {
		activity = protocol.ActivityReplan
	}
	outcome, ok := p.consult(ctx, c, func(ctx workflow.Context, input protocol.PlanInput) protocol.Outcome {
		return p.calls.execute(ctx, c, activity, input, c.Step+": write the plan")
	})
	switch {
	case !ok:
	case outcome.Plan != nil:
		p.accept(ctx, *outcome.Plan)
	case p.Admission.Mode == plait.ModePlan:
		p.fail(plait.CodeEmptyExecutablePlan, emptyPlan)
	default:
		p.succeed(outcome.Value)
	}
}

const emptyPlan = "the plan has no task to run; ask for something that needs a tool, or leave plan mode"

// progress takes news from an activity that has not returned yet: a failed
// attempt at any call, steps of a draft, or words of the answer.
func (p *planner) progress(news protocol.Progress) {
	c := p.calls.running[news.Job]
	if c == nil || !c.executing {
		return
	}
	var drop, take bool
	switch drafting := p.drafts(c) && p.ending == nil; {
	case news.Answer != nil:
		if p.ending == nil && news.Attempt > c.Ledger.Attempts {
			p.journal.Hear(p.rounds.Round, news.Attempt, *news.Answer)
		}
	case news.Failed == nil && drafting && news.Attempt > c.Ledger.Attempts:
		drop, take = p.rounds.Streamed(news.Attempt, news.Stream, news.From)
	case news.Failed != nil && news.Failed.Attempt.Number > c.Ledger.Attempts:
		p.calls.book(c, *news.Failed)
		drop = drafting && p.rounds.AttemptFailed(news.Failed.Attempt.Number)
		if c.Role == plait.RolePlanner || c.Role == plait.RoleJoiner {
			p.journal.Unsay(p.rounds.Round, news.Failed.Attempt.Number)
		}
	}
	if drop {
		p.tasks.dropDraft()
	}
	if take {
		p.tasks.add(news.Steps, news.From)
	}
}

// accept makes a whole, valid plan the round's.
func (p *planner) accept(ctx workflow.Context, plan protocol.Planned) {
	p.rounds.Arrived()
	steps, err := unpack(ctx, p.chores, plan.Steps)
	if p.failOn(err); p.ending != nil {
		return
	}
	if p.rounds.Accept(plan) {
		p.tasks.dropDraft()
	}
	p.tasks.add(steps, 0)
	p.tasks.watch(plan.End)
	p.record(journal.Event{Kind: journal.Plan})
	switch {
	case p.Admission.Mode != plait.ModePlan:
		p.tasks.Graph.Accept()
	case len(steps) == 0:
		p.fail(plait.CodeEmptyExecutablePlan, emptyPlan)
	default:
		p.stop(ending{status: plait.StatusOK, termination: plait.TerminationPlannerComplete})
	}
}

// conclude evaluates the plan's last line: finish(value), or a note for the joiner.
func (p *planner) conclude(ctx workflow.Context) {
	last := p.rounds.Plan.End
	if id := p.tasks.Graph.LeftOut(last.Uses, last.Watches); id != 0 && p.rounds.Plan.Finish && p.version >= protocol.VersionConversation {
		p.rounds.Concluded(protocol.Finished{Problem: fmt.Sprintf("the plan's finish was not given as the answer, since step %d did not run", id)})
		return
	}
	var end protocol.Finished
	binding, err := p.tasks.bind(ctx, last)
	if err == nil {
		input := protocol.FinishInput{Run: p.Run, Binding: binding, Answer: p.rounds.Plan.Finish}
		err = p.chores.compute(ctx, protocol.ActivityFinish, "end of plan", input, &end)
	}
	if p.failOn(err); err == nil && p.rounds.Concluded(end) {
		p.tasks.tellEdits()
		p.succeed(end.Value)
	}
}

func (p *planner) join(ctx workflow.Context, c *call) {
	if p.Admission.Conversation && p.rounds.Converse(len(p.tasks.Graph.Tasks)) {
		p.beginTasks()
	}
	limit := p.Admission.Controls.MaxReplans
	outcome, ok := p.consult(ctx, c, func(ctx workflow.Context, input protocol.PlanInput) protocol.Outcome {
		return p.calls.execute(ctx, c, protocol.ActivityJoin, protocol.JoinInput{PlanInput: input, Last: p.rounds.Round > limit}, c.Step+": answer or go on")
	})
	switch {
	case !ok || p.ending != nil:
	case outcome.Plan != nil:
		p.rounds.Continue()
		p.record(journal.Event{Kind: journal.Round})
		p.accept(ctx, *outcome.Plan)
	case outcome.Replan:
		p.rounds.Replan(outcome.Value)
		p.beginRound()
	default:
		if outcome.Forced && p.version >= protocol.VersionConversation {
			p.Forced = true
			p.warn(fmt.Sprintf("the run was made to finish, as max_replans (%d) allowed no more rounds; if work was left undone, raise controls.max_replans", limit))
		}
		p.succeed(outcome.Value)
	}
}
