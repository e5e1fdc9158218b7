package cli

import (
	"context"
	"encoding/json"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/outline"
	"github.com/plait-run/plait/internal/view/screen"
	"github.com/plait-run/plait/starter"
)

// steer sends one command about a step. ask is the step's open ask, or empty
// if there is none, in which case the run itself says why it refuses.
func (a *app) steer(ctx context.Context, id, step, done string, send func(observed, plait.Ask) error) error {
	o, err := a.observe(ctx, id)
	if err != nil {
		return err
	}
	var ask plait.Ask
	if o.Open && step != "" {
		result, err := o.runs.Showing(starter.Detail{}).Status(ctx, id)
		if err != nil {
			return err
		}
		if i := slices.IndexFunc(result.Waiting, func(ask plait.Ask) bool { return ask.Step == step }); i >= 0 {
			ask = result.Waiting[i]
		}
	}
	if err := send(o, ask); err != nil {
		return err
	}
	a.sayf("%s", text.Safe(done))
	if o.Orphaned() {
		a.sayf("No command is running this run. `plait watch %s` carries it on.", screen.Quote(id))
	}
	return a.applied(id)
}

func (a *app) applied(id string) error {
	return a.show(struct {
		RequestID string `json:"request_id"`
		Applied   bool   `json:"applied"`
	}{id, true}, func() {})
}

func askIDFlag(command *cobra.Command) *string {
	return command.Flags().String("ask-id", "", "apply only to this ask, as shown by plait status (default the one open now)")
}

func byFlag(command *cobra.Command) *string {
	return command.Flags().String("by", "", "who decided, for the record (default your login)")
}

func (a *app) answer(ctx context.Context, id, done string, signal plait.AnswerSignal) error {
	return a.steer(ctx, id, signal.Step, done, func(o observed, ask plait.Ask) error {
		if signal.AskID == "" {
			signal.AskID = ask.AskID
		}
		err := signed(ctx, o.runs, id, signal)
		if err == nil && signal.Amendment != nil {
			left := outline.Left(ask.Changes, signal.Drop)
			for _, change := range ask.Changes {
				if need := left[change.Step]; need != "" && need != change.Step {
					a.sayf("%s will not be sent either, as it needs %s.", text.Safe(change.Step), text.Safe(need))
				}
			}
		}
		return err
	})
}

func (a *app) answerCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "answer ID STEP TEXT", Short: "Answer a run's question",
		Example: `  plait answer ticket-42 task-1 "The blue one"`, Args: cobra.MinimumNArgs(3),
	}
	askID, by := askIDFlag(command), byFlag(command)
	command.RunE = func(command *cobra.Command, args []string) error {
		signal := plait.AnswerSignal{Step: args[1], AskID: *askID, By: *by, Answer: new(strings.Join(args[2:], " "))}
		return a.answer(command.Context(), args[0], "Answered "+args[1]+".", signal)
	}
	return command
}

func (a *app) decideCommand(approve bool) *cobra.Command {
	verb, done := "deny", "Denied "
	if approve {
		verb, done = "approve", "Approved "
	}
	command := &cobra.Command{
		Use: verb + " ID STEP", Short: strings.ToUpper(verb[:1]) + verb[1:] + " a call, all the calls of a loop, or a review",
		Example: "  plait " + verb + " ticket-42 task-3     # one call, or every element of loop 3\n  plait " + verb + " ticket-42 task-3.2   # the loop's second element",
		Args:    cobra.ExactArgs(2),
	}
	askID, by := askIDFlag(command), byFlag(command)
	reason := command.Flags().String("reason", "", "why, for the record and for the model")
	amendment := func() (*plait.Amendment, error) { return nil, nil }
	if approve {
		amendment = amendmentFlags(command)
	}
	command.RunE = func(command *cobra.Command, args []string) (err error) {
		signal := plait.AnswerSignal{Step: args[1], AskID: *askID, Approve: &approve, Reason: *reason, By: *by}
		if signal.Amendment, err = amendment(); err != nil {
			return err
		}
		return a.answer(command.Context(), args[0], done+args[1]+".", signal)
	}
	return command
}

