package cli

import (
	"github.com/spf13/cobra"

	"github.com/plait-run/plait/internal/base/jsonx"
)

func (a *app) freezeCommand() *cobra.Command {
	var path string
	command := &cobra.Command{
		Use: "freeze ID -o FILE", Short: "Write a finished run as a recording that can be replayed",
		Long: `Write a finished run as one JSON recording: its request, agent, prompts, model
replies, tool results and people's answers. Configured secrets are left out, and
all else is in clear, so read the file before you share it.`,
		Example: "  plait freeze ticket-42 -o testdata/refund.json\n  plait replay testdata/refund.json", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if path == "" {
				return usagef("give the recording a name with -o FILE, or use -o - for standard output")
			}
			o, err := a.observe(command.Context(), args[0])
			if err != nil {
				return err
			}
			recording, err := o.runs.Freeze(command.Context(), args[0])
			if err != nil {
				return err
			}
			return a.writeOutput(path, append(jsonx.Indent(recording), '\n'))
		},
	}
	command.Flags().StringVarP(&path, "output", "o", "", "file to write, or - for standard output")
	return command
}
