package e2e

import (
	"fmt"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// untrusted has an agent with every way to reach out: a provider, a server by
// URL, a server by command that names a script, and hooks.
func untrusted(t *testing.T) *project {
	p := attached(t)
	delete(p.Env, "PLAIT_TRUST")
	p.Write("server.js", "// first version\n")
	p.Agent("a", fmt.Sprintf(`
mcpServers:
  rig: {excludeTools: [search]}
  local: {command: %s, args: [%s, relay, "%s/mcp", ./server.js], includeTools: [search]}
hooks: {run_start: %[4]s, run_end: %[4]s, session_start: %[4]s, session_end: %[4]s}
`, p.childName(), childFlag, p.URL, p.hook("record")))
	p.worker = p.Worker()
	return p
}

func (p *project) assertUntouched() {
	p.t.Helper()
	assert.Zero(p.t, p.Requests(), "a server was contacted")
	assert.NoFileExists(p.t, p.Path(childLog), "a command was started")
}

func TestNothingRunsBeforeConfirmation(t *testing.T) {
	t.Parallel()
	p := untrusted(t)
	p.Write("fixed.plan", "1. search(\"x\")\n2. finish($1)\n")
	p.Write("questions.jsonl", `{"question": "q", "answer": "a"}`+"\n")
	p.Write("agents/outer.yaml", "{model: ollama/none, agents: [a]}")
	for _, args := range []string{
		"run -a a q", "run -a agents/a.yaml q", "run -a a --plan-only q", "run -a a --plan fixed.plan",
		"run -a a --session s --detach q", "run -a a --trust q", "run -a outer --plan fixed.plan", "confirm a",
	} {
		p.refuses(plait.CodeNotConfirmed, strings.Fields(args)...)
	}
	assert.Contains(t, p.exits(0, "check", "a").Stderr, "plait confirm a")
	p.exits(0, "check", "outer")
	p.exits(0, "agents")
	assert.Contains(t, p.exits(0, "__complete", "run", "-a", "").Stdout, "outer")
	assert.Contains(t, p.Plait("eval", "questions.jsonl", "-a", "a").Stderr, plait.CodeNotConfirmed)
	p.Plait("serve", "mcp") // it ends with its input
	p.assertUntouched()

	shown := p.exits(0, "confirm", "a", "--yes").Stderr
	for _, fact := range []string{p.URL + "/mcp", p.URL + "/v1", "RIG_KEY", "server.js", "record"} {
		assert.Contains(t, shown, fact)
	}
	assert.NotContains(t, shown, rig.Key)
	assert.Equal(t, []hookEvent{{Event: "server"}}, p.hookEvents(), "confirming lists the tools, and runs no hook")
	assert.Equal(t, "<x>", succeeded(t, printed[plait.Result](p, "run", "-a", "a", "--plan", "fixed.plan")).FinalAnswer)
}

func TestChangesNeedANewConfirmation(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*project){
		"agent file": func(p *project) { p.Write("agents/a.yaml", p.Read("agents/a.yaml")+"# a comment\n") },
		"script":     func(p *project) { p.Write("server.js", "// other version\n") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := untrusted(t)
			p.exits(0, "confirm", "a", "--yes")
			succeeded(t, p.run(inSession("s", ask())))
			change(p)
			p.Forget()
			require.NoError(t, os.Remove(p.Path(childLog)))

			rejected(t, p.run(ask()), plait.CodeNotConfirmed, "plait confirm a")
			assert.Contains(t, p.exits(0, "session", "delete", "s").Stderr, "no session_end hook was run")
			p.assertUntouched()
			p.exits(0, "confirm", "a", "--yes")
			succeeded(t, p.run(ask()))
		})
	}
}

func TestChangedToolsNeedANewConfirmation(t *testing.T) {
	t.Parallel()
	p := untrusted(t)
	p.exits(0, "confirm", "a", "--yes")
	before := succeeded(t, p.run(ask()))
	p.GatedTool("wipe", true)

	rejected(t, p.run(ask()), plait.CodeEnvironmentChanged, "plait confirm a")
	assert.Contains(t, p.exits(2, "confirm", "a").Stderr, "wipe")
	p.exits(0, "confirm", "a", "--yes")
	after := succeeded(t, p.run(ask()))
	assert.Equal(t, before.SpecDigest, after.SpecDigest)
	assert.NotEqual(t, before.EnvironmentFingerprint, after.EnvironmentFingerprint)
}
