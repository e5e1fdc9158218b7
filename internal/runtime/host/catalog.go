package host

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"maps"
	"slices"
	"sync"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/agent/confirm"
	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/tool/builtin"
	"github.com/plait-run/plait/internal/tool/mcptools"
)

// Load finds an agent by name or path. workspace is absolute, or "" for the project directory.
func (h *Host) Load(name, workspace string) (*agentfile.File, error) {
	name = cmp.Or(name, spec.DefaultAgent)
	if file := h.coded[name]; file != nil {
		return file, nil
	}
	return h.Finder.Load(name, workspace)
}

// Confirmed returns a file's confirmation, or nil if it needs none. Its error
// has the code not_confirmed when nothing in the file may run yet.
func (h *Host) Confirmed(file *agentfile.File) (*confirm.Record, error) {
	if h.config.Trust || !confirm.Needed(file) {
		return nil, nil
	}
	record, err := h.Ledger.Find(file)
	switch name := file.Agent.Name; {
	case err != nil:
		return nil, spec.Errorf(plait.CodeStorageFailed, "%v", err)
	case record == nil:
		return nil, spec.Errorf(plait.CodeNotConfirmed, "agent %s can run commands, reach servers or change files; review it with `plait confirm %s`", name, name)
	case record.SpecDigest != file.Digest:
		return nil, spec.Errorf(plait.CodeNotConfirmed, "agent %s, or a script that it names, has changed; review it with `plait confirm %s`", name, name)
	}
	return record, nil
}

// Catalog is an agent's tools as they are now.
type Catalog struct {
	Tools []spec.Tool
	// Described is what the MCP servers said, which Fingerprint covers.
	Described   []plait.ToolSpec
	Fingerprint string
}

// Catalog lists a confirmed file's tools afresh, starting its servers if need
// be. depth is how many agents are above this one.
func (h *Host) Catalog(ctx context.Context, file *agentfile.File, workspace string, depth int) (Catalog, error) {
	var catalog Catalog
	record, err := h.Confirmed(file)
	if err != nil {
		return catalog, err
	}
	served, err := h.serverOffers(ctx, file)
	if err != nil {
		return catalog, err
	}
	catalog.Described = describe(served)
	catalog.Fingerprint = confirm.Fingerprint(catalog.Described)
	if name := file.Agent.Name; record != nil && record.EnvironmentFingerprint != catalog.Fingerprint {
		return catalog, spec.Errorf(plait.CodeEnvironmentChanged, "the tools of agent %s have changed; review them with `plait confirm %s`\n%s",
			name, name, confirm.DescribeTools(record.Tools, catalog.Described))
	}
	own, err := h.goOffers(file.Agent)
	if err != nil {
		return catalog, err
	}
	agents, err := h.agentOffers(ctx, file.Agent, workspace, depth)
	if err != nil {
		return catalog, err
	}
	offers := slices.Concat(DeclaredOffers(file.Agent), own, agents, served)
	catalog.Tools, err = h.tools.Get(file.Digest+catalog.Fingerprint+jsonx.SHA256(jsonx.Must(agents)), 1,
		func() ([]spec.Tool, error) { return spec.Tools(file.Agent, offers) })
	return catalog, err
}

// ServerTools starts a file's MCP servers, confirmed or not, and lists their
// tools. It is for the moment after a person has said yes.
func (h *Host) ServerTools(ctx context.Context, file *agentfile.File) ([]plait.ToolSpec, error) {
	served, err := h.serverOffers(ctx, file)
	return describe(served), err
}

func describe(served []spec.Offer) []plait.ToolSpec {
	described := make([]plait.ToolSpec, len(served))
	for i, offer := range served {
		described[i] = offer.ToolSpec
		described[i].Name = offer.Server + "/" + offer.Name
	}
	return described
}

// DeclaredOffers is the tools that an agent's own text describes in full:
// built-in tools and activities.
func DeclaredOffers(agent plait.Agent) []spec.Offer {
	var offers []spec.Offer
	for _, name := range slices.Compact(slices.Sorted(slices.Values(agent.Builtin))) {
		described, _ := builtin.Spec(name) // the loader has checked the name
		kind := cmp.Or(map[string]spec.Kind{"llm": spec.KindLLM, "ask_user": spec.KindQuestion}[name], spec.KindBuiltin)
		offers = append(offers, spec.Offer{ToolSpec: described, Alias: name, Kind: kind, Source: builtin.Source(name)})
	}
	for _, name := range slices.Sorted(maps.Keys(agent.Activities)) {
		tool := agent.Activities[name]
		offers = append(offers, spec.Offer{
			ToolSpec: plait.ToolSpec{Name: name, Description: tool.Description, InputSchema: tool.InputSchema, Effect: tool.Effect},
			Alias:    mcptools.Alias(name), Kind: spec.KindActivity, Source: "queue:" + tool.TaskQueue, TaskQueue: tool.TaskQueue,
		})
	}
	return offers
}

