package confirm

import (
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/model/provider"
	"github.com/plait-run/plait/internal/tool"
	"github.com/plait-run/plait/internal/tool/kinds"
)

// Needed reports whether a file can run a command, contact an address of its
// choosing, read a key of its choosing, or write.
func Needed(file *agentfile.File) bool {
	if file.Origin == agentfile.OriginBuiltin || file.Origin == agentfile.OriginCode {
		return false
	}
	agent := file.Agent
	for name, endpoint := range agent.Providers {
		if redirects(name, endpoint) {
			return true
		}
	}
	for _, settings := range agent.Tools {
		if len(settings.AllowHosts) > 0 {
			return true
		}
	}
	return len(agentfile.Hooks(agent.Hooks)) > 0 || slices.ContainsFunc(kinds.Sources(agent), func(s tool.Source) bool { return !s.Harmless })
}

// redirects reports whether a provider changes where requests go, or with which key or headers.
func redirects(name string, endpoint plait.Provider) bool {
	return endpoint.BaseURL != "" || len(endpoint.Headers.All()) > 0 || endpoint.APIKeyEnv != "" && !slices.Contains(usualKeys(name), endpoint.APIKeyEnv)
}

// usualKeys lists the variables that a built-in provider takes its key from.
func usualKeys(name string) []string {
	return slices.DeleteFunc(provider.KeyVariables(), func(variable string) bool {
		onlyThis := map[string]string{variable: "set"}
		usual, _ := provider.Builtin(name, func(key string) string { return onlyThis[key] })
		return usual.APIKeyEnv != variable
	})
}
