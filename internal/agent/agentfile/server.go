package agentfile

import (
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/plait-run/plait"
)

// server is an MCP server as any of the clients that people paste from spells it.
type server struct {
	plait.MCPServer
	disabled bool
}

var (
	urlKeys     = []string{"url", "httpUrl", "serverUrl"}
	typeKeys    = []string{"type", "transport", "transportType"}
	includeKeys = []string{"includeTools", "tools"}
)

var (
	arguments  = list(expandable(word, nil))
	serverType = oneOf(map[string]string{
		"stdio": "stdio", "local": "stdio", "sse": "sse",
		"http": "http", "streamable-http": "http", "streamableHttp": "http", "streamable_http": "http",
	})
	command = expandable(someText, func(expanded string) string {
		if strings.TrimSpace(expanded) == "" {
			return "is empty once its variables are expanded"
		}
		return ""
	})
	environment = table(matching(`^[^=\s]+$`, "must be a variable's name, with no = or space"), expandable(word, nil))
	headers     = table(matching("^[-!#$%&'*+.^_`|~0-9A-Za-z]+$", "must be a header's name, with no colon or space"),
		expandable(word, func(expanded string) string {
			if strings.ContainsAny(strings.TrimSpace(expanded), "\r\n\x00") {
				return "must be one line"
			}
			return ""
		}))
	// An empty filter means every tool to some clients, and none to others.
	included = refined(set(glob), func(globs []string) string {
		if len(globs) == 0 {
			return "is empty; name some tools, remove it for all of them, or set disabled: true for none"
		}
		return ""
	}, func(s *jsonSchema) { s.MinItems = 1 })
)

func serverKeys(s *server) []key {
	exclude := func(globs []string) { s.ExcludeTools = append(s.ExcludeTools, globs...) }
	const approvals = "Ignored. Use approval and tools."
	return []key{
		field("type", &s.Type, serverType, "The transport. Default stdio with a command, http with a URL."),
		field("command", &s.Command, command, "The program to start."),
		field("args", &s.Args, arguments, "The command's arguments."),
		field("env", &s.Env, environment, "Variables for the command."),
		field("cwd", &s.Cwd, expandable(anyText, nil), "The command's directory. Default: the project's."),
		field("url", &s.URL, httpURL, "The server's address."),
		field("headers", &s.Headers, headers, "Headers to send to the URL."),
		field("oauth", &s.OAuth, oauthShape, "How to get OAuth tokens for the URL. {} is enough for plait login."),
		field("timeout", &s.Timeout, serverTimeout, "The limit on one call: a duration, or milliseconds. Default 60s."),
		field("includeTools", &s.IncludeTools, included, "Offer only these tools, by name or glob."),
		action("excludeTools", set(glob), "Leave out these tools, by name or glob.", exclude),
		action("disabled", boolean, "True leaves the server out.", func(off bool) { s.disabled = s.disabled || off }),

		foreign(field("transport", &s.Type, serverType, "The same as type.")),
		foreign(field("transportType", &s.Type, serverType, "The same as type.")),
		foreign(field("httpUrl", &s.URL, httpURL, "The same as url with type http.")),
		foreign(field("serverUrl", &s.URL, httpURL, "The same as url.")),
		foreign(field("tools", &s.IncludeTools, included, "The same as includeTools.")),
		foreign(action("disabledTools", set(glob), "The same as excludeTools.", exclude)),
		foreign(action("enabled", boolean, "The opposite of disabled.", func(on bool) { s.disabled = s.disabled || !on })),

		// These only waive prompts or label the server, so ignoring them allows nothing.
		ignored("autoApprove", approvals), ignored("alwaysAllow", approvals), ignored("trust", approvals),
		ignored("description", "Ignored."), ignored("name", "Ignored."), ignored("version", "Ignored."),
		ignored("gallery", "Ignored."), ignored("dev", "Ignored."), ignored("watchPaths", "Ignored."),
	}
}

