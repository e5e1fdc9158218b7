package mcptools

import (
	"maps"
	"path/filepath"
	"slices"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/sys/proc"
	"github.com/plait-run/plait/internal/tool/oauth"
)

// Server says how to reach an MCP server. Equal Servers share a connection.
type Server struct {
	Name string
	// Config has its variables expanded already.
	Config plait.MCPServer
	// Dir is the project directory, which Config.Cwd is relative to.
	Dir string
	// Environ is a child's whole environment, before Config.Env is added.
	Environ []string
	// Account has its tokens, if it takes OAuth.
	Account *oauth.Account
}

// equal runs on every call, and unlike a hash it allocates nothing.
func (s *Server) equal(other *Server) bool {
	a, b := &s.Config, &other.Config
	return s.Name == other.Name && s.Dir == other.Dir &&
		a.Type == b.Type && a.Command == b.Command && a.Cwd == b.Cwd && a.URL == b.URL && a.Timeout == b.Timeout &&
		slices.Equal(a.Args, b.Args) && maps.Equal(a.Env, b.Env) && maps.Equal(a.Headers, b.Headers) &&
		slices.Equal(a.IncludeTools, b.IncludeTools) && slices.Equal(a.ExcludeTools, b.ExcludeTools) &&
		slices.Equal(s.Environ, other.Environ) && s.Account.Same(other.Account)
}

func (s *Server) clone() *Server {
	copied := *s
	c := &copied.Config
	copied.Environ, c.Args = slices.Clone(s.Environ), slices.Clone(c.Args)
	c.Env, c.Headers = maps.Clone(c.Env), maps.Clone(c.Headers)
	c.IncludeTools, c.ExcludeTools = slices.Clone(c.IncludeTools), slices.Clone(c.ExcludeTools)
	return &copied
}

func (s *Server) command() proc.Command {
	dir := s.Config.Cwd
	if !filepath.IsAbs(dir) {
		dir = filepath.Join(s.Dir, dir)
	}
	// Never nil, which would hand the child this process's keys.
	env := append([]string{}, s.Environ...)
	for _, name := range slices.Sorted(maps.Keys(s.Config.Env)) {
		env = append(env, name+"="+s.Config.Env[name])
	}
	return proc.Command{Argv: append([]string{s.Config.Command}, s.Config.Args...), Dir: dir, Env: env}
}
