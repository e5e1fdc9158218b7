package spec

import "github.com/plait-run/plait"

// Member is an agent as written, with its tools as they were found.
type Member struct {
	// Depth is 1 for a sub-agent, 2 for one of its own, and so on. Name is what its parents call it.
	Depth int    `json:"depth"`
	Name  string `json:"name"`

	Agent       plait.Agent `json:"agent"`
	Digest      string      `json:"spec_digest"`
	Fingerprint string      `json:"environment_fingerprint"`
	Tools       []Tool      `json:"tools"`
	Guides      []Guide     `json:"guides,omitempty"`
	// Warnings says why some tools are not offered.
	Warnings []string `json:"warnings,omitempty"`
	// Redacted means that a source repeated a secret, so a model will see the mark.
	Redacted bool `json:"redacted,omitempty"`
}

// Team is the agents below one, as they were when the top run was admitted. An
// agent is in it once for each depth that it can run at, since its tools depend on that.
type Team []Member

// Find returns a member, or nil.
func (t Team) Find(depth int, name string) *Member {
	for i := range t {
		if t[i].Depth == depth && t[i].Name == name {
			return &t[i]
		}
	}
	return nil
}

// Under is the team of one of its sub-agents.
func (t Team) Under(member *Member) (under Team) {
	for _, m := range t {
		if m.Depth--; m.Depth > 0 && len(member.Agent.Agents) > 0 {
			under = append(under, m)
		}
	}
	return under
}
