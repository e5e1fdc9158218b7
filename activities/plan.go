package activities

import (
	"context"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/lang/grammar"
	"github.com/plait-run/plait/internal/lang/plan"
	"github.com/plait-run/plait/internal/runtime/resolve"
)

// plan is the Plan and Replan activities. The reply is parsed here, so that
// history holds the parser's output and the parser is free to change.
func (a *activities) plan(ctx context.Context, t *attempt, input protocol.PlanInput) error {
	planning, err := a.Store.Planning(ctx, t.agent, input)
	if err != nil {
		return err
	}
	return a.write(ctx, t, plait.RolePlanner, planning, protocol.JoinInput{PlanInput: input})
}

// write asks for steps, which stream to the workflow. In a conversation the reply may be an action instead.
func (a *activities) write(ctx context.Context, t *attempt, role plait.Role, planning resolve.Planning, input protocol.JoinInput) error {
	env := plan.Env{
		Tools: t.agent.Signatures, Earlier: planning.Earlier, Input: planning.Input,
		MaxTasks: input.TasksLeft, AllowFinish: t.agent.Controls.DirectFinish, FirstEdition: t.agent.Version < spec.VersionTolerant,
		Answers: t.agent.Conversation,
	}
	parser, sender := plan.NewStream(env), a.newSender(ctx, t)
	defer sender.close()
	var streamed strings.Builder
	return a.ask(ctx, t, question{
		role: role, prompt: planning.Prompt, speak: input.Speak && env.Answers,
		grammar: func() string {
			switch {
			case input.Last:
				return grammar.Verdict(t.agent.Output, true)
			case env.Answers:
				return grammar.Reply(env, input.NextID, t.agent.Output)
			}
			return grammar.Plan(env, input.NextID)
		},
		onText: func(chunk string) {
			streamed.WriteString(chunk)
			if progress := parser.Write(chunk); input.Stream && !input.Last {
				sender.add(progress)
			}
		},
		read: func(text string) (*plan.Defect, error) {
			stream := sender.close()
			redacted := text != streamed.String()
			if redacted {
				parser = plan.NewStream(env)
				parser.Write(text)
			}
			reply, defect := parser.Reply(role, input.Last)
			switch {
			case defect != nil:
				return defect, nil
			case reply.Verdict != nil:
				// It may be a price or a script, so the model is asked once, and only if that costs the run nothing else.
				if defect := env.Unfilled(reply.Verdict.Text); defect != nil && !reply.Verdict.Replan && t.mayAskAgain() {
					return defect, nil
				}
				return a.keepVerdict(ctx, t, *reply.Verdict, input.Last)
			case redacted || parser.Restarted(): // the steps that were sent are not this plan's
				stream = newStream()
			}
			if defect := grammar.Check(env, *reply.Plan); defect != nil {
				return defect, nil
			}
			var err error
			if t.Plan, err = a.planned(ctx, t.Run, *reply.Plan, input.Earlier); err == nil {
				t.Plan.Stream = stream
			}
			return nil, err
		},
	})
}

// mayAskAgain reports whether this is a call's first reply, and its budgets have room for a repair.
func (t *attempt) mayAskAgain() bool {
	return t.Repair == nil && t.agent.Retry.OutputInvalidRetries > 0 && t.Outcome.Attempt.Number < t.agent.Retry.MaxAttempts
}

// planned puts a parsed plan in the form that the workflow keeps.
func (a *activities) planned(ctx context.Context, run protocol.Run, parsed plan.Plan, earlier protocol.Value) (*protocol.Planned, error) {
	steps, err := a.steps(ctx, run, parsed.Steps)
	if err != nil {
		return nil, err
	}
	end := parsed.End
	planned := &protocol.Planned{Finish: end.Finish, End: protocol.Step{ID: end.ID, Uses: end.Uses, Watches: end.Watches, UsesInput: end.UsesInput}}
	if planned.Steps, err = resolve.Pack(ctx, a.Store, run, steps); err != nil {
		return nil, err
	}
	if end.Finish || end.Note != "" || len(end.Uses)+len(end.Watches) > 0 || end.UsesInput {
		if planned.End.Source, err = a.Store.KeepText(ctx, run, end.Source); err != nil {
			return nil, err
		}
	}
	before, err := a.Store.Text(ctx, earlier)
	if err != nil {
		return nil, err
	}
	// Earlier joins are left out, so that the whole text runs as one fixed plan.
	before = before[:strings.LastIndex(strings.TrimSuffix(before, "\n"), "\n")+1]
	whole := before + parsed.Text + parsed.EndText
	planned.Hash = jsonx.SHA256(whole)
	planned.Text, err = a.Store.KeepText(ctx, run, whole)
	return planned, err
}

func (a *activities) steps(ctx context.Context, run protocol.Run, parsed []plan.Step) (steps []protocol.Step, err error) {
	for _, p := range parsed {
		step := protocol.Step{ID: p.ID, Tool: p.Tool, Deps: p.Deps, Uses: p.Uses, Whole: p.Whole, UsesInput: p.UsesInput, Loop: p.Loop, Guard: p.Guard}
		step.Watches, step.Over, step.Derived, step.Again = p.Watches, p.Over, p.Derived, p.Again
		if step.Source, err = a.Store.KeepText(ctx, run, p.Source); err != nil {
			return nil, err
		}
		if step.Arguments, err = a.Store.Keep(ctx, run, jsonx.Unescape(p.Arguments), protocol.InlineBytes); err != nil {
			return nil, err
		}
		steps = append(steps, step)
	}
	return steps, nil
}
