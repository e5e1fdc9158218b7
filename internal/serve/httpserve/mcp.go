package httpserve

import (
	"context"
	"maps"
	"net/http"
	"slices"
	"unicode/utf8"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/serve/access"
	"github.com/plait-run/plait/internal/serve/mcpserve"
	"github.com/plait-run/plait/starter"
)

// contextHeader carries an agent's context where the body is not Plait's own.
// The application sets headers, and a model or a user may write the body.
const contextHeader = "Plait-Context"

func headerContext(r *http.Request) (values plait.Context, err error) {
	switch all := r.Header.Values(contextHeader); {
	case len(all) == 0:
	case len(all) > 1 || !utf8.ValidString(all[0]) || jsonx.Strict([]byte(all[0]), &values) != nil:
		return nil, invalid(`the header %s must be one JSON object, such as {"customer_id": "c_42"}, with \u escapes for what is not ASCII`, contextHeader)
	}
	return values, nil
}

// mcp makes an MCP server for each request, with the caller's agents as its tools.
func (s *server) mcp(w http.ResponseWriter, r *http.Request, runs access.Runs) error {
	if err := runs.Need(access.Run, "calling agents as tools"); err != nil {
		return err
	}
	values, err := headerContext(r)
	if err != nil {
		return err
	}
	agents, err := s.catalog.of(r.Context(), runs.Caller)
	if err != nil {
		return err
	}
	contexts, err := share(values, agents)
	if err != nil {
		return err
	}
	tools := mcpserve.Server{
		Agents: agents, Contexts: contexts, Version: s.Version, Outlive: true, Logf: func(string, ...any) {},
		Runs: toolRuns{s.Gate.Client.Showing(starter.Detail{Answer: starter.All}), runs, func(err error) error { return s.explain(r, err) }},
	}.Tools(r.Context())
	// The guard has checked the host where that matters: behind a proxy, a server with tokens has any name.
	options := &mcp.StreamableHTTPOptions{Stateless: true, DisableLocalhostProtection: true, MaxRequestBodyBytes: maxBodyBytes}
	mcp.NewStreamableHTTPHandler(func(*http.Request) *mcp.Server { return tools }, options).ServeHTTP(w, r)
	return nil
}

// share gives each agent the values that it declares. Admission names any that it lacks.
func share(values plait.Context, agents []plait.Agent) (map[string]*plait.Context, error) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		if !slices.ContainsFunc(agents, func(agent plait.Agent) bool { return agent.Context[name] != nil }) {
			return nil, invalid("no agent has the context value %.100q", name)
		}
	}
	contexts := map[string]*plait.Context{}
	for _, agent := range agents {
		own := maps.Clone(values)
		if maps.DeleteFunc(own, func(name string, _ any) bool { return agent.Context[name] == nil }); len(own) > 0 {
			contexts[agent.Name] = &own
		}
	}
	return contexts, nil
}

// toolRuns starts runs as the caller, and keeps Temporal's errors from them.
type toolRuns struct {
	*starter.Client
	runs    access.Runs
	explain func(error) error
}

func (t toolRuns) shown(result plait.Result, err error) (plait.Result, error) {
	if err != nil {
		return result, t.explain(err)
	}
	return t.runs.Veil(result), nil
}

func (t toolRuns) Start(ctx context.Context, id string, request plait.Request) (plait.Result, error) {
	started, err := t.runs.Start(ctx, id, request)
	return t.shown(started.Result, err)
}

func (t toolRuns) Wait(ctx context.Context, id string) (plait.Result, error) {
	return t.shown(t.Client.Wait(ctx, id))
}

func (t toolRuns) Watch(ctx context.Context, id string, options starter.WatchOptions, update func(plait.Result)) (plait.Result, error) {
	return t.shown(t.Client.Watch(ctx, id, options, update))
}
