package cli

import (
	"context"
	"fmt"
	"net"
	"os"
	"os/signal"
	"strconv"
	"syscall"

	"github.com/spf13/cobra"

	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/serve/access"
	"github.com/plait-run/plait/internal/serve/backend"
	"github.com/plait-run/plait/internal/serve/console"
	"github.com/plait-run/plait/internal/serve/httpserve"
	"github.com/plait-run/plait/starter"
)

func (a *app) serveHTTPCommand() *cobra.Command {
	var listen, tokensFile string
	command := &cobra.Command{
		Use:   "http",
		Short: "Serve the HTTP API and the console",
		Long: `Serve runs over HTTP until Ctrl-C: Plait's own API, OpenAI's chat completions, MCP
and the console. /openapi.json describes the routes. With no cluster and no plait dev,
this command is the worker too.

Without --tokens it listens only on loopback, and every caller may do everything.`,
		Example: "  plait serve http\n  plait serve http --listen :8570 --tokens tokens.yaml",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) (err error) {
			var tokens *access.Tokens
			if command.Flags().Changed("tokens") { // an empty name must not mean no tokens
				if tokens, err = readTokens(tokensFile); err != nil {
					return err
				}
			}
			listener, err := httpserve.Listen(listen, tokens)
			if err != nil {
				return usagef("--listen: %w", err)
			}
			defer listener.Close()
			return a.serveHTTP(command.Context(), listener, tokens, tokensFile)
		},
	}
	// Not 8080, which is llama.cpp's: an agent that found this server there would call itself without end.
	command.Flags().StringVar(&listen, "listen", "127.0.0.1:8570", "address to listen on")
	command.Flags().StringVar(&tokensFile, "tokens", "", "YAML list of {name, token_env, can, agents}")
	return command
}

func readTokens(path string) (*access.Tokens, error) {
	data, err := os.ReadFile(path)
	if err != nil {
		return nil, usagef("--tokens needs a file: %w", err)
	}
	tokens, err := access.ParseTokens(data, os.Getenv)
	if err != nil {
		return nil, usagef("%s: %w", path, err)
	}
	for _, name := range tokens.Variables() {
		_ = os.Unsetenv(name) // so that no tool or hook of this process's worker inherits it
	}
	return tokens, nil
}

func (a *app) serveHTTP(ctx context.Context, listener net.Listener, tokens *access.Tokens, tokensFile string) error {
	serving, restore := signal.NotifyContext(ctx, os.Interrupt, syscall.SIGTERM)
	defer restore()
	if err := a.connect(serving, backend.Config{Console: backend.Console(a.stderr), Protected: []string{tokensFile}}); err != nil {
		return err
	}
	if !a.backend.Standing() {
		if err := a.backend.Stand(); err != nil {
			return err
		}
	}
	runs, err := a.backend.Runner("") // which takes the queue over if plait dev stops
	if err != nil {
		return err
	}
	a.sayHTTP(listener)
	if err := a.answerHTTP(serving, listener, runs, tokens); err != nil {
		return err
	}
	return ctx.Err()
}

// devListener takes a free port if the default one is in use, since plait dev is of use without it.
func devListener(port int, chosen bool) (net.Listener, error) {
	listener, err := httpserve.Listen("127.0.0.1:"+strconv.Itoa(port), nil)
	if err != nil && !chosen {
		listener, err = httpserve.Listen("127.0.0.1:0", nil)
	}
	if err != nil {
		return nil, usagef("--http-port: %w", err)
	}
	return listener, nil
}

func (a *app) sayHTTP(listener net.Listener) {
	a.sayf("API       http://%[1]s/v1\nConsole   http://%[1]s", listener.Addr())
}

// answerHTTP serves until ctx ends.
func (a *app) answerHTTP(ctx context.Context, listener net.Listener, runs *starter.Client, tokens *access.Tokens) error {
	gate := &access.Gate{Tokens: tokens, Client: runs}
	if a.backend.Embedded() {
		gate.Reach = a.backend.Reach
		gate.Steered = func(_ context.Context, id string) { // the caller may have gone by now
			if err := a.backend.Resume(ctx, id); err != nil {
				a.sayf("warning: run %s: %s", text.Line(id, 200), text.Safe(err.Error()))
			}
		}
	}
	config := httpserve.Config{Gate: gate, Console: console.New(gate), Ping: a.backend.Ping, Version: version(), Logf: a.sayf}
	if err := httpserve.Serve(ctx, listener, httpserve.Handler(config)); err != nil {
		return fmt.Errorf("the HTTP server failed: %w", err)
	}
	return nil
}
