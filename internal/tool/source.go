package tool

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
)

// Source is one entry of an agent's text that gives it tools: a server, a
// built-in tool, a glob of Go tools.
type Source struct {
	Kind spec.Kind
	// Noun and Name identify it in a message, as in "MCP server shop".
	Noun, Name string
	Reach
	// Files are local files that define it, which the agent's digest covers.
	Files []string
	// Elsewhere means that it has no URL here, and connects to one that its Files give.
	Elsewhere bool
	// Remote means that it describes its own tools, which may change while the
	// agent does not. The agent's fingerprint covers them.
	Remote bool
	// Offers is its tools, where the text describes them in full.
	Offers []spec.Offer
	// Has reports whether it would still offer a tool that was admitted earlier.
	// It is nil if Offers should always be used instead.
	Has func(spec.Tool) bool

	// Harmless means that it needs no confirmation.
	Harmless bool
	// Heading is where a confirmation lists it. A Reach is shown without one.
	Heading string
	// Detail, if set, follows the name there. It must quote what the agent wrote.
	Detail func(quote func(string) string) string
}

// Reach is the command that a source starts or the address that it connects to.
// Its values may hold variables and credentials.
type Reach struct {
	Command string
	Args    []string
	Cwd     string
	Env     map[string]string
	URL     string
	Headers map[string]string
	OAuth   *plait.OAuth

	// clientSecret is set by Expand.
	clientSecret string
}

// Expand returns a copy with its variables replaced.
func (r Reach) Expand(expand func(string) (string, error)) (Reach, error) {
	var first error
	one := func(where, value string) string {
		out, err := expand(value)
		if err != nil && first == nil {
			first = fmt.Errorf("%s: %w", where, err)
		}
		return out
	}
	all := func(where string, values map[string]string) map[string]string {
		out := maps.Clone(values)
		for _, name := range slices.Sorted(maps.Keys(values)) {
			out[name] = one(where+"."+name, values[name])
		}
		return out
	}
	r.Command, r.Cwd, r.URL = one("command", r.Command), one("cwd", r.Cwd), one("url", r.URL)
	r.Args = slices.Clone(r.Args)
	for i, arg := range r.Args {
		r.Args[i] = one("args", arg)
	}
	r.Env, r.Headers = all("env", r.Env), all("headers", r.Headers)
	if r.OAuth != nil {
		r.OAuth = new(*r.OAuth)
		r.OAuth.ClientID = one("oauth.client_id", r.OAuth.ClientID)
		if name := r.OAuth.ClientSecretEnv; name != "" {
			if r.clientSecret = strings.TrimSpace(one("oauth", "${"+name+":-}")); r.clientSecret == "" && first == nil {
				first = &Lack{Err: fmt.Errorf("oauth.client_secret_env: variable %s is not set; export it, or load it with --env-file", name)}
			}
		}
	}
	if first != nil {
		return Reach{}, first
	}
	return r, nil
}
