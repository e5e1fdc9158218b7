//go:build interop

package interop

import (
	"bufio"
	"encoding/json"
	"io/fs"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/tool/oauth/oauthtest"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// guarded is a project whose agent has testdata/python/guarded.py as its server docs.
type guarded struct {
	*rig.Project
	t   *testing.T
	url string
}

type guardedState struct{ Grants, Writes, Tokens []string }

func newGuarded(t *testing.T, oauth string) guarded {
	server := in(t, "", pythonPath(t), "testdata/python/guarded.py")
	stdout, err := server.StdoutPipe()
	require.NoError(t, err)
	server.Stderr = t.Output()
	require.NoError(t, server.Start())
	t.Cleanup(func() { _ = server.Wait() }) // The test's context kills it.
	address, err := bufio.NewReader(stdout).ReadString('\n')
	require.NoError(t, err)
	g := guarded{rig.NewProject(t), t, strings.TrimSpace(address)}
	g.Agent("a", "builtin: [ask_user]\nmcpServers: {rig: null, docs: {url: '"+g.url+"', oauth: "+oauth+"}}")
	return g
}

func (g guarded) steer(action string) (state guardedState) {
	response, err := http.Post(strings.TrimSuffix(g.url, "mcp")+"test/"+action, "", nil)
	require.NoError(g.t, err)
	defer response.Body.Close()
	require.NoError(g.t, json.NewDecoder(response.Body).Decode(&state))
	return state
}

func (g guarded) must(args ...string) rig.Exit {
	g.t.Helper()
	exit := g.Plait(args...)
	require.Zero(g.t, exit.Code, exit.Stderr)
	return exit
}

func (g guarded) login() rig.Exit {
	login := g.Spawn("login", "a", "docs")
	login.UntilSaid("state=")
	oauthtest.Browser(g.t)(regexp.MustCompile(`http://\S+`).FindString(login.Stderr()))
	exit := login.Wait()
	require.Zero(g.t, exit.Code, exit.Stderr)
	return exit
}

// across starts a run, steers the server while the run waits for a person, and lets it go on to a write and a read.
func (g guarded) across(id, action string) {
	g.Write("two.plan", "1. ask_user(\"Text?\")\n2. note($1)\n3. whoami() if $2\n4. finish($3)")
	g.must("run", "-a", "a", "--id", id, "--plan", "two.plan", "--interactive", "--detach", "go")
	ask := untilAsk(g.Project, statusOf(g.Project, id))
	g.steer(action)
	g.must("answer", id, ask.Step, id)
}

func (g guarded) finish(id string) plait.Result {
	result, _ := g.Result("watch", id)
	requireOK(g.t, result)
	assert.Equal(g.t, []plait.Reason{""}, reasons(result, "task-2"), "the write took one attempt")
	assert.Contains(g.t, result.FinalAnswer, " with [redacted]")
	assert.Empty(g.t, result.Warnings)
	return result
}

// requireNoSecrets reads the whole project, which has Temporal's database, the log and a recording.
func (g guarded) requireNoSecrets(id string, more ...string) {
	g.must("freeze", id, "-o", "frozen.jsonl")
	g.must("replay", "frozen.jsonl")
	secrets := append(g.steer("state").Tokens, more...)
	require.NoError(g.t, filepath.WalkDir(g.Dir, func(path string, _ fs.DirEntry, err error) error {
		data, _ := os.ReadFile(path) // a directory has none
		for _, secret := range secrets {
			assert.False(g.t, strings.Contains(string(data), secret), "%s holds a secret", path)
		}
		return err
	}))
}

func TestOAuthLogin(t *testing.T) {
	g := newGuarded(t, "{}")
	delete(g.Env, "PLAIT_TRUST")
	g.Dev()
	const command = "`plait login a docs`"

	assert.Contains(t, g.must("confirm", "a", "--yes").Stderr, command)
	rejected := runPlan(g.Project, "early", "1. whoami()\n2. finish($1)")
	assert.Equal(t, plait.CodeEngineNotReady, rejected.FailureCode)
	assert.Contains(t, rejected.Message, command)
	assert.Contains(t, g.login().Stderr, "added    docs/note")
	assert.Regexp(t, `oauth docs +logged in`, g.must("check", "a").Stdout)

	g.across("refreshed", "expire")
	g.finish("refreshed")

	g.across("outlived", "revoke")
	g.Until("the run to want a login", func() bool {
		return strings.Contains(strings.Join(statusOf(g.Project, "outlived")().Warnings, " "), command)
	})
	assert.Regexp(t, `oauth docs +it needs a login.*invalid_grant`, g.must("check", "a").Stdout)
	g.login()
	g.finish("outlived")

	state := g.steer("state")
	assert.Equal(t, []string{"authorization_code", "refresh_token", "authorization_code"}, state.Grants)
	assert.Equal(t, []string{"refreshed", "outlived"}, state.Writes)
	g.requireNoSecrets("refreshed")

	g.must("logout", "a", "docs")
	assert.Contains(t, runPlan(g.Project, "late", "1. whoami()\n2. finish($1)").Message, command)
}

func TestOAuthClientCredentials(t *testing.T) {
	g := newGuarded(t, "{client_id: robot, client_secret_env: ROBOT, scopes: [notes]}")
	g.Env["ROBOT"] = "a-mistyped-secret"
	assert.Contains(t, g.Plait("check", "a").Stderr, "invalid_client")

	g.Env["ROBOT"] = "the-robots-own-secret"
	g.Dev()
	g.across("renewed", "expire")
	assert.Equal(t, "robot with [redacted]", g.finish("renewed").FinalAnswer)
	state := g.steer("state")
	assert.Equal(t, []string{"client_credentials", "client_credentials"}, state.Grants)
	assert.Equal(t, []string{"renewed"}, state.Writes)
	g.requireNoSecrets("renewed", g.Env["ROBOT"])
	assert.NoDirExists(t, filepath.Join(g.Env["PLAIT_CONFIG"], "logins"))
}
