package host_test

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.uber.org/zap"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/runtime/host"
	"github.com/plait-run/plait/internal/tool/oauth/oauthtest"
)

func TestTokensAreSecretsOnEveryWorker(t *testing.T) {
	p := newProject(t, trusted, nil)
	server := oauthtest.Serve(t, p)
	p.write("agents/a.yaml", "mcpServers: {shop: {url: '"+server.URL+"', oauth: {}}}")
	_, err := p.inspect("a")
	requireCode(t, err, plait.CodeEngineNotReady, "run `plait login a shop`")

	other, err := host.New(host.Config{Dir: p.dir, ConfigDir: p.Finder.ConfigDir, Log: zap.NewNop()})
	require.NoError(t, err)
	defer other.Close()
	file, err := p.Load("a", "")
	require.NoError(t, err)
	require.NoError(t, p.Logins(file)[0].Account.Login(t.Context(), oauthtest.Browser(t)))
	agent := p.agent("a")
	held := p.SecretsOf(agent) // as by a call that is under way
	server.Expire()
	p.agent("a")

	now := server.Now()
	require.Len(t, now.Asked, 2)
	for _, tokens := range []map[string]bool{now.Access, now.Refresh} {
		for token, works := range tokens {
			if works {
				assert.Equal(t, "[redacted]", held.String(token))
				assert.Equal(t, "[redacted]", p.Secrets.String(token))
				assert.Equal(t, "[redacted]", other.SecretsOf(agent).String(token))
			}
		}
	}
}

func TestTheLoginCommandNamesAnAgentAsItWasFound(t *testing.T) {
	p := newProject(t, trusted, nil)
	p.write("elsewhere.yaml", "mcpServers: {-shop: {url: '${SHOP}', oauth: {}}}")
	_, err := p.inspect("elsewhere.yaml")
	requireCode(t, err, plait.CodeEngineNotReady, "run `plait login -- elsewhere.yaml -shop`")
}

func TestAClientsSecretIsOneAndMustBeSet(t *testing.T) {
	const agent = "secrets: {TOKEN: false}\nmcpServers: {shop: {url: '${SHOP}', oauth: {client_id: c, client_secret_env: "
	p := newProject(t, trusted, map[string]string{"a": agent + "TOKEN}}}", "b": agent + "UNSET}}}"})
	file, err := p.Load("a", "")
	require.NoError(t, err)
	assert.Contains(t, p.SecretNames(file, nil), "TOKEN")
	_, err = p.inspect("b")
	requireCode(t, err, plait.CodeEngineNotReady, "variable UNSET is not set")
}
