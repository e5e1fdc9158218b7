package cli

import (
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/agent/confirm"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/host"
	"github.com/plait-run/plait/internal/sys/workspace"
)

func (a *app) confirmCommand() *cobra.Command {
	var yes bool
	var dir string
	command := &cobra.Command{
		Use: "confirm NAME", Short: "Review an agent file, and allow it to run",
		Long: `Show the commands, URLs and variables of an agent file and of its sub-agents, and
ask. Only after a yes are its servers started and its tools recorded. A change to
the file, a script that it names or its tools needs confirming again.`,
		Example: "  plait confirm support", Args: cobra.ExactArgs(1), ValidArgsFunction: a.completeAgents,
		RunE: func(command *cobra.Command, args []string) error {
			r, err := a.review(dir)
			if err != nil {
				return err
			}
			r.yes, r.tools, r.verbose = yes, true, true
			if err := r.confirm(command.Context(), args[0]); err != nil {
				return err
			}
			return a.show(struct {
				Agent     string `json:"agent"`
				Confirmed bool   `json:"confirmed"`
			}{args[0], true}, func() {})
		},
	}
	command.Flags().BoolVarP(&yes, "yes", "y", false, "confirm without asking")
	command.Flags().StringVar(&dir, "workspace", "", "workspace whose hook scripts to confirm")
	return command
}

// confirmInline asks about whatever a request would be rejected for. With
// tools, that includes changed tools, which takes starting the servers.
func (a *app) confirmInline(ctx context.Context, request plait.Request, tools bool) error {
	r, err := a.review(request.Workspace)
	if err != nil {
		return err
	}
	r.tools = tools
	return r.confirm(ctx, request.Agent)
}

// review is a person going through an agent and its sub-agents.
type review struct {
	*app
	host      *host.Host
	workspace string
	seen      map[string]bool

	yes, tools, verbose bool
}

func (a *app) review(dir string) (*review, error) {
	h, err := a.inspector()
	if err != nil {
		return nil, err
	}
	dir, err = workspace.Resolve(h.Finder.Dir, dir)
	return &review{app: a, host: h, workspace: dir, seen: map[string]bool{}}, err
}

func (r *review) confirm(ctx context.Context, name string) error {
	if r.seen[name] {
		return nil
	}
	r.seen[name] = true
	file, err := r.host.Load(name, r.workspace)
	if err != nil {
		return err
	}
	if confirm.Needed(file) {
		err = r.confirmFile(ctx, file)
	} else if r.verbose {
		r.sayf("%s runs no command, names no server and writes nothing, so it needs no confirmation.", where(file))
	}
	for _, sub := range file.Agent.Agents {
		if err == nil {
			err = r.confirm(ctx, sub)
		}
	}
	return err
}

func (r *review) confirmFile(ctx context.Context, file *agentfile.File) error {
	previous, err := r.host.Ledger.Find(file)
	if err != nil {
		return err
	}
	same := previous != nil && previous.SpecDigest == file.Digest
	listed := same && !previous.Unlisted()
	if listed && !r.tools {
		return nil
	}
	if !same {
		r.sayf("%s", confirm.Describe(file, previous))
		if err := r.consent(file, "Allow this agent to run?"); err != nil {
			return err
		}
	}
	tools, err := r.host.ServerTools(ctx, file)
	if due := dueLogins(r.host, file); err != nil && !listed && len(due) > 0 { // and a login needs this confirmation
		if err = r.host.Ledger.SaveUnlisted(file); err == nil {
			r.sayf("Confirmed %s. Its tools are recorded once you have logged in: run %s.", where(file), text.Safe(strings.Join(due, " and ")))
		}
		return err
	} else if err != nil {
		return err
	}
	var before []plait.ToolSpec
	if previous != nil {
		before = previous.Tools
	}
	changed := confirm.Fingerprint(before) != confirm.Fingerprint(tools)
	if listed && !changed {
		if r.verbose {
			r.sayf("%s is confirmed already.", where(file))
		}
		return nil
	}
	if changed {
		r.sayf("%s", confirm.DescribeTools(before, tools))
	}
	if listed {
		if err := r.consent(file, "Allow these changed tools?"); err != nil {
			return err
		}
	}
	if err := r.host.Ledger.Save(file, tools); err != nil {
		return errors.Join(errors.New("the confirmation was not saved"), err)
	}
	r.sayf("Confirmed %s.", where(file))
	return nil
}

func (r *review) consent(file *agentfile.File, question string) error {
	switch {
	case r.yes:
		return nil
	case !r.onTerminal():
		return spec.Errorf(plait.CodeNotConfirmed, "there is no terminal to ask on; once you have read the above, add --yes")
	case r.agrees(question):
		return nil
	default:
		return spec.Errorf(plait.CodeNotConfirmed, "%s was not confirmed", where(file))
	}
}
