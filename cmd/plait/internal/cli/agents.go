package cli

import (
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/runtime/host"
	"github.com/plait-run/plait/internal/serve/backend"
	"github.com/plait-run/plait/internal/view/screen"
)

// inspector reads agent files on this machine, with no Temporal and no state.
func (a *app) inspector() (*host.Host, error) {
	h, err := backend.Inspector(a.dir, a.trust)
	if err == nil {
		a.later(h.Close)
	}
	return h, err
}

func (a *app) agentFlag(command *cobra.Command, name *string) {
	command.Flags().StringVarP(name, "agent", "a", "", `agent's name, or the path of its file (default "default")`)
	_ = command.RegisterFlagCompletionFunc("agent", a.completeAgents) // the flag exists
}

func (a *app) completeAgents(*cobra.Command, []string, string) ([]cobra.Completion, cobra.ShellCompDirective) {
	var names []cobra.Completion
	if h, err := a.inspector(); err == nil {
		entries, _ := h.Finder.List() // offer what there is
		for _, entry := range entries {
			names = append(names, cobra.CompletionWithDesc(text.Line(entry.Name, 100), text.Line(entry.Description, 60)))
		}
	}
	return names, cobra.ShellCompDirectiveNoFileComp
}

func (a *app) initCommand() *cobra.Command {
	return &cobra.Command{
		Use: "init NAME", Short: "Write a starter agent file", Example: "  plait init support", Args: cobra.ExactArgs(1),
		RunE: func(_ *cobra.Command, args []string) error {
			if err := agentfile.ValidName(args[0]); err != nil {
				return usagef("%w", err)
			}
			path := filepath.Join(a.dir, "agents", args[0]+".yaml")
			for _, taken := range []string{path, strings.TrimSuffix(path, "yaml") + "yml"} {
				if _, err := os.Lstat(taken); !errors.Is(err, fs.ErrNotExist) {
					return usagef("%s exists; edit it, or choose another name", taken)
				}
			}
			if err := os.MkdirAll(filepath.Dir(path), 0o755); err != nil {
				return err
			}
			if err := os.WriteFile(path, agentfile.Starter(args[0]), 0o644); err != nil {
				return err
			}
			return a.show(written{path}, func() { a.sayf("Wrote %s. Edit it, then: plait run -a %s \"a question\"", path, args[0]) })
		},
	}
}

func (a *app) agentsCommand() *cobra.Command {
	type listed struct {
		agentfile.Entry
		// State is ready, not_confirmed or invalid.
		State string `json:"state"`
	}
	return &cobra.Command{
		Use: "agents", Short: "List the agents that this project can run", Example: "  plait agents", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			h, err := a.inspector()
			if err != nil {
				return err
			}
			entries, err := h.Finder.List()
			if err != nil {
				return err
			}
			var agents []listed
			var rows [][]string
			for _, entry := range entries {
				agent, about := listed{entry, "ready"}, entry.Description
				if file, err := h.Load(entry.Name, ""); err != nil || entry.Problem != "" {
					agent.State, about = "invalid", entry.Problem
				} else if _, err := h.Confirmed(file); err != nil {
					agent.State = "not_confirmed"
				}
				agents = append(agents, agent)
				rows = append(rows, []string{text.Line(entry.Name, 100), entry.Origin, agent.State, text.Line(about, 200)})
			}
			return a.show(agents, func() { screen.Table(a.stdout, []string{"NAME", "FROM", "STATE", "DESCRIPTION"}, rows) })
		},
	}
}

// where names a file for people.
func where(file *agentfile.File) string {
	if file.Path == "" {
		return fmt.Sprintf("the built-in agent %s", file.Agent.Name)
	}
	return text.Safe(file.Path)
}
