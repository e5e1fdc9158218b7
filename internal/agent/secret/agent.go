package secret

import (
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/tool/kinds"
)

// Of lists an agent's configured secrets, sorted: the variables that hold
// them, and their values along with any credential written in the agent itself.
// A variable named by api_key_env or used in a header always counts. Anything
// else is judged by its name and the shape of its value.
func Of(agent plait.Agent, lookup func(string) (string, bool)) (names, values []string) {
	c := collector{lookup: lookup, names: map[string]bool{}, values: map[string]bool{}}
	for _, provider := range agent.Providers {
		if provider.APIKeyEnv != "" {
			c.variable(provider.APIKeyEnv)
		}
		c.text("", provider.BaseURL)
		c.headers(provider.Headers.All())
	}
	for _, server := range kinds.Sources(agent) {
		c.text("", server.URL)
		c.args(server.Args)
		for name, value := range server.Env {
			c.text(name, value)
		}
		c.headers(server.Headers)
	}
	hooks := agent.Hooks
	for _, argv := range [][]string{hooks.RunStart, hooks.RunEnd, hooks.SessionStart, hooks.SessionEnd} {
		c.args(argv)
	}
	return slices.Sorted(maps.Keys(c.names)), slices.Sorted(maps.Keys(c.values))
}

// flagOf is the flag whose value args[i] is, or "".
func flagOf(args []string, i int) string {
	if i == 0 || !strings.HasPrefix(args[i-1], "-") || strings.Contains(args[i-1], "=") || strings.HasPrefix(args[i], "--") {
		return ""
	}
	return args[i-1]
}

type collector struct {
	lookup        func(string) (string, bool)
	names, values map[string]bool
}

func (c collector) headers(headers map[string]string) {
	for name, value := range headers {
		c.text(name, value)
		for _, variable := range Variables(value) {
			c.variable(variable)
		}
	}
}

func (c collector) args(args []string) {
	for i, arg := range args {
		c.text(flagOf(args, i), arg)
	}
}

func (c collector) text(name, written string) {
	found := credentials(name, expandLoosely(written, c.lookup))
	c.add(found...)
	for _, variable := range Variables(written) {
		if publicName.MatchString(variable) {
			continue
		}
		value, _ := c.lookup(variable)
		partOfOne := value != "" && slices.ContainsFunc(found, func(s string) bool { return strings.Contains(s, value) })
		if partOfOne || secretName(variable) || len(credentials("", value)) > 0 {
			c.variable(variable)
		}
	}
}

func (c collector) variable(name string) {
	c.names[name] = true
	if value, _ := c.lookup(name); strings.TrimSpace(value) != "" {
		c.add(strings.TrimSpace(value))
		c.add(credentials("", value)...)
	}
}

func (c collector) add(found ...string) {
	for _, credential := range found {
		for _, form := range spellings(credential) {
			c.values[form] = true
		}
	}
}
