package secret

import (
	"encoding/base64"
	"maps"
	"net/url"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/tool/kinds"
)

// Found is an agent's secrets. Each list is sorted.
type Found struct {
	// Names are the variables that hold secrets.
	Names []string
	// Withheld are those of Names that the agent's commands do not inherit: all
	// but the ones that only its hooks name, whose shells must find them set.
	Withheld []string
	// Values are theirs, and any credential written in the agent itself.
	Values []string
	// Suspects adds the values that were cleared as ordinary. An
	// environment_fingerprint is made with all of these hidden.
	Suspects []string
}

// Of finds an agent's secrets. A variable named by api_key_env or client_secret_env
// always counts. Anything else goes by the agent's secrets key, or else by its name and the
// shape of its value.
func Of(agent plait.Agent, lookup func(string) (string, bool)) Found {
	found := collect(agent, lookup, true)
	found.Suspects = collect(agent, lookup, false).Values
	return found
}

func collect(agent plait.Agent, lookup func(string) (string, bool), clears bool) Found {
	c := collector{lookup: lookup, declared: agent.Secrets, clears: clears, names: map[string]bool{}, values: map[string]bool{}}
	for _, provider := range agent.Providers {
		if provider.APIKeyEnv != "" {
			c.variable(provider.APIKeyEnv)
		}
		c.text("", provider.BaseURL, false)
		c.headers(provider.Headers.All())
	}
	for _, server := range kinds.Sources(agent) {
		c.text("", server.URL, false)
		c.basic(server.URL)
		c.args(server.Args)
		for name, value := range server.Env {
			c.text(name, value, false)
		}
		c.headers(server.Headers)
		if oauth := server.OAuth; oauth != nil && oauth.ClientSecretEnv != "" {
			c.variable(oauth.ClientSecretEnv)
		}
	}
	withheld, hooks := maps.Clone(c.names), agent.Hooks
	for _, argv := range [][]string{hooks.RunStart, hooks.RunEnd, hooks.SessionStart, hooks.SessionEnd, hooks.Waiting} {
		c.args(argv)
	}
	for name, secret := range agent.Secrets {
		if secret && !c.names[name] {
			c.variable(name)
			withheld[name] = true
		}
	}
	return Found{Names: slices.Sorted(maps.Keys(c.names)), Withheld: slices.Sorted(maps.Keys(withheld)), Values: slices.Sorted(maps.Keys(c.values))}
}

// flagOf is the flag whose value args[i] is, or "".
func flagOf(args []string, i int) string {
	if i == 0 || !strings.HasPrefix(args[i-1], "-") || strings.Contains(args[i-1], "=") || strings.HasPrefix(args[i], "--") {
		return ""
	}
	return args[i-1]
}

type collector struct {
	lookup   func(string) (string, bool)
	declared map[string]bool
	// clears lets what is ordinary go.
	clears        bool
	names, values map[string]bool
}

func (c collector) headers(headers map[string]string) {
	for name, value := range headers {
		c.text(name, value, true)
	}
}

// basic takes the user and password of a URL as a server gets them, and so may repeat them.
func (c collector) basic(written string) {
	if u, err := url.Parse(expandLoosely(written, c.lookup)); err == nil && u.User != nil {
		password, _ := u.User.Password()
		c.values[base64.StdEncoding.EncodeToString([]byte(u.User.Username()+":"+password))] = true
	}
}

func (c collector) args(args []string) {
	for i, arg := range args {
		c.text(flagOf(args, i), arg, false)
	}
}

// text takes a value that goes by a name. In a header, a variable is a secret
// unless it shows that it is none.
func (c collector) text(name, written string, header bool) {
	expanded := expandLoosely(written, c.lookup)
	found := c.credentials(name, expanded)
	cleared := func(f credential) bool { // by the name that it has here
		return slices.ContainsFunc(credentials(name, expanded), func(g credential) bool { return g.value == f.value && c.ordinary(g.name, g.value) })
	}
	if c.declared[name] && !unresolved(expanded) {
		found = append(found, credential{name, strings.TrimSpace(expanded)})
	}
	for _, variable := range Variables(written) {
		value, _ := c.lookup(variable)
		value = strings.TrimSpace(value)
		secret, declared := c.declared[variable]
		holds := func(f credential) bool { return value != "" && strings.Contains(f.value, value) }
		// A variable's own name speaks for what is in it, unless the place that it fills is for a secret.
		found = slices.DeleteFunc(found, func(f credential) bool {
			speaks := declared || !secretName(f.name) && !c.declared[f.name]
			return speaks && strings.Contains(value, scheme.ReplaceAllString(f.value, "")) && c.ordinary(variable, f.value)
		})
		switch {
		case declared:
		case header && (!c.clears || !plain.MatchString(value) && !c.ordinary(name, value) && !c.ordinary(variable, value)):
			secret = true
		case !publicName.MatchString(variable):
			secret = slices.ContainsFunc(found, holds) || secretName(variable) && !c.ordinary(variable, value) ||
				slices.ContainsFunc(c.credentials(variable, value), func(f credential) bool { return secretName(f.name) || !cleared(f) })
		}
		if secret {
			c.variable(variable)
		}
	}
	c.add(found...)
}

func (c collector) ordinary(name, value string) bool {
	if secret, declared := c.declared[name]; declared {
		return !secret
	}
	return c.clears && ordinary(name, value)
}

func (c collector) credentials(name, value string) []credential {
	return slices.DeleteFunc(credentials(name, value), func(f credential) bool { return c.ordinary(f.name, f.value) })
}

func (c collector) variable(name string) {
	c.names[name] = true
	if value, _ := c.lookup(name); strings.TrimSpace(value) != "" {
		c.add(append(c.credentials("", value), credential{name, strings.TrimSpace(value)})...)
	}
}

func (c collector) add(found ...credential) {
	for _, credential := range found {
		for _, form := range spellings(credential.value) {
			c.values[form] = true
		}
	}
}