func (h *Host) goOffers(agent plait.Agent) ([]spec.Offer, error) {
	names := slices.Sorted(maps.Keys(h.goTools))
	var offers []spec.Offer
	for _, pattern := range agent.GoTools {
		if !spec.Matches(pattern, names...) {
			return nil, spec.Errorf(plait.CodeEngineNotReady, "this worker has no Go tool %q; run the agent on the worker that registers it", pattern)
		}
	}
	for _, name := range names {
		if slices.ContainsFunc(agent.GoTools, func(pattern string) bool { return spec.Matches(pattern, name) }) {
			offers = append(offers, spec.Offer{ToolSpec: h.goTools[name].Spec(), Alias: name, Kind: spec.KindGo, Source: "go"})
		}
	}
	return offers, nil
}

const agentInput = `{"type":"object","properties":{"input":{"type":"string","minLength":1,` +
	`"description":"The whole request. The agent sees nothing else."}},"required":["input"],"additionalProperties":false}`

// agentOffers describes sub-agents. One is a read only if all its own tools
// are. At the greatest depth there are none, which also ends a cycle.
func (h *Host) agentOffers(ctx context.Context, agent plait.Agent, workspace string, depth int) ([]spec.Offer, error) {
	if depth >= protocol.MaxAgentDepth {
		return nil, nil
	}
	var offers []spec.Offer
	for _, name := range agent.Agents {
		file, err := h.Load(name, workspace)
		var catalog Catalog
		if err == nil {
			catalog, err = h.Catalog(ctx, file, workspace, depth+1)
		}
		if coded, ok := errors.AsType[*plait.Error](err); ok && depth == 0 {
			return nil, spec.Errorf(coded.Code, "sub-agent %s: %s", name, coded.Message)
		} else if err != nil {
			return nil, err
		}
		described := plait.ToolSpec{
			Name: name, Description: cmp.Or(file.Agent.Description, "Another agent, which answers a request in words."),
			InputSchema: json.RawMessage(agentInput), OutputSchema: file.Agent.OutputSchema, Effect: plait.EffectRead,
		}
		for _, tool := range catalog.Tools {
			described.Network = described.Network || tool.Network
			if tool.Policy.Effect != plait.EffectRead {
				described.Effect = plait.EffectWrite
			}
		}
		offers = append(offers, spec.Offer{ToolSpec: described, Alias: mcptools.Alias(file.Agent.Name), Kind: spec.KindAgent, Source: "agent:" + name})
	}
	return offers, nil
}

// serverOffers asks all of an agent's MCP servers at once.
func (h *Host) serverOffers(ctx context.Context, file *agentfile.File) ([]spec.Offer, error) {
	wiring := spec.Wiring{Providers: file.Agent.Providers, Servers: file.Agent.MCPServers, Hooks: file.Agent.Hooks}
	names := slices.Sorted(maps.Keys(wiring.Servers))
	lists, errs := make([][]spec.Offer, len(names)), make([]error, len(names))
	var group sync.WaitGroup
	for i, name := range names {
		group.Go(func() { lists[i], errs[i] = h.listServer(ctx, file.Digest, wiring, name) })
	}
	group.Wait()
	if err := errors.Join(errs...); err != nil {
		return nil, spec.Errorf(plait.CodeEngineNotReady, "%s", h.Secrets.String(err.Error()))
	}
	return slices.Concat(lists...), nil
}

func (h *Host) listServer(ctx context.Context, digest string, wiring spec.Wiring, name string) ([]spec.Offer, error) {
	server, err := h.server(digest, wiring, name)
	if err != nil {
		return nil, err
	}
	listed, err := h.pool.List(ctx, server)
	offers := make([]spec.Offer, len(listed.Tools))
	for i, tool := range listed.Tools {
		tool.Description, tool.InputSchema = h.Secrets.String(tool.Description), h.Secrets.JSON(tool.InputSchema)
		offers[i] = spec.Offer{
			ToolSpec: tool.ToolSpec, Alias: mcptools.Alias(tool.Name), Kind: spec.KindMCP,
			Source: "mcp:" + name, Server: name, Timeout: server.Config.Timeout,
		}
	}
	return offers, err
}

func (h *Host) server(digest string, wiring spec.Wiring, name string) (mcptools.Server, error) {
	environ := h.environ(digest, wiring)
	config, err := secret.ExpandServer(wiring.Servers[name], h.lookup)
	return mcptools.Server{Name: name, Config: config, Dir: h.config.Dir, Environ: environ}, err
}
