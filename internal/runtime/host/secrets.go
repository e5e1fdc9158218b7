package host

import (
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/agent/secret"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/model/provider"
	"github.com/plait-run/plait/internal/tool/oauth"
)

// workerSecrets are the variables that are secrets in every run.
func (h *Host) workerSecrets() []string {
	return slices.Concat(provider.KeyVariables(), []string{"TEMPORAL_API_KEY", "TEMPORAL_TLS_CLIENT_KEY_DATA", "TEMPORAL_CODEC_AUTH"}, h.config.Home.Credentials.Secrets)
}

// redactor knows the worker's secrets, its OAuth tokens and the given values.
func (h *Host) redactor(values []string) *secret.Redactor {
	r := &secret.Redactor{Tokens: &h.tokens}
	for _, name := range h.workerSecrets() {
		r.Add(h.env[name])
	}
	r.Add(values...)
	return r
}

// guarded is one agent's secrets on this worker.
type guarded struct {
	secret.Found
	// environ is the environment for its commands.
	environ  []string
	accounts []*oauth.Account
}

// guard finds an agent's secrets. It also teaches them to [Host.Secrets], so
// every path that can meet one calls it first.
func (h *Host) guard(digest string, wiring spec.Wiring) *guarded {
	g, _ := h.guards.Get(digest, 1, func() (*guarded, error) { // it cannot fail
		found, store := secret.Of(wiring.Written(), h.lookup), h.config.Home.Credentials
		h.Secrets.Add(found.Values...)
		return &guarded{found, secret.Without(h.config.Environ, slices.Concat(found.Withheld, h.workerSecrets(), store.Files, store.Others)), h.accounts(wiring.Written())}, nil
	})
	return g
}

// SecretsOf implements world.World.
func (h *Host) SecretsOf(agent *spec.Agent) *secret.Redactor {
	cast := agent.Cast()
	for digest, wiring := range cast {
		for _, account := range h.guard(digest, wiring).accounts {
			account.Current() // to learn the tokens that another process has stored
		}
	}
	r, _ := h.redactors.Get(strings.Join(slices.Sorted(maps.Keys(cast)), " "), 1, func() (*secret.Redactor, error) { // it cannot fail
		var values []string
		for digest, wiring := range cast {
			values = append(values, h.guard(digest, wiring).Values...)
		}
		return h.redactor(values), nil
	})
	return r
}

// SecretNames lists the variables that are secrets in a file's runs. agent is
// what [Host.Inspect] made of it, or nil to leave out the sub-agents'.
func (h *Host) SecretNames(file *agentfile.File, agent *spec.Agent) []string {
	if agent == nil {
		agent = &spec.Agent{Digest: file.Digest, Wiring: spec.Wire(file.Agent)}
	}
	names := slices.DeleteFunc(h.workerSecrets(), func(name string) bool { return h.env[name] == "" })
	for digest, wiring := range agent.Cast() {
		names = append(names, h.guard(digest, wiring).Names...)
	}
	slices.Sort(names)
	return slices.Compact(names)
}
