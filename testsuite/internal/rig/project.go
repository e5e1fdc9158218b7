package rig

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"go.yaml.in/yaml/v3"
)

// Key is the provider key that a project's commands are given.
const Key = "sk-rig-0123456789abcdef"

// Patience is how long the rig waits for anything before it fails the test.
const Patience = 2 * time.Minute

// Project is a scratch project with the agent "a" and a stocked [Server] of its own.
type Project struct {
	*Server
	// Dir is the project directory, in which commands run.
	Dir string
	// Env is the whole environment of commands. It has PLAIT_TRUST=1, and the shortest heartbeat timeout.
	Env map[string]string
	// Binary, if set, is another build of plait for the commands to run.
	Binary string

	tb TB
}

// NewProject makes a project, which is removed when the test ends.
func NewProject(tb TB) *Project {
	tb.Helper()
	p := &Project{tb: tb}
	home, err := os.MkdirTemp("", "plait-rig-")
	p.must(err)
	tb.Cleanup(func() { os.RemoveAll(home) })
	home, err = filepath.EvalSymlinks(home)
	p.must(err)
	p.Server, p.Dir = NewServer(tb), filepath.Join(home, "project")
	p.Env = map[string]string{"HOME": home, "PLAIT_CONFIG": filepath.Join(home, "config"), "PLAIT_TRUST": "1", "RIG_KEY": Key, "PLAIT_HEARTBEAT_TIMEOUT": "6s"}
	for _, name := range []string{"PATH", "SYSTEMROOT", "TMP", "TMPDIR", "GOCOVERDIR"} {
		if value, set := os.LookupEnv(name); set {
			p.Env[name] = value
		}
	}
	p.Stock()
	p.Agent("a", "")
	return p
}

const baseAgent = `
model: rig/planner
joiner: {model: rig/joiner}
providers: {rig: {base_url: "%[1]s/v1", api_key_env: RIG_KEY}}
mcpServers: {rig: {url: "%[1]s/mcp"}}
approval: auto
retry: {initial_backoff: 50ms, max_backoff: 200ms}
`

// Agent writes agents/NAME.yaml. It uses the server's models "planner" and
// "joiner" and its tools, approves every call and retries quickly. The YAML in
// settings is merged over that, key by key, and a null removes a key.
func (p *Project) Agent(name, settings string) {
	p.tb.Helper()
	var agent, changes map[string]any
	p.must(yaml.Unmarshal(fmt.Appendf(nil, baseAgent, p.URL), &agent))
	p.must(yaml.Unmarshal([]byte(settings), &changes))
	merge(agent, changes)
	data, err := yaml.Marshal(agent)
	p.must(err)
	p.Write("agents/"+name+".yaml", string(data))
}

func merge(into, from map[string]any) {
	for key, value := range from {
		have, _ := into[key].(map[string]any)
		more, _ := value.(map[string]any)
		switch {
		case value == nil:
			delete(into, key)
		case have != nil && more != nil:
			merge(have, more)
		default:
			into[key] = value
		}
	}
}

// Path is the absolute path of a slash-separated name in the project.
func (p *Project) Path(name string) string { return filepath.Join(p.Dir, filepath.FromSlash(name)) }

// Write writes a file in the project, with its directories.
func (p *Project) Write(name, content string) {
	p.tb.Helper()
	p.must(os.MkdirAll(filepath.Dir(p.Path(name)), 0o755))
	p.must(os.WriteFile(p.Path(name), []byte(content), 0o644))
}

// Read reads a file in the project.
func (p *Project) Read(name string) string {
	p.tb.Helper()
	data, err := os.ReadFile(p.Path(name))
	p.must(err)
	return string(data)
}

// Until waits for a condition, which what describes.
func (p *Project) Until(what string, condition func() bool) {
	p.tb.Helper()
	for began := time.Now(); !condition(); time.Sleep(min(5*time.Millisecond+time.Since(began)/20, 200*time.Millisecond)) {
		if time.Since(began) > Patience {
			p.tb.Fatalf("waited %v for %s", Patience, what)
		}
	}
}

func (p *Project) must(err error) {
	p.tb.Helper()
	if err != nil {
		p.tb.Fatalf("rig: %v", err)
	}
}

// tail is the end of a command's output, for a failure message.
func tail(output string) string {
	return cmp.Or(strings.TrimSpace(output[max(0, len(output)-2000):]), "(nothing)")
}
