package cli

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/serve/backend"
	"github.com/plait-run/plait/internal/view/screen"
	"github.com/plait-run/plait/starter"
)

type forkFlags struct {
	runFlags
	preview, yes bool
}

func (a *app) forkCommand() *cobra.Command {
	var f forkFlags
	var fork plait.Fork
	var arguments string
	command := &cobra.Command{
		Use:   "fork ID --from STEP",
		Short: "Run an ended run again from a step, with no write repeated",
		Long: `Start a new run, under the agent as it is now, that inherits what an ended run
finished and that does not depend on STEP. A write that was sent is not sent again
unless --resend names it, and one whose arguments have changed needs approval.

On a terminal it first shows what it would inherit, run again and write, and asks.`,
		Example: `  plait fork ticket-42 --from join-1                  # answer again
  plait fork ticket-42 --from task-2 --arguments '{"order": 8}'
  plait fork ticket-42 --from task-3 --resend task-3 --preview`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			// An empty flag, as from an unset variable, must not send what was planned.
			if fork.Arguments = json.RawMessage(arguments); command.Flags().Changed("arguments") && fieldsOf(fork.Arguments) == nil {
				return usagef(`--arguments must be a JSON object, such as '{"order": 7}'`)
			}
			fork.Run, f.request.Fork = args[0], &fork
			if err := a.applyRunFlags(&f.runFlags); err != nil {
				return err
			}
			return a.fork(command.Context(), f)
		},
	}
	flags := command.Flags()
	flags.StringVar(&fork.From, "from", "", "`STEP` to run again, with all that depends on it: task-3, task-3.1, plan-1 or join-1")
	flags.StringVar(&arguments, "arguments", "", "JSON object to call that step's tool with in place of the planned arguments")
	flags.StringSliceVar(&fork.Resend, "resend", nil, "`STEP` whose write may be sent although it was sent before (repeatable)")
	flags.BoolVar(&f.preview, "preview", false, "show what the fork would do, and start nothing")
	flags.BoolVarP(&f.yes, "yes", "y", false, "start without asking; writes still need their approvals")
	f.addFlags(command)
	return command
}

func (a *app) fork(ctx context.Context, f forkFlags) error {
	if err := a.connectToRun(ctx, f.runFlags); err != nil {
		return err
	}
	id := cmp.Or(f.id, starter.NewID())
	var runs *starter.Client
	begun, err := a.backend.Find(ctx, id)
	if err == nil && !f.preview { // the same command again only carries it on
		runs, err = begun.Follower(ctx)
	} else {
		runs, err = a.foresee(ctx, id, f)
	}
	if err != nil || f.preview {
		return err
	}
	result, err := a.launchOn(ctx, runs, id, f.runFlags)
	if err != nil {
		return err
	}
	return a.conclude(result)
}

// foresee previews a fork, also where nobody sees it, so that a mistake uses up no id.
// It returns the client to start it with, once a person who is there has agreed.
func (a *app) foresee(ctx context.Context, id string, f forkFlags) (*starter.Client, error) {
	source, err := a.backend.Find(ctx, f.request.Fork.Run)
	if err != nil {
		return nil, err
	}
	runs, err := source.Forker(id)
	if err != nil {
		return nil, err
	}
	preview, err := runs.PreviewFork(ctx, f.request)
	if refusal, ok := errors.AsType[*plait.Error](err); ok && isUnconfirmed(refusal.Code) && a.confirmsInline(f.runFlags) {
		if err = a.confirmAgentOf(ctx, source); err == nil {
			preview, err = runs.PreviewFork(ctx, f.request)
		}
	}
	switch {
	case err != nil:
		return nil, err
	case f.preview:
		return nil, a.show(preview, func() { screen.Fork(a.stdout, f.request, preview) })
	case screen.IsTerminal(a.stderr):
		screen.Fork(a.stderr, f.request, preview)
	}
	if a.onTerminal() && !f.headless && !f.yes && !f.request.Simulate && !a.agrees("Start this fork?") {
		a.sayf("Nothing was started.")
		return nil, &exitError{code: exitCancelled}
	}
	return runs, nil
}

func (a *app) confirmAgentOf(ctx context.Context, source backend.Run) error {
	opening, err := a.backend.History().Opening(ctx, source.ID, false)
	if err != nil || opening.Accepted == nil {
		return err
	}
	asked, _ := spec.ParseRequest(opening.Request) // it was accepted
	return a.confirmInline(ctx, plait.Request{Agent: cmp.Or(asked.Agent, opening.Accepted.Agent), Workspace: opening.Run.Workspace}, true)
}