var serverTimeout = shape[time.Duration]{
	jsonSchema{Type: types{"string", "integer"}, Pattern: duration.schema.Pattern, Not: duration.schema.Not, Minimum: new(1.0), Maximum: new(float64(unbounded))},
	func(r *reader, n *node, path string) time.Duration {
		if n.kind != kindNumber || r.fromCode {
			return duration.read(r, n, path)
		}
		return time.Duration(integer(1, unbounded).read(r, n, path)) * time.Millisecond
	},
}

// inSeconds spots a bare timeout from Cline or Roo, which count seconds where
// other clients count milliseconds. Nobody means a limit under 100 ms.
func inSeconds(n *node, timeout time.Duration) bool {
	if written := n.get("timeout"); written == nil || written.kind != kindNumber {
		return false
	}
	theirs := len(n.present("autoApprove", "alwaysAllow", "transportType")) > 0
	return timeout < 100*time.Millisecond || theirs && timeout < time.Second
}

var serverShape = func() shape[server] {
	keys := then(block(serverKeys), func(r *reader, n *node, path string, s server) server {
		if n.get("httpUrl") != nil && s.Type == "" {
			s.Type = "http"
		}
		if !r.fromCode && inSeconds(n, s.Timeout) {
			s.Timeout *= 1000
		}
		if complaint := conflict(n, s); complaint != "" {
			r.fail(n.line, "%s %s", path, complaint)
		}
		return s
	})
	keys.schema.AllOf = conflictSchema()
	return shape[server]{keys.schema, func(r *reader, n *node, path string) server {
		before := len(r.templates)
		s := keys.read(r, n, path)
		if s.disabled { // its variables need not be set
			r.templates = r.templates[:before]
		}
		return s
	}}
}()

// conflict finds keys that cannot go together.
func conflict(n *node, s server) string {
	for _, synonyms := range [][]string{append([]string{"command"}, urlKeys...), typeKeys, includeKeys} {
		if given := n.present(synonyms...); len(given) > 1 {
			return "has both " + given[0] + " and " + given[1] + "; keep one"
		}
	}
	local := s.Command != ""
	switch {
	case !local && len(n.present(urlKeys...)) == 0:
		return "needs a command or a url"
	case s.Type != "" && local != (s.Type == "stdio"):
		return "has the wrong type: stdio goes with a command, and http or sse with a url"
	case local && len(s.Headers) > 0:
		return "has headers, which go with a url; pass values to a command in env"
	case !local && (len(s.Args) > 0 || len(s.Env) > 0 || s.Cwd != ""):
		return "has args, env or cwd, which go with a command; pass values to a url in headers"
	case s.OAuth != nil:
		return oauthConflict(s)
	}
	return ""
}

// conflictSchema is conflict for editors.
func conflictSchema() []jsonSchema {
	ways := []jsonSchema{{Type: types{"null"}}, having("command")}
	for _, name := range urlKeys {
		ways = append(ways, having(name))
	}
	stdio := jsonSchema{Enum: []any{"stdio", "local"}}
	empty := jsonSchema{MaxItems: new(0), MaxProperties: new(0), MaxLength: new(0)}
	local := map[string]jsonSchema{"headers": empty}
	remote := map[string]jsonSchema{"args": empty, "env": empty, "cwd": empty}
	for _, name := range typeKeys {
		local[name], remote[name] = stdio.orNull(), jsonSchema{Not: &stdio}
	}
	return []jsonSchema{
		{OneOf: ways},
		{If: new(having("command")), Then: &jsonSchema{Properties: local}, Else: &jsonSchema{Properties: remote}},
	}
}

// serversKey adds to the agent's servers, since two keys may both list some.
func serversKey(name string, a *plait.Agent, doc string) key {
	merged := then(table(someText, serverShape), func(r *reader, n *node, _ string, servers map[string]server) map[string]plait.MCPServer {
		all := map[string]plait.MCPServer{}
		maps.Copy(all, a.MCPServers)
		for _, name := range slices.Sorted(maps.Keys(servers)) {
			if servers[name].disabled {
				continue
			}
			if _, taken := all[name]; taken {
				r.fail(n.line, "server %s is under both mcpServers and servers; keep one", quote(name))
			}
			all[name] = servers[name].MCPServer
		}
		return all
	})
	return field(name, &a.MCPServers, merged, doc)
}
