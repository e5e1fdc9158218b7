package cli

import (
	"context"
	"fmt"
	"slices"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/view/screen"
	"github.com/plait-run/plait/starter"
)

func (a *app) sessionCommand() *cobra.Command {
	type operation func(context.Context, *starter.Client, []string) (plait.Session, error)
	subcommand := func(use, short, example string, args int, do operation, render func(plait.Session)) *cobra.Command {
		return &cobra.Command{
			Use: use, Short: short, Example: "  plait session " + example, Args: cobra.ExactArgs(args),
			RunE: func(command *cobra.Command, args []string) error {
				runs, err := a.maintain(command.Context())
				if err != nil {
					return err
				}
				session, err := do(command.Context(), runs, args)
				if err != nil {
					return err
				}
				if session.Warning != "" {
					a.sayf("warning: %s", text.Safe(session.Warning))
				}
				return a.show(session, func() { render(session) })
			},
		}
	}
	command := &cobra.Command{
		Use: "session", Short: "Show, change or delete a session", Example: "  plait session show alice", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("say what to do: plait session show, model or delete")
		},
	}
	command.AddCommand(
		subcommand("show NAME", "Show a session's agent, model and memory", "show alice", 1,
			func(ctx context.Context, runs *starter.Client, args []string) (plait.Session, error) {
				return runs.Session(ctx, args[0])
			},
			func(s plait.Session) { screen.Session(a.stdout, s) }),
		subcommand("model NAME MODEL", "Change a session's model, between runs", "model alice ollama/qwen3", 2,
			func(ctx context.Context, runs *starter.Client, args []string) (plait.Session, error) {
				return runs.SetSessionModel(ctx, args[0], args[1])
			},
			func(s plait.Session) { a.sayf("Session %q now uses %s.", s.Name, text.Safe(s.Model)) }),
		subcommand("delete NAME", "Forget a session and run its session_end hook", "delete alice", 1,
			func(ctx context.Context, runs *starter.Client, args []string) (plait.Session, error) {
				return runs.DeleteSession(ctx, args[0])
			},
			func(s plait.Session) { a.sayf("Deleted session %q.", s.Name) }),
	)
	return command
}

func (a *app) rollbackCommand() *cobra.Command {
	var apply bool
	command := &cobra.Command{
		Use: "rollback ID", Short: "Undo the changes of a run and its session's later runs",
		Example: "  plait rollback ticket-42         # preview\n  plait rollback ticket-42 --yes   # apply", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			o, err := a.observe(command.Context(), args[0])
			if err != nil {
				return err
			}
			rollback, err := o.runs.Rollback(command.Context(), args[0], starter.RollbackOptions{Apply: apply})
			if err != nil {
				return err
			}
			err = a.show(rollback, func() { screen.Rollback(a.stdout, args[0], rollback) })
			missed := func(u plait.Undo) bool { return u.State != plait.UndoDone && u.State != plait.UndoImpossible }
			if err == nil && apply && (rollback.UndosOmitted > 0 || slices.ContainsFunc(rollback.Undos, missed)) {
				return &exitError{code: exitFailed}
			}
			return err
		},
	}
	command.Flags().BoolVarP(&apply, "yes", "y", false, "apply the rollback; without this it is only shown")
	return command
}

func (a *app) pruneCommand() *cobra.Command {
	var apply bool
	command := &cobra.Command{
		Use: "prune", Short: "Remove the stored values of runs that Temporal no longer retains",
		Example: "  plait prune         # count\n  plait prune --yes   # remove", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			runs, err := a.maintain(command.Context())
			if err != nil {
				return err
			}
			pruned, err := runs.Prune(command.Context(), starter.PruneOptions{Apply: apply})
			if err != nil {
				return err
			}
			return a.show(pruned, func() {
				switch size := float64(pruned.Bytes) / (1 << 20); {
				case pruned == plait.Pruned{}:
					fmt.Fprintln(a.stdout, "Nothing to prune.")
				case apply:
					fmt.Fprintf(a.stdout, "Removed %.1f MiB (runs: %d).\n", size, pruned.Runs)
				default:
					fmt.Fprintf(a.stdout, "`plait prune --yes` would remove %.1f MiB (runs: %d).\n", size, pruned.Runs)
				}
			})
		},
	}
	command.Flags().BoolVarP(&apply, "yes", "y", false, "remove them; without this they are only counted")
	return command
}
