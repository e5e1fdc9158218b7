package mcptools

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/tool"
	"github.com/plait-run/plait/internal/tool/oauth"
)

// Kind is the agent key mcpServers.
type Kind struct{}

// Name implements tool.Kind.
func (Kind) Name() spec.Kind { return spec.KindMCP }

// Sources implements tool.Kind.
func (Kind) Sources(agent plait.Agent) (sources []tool.Source) {
	for _, name := range slices.Sorted(maps.Keys(agent.MCPServers)) {
		config := agent.MCPServers[name]
		sources = append(sources, tool.Source{Noun: "MCP server", Name: name, Reach: reachOf(config), Remote: true, Has: func(t spec.Tool) bool {
			matches := func(pattern string) bool { return spec.Matches(pattern, t.Original) }
			included := len(config.IncludeTools) == 0 || slices.ContainsFunc(config.IncludeTools, matches)
			return t.Policy.Kind == spec.KindMCP && t.Server == name && included && !slices.ContainsFunc(config.ExcludeTools, matches)
		}})
	}
	return sources
}

func reachOf(c plait.MCPServer) tool.Reach {
	return tool.Reach{Command: c.Command, Args: c.Args, Cwd: c.Cwd, Env: c.Env, URL: c.URL, Headers: c.Headers, OAuth: c.OAuth}
}

// Remove implements tool.External.
func (Kind) Remove(agent *plait.Agent) { agent.MCPServers = nil }

// Open implements tool.Kind.
func (Kind) Open(worker tool.Worker) (tool.Driver, error) {
	return driver{pool: NewPool(worker.Log), dir: worker.Dir, keyring: worker.Keyring}, nil
}

type driver struct {
	pool    *Pool
	dir     string
	keyring *oauth.Keyring
}

func (d driver) server(scope tool.Scope, name string) (Server, error) {
	c := scope.Agent.MCPServers[name]
	r, err := reachOf(c).Expand(scope.Expand)
	c.Command, c.Args, c.Cwd, c.Env, c.URL, c.Headers = r.Command, r.Args, r.Cwd, r.Env, r.URL, r.Headers
	return Server{Name: name, Config: c, Dir: d.dir, Environ: scope.Environ, Account: r.Account(d.keyring)}, err
}

// advise adds the command that mends a failure. A connection cannot, as agents share it.
func advise(err error, scope tool.Scope, server string) error {
	if errors.Is(err, oauth.ErrLogin) {
		return fmt.Errorf("%w; run `%s`", err, tool.LoginCommand(scope.Agent.Name, server))
	}
	return err
}

func (d driver) List(ctx context.Context, scope tool.Scope, source tool.Source) (tool.Listing, error) {
	server, err := d.server(scope, source.Name)
	if err != nil {
		return tool.Listing{}, err
	}
	listed, err := d.pool.List(ctx, server)
	listing := tool.Listing{Withheld: listed.Withheld, Instructions: listed.Instructions, Warnings: listed.Warnings}
	for _, t := range listed.Tools {
		t.Offline = t.NoNetwork
		listing.Offers = append(listing.Offers, spec.Offer{
			ToolSpec: t.ToolSpec, Alias: tool.Alias(t.Name), Kind: spec.KindMCP, Unhinted: t.Effect != plait.EffectRead && !t.DeclaredWrite,
			Source: "mcp:" + server.Name, Server: server.Name, Timeout: server.Config.Timeout,
		})
	}
	return listing, advise(err, scope, server.Name)
}

func (d driver) Call(ctx context.Context, call tool.Call) (tool.Result, error) {
	server, err := d.server(call.Scope, call.Tool.Server)
	if err != nil {
		return tool.Result{}, &plait.TransportError{Reason: plait.ReasonPermanent, NotSent: true, Err: err}
	}
	result, err := d.pool.Call(ctx, server, call.Tool.Original, call.Arguments, call.Tool.OutputSchema)
	if errors.Is(err, ErrTooLarge) {
		err = spec.Errorf(plait.CodeResultTooLarge, "%v", err)
	}
	err = advise(err, call.Scope, server.Name)
	if failed, ok := errors.AsType[*plait.TransportError](err); ok && failed.NotSent && errors.Is(err, errNoToken) {
		err = &tool.Lack{Err: err} // so the call waits for the login
	}
	return result, err
}

func (d driver) Close() error {
	d.pool.Close()
	return nil
}
