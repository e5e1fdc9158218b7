package mcptools

import (
	"context"
	"encoding/json"
	"errors"
	"net/http"
	"net/http/httptest"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/tool"
	"github.com/plait-run/plait/internal/tool/oauth"
	"github.com/plait-run/plait/internal/tool/oauth/oauthtest"
)

// guarded is a driver that has logged in to a fake, and called it once.
type guarded struct {
	*oauthtest.Server
	t      *testing.T
	fake   *webFake
	driver driver
	scope  tool.Scope
}

func newGuarded(t *testing.T, style string, intercept interceptor) *guarded {
	t.Parallel()
	g := &guarded{t: t, fake: serveWeb(t, style, intercept)}
	g.Server = oauthtest.Serve(t, g.fake)
	g.driver = driver{pool: NewPool(nil), keyring: oauth.NewKeyring(t.TempDir(), func([]string) {})}
	t.Cleanup(g.driver.pool.Close)
	server := plait.MCPServer{Type: g.fake.server.Config.Type, URL: g.URL, OAuth: &plait.OAuth{}}
	g.scope = tool.Scope{
		Agent:  plait.Agent{Name: "clerk", MCPServers: map[string]plait.MCPServer{"my docs": server}},
		Expand: func(value string) (string, error) { return value, nil },
	}
	g.login()
	require.NoError(t, g.call(t.Context(), "stats"))
	return g
}

const loginAdvice = "; run `plait login clerk 'my docs'`"

func (g *guarded) account() *oauth.Account {
	server, err := g.driver.server(g.scope, "my docs")
	require.NoError(g.t, err)
	return server.Account
}

func (g *guarded) login() {
	require.NoError(g.t, g.account().Login(g.t.Context(), oauthtest.Browser(g.t)))
}

func (g *guarded) call(ctx context.Context, name string) error {
	var t spec.Tool
	t.Server, t.Original = "my docs", name
	_, err := g.driver.Call(ctx, tool.Call{Scope: g.scope, Tool: t, Arguments: json.RawMessage("{}")})
	return err
}

func TestACallThatMetA401GoesOnceMore(t *testing.T) {
	for _, style := range []string{"json", "stream", "sse"} {
		t.Run(style, func(t *testing.T) {
			g := newGuarded(t, style, nil)
			g.Expire()
			together(8, func(int) { assert.NoError(t, g.call(t.Context(), "echo")) })
			assert.Equal(t, 8, g.fake.count("echo"))
			assert.Len(t, g.Now().Asked, 2, "the login, and one refresh")
			assert.Equal(t, 1, g.fake.count(methodInitialize))

			g.With(func(s *oauthtest.State) { s.Rejects, s.Unauthorized = true, 0 })
			err := g.call(t.Context(), "echo")
			assert.Equal(t, class{plait.ReasonPermanent, true, 401, 0}, classOf(t, err))
			assert.ErrorContains(t, err, "refused a new token too")
			assert.NotErrorAs(t, err, new(*tool.Lack), "or it would be sent without end")
			assert.Equal(t, 2, g.Now().Unauthorized)
		})
	}
}

func TestACallWaitsForALogin(t *testing.T) {
	for _, style := range []string{"json", "sse"} {
		t.Run(style, func(t *testing.T) {
			g := newGuarded(t, style, nil)
			g.Revoke()
			for range 2 {
				err := g.call(t.Context(), "echo")
				require.ErrorAs(t, err, new(*tool.Lack))
				assert.ErrorContains(t, err, loginAdvice)
			}
			assert.Equal(t, 1, g.Now().Unauthorized)
			_, err := g.driver.List(t.Context(), g.scope, tool.Source{Name: "my docs"})
			assert.ErrorContains(t, err, loginAdvice)

			g.login()
			require.NoError(t, g.call(t.Context(), "echo"))
			assert.Equal(t, 1, g.fake.count("echo"))
		})
	}
}

