package cli

import (
	"github.com/spf13/cobra"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/view/screen"
)

func (a *app) shapesCommand() *cobra.Command {
	return &cobra.Command{
		Use: "shapes ID...", Short: "Print the shapes of past runs' tool results, for an agent file",
		Long: `Print what each tool returned in these runs, as lines for an agent file's tools.
They hold keys and types and no values. A key can be data too, so read them
before you paste them.`,
		Example: "  plait shapes ticket-42 ticket-43", Args: cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, ids []string) error {
			o, err := a.observe(command.Context(), ids[0])
			if err != nil {
				return err
			}
			runs := make([]plait.Result, len(ids))
			for i, id := range ids {
				if runs[i], err = o.runs.Status(command.Context(), id); err != nil {
					return err
				}
			}
			shapes := screen.ShapesOf(runs)
			if len(shapes.Tools) == 0 && !a.json {
				a.sayf("No tool returned a result in these runs.")
				return nil
			}
			return a.show(shapes, func() { shapes.Write(a.stdout) })
		},
	}
}
