package workflows

import (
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
	p.budget.BeginRound()
	p.tasks.Graph.Begin()
	p.record(journal.Event{Kind: journal.Round})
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
func (p *planner) consult(ctx workflow.Context, c *call, attempt func(workflow.Context, protocol.Packed[protocol.Story]) protocol.Outcome) (protocol.Outcome, bool) {
	story, err := pack(ctx, p.chores, protocol.Story{
		Input: p.Admission.Input, Memory: p.Admission.Memory, Tasks: p.tasks.reports(), Reasons: p.rounds.Reasons, Note: p.rounds.Note,
	})
	if err != nil {
		return p.prevented(err), false
	}
	outcome, end := p.calls.attempts(ctx, c, func(ctx workflow.Context) protocol.Outcome { return attempt(ctx, story) })
	switch end {
	case succeeded:
		p.calls.end(c, plait.CallSucceeded)
	case failed:
		p.people.giveUp(ctx, c)
	}
	return outcome, end == succeeded
}

func (p *planner) plan(ctx workflow.Context, c *call) {
	activity := protocol.ActivityPlan
	if p.rounds.Round > 1 {
		activity = protocol.ActivityReplan
	}
	input := protocol.PlanInput{
		Earlier: p.rounds.Plan.Text, NextID: p.rounds.Plan.End.ID + 1, TasksLeft: p.budget.TasksLeft(), Stream: rounds.Speculates(&p.Admission),
	}
	outcome, ok := p.consult(ctx, c, func(ctx workflow.Context, story protocol.Packed[protocol.Story]) protocol.Outcome {
		input.Try, input.Story = p.calls.try(c), story
		outcome := p.calls.execute(ctx, c, activity, input, c.Step+": write the plan")
		if outcome.Plan == nil && p.ending == nil {
			p.rounds.Drop()
			p.tasks.dropDraft()
		}
		return outcome
	})
	if ok {
		p.accept(ctx, *outcome.Plan)
	}
}

// progress takes news from an activity that has not returned yet: a failed
// attempt at any call, or steps of a draft.
func (p *planner) progress(news protocol.Progress) {
	c := p.calls.running[news.Job]
	if c == nil || !c.executing {
		return
	}
	var drop, take bool
	switch drafting := c.Role == plait.RolePlanner && p.ending == nil; {
	case news.Failed == nil && drafting && news.Attempt > c.Ledger.Attempts:
		drop, take = p.rounds.Streamed(news.Attempt, news.Stream, news.From)
	case news.Failed != nil && news.Failed.Attempt.Number > c.Ledger.Attempts:
		p.calls.book(c, *news.Failed)
		drop = drafting && p.rounds.AttemptFailed(news.Failed.Attempt.Number)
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
		p.fail(plait.CodeEmptyExecutablePlan, "the plan has no task to run; ask for something that needs a tool, or leave plan mode")
	default:
		p.stop(ending{status: plait.StatusOK, termination: plait.TerminationPlannerComplete})
	}
}

// conclude evaluates the plan's last line: finish(value), or a note for the joiner.
func (p *planner) conclude(ctx workflow.Context) {
	var end protocol.Finished
	binding, err := p.tasks.bind(ctx, p.rounds.Plan.End)
	if err == nil {
		input := protocol.FinishInput{Run: p.Run, Binding: binding, Answer: p.rounds.Plan.Finish}
		err = p.chores.compute(ctx, protocol.ActivityFinish, "end of plan", input, &end)
	}
	if p.failOn(err); err == nil && p.rounds.Concluded(end) {
		p.succeed(end.Value)
	}
}

func (p *planner) join(ctx workflow.Context, c *call) {
	outcome, ok := p.consult(ctx, c, func(ctx workflow.Context, story protocol.Packed[protocol.Story]) protocol.Outcome {
		input := protocol.JoinInput{Try: p.calls.try(c), Story: story, Last: p.rounds.Round > p.Admission.Controls.MaxReplans}
		return p.calls.execute(ctx, c, protocol.ActivityJoin, input, c.Step+": answer or replan")
	})
	switch {
	case !ok || p.ending != nil:
	case outcome.Replan:
		p.rounds.Replan(outcome.Value)
		p.beginRound()
	default:
		p.succeed(outcome.Value)
	}
}
