package workflows

import (
	"fmt"
	"slices"

	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

func (r *run) beginRound() {
	r.Round++
	r.Phase, r.Note, r.Reusable, r.RoundTasks = planning, protocol.Value{}, nil, 0
	r.draft = draft{}
	r.Graph.Begin()
}

// advanceRound moves a round along: plan, execute, join.
func (r *run) advanceRound() {
	if r.Phase == executing && r.Graph.Finished() {
		r.Phase = joining
		if r.endIsUsable() {
			r.Phase = concluding
			r.spawn(r.work, r.conclude)
		}
	}
	switch {
	case r.Phase == planning && r.Round == 1:
		r.startModelStep("plan-1", plait.RolePlanner, r.plan)
	case r.Phase == planning:
		r.startModelStep(fmt.Sprintf("replan-%d", r.Round), plait.RolePlanner, r.plan)
	case r.Phase == joining:
		r.startModelStep(fmt.Sprintf("join-%d", r.Round), plait.RoleJoiner, r.join)
	}
}

func (r *run) startModelStep(step string, role plait.Role, body func(workflow.Context, *job)) {
	if j := r.job(step, role); r.running[j.Serial] == nil && j.Ask == nil {
		r.launch(j, body)
	}
}

func (r *run) plan(ctx workflow.Context, j *job) {
	story, err := pack(ctx, r, r.story())
	if err != nil {
		r.failOn(err)
		return
	}
	activity := protocol.ActivityPlan
	if r.Round > 1 {
		activity = protocol.ActivityReplan
	}
	input := protocol.PlanInput{
		Story: story, Earlier: r.Plan.Text, NextID: r.Plan.End.ID + 1,
		TasksLeft: r.Admission.Controls.MaxTasks - r.TaskCount, Stream: r.speculates(),
	}
	outcome, ok := r.attempts(ctx, j, func(ctx workflow.Context) protocol.Outcome {
		input.Try = r.try(j)
		outcome := r.execute(ctx, j, activity, input, j.Step+": write the plan")
		if outcome.Plan == nil && r.ending == nil {
			r.dropDraft()
		}
		return outcome
	})
	if ok {
		r.endJob(j, plait.CallSucceeded)
		r.accept(ctx, outcome.Plan)
	}
}

// accept makes a whole, valid plan the round's.
func (r *run) accept(ctx workflow.Context, plan *protocol.Planned) {
	r.Phase = executing
	steps, err := unpack(ctx, r, plan.Steps)
	if err != nil {
		r.failOn(err)
	}
	if r.ending != nil {
		return
	}
	if plan.Stream != r.draft.stream {
		r.dropDraft()
	}
	r.addSteps(steps, 0)
	r.Plan, r.draft = *plan, draft{}
	r.Plan.Steps = protocol.Packed[[]protocol.Step]{}
	switch {
	case r.Admission.Mode != plait.ModePlan:
		r.Graph.Accept()
	case len(steps) == 0:
		r.fail(plait.CodeEmptyExecutablePlan, "the plan has no task to run; ask for something that needs a tool, or leave plan mode")
	default:
		r.stop(ending{status: plait.StatusOK, termination: plait.TerminationPlannerComplete})
	}
}

// endIsUsable reports whether the plan ends in a finish or a note that can be evaluated.
func (r *run) endIsUsable() bool {
	missing := slices.ContainsFunc(r.Plan.End.Uses, func(id int) bool { return r.Graph.Task(id).State != plait.TaskCompleted })
	return !r.Plan.End.Source.IsZero() && !missing && (!r.Plan.Finish || !r.Graph.Failed())
}

// conclude answers with finish(value), or else leaves the joiner a note.
func (r *run) conclude(ctx workflow.Context) {
	var finished protocol.Finished
	binding, err := r.bind(ctx, r.Plan.End)
	if err == nil {
		input := protocol.FinishInput{Run: r.Run, Binding: binding, Answer: r.Plan.Finish}
		err = r.compute(ctx, protocol.ActivityFinish, "end of plan", input, &finished)
	}
	switch {
	case err != nil:
		r.failOn(err)
	case finished.Problem != "":
		r.Phase, r.Note = joining, protocol.Inline(finished.Problem)
	case r.Plan.Finish:
		r.succeed(finished.Value)
	default:
		r.Phase, r.Note = joining, finished.Value
	}
}

func (r *run) join(ctx workflow.Context, j *job) {
	story, err := pack(ctx, r, r.story())
	if err != nil {
		r.failOn(err)
		return
	}
	input := protocol.JoinInput{Story: story, Last: r.Round > r.Admission.Controls.MaxReplans}
	outcome, ok := r.attempts(ctx, j, func(ctx workflow.Context) protocol.Outcome {
		input.Try = r.try(j)
		return r.execute(ctx, j, protocol.ActivityJoin, input, j.Step+": answer or replan")
	})
	if !ok {
		return
	}
	r.endJob(j, plait.CallSucceeded)
	if !outcome.Replan {
		r.succeed(outcome.Value)
	} else if r.ending == nil {
		r.Reasons = append(r.Reasons, outcome.Value)
		r.beginRound()
	}
}

func (r *run) succeed(answer protocol.Value) {
	r.stop(ending{status: plait.StatusOK, answer: answer, termination: plait.TerminationFinish})
}

// story is what the models are told: the tasks in plan order, whatever order they ended in.
func (r *run) story() protocol.Story {
	story := protocol.Story{Input: r.Admission.Input, Memory: r.Admission.Memory, Reasons: r.Reasons, Note: r.Note}
	for _, node := range r.Graph.Tasks {
		t := r.Tasks[node.ID]
		story.Tasks = append(story.Tasks, protocol.Report{
			ID: t.ID, Source: t.Source, State: node.State, Output: t.Output, Code: t.Code, Message: t.message(node), Loop: t.Counts,
		})
	}
	return story
}
