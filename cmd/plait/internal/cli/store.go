package cli

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/worker"
)

func (a *app) storeCommand() *cobra.Command {
	const example = "  plait store copy --store s3://acme-agents/plait"
	var stateDir string
	copying := &cobra.Command{
		Use: "copy", Short: "Copy a state directory into a store",
		Long: `Copy a state directory into the store that --store or PLAIT_STORE names, whose workers then
carry its runs and sessions on. Stop the directory's workers first. It can be repeated.`,
		Example: example, Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			copied, err := worker.CopyState(command.Context(), worker.Options{Dir: a.dir, StateDir: stateDir, Store: a.store})
			if err != nil {
				return err
			}
			for _, conflict := range copied.Conflicts {
				a.sayf("warning: %s differs in the store, and was left as it is there", text.Safe(conflict))
			}
			if err = a.show(copied, func() {
				fmt.Fprintf(a.stdout, "Copied %.1f MiB (objects: %d) to %s. This directory's workers now need that store.\n",
					float64(copied.Bytes)/(1<<20), copied.Objects, copied.Store)
			}); err == nil && len(copied.Conflicts) > 0 {
				return &exitError{code: exitFailed}
			}
			return err
		},
	}
	copying.Flags().StringVar(&stateDir, "state-dir", "", "state directory to copy (default .plait in --dir)")
	command := &cobra.Command{
		Use: "store", Short: "Move a state directory into a store", Example: example, Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error { return usagef("say what to do: plait store copy") },
	}
	command.AddCommand(copying)
	return command
}