func TestATokenEndpointThatIsDownCostsNoWrite(t *testing.T) {
	g := newGuarded(t, "json", nil)
	g.With(func(s *oauthtest.State) { clear(s.Access); s.Down["/as/token"] = http.StatusServiceUnavailable })
	err := g.call(t.Context(), "echo")
	assert.Equal(t, class{Reason: plait.ReasonTransient, NotSent: true}, classOf(t, err))
	assert.NotErrorAs(t, err, new(*tool.Lack))

	g.With(func(s *oauthtest.State) { // and now it hangs
		ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
		defer cancel()
		assert.Equal(t, class{Reason: plait.ReasonTimeout, NotSent: true}, classOf(t, g.call(ctx, "echo")))
		clear(s.Down)
	})
	require.NoError(t, g.call(t.Context(), "echo"))
	assert.Equal(t, 1, g.fake.count("echo"))
}

func TestAWriteThatIsNoLongerWantedIsNotSentAfterARefresh(t *testing.T) {
	g := newGuarded(t, "json", nil)
	g.Expire()
	err := g.call(tool.WithGuard(t.Context(), func(context.Context) error {
		if len(g.Now().Asked) > 1 {
			return errors.New("another worker has it")
		}
		return nil
	}), "echo")
	assert.Equal(t, class{Reason: plait.ReasonTransient, NotSent: true}, classOf(t, err))
	assert.Zero(t, g.fake.count("echo"))
}

func TestACallThatRanIsNeverTakenForUnsent(t *testing.T) {
	traps := map[string]func(http.ResponseWriter, *received){
		"its stream is resumed": func(w http.ResponseWriter, _ *received) {
			w.Header().Set("Content-Type", eventStream)
			_, _ = w.Write([]byte("id: 1\ndata: \n\n"))
		},
		"it asks to be called again": func(w http.ResponseWriter, r *received) {
			sendJSON(w, http.StatusOK, r.reply(`"result":{"resultType":"input_required","requestState":"s"}`))
		},
	}
	var trap func(http.ResponseWriter, *received)
	var g *guarded
	g = newGuarded(t, "json", onTool(func(w http.ResponseWriter, r *received) { g.Revoke(); trap(w, r) }))
	for name := range traps {
		trap = traps[name]
		g.login()
		err := g.call(t.Context(), "trap")
		assert.Equal(t, class{Reason: plait.ReasonTransient}, classOf(t, err), name)
		assert.NotErrorAs(t, err, new(*tool.Lack), name)
	}
	assert.Equal(t, len(traps), g.fake.count("trap"))
}

func TestAMissingScopeIsNamedAndTheTokenIsNot(t *testing.T) {
	var g *guarded
	g = newGuarded(t, "json", onTool(func(w http.ResponseWriter, r *received) {
		w.Header().Set("WWW-Authenticate", `Bearer error="insufficient_scope", scope="read write"`)
		sendJSON(w, http.StatusForbidden, r.reply(`"error":{"code":1,"message":"not `+g.account().Current()+`"}`))
	}))
	err := g.call(t.Context(), "trap")
	assert.ErrorContains(t, err, "not [redacted]")
	assert.ErrorContains(t, err, "the scopes read write that it wants to oauth.scopes"+loginAdvice)
	assert.Equal(t, 1, g.fake.count("trap"))
}

func TestATokenFollowsNoRedirect(t *testing.T) {
	other := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		assert.Empty(t, r.Header.Get("Authorization"))
		w.WriteHeader(http.StatusUnauthorized)
	}))
	defer other.Close()
	moved := oauthtest.Serve(t, http.RedirectHandler(other.URL, http.StatusTemporaryRedirect))
	account := oauth.NewKeyring(t.TempDir(), func([]string) {}).Account(oauth.Settings{URL: moved.URL})
	require.NoError(t, account.Login(t.Context(), oauthtest.Browser(t)))
	_, err := newClient(t, Server{Config: plait.MCPServer{URL: moved.URL}, Account: account}).try("echo", args{})
	assert.ErrorContains(t, err, "which is not sent its token")
}

func TestAServerWithNoOAuthKeySaysToAddOne(t *testing.T) {
	server := oauthtest.Serve(t, nil)
	_, err := newClient(t, Server{Config: plait.MCPServer{URL: server.URL}}).try("echo", args{})
	assert.ErrorContains(t, err, "add `oauth: {}`")
}
