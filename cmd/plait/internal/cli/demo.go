package cli

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/cmd/plait/internal/demo"
	"github.com/plait-run/plait/internal/serve/backend"
	"github.com/plait-run/plait/internal/view/screen"
	"github.com/plait-run/plait/starter"
)

func (a *app) demoCommand() *cobra.Command {
	return &cobra.Command{
		Use:     "demo",
		Short:   "Watch a whole run, with no key and no set-up",
		Long:    demo.Notice,
		Example: "  plait demo\n  plait demo --json",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx, id := command.Context(), "demo"+strings.TrimPrefix(starter.NewID(), "run")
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
				a.sayf("\nNext: `plait status %s` shows where the time went, and `plait dev` opens the run in Temporal's Web UI.", screen.Quote(id))
			}
			return err
		},
	}
}
