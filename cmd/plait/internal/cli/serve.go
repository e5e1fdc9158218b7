package cli

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/signal"
	"strings"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/serve/backend"
	"github.com/plait-run/plait/internal/serve/mcpserve"
	"github.com/plait-run/plait/starter"
)

func (a *app) serveCommand() *cobra.Command {
	command := &cobra.Command{
		Use: "serve", Short: "Offer agents to other programs", Example: "  plait serve http\n  plait serve mcp", Args: cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			return usagef("say how to serve: plait serve http, or plait serve mcp")
		},
	}
	var values *plait.Context
	mcp := &cobra.Command{
		Use:   "mcp [AGENT...]",
		Short: "Serve agents as MCP tools over stdio",
		Long: `Serve each agent that may run, or only the named ones, as an MCP tool that takes
one string, input. An agent that awaits plait confirm is left out.

Each call is a headless run. Cancelling the call, or closing standard input, cancels it.`,
		Example:           "  plait serve mcp\n  plait serve mcp --dir ~/helpdesk support billing",
		ValidArgsFunction: a.completeAgents,
		RunE: func(command *cobra.Command, names []string) error {
			return a.serveMCP(command.Context(), names, values.All())
		},
	}
	addContextFlag(mcp, &values)
	command.AddCommand(a.serveHTTPCommand(), mcp)
	return command
}

func (a *app) serveMCP(ctx context.Context, names []string, values plait.Context) error {
	a.json = false // stdout is the protocol's
	h, err := a.inspector()
	if err != nil {
		return err
	}
	agents, omitted, err := mcpserve.Choose(h, names)
	if err != nil {
		return err
	}
	agents, contexts, unsupplied, err := mcpserve.Supply(agents, values)
	if err != nil {
		return err
	}
	for _, omission := range append(omitted, unsupplied...) {
		a.sayf("Left out %s: %s", text.Line(omission.Name, 100), text.Safe(omission.Reason))
	}
	if len(agents) == 0 {
		return usagef("there is no agent to serve; see `plait agents`")
	}
	if err := a.connect(ctx, backend.Config{}); err != nil {
		return err
	}
	runs, err := a.backend.Runner(starter.NewID())
	if err != nil {
		return err
	}
	// Left alone, a write to a client that has gone would end the process before its runs.
	signal.Notify(make(chan os.Signal, 1), syscall.SIGPIPE)
	ctx, stop := interruptible(ctx, context.Canceled, context.Canceled)
	defer stop()
	served := make([]string, len(agents))
	for i, agent := range agents {
		served[i] = agent.Name
	}
	a.sayf("Serving over stdio: %s", strings.Join(served, ", "))
	server := mcpserve.Server{Agents: agents, Contexts: contexts, Runs: runs.Showing(starter.Detail{Answer: starter.All}), Version: version(), Logf: a.sayf}
	if err := server.Serve(ctx, mcpserve.Stream(a.stdin, a.stdout)); err != nil && !errors.Is(err, syscall.EPIPE) {
		return fmt.Errorf("the MCP connection broke: %w", err)
	}
	if cause := context.Cause(ctx); !errors.Is(cause, context.Canceled) {
		return cause
	}
	return nil
}
