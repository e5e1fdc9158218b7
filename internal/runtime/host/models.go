package host

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/model/gate"
	"github.com/plait-run/plait/internal/model/provider"
)

const defaultMaxInFlight, defaultMaxPending = 64, 10_000

// endpoint is a provider's queue, and a client for each key that reaches it.
type endpoint struct {
	name    string
	gate    *gate.Gate
	clients map[string]plait.Model // by configuration
}

// Model implements world.World.
func (h *Host) Model(agent *spec.Agent, model string) (plait.Model, *gate.Gate, error) {
	if model == "" {
		return nil, nil, spec.Errorf(plait.CodeEngineNotReady, "%s", provider.NoModelHelp)
	}
	if err := spec.CheckModel(model); err != nil {
		return nil, nil, spec.Errorf(plait.CodeEngineNotReady, "%v", err)
	}
	h.guard(agent.Digest, agent.Wiring)
	name, _, _ := strings.Cut(model, "/")
	settings, own := agent.Wiring.Providers[name], h.config.Models[name]
	var config provider.Config
	if own == nil {
		var err error
		if config, err = h.providerConfig(agent, name); err != nil {
			return nil, nil, err
		}
		if agent.Wiring.Defaulted && model == agent.Model || model == name+"/"+provider.AnyModel {
			config.StandIns = provider.StandIns(model)
		}
	}
	maxInFlight, maxPending := cmp.Or(settings.MaxInFlight, defaultMaxInFlight), cmp.Or(settings.MaxPending, defaultMaxPending)

	h.mu.Lock()
	defer h.mu.Unlock()
	key := name + " " + config.BaseURL
	e := h.endpoints[key]
	if e == nil {
		e = &endpoint{name: name, gate: gate.New(maxInFlight, maxPending), clients: map[string]plait.Model{}}
		h.endpoints[key] = e
		if h.draining {
			e.gate.Close()
		}
	}
	e.gate.Resize(maxInFlight, maxPending)
	if own != nil {
		return own, e.gate, nil
	}
	id := string(jsonx.Must(config))
	if e.clients[id] == nil {
		e.clients[id] = provider.New(config)
	}
	return e.clients[id], e.gate, nil
}

func (h *Host) providerConfig(agent *spec.Agent, name string) (provider.Config, error) {
	settings, declared := agent.Wiring.Providers[name]
	known, isBuiltin := provider.Builtin(name, h.getenv)
	if !declared && !isBuiltin {
		names := slices.Concat(provider.Names(), slices.Sorted(maps.Keys(agent.Wiring.Providers)), slices.Sorted(maps.Keys(h.config.Models)))
		hint := "use one of " + strings.Join(names, ", ") + ", or add it under providers in the agent file"
		if near := text.Closest(name, names); near != "" {
			hint = "did you mean " + near + "?"
		}
		return provider.Config{}, spec.Errorf(plait.CodeAgentInvalid, "there is no provider %q; %s", name, hint)
	}
	url, err := secret.Expand(settings.BaseURL, h.lookup)
	if err != nil {
		return provider.Config{}, spec.Errorf(plait.CodeEngineNotReady, "provider %s: %v", name, err)
	}
	config := provider.Config{
		API: cmp.Or(settings.API, known.API, "openai"), BaseURL: cmp.Or(url, known.BaseURL),
		Grammar: cmp.Or(settings.Grammar, known.Grammar), Ollama: name == "ollama", Headers: map[string]string{}, Log: h.Log,
	}
	for header, value := range settings.Headers.All() {
		if config.Headers[header], err = secret.Expand(value, h.lookup); err != nil {
			return config, spec.Errorf(plait.CodeEngineNotReady, "provider %s, header %s: %v", name, header, err)
		}
	}
	if variable := cmp.Or(settings.APIKeyEnv, known.APIKeyEnv); variable != "" {
		config.APIKey = strings.TrimSpace(h.env[variable])
		// A built-in provider that is pointed at a local server needs no key.
		hosted, _ := provider.Builtin(name, func(string) string { return "" })
		if config.APIKey == "" && (settings.APIKeyEnv != "" || config.BaseURL == hosted.BaseURL) {
			return config, spec.Errorf(plait.CodeEngineNotReady, "provider %s needs a key: set %s where the worker runs", name, variable)
		}
	}
	return config, nil
}

// reportsCost reports whether a model may give its own cost, as one that the program supplies can.
func (h *Host) reportsCost(model string) bool {
	name, _, _ := strings.Cut(model, "/")
	return provider.ReportsCost(name) || h.config.Models[name] != nil
}

// checkModels rejects a run whose models cannot be reached or have no room.
func (h *Host) checkModels(agent *spec.Agent, roles []plait.Role) error {
	for _, role := range roles {
		for i, model := range agent.Models(role) {
			_, queue, err := h.Model(agent, model)
			if err != nil {
				return err
			}
			if i == 0 && queue.Busy() {
				return spec.Errorf(plait.CodeEngineBusy, "%d calls are waiting for %s; try again later, or raise the provider's max_pending", queue.Stats().Pending, model)
			}
		}
	}
	return nil
}

// Drain makes the calls that wait for a slot go back to their workflows, as the worker is stopping.
func (h *Host) Drain() {
	h.mu.Lock()
	defer h.mu.Unlock()
	h.draining = true
	for _, e := range h.endpoints {
		e.gate.Close()
	}
}

// Queue implements world.Keeper. Before any provider is used it shows the defaults.
func (h *Host) Queue() plait.Queue {
	h.mu.Lock()
	defer h.mu.Unlock()
	total := plait.Queue{Closed: h.draining}
	if len(h.endpoints) == 0 {
		total.MaxInFlight, total.MaxPending = defaultMaxInFlight, defaultMaxPending
	}
	for _, key := range slices.Sorted(maps.Keys(h.endpoints)) {
		e := h.endpoints[key]
		if n := len(total.Providers); n == 0 || total.Providers[n-1].Provider != e.name {
			total.Providers = append(total.Providers, plait.Queue{Provider: e.name, Closed: h.draining})
		}
		stats := e.gate.Stats()
		for _, q := range []*plait.Queue{&total, &total.Providers[len(total.Providers)-1]} {
			q.MaxInFlight, q.MaxPending = q.MaxInFlight+stats.MaxInFlight, q.MaxPending+stats.MaxPending
			q.InFlight, q.Pending = q.InFlight+stats.InFlight, q.Pending+stats.Pending
		}
	}
	return total
}
