package host

import (
	"path"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/tool"
	"github.com/plait-run/plait/internal/tool/kinds"
	"github.com/plait-run/plait/internal/tool/oauth"
)

// Login is a server that takes OAuth.
type Login struct {
	Server string
	// Command is what a person types to log in.
	Command string
	// Account is nil if Err names a variable that is missing.
	Account *oauth.Account
	Err     error
}

// Due says why a person must log in, or returns nil.
func (l Login) Due() error {
	if l.Err != nil || !l.Account.Personal() {
		return nil
	}
	return l.Account.Check()
}

// Logins lists a file's servers that take OAuth. It contacts nobody.
func (h *Host) Logins(file *agentfile.File) (logins []Login) {
	h.guard(file.Digest, spec.Wire(file.Agent)) // so that errors are redacted
	for _, source := range kinds.Sources(file.Agent) {
		if source.OAuth == nil {
			continue
		}
		login := Login{Server: source.Name, Command: tool.LoginCommand(reference(file), source.Name)}
		reach, err := source.Expand(h.expand)
		login.Account, login.Err = reach.Account(h.keyring), err
		logins = append(logins, login)
	}
	return logins
}

// reference is how a command names a file's agent.
func reference(file *agentfile.File) string {
	if file.Origin == agentfile.OriginProject && path.Dir(file.Path) != "agents" {
		return file.Path
	}
	return file.Agent.Name
}

// accounts are those of an agent's logins, whose tokens are among its secrets.
func (h *Host) accounts(agent plait.Agent) (accounts []*oauth.Account) {
	for _, source := range kinds.Sources(agent) {
		if reach, err := source.Expand(h.expand); err == nil && reach.OAuth != nil {
			accounts = append(accounts, reach.Account(h.keyring))
		}
	}
	return accounts
}
