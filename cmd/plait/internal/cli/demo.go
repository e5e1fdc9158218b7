package cli

import (
	"cmp"
	"context"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/cmd/plait/internal/demo"
	"github.com/plait-run/plait/internal/serve/backend"
	"github.com/plait-run/plait/internal/view/screen"
	"github.com/plait-run/plait/starter"
)

func (a *app) demoCommand() *cobra.Command {
	var inConsole bool
	command := &cobra.Command{
		Use:     "demo",
		Short:   "Watch a whole run, with no key and no set-up",
		Long:    demo.Notice,
		Example: "  plait demo\n  plait demo --json\n  plait demo --console",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, id := command.Context(), "demo"+strings.TrimPrefix(starter.NewID(), "run")
			if inConsole {
				return a.demoConsole(ctx, id)
			}
			a.sayf("%s\n\n%s\n", demo.Notice, demo.Question)
			if err := a.connect(ctx, backend.Config{Local: true}); err != nil {
				return err
			}
			runs, err := a.backend.DemoRunner(id)
			if err != nil {
				return err
			}
			start := func(ctx context.Context) (plait.Result, error) { return runs.Start(ctx, id, demo.Request()) }
			result, err := a.follow(ctx, following{runs: runs, id: id, start: start})
			if err == nil {
				err = a.conclude(result)
			}
			if err == nil && !a.json {
				a.sayf("\nNext: `plait status %s` shows where the time went, and `plait dev` opens the run in Temporal's Web UI.\n"+
					"`plait demo --console` has a run that waits for your approval in a browser.", screen.Quote(id))
			}
			return err
		},
	}
	command.Flags().BoolVar(&inConsole, "console", false, "start a run that waits for your approval in a browser")
	return command
}

// demoConsole serves the console, with a run that waits in it, until Ctrl-C.
func (a *app) demoConsole(ctx context.Context, id string) error {
	if a.json {
		return usagef("--console has no result for --json to print; use one or the other")
	}
	serving, restore := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer restore()
	listener, err := devListener(0, false)
	if err != nil {
		return err
	}
	defer listener.Close()
	if err := a.connect(serving, backend.Config{Local: true}); err != nil {
		return err
	}
	runs, err := a.backend.DemoRunner(id)
	if err != nil {
		return err
	}
	if result, err := runs.Start(serving, id, demo.BookingRequest()); err != nil {
		return err
	} else if result.Status.Done() {
		return a.conclude(result)
	}
	a.sayf("%s\n\nA made-up shipment is about to wait for you. Approve, edit or deny it at\n\n  http://%s\n\nCtrl-C stops the console.", demo.Notice, listener.Addr())
	return cmp.Or(a.answerHTTP(serving, listener, runs, nil), ctx.Err())
}