// amendmentFlags adds the flags that amend an approval, and returns their reader.
func amendmentFlags(command *cobra.Command) func() (*plait.Amendment, error) {
	command.Example += `
  plait approve ticket-42 task-3 --arguments '{"order": 7, "cents": 4500}' --reason "half, as agreed"
  plait approve ticket-42 review-1 --drop task-3.1 --edit 'task-2={"order": 7, "cents": 4500}'`
	flags := command.Flags()
	arguments := flags.String("arguments", "", "JSON object to call the tool with in place of the planned arguments")
	drop := flags.StringSlice("drop", nil, "`STEP` of a review that is not to be sent (repeatable)")
	edits := flags.StringArray("edit", nil, "`STEP=JSON` to send in place of a review's arguments for that step (repeatable)")
	return func() (*plait.Amendment, error) {
		d := draft{Amendment: plait.Amendment{Arguments: json.RawMessage(*arguments), Drop: *drop, Edits: map[string]json.RawMessage{}}}
		// An empty flag, as from an unset variable, must not approve what was planned.
		if flags.Changed("arguments") && fieldsOf(d.Arguments) == nil {
			return nil, usagef(`--arguments must be a JSON object, such as '{"order": 7}'`)
		}
		if flags.Changed("drop") && len(d.Drop) == 0 {
			return nil, usagef("--drop needs a step, such as task-2")
		}
		for _, edit := range *edits {
			step, object, _ := strings.Cut(edit, "=")
			if !json.Valid([]byte(object)) || d.Edits[step] != nil {
				return nil, usagef(`--edit takes a step, once, and a JSON object, such as 'task-2={"order": 7}'`)
			}
			d.Edits[step] = json.RawMessage(object)
		}
		return d.amendment(), nil
	}
}

func (a *app) approvalCommand() *cobra.Command {
	return &cobra.Command{
		Use: "approval ID ask|auto|deny", Short: "Change a live run's approval mode",
		Example: "  plait approval ticket-42 auto", Args: cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			ctx := command.Context()
			return a.steer(ctx, args[0], "", "The approval mode is now "+args[1]+".", func(o observed, _ plait.Ask) error {
				return o.runs.SetApproval(ctx, args[0], plait.ApprovalSignal{Mode: plait.Approval(args[1])})
			})
		},
	}
}

func (a *app) retryCommand() *cobra.Command {
	var signal plait.RetrySignal
	var arguments string
	command := &cobra.Command{
		Use: "retry ID STEP", Short: "Run a paused step again with fresh budgets, or give it up",
		Example: `  plait retry ticket-42 join-1
  plait retry ticket-42 task-3 --arguments '{"order": 7, "amount": 20}'
  plait retry ticket-42 task-3 --skip`,
		Args: cobra.ExactArgs(2),
		RunE: func(command *cobra.Command, args []string) error {
			if command.Flags().Changed("arguments") { // an empty one must not send what was planned
				if signal.Arguments = json.RawMessage(arguments); !json.Valid(signal.Arguments) {
					return usagef(`--arguments must be a JSON object, such as '{"order": 7}'`)
				}
			}
			ctx, done := command.Context(), "Retrying "
			if signal.Step = args[1]; signal.Skip {
				done = "Gave up "
			}
			return a.steer(ctx, args[0], args[1], done+args[1]+".", func(o observed, ask plait.Ask) error {
				if signal.ExpectedFailedAttempt == 0 {
					signal.ExpectedFailedAttempt = max(ask.FailedAttempt, 1)
				}
				return o.runs.Retry(ctx, args[0], signal)
			})
		},
	}
	command.Flags().StringVar(&arguments, "arguments", "", "JSON object to call the tool with in place of the planned arguments")
	command.Flags().BoolVar(&signal.Skip, "skip", false, "give the step up")
	command.Flags().IntVar(&signal.ExpectedFailedAttempt, "attempt", 0, "apply only if the step is paused at this attempt (default where it is now)")
	return command
}

func (a *app) cancelCommand() *cobra.Command {
	var signal plait.CancelSignal
	command := &cobra.Command{
		Use: "cancel ID", Short: "Stop a run and keep its partial result",
		Example: `  plait cancel ticket-42 --reason "asked twice"`, Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error { return a.cancel(command.Context(), args[0], signal) },
	}
	command.Flags().StringVar(&signal.Reason, "reason", "", "why, for the result's message")
	return command
}

func (a *app) cancel(ctx context.Context, id string, signal plait.CancelSignal) error {
	run, err := a.find(ctx, id)
	if err != nil {
		return err
	}
	switch result, err := run.Cancel(ctx, signal); {
	case err != nil:
		return err
	case result == nil:
		a.sayf("The cancel is recorded, and takes effect when a worker has the run. `plait watch %s` follows it.", screen.Quote(id))
	case result.FailureCode != plait.CodeCancelled:
		return usagef("the run had already ended as %s", result.Status)
	default:
		a.sayf("Cancelled.")
	}
	return a.applied(id)
}
