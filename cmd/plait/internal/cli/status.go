package cli

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/serve/backend"
	"github.com/plait-run/plait/internal/view/report"
	"github.com/plait-run/plait/internal/view/screen"
	"github.com/plait-run/plait/starter"
)

func (a *app) listCommand() *cobra.Command {
	var filter starter.Filter
	var since string
	command := &cobra.Command{
		Use: "list", Short: "List runs: the open ones, then the latest", Args: cobra.NoArgs,
		Example: "  plait list --limit 50\n  plait list --status waiting\n  plait list --agent support --status error --since 24h",
		RunE: func(command *cobra.Command, _ []string) (err error) {
			if filter.Limit < 1 {
				return usagef("--limit must be at least 1")
			}
			if filter.Since, err = starter.ParseSince(since, time.Now()); err != nil || filter.Check() != nil {
				return usagef("%w", cmp.Or(err, filter.Check()))
			}
			runs := []starter.Listing{}
			if _, err := os.Stat(backend.StateDir(a.dir)); backend.UsesCluster() || !errors.Is(err, fs.ErrNotExist) {
				if err := a.connect(command.Context(), backend.Config{}); err != nil {
					return err
				}
				if runs, err = a.backend.Client().FindAll(command.Context(), filter); err != nil {
					return err
				}
			}
			return a.show(runs, func() {
				if len(runs) == 0 && len(filter.Agents)+len(filter.Status)+len(filter.Session)+len(since) > 0 {
					fmt.Fprintln(a.stdout, "No run matches.")
				} else {
					screen.List(a.stdout, runs, time.Now())
				}
			})
		},
	}
	command.Flags().IntVar(&filter.Limit, "limit", 20, "most runs to list")
	command.Flags().StringArrayVarP(&filter.Agents, "agent", "a", nil, "only runs of the agent with this name; may be repeated")
	command.Flags().StringVar((*string)(&filter.Status), "status", "", "only runs that are admitting, running, waiting, ok, error, rejected or cancelled")
	command.Flags().StringVar(&filter.Session, "session", "", "only runs of this session")
	command.Flags().StringVar(&since, "since", "", "only runs that began since an age (24h, 7d), a date or an RFC 3339 time")
	return command
}

func (a *app) statusCommand() *cobra.Command {
	return &cobra.Command{
		Use: "status ID", Short: "Show where a run stands, and why it was slow or failed",
		Example: "  plait status ticket-42\n  plait status ticket-42 --json", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			o, err := a.observe(command.Context(), args[0])
			if err != nil {
				return err
			}
			result, err := a.look(command.Context(), a.showing(o.runs, screen.StatusDetail), args[0])
			if err != nil {
				return err
			}
			if !result.Status.Done() && o.Orphaned() {
				defer a.sayf("No command is running this run. `plait watch %s` carries it on.", screen.Quote(args[0]))
			}
			return a.show(result, func() { screen.Status(a.stdout, result, a.logHint()) })
		},
	}
}

// showing is a client that fetches only what the command prints, which with --json is all.
func (a *app) showing(runs *starter.Client, detail starter.Detail) *starter.Client {
	if a.json {
		return runs
	}
	return runs.Showing(detail)
}

// look is a run so far, less the stored values that are damaged.
func (a *app) look(ctx context.Context, runs *starter.Client, id string) (plait.Result, error) {
	result, err := runs.Status(ctx, id)
	if damage, ok := errors.AsType[*plait.Error](err); ok && damage.Code == plait.CodeStorageFailed && result.Truncated {
		a.sayf("warning: not all of the run is shown: %s", text.Safe(damage.Message))
		return result, nil
	}
	return result, err
}

func (a *app) reportCommand() *cobra.Command {
	var path string
	command := &cobra.Command{
		Use: "report ID -o FILE", Short: "Write a run as one HTML page, with its graph and timeline",
		Example: "  plait report ticket-42 -o ticket-42.html", Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if path == "" {
				return usagef("give the page a name with -o FILE, or use -o - for standard output")
			}
			o, err := a.observe(command.Context(), args[0])
			if err != nil {
				return err
			}
			result, err := a.look(command.Context(), o.runs.Showing(report.Detail), args[0])
			if err != nil {
				return err
			}
			var page bytes.Buffer
			if err := report.Write(&page, result); err != nil {
				return err
			}
			return a.writeOutput(path, page.Bytes())
		},
	}
	command.Flags().StringVarP(&path, "output", "o", "", "file to write, or - for standard output")
	return command
}

func (a *app) queueCommand() *cobra.Command {
	return &cobra.Command{
		Use: "queue", Short: "Show a worker's open and waiting model calls", Example: "  plait queue", Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			runs, err := a.maintain(command.Context())
			if err != nil {
				return err
			}
			queue, err := runs.Queue(command.Context())
			if err != nil {
				return err
			}
			if !a.backend.Standing() {
				defer a.sayf("No standing worker is running, so this is an idle worker's queue. `plait dev` starts one.")
			}
			return a.show(queue, func() { screen.Queue(a.stdout, queue) })
		},
	}
}
