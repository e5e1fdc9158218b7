package cli

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/serve/backend"
	"github.com/plait-run/plait/internal/store/home"
	"github.com/plait-run/plait/worker"
)

// chooseStore checks the store's URL. A command that passes a cluster over for the
// embedded server passes over PLAIT_STORE too, as the cluster's store must have no other server's runs.
func (a *app) chooseStore(local bool) (err error) {
	if local && backend.UsesCluster() && a.store == os.Getenv("PLAIT_STORE") {
		a.store = ""
		return os.Unsetenv("PLAIT_STORE")
	} else if a.store != "" {
		_, err = home.Name(a.store)
	}
	return err
}

func (a *app) storeName() string {
	name, _ := home.Name(a.store) // there is none, or chooseStore has checked it
	return name
}

// warnOfStore says when a command names a store, and its work goes to workers that may have another.
func (a *app) warnOfStore() {
	switch theirs := home.Linked(backend.StateDir(a.dir)); {
	case a.store == "" || !a.backend.Standing():
	case a.backend.Embedded() && theirs != a.storeName():
		a.sayf("warning: this project's worker uses %s, and not the store %s; restart it with that --store", cmp.Or(theirs, "the state directory"), a.storeName())
	case !a.backend.Embedded() && a.store != os.Getenv("PLAIT_STORE"):
		a.sayf("warning: --store has no effect here, as on a cluster only workers use the store; give it to `plait worker`")
	}
}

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
