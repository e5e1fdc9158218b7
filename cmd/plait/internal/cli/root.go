package cli

import (
	"cmp"
	"context"
	"io"
	"os"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/serve/backend"
)

// app is one invocation: its streams, its global flags, and what it has opened.
type app struct {
	stdin          io.Reader
	stdout, stderr io.Writer
	join           backend.Join

	dir, envFile, taskQueue, store string
	trust, json                    bool

	// parsed means that the command line was understood.
	parsed  bool
	closers []func()
	lines   <-chan string
	// backend is nil until the command connects.
	backend *backend.Backend
	// fail ends the command's context, with the cause to report.
	fail context.CancelCauseFunc
}

func (a *app) rootCommand() *cobra.Command {
	cobra.EnableCommandSorting = false
	root := &cobra.Command{
		Use:   "plait",
		Short: "Run LLM agents as durable plans on Temporal",
		Example: `  plait demo
  plait run "What is 17% of 2,340?"
  plait init support && plait run -a support "Refund order 7"`,
		Version: version(), SilenceUsage: true, SilenceErrors: true,
		PersistentPreRunE: func(*cobra.Command, []string) error { return a.setUp() },
	}
	root.SetOut(a.stdout)
	root.SetErr(a.stderr)
	flags := root.PersistentFlags()
	flags.StringVar(&a.dir, "dir", ".", "project directory, which holds agents/ and .plait/")
	flags.StringVar(&a.envFile, "env-file", "", "load variables that are not yet set from this file")
	flags.StringVar(&a.taskQueue, "task-queue", "", `Temporal task queue (default $PLAIT_TASK_QUEUE, else "plait")`)
	flags.StringVar(&a.store, "store", "", "s3://, gs:// or file:// URL where this command's own worker keeps values and sessions (default $PLAIT_STORE)")
	flags.BoolVar(&a.trust, "trust", false, "let this command's own worker run agent files unconfirmed (or PLAIT_TRUST=1)")
	flags.BoolVar(&a.json, "json", false, "print the result as JSON")

	group := func(title string, commands ...*cobra.Command) {
		root.AddGroup(&cobra.Group{ID: title, Title: title + ":"})
		for _, command := range commands {
			command.GroupID = title
			root.AddCommand(command)
		}
	}
	group("Run", a.demoCommand(), a.runCommand(), a.forkCommand(), a.devCommand(), a.workerCommand(), a.serveCommand())
	group("Follow", a.listCommand(), a.statusCommand(), a.watchCommand(), a.reportCommand(), a.queueCommand())
	group("Steer", a.answerCommand(), a.decideCommand(true), a.decideCommand(false), a.approvalCommand(), a.retryCommand(), a.cancelCommand())
	group("Agents", a.initCommand(), a.agentsCommand(), a.checkCommand(), a.shapesCommand(), a.confirmCommand(), a.loginCommand(), a.logoutCommand())
	group("State", a.sessionCommand(), a.rollbackCommand(), a.pruneCommand(), a.storeCommand())
	group("Test", a.freezeCommand(), a.replayCommand(), a.frozenCommand(), a.evalCommand())
	root.AddCommand(a.versionCommand())
	root.InitDefaultCompletionCmd()
	if completion, _, err := root.Find([]string{"completion"}); err == nil {
		completion.Example = "  source <(plait completion bash)"
	}
	return root
}

func (a *app) setUp() error {
	a.parsed = true
	if info, err := os.Stat(a.dir); err != nil || !info.IsDir() {
		return usagef("--dir %s is not a directory", a.dir)
	}
	if a.envFile != "" {
		file, err := secret.ReadEnvFile(a.envFile, os.LookupEnv)
		if err != nil {
			return usagef("%w", err)
		}
		for _, warning := range file.Warnings {
			a.sayf("warning: %s", warning)
		}
		for name, value := range file.Values {
			if err := os.Setenv(name, value); err != nil {
				return usagef("%s: %s: %w", a.envFile, name, err)
			}
		}
	}
	trusted, _ := strconv.ParseBool(os.Getenv("PLAIT_TRUST")) // anything else is no
	a.trust = a.trust || trusted
	a.store = cmp.Or(a.store, os.Getenv("PLAIT_STORE"))
	a.taskQueue = cmp.Or(a.taskQueue, os.Getenv("PLAIT_TASK_QUEUE"), plait.DefaultTaskQueue)
	return nil
}

// later registers something to close when the command ends, last in first out.
func (a *app) later(release func()) { a.closers = append(a.closers, release) }

func (a *app) close() {
	for _, release := range slices.Backward(a.closers) {
		release()
	}
	a.closers = nil
}
