package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
	"time"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/runtime/host"
)

// loginWait is how long a person has in the browser.
const loginWait = 10 * time.Minute

// loginState is how a server that takes OAuth stands.
type loginState struct {
	Server string `json:"server"`
	// State is logged_in, login_needed, client_credentials or unusable.
	State  string `json:"state"`
	Detail string `json:"detail,omitempty"`
}

func stateOf(login host.Login) loginState {
	switch due := login.Due(); {
	case login.Err != nil:
		return loginState{login.Server, "unusable", login.Err.Error()}
	case due != nil:
		return loginState{login.Server, "login_needed", fmt.Sprintf("%v; run `%s`", due, login.Command)}
	case login.Account.Personal():
		return loginState{Server: login.Server, State: "logged_in"}
	}
	return loginState{Server: login.Server, State: "client_credentials"}
}

// dueLogins says which of a file's servers wait for a person to log in.
func dueLogins(h *host.Host, file *agentfile.File) (due []string) {
	for _, login := range h.Logins(file) {
		if login.Due() != nil {
			due = append(due, "`"+login.Command+"`")
		}
	}
	return due
}

func (a *app) loginCommand() *cobra.Command {
	var noBrowser bool
	var dir string
	command := &cobra.Command{
		Use: "login AGENT SERVER", Short: "Log in to an MCP server that uses OAuth",
		Long: `Log in, in a browser, to a server of a confirmed agent. The tokens are kept in
your configuration directory, and the workers that run as you refresh them.`,
		Example: "  plait login support docs", Args: cobra.ExactArgs(2), ValidArgsFunction: a.completeLogin,
		RunE: func(command *cobra.Command, args []string) error {
			r, err := a.review(dir)
			if err != nil {
				return err
			}
			return r.login(command.Context(), args[0], args[1], !noBrowser)
		},
	}
	command.Flags().BoolVar(&noBrowser, "no-browser", false, "only print the address to open")
	command.Flags().StringVar(&dir, "workspace", "", "workspace in which the agent was confirmed")
	return command
}

func (r *review) login(ctx context.Context, agent, server string, browse bool) error {
	file, login, err := r.findLogin(agent, server)
	if err != nil {
		return err
	}
	record, err := r.host.Confirmed(file)
	if err != nil {
		return err
	}
	interrupted := &exitError{code: exitCancelled}
	waiting, stop := interruptible(ctx, interrupted, &exitError{code: 128 + int(syscall.SIGTERM)})
	defer stop()
	waiting, cancel := context.WithTimeoutCause(waiting, loginWait, errors.New("no answer came from the browser in ten minutes"))
	defer cancel()
	err = login.Account.Login(waiting, func(address string) {
		r.sayf("Open this address to log in. Plait waits for the browser to come back.\n\n  %s\n", text.Safe(address))
		if browse && (r.onTerminal() || os.Getenv("BROWSER") != "") {
			openBrowser(address)
		}
	})
	if exit, ok := errors.AsType[*exitError](context.Cause(waiting)); ok {
		return exit
	} else if err != nil {
		return fmt.Errorf("cannot log in to %s: %s", server, r.host.Secrets.String(err.Error()))
	}
	stop()
	r.sayf("Logged in to %s.", text.Safe(server))
	if record != nil && record.Unlisted() {
		if err := r.confirmFile(ctx, file); err != nil {
			return err
		}
	}
	return r.show(stateOf(login), func() {})
}

// openBrowser may fail unseen, as the address has been printed.
func openBrowser(address string) {
	argv := strings.Fields(os.Getenv("BROWSER"))
	switch {
	case len(argv) > 0:
	case runtime.GOOS == "darwin":
		argv = []string{"open"}
	case runtime.GOOS == "windows":
		argv = []string{"rundll32", "url.dll,FileProtocolHandler"}
	default:
		argv = []string{"xdg-open"}
	}
	_ = exec.Command(argv[0], append(argv[1:], address)...).Start()
}

func (a *app) logoutCommand() *cobra.Command {
	return &cobra.Command{
		Use: "logout AGENT SERVER", Short: "Delete the tokens of a login",
		Long:    "Delete the tokens of a login. The server is not told, so revoke the grant there too if it may have leaked.",
		Example: "  plait logout support docs", Args: cobra.ExactArgs(2), ValidArgsFunction: a.completeLogin,
		RunE: func(command *cobra.Command, args []string) error {
			r, err := a.review("")
			if err != nil {
				return err
			}
			_, login, err := r.findLogin(args[0], args[1])
			if err != nil {
				return err
			}
			switch was, err := login.Account.Logout(command.Context()); {
			case err != nil:
				return err
			case was:
				a.sayf("Logged out of %s.", text.Safe(args[1]))
			default:
				a.sayf("You were not logged in to %s.", text.Safe(args[1]))
			}
			return a.show(stateOf(login), func() {})
		},
	}
}

// findLogin finds a server that a person can log in to.
func (r *review) findLogin(agent, server string) (*agentfile.File, host.Login, error) {
	file, err := r.host.Load(agent, r.workspace)
	if err != nil {
		return nil, host.Login{}, err
	}
	var others []string
	for _, login := range r.host.Logins(file) {
		switch {
		case login.Server != server:
			others = append(others, login.Server)
		case login.Err != nil:
			return nil, login, usagef("%s: %w", server, login.Err)
		case !login.Account.Personal():
			return nil, login, usagef("%s uses client credentials, which need no login; to act as a person, set grant: authorization_code under its oauth", server)
		default:
			return file, login, nil
		}
	}
	if _, exists := file.Agent.MCPServers[server]; exists {
		return nil, host.Login{}, usagef("%s has no oauth key; add `oauth: {}` beside its url in %s", server, where(file))
	}
	return nil, host.Login{}, usagef("%s has no MCP server named %q; those with oauth: %s", where(file), server, cmp.Or(strings.Join(others, ", "), "none"))
}

func (a *app) completeLogin(command *cobra.Command, args []string, typed string) ([]cobra.Completion, cobra.ShellCompDirective) {
	if len(args) == 0 {
		return a.completeAgents(command, args, typed)
	}
	var servers []cobra.Completion
	if h, err := a.inspector(); err == nil && len(args) == 1 {
		if file, err := h.Load(args[0], ""); err == nil {
			for _, login := range h.Logins(file) {
				servers = append(servers, text.Line(login.Server, 100))
			}
		}
	}
	return servers, cobra.ShellCompDirectiveNoFileComp
}
