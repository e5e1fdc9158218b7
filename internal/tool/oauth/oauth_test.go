package oauth

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"runtime"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/tool/oauth/oauthtest"
)

var confidential = plait.OAuth{ClientID: oauthtest.ClientID, ClientSecretEnv: "SECRET"}

// user has a configuration directory and a server.
type user struct {
	*oauthtest.Server
	t        *testing.T
	dir      string
	settings Settings
}

func newUser(t *testing.T, settings plait.OAuth) *user {
	t.Parallel()
	u := &user{Server: oauthtest.Serve(t, http.NotFoundHandler()), t: t, dir: t.TempDir()}
	if u.settings = (Settings{OAuth: settings, URL: u.URL}); settings.ClientSecretEnv != "" {
		u.settings.ClientSecret = oauthtest.ClientSecret
	}
	return u
}

// process is the account in a process of its own, which shares only the files.
func (u *user) process() *Account { return NewKeyring(u.dir, func([]string) {}).Account(u.settings) }

func (u *user) login() *Account {
	a := u.process()
	require.NoError(u.t, a.Login(u.t.Context(), oauthtest.Browser(u.t)))
	return a
}

func (u *user) renew(a *Account) (string, error) { return a.Renew(u.t.Context(), a.Current()) }

func (u *user) requireRenews(a *Account) {
	u.t.Helper()
	token, err := u.renew(a)
	require.NoError(u.t, err)
	u.With(func(s *oauthtest.State) { assert.True(u.t, s.Access[token]) })
}

func (u *user) down(path string, status int) {
	u.With(func(s *oauthtest.State) { s.Down[path] = status })
}

func (u *user) stored() string {
	data, err := os.ReadFile(u.process().path())
	require.NoError(u.t, err)
	return string(data)
}

func TestALoginRegistersAndIsStoredForItsUserAlone(t *testing.T) {
	u := newUser(t, plait.OAuth{})
	require.ErrorIs(t, u.process().Check(), ErrLogin)
	a := u.login()
	require.Len(t, u.Now().Registered, 1)
	assert.ElementsMatch(t, []string{"all", "offline_access"}, strings.Fields(u.Now().Registered[0]), "the scopes that it then asks for")
	assert.NoError(t, u.process().Check())
	assert.True(t, u.Now().Access[u.process().Current()])
	for path, want := range map[string]os.FileMode{a.path(): 0o600, a.ring.dir: 0o700} {
		info, err := os.Stat(path)
		require.NoError(t, err)
		assert.True(t, info.Mode().Perm() == want || runtime.GOOS == "windows", path)
	}
	for _, want := range []bool{true, false} {
		was, err := u.process().Logout(t.Context())
		require.NoError(t, err)
		assert.Equal(t, want, was)
	}
	assert.Empty(t, a.Current(), "another process notices")
}

func TestALoginWithAClientOfOnesOwn(t *testing.T) {
	settings := confidential
	taken, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	settings.Grant, settings.Scopes, settings.RedirectURI = plait.GrantAuthorizationCode, []string{"read"}, "http://"+taken.Addr().String()+"/back"
	u := newUser(t, settings)
	require.ErrorContains(t, u.process().Login(t.Context(), nil), "stop what uses that port")
	require.NoError(t, taken.Close())

	browser := oauthtest.Browser(t)
	require.NoError(t, u.process().Login(t.Context(), func(address string) {
		assert.Contains(t, address, "redirect_uri="+url.QueryEscape(settings.RedirectURI))
		assert.Regexp(t, `scope=(read\+offline_access|offline_access\+read)&`, address)
		browser(address)
	}))
	assert.Empty(t, u.Now().Registered)
	assert.NotContains(t, u.stored(), oauthtest.ClientSecret)

	u.settings.ClientSecret = "mistyped-secret"
	_, err = u.renew(u.process())
	require.ErrorContains(t, err, "invalid_client")
	assert.NotContains(t, u.stored(), "mistyped-secret")
	u.settings.ClientSecret = oauthtest.ClientSecret
	u.requireRenews(u.process())
	assert.NoError(t, u.process().Check(), "a wrong secret does not cost the login")
}

func TestALoginThatIsDeniedLeavesTheLast(t *testing.T) {
	u := newUser(t, plait.OAuth{})
	before := u.login().Current()
	var visits sync.WaitGroup
	defer visits.Wait()
	err := u.process().Login(t.Context(), func(address string) {
		parsed, _ := url.Parse(address)
		visit := func(query string, want int) {
			if response, err := http.Get(parsed.Query().Get("redirect_uri") + query); assert.NoError(t, err) {
				assert.Equal(t, want, response.StatusCode)
				_ = response.Body.Close()
			}
		}
		visits.Go(func() {
			visit("?code=c&state=of-an-old-tab", http.StatusBadRequest)
			visit("?error=access_denied&error_description=no%1b[2J&state="+parsed.Query().Get("state"), http.StatusOK)
		})
	})
	require.ErrorContains(t, err, "access_denied: no")
	assert.NotContains(t, err.Error(), "\x1b")
	assert.Equal(t, before, u.process().Current())
}

func TestAServerThatRegistersNobodySaysWhatToSet(t *testing.T) {
	u := newUser(t, plait.OAuth{})
	u.down("/as/register", http.StatusForbidden)
	assert.ErrorContains(t, u.process().Login(t.Context(), nil), "set client_id")
}

func TestEditedSettingsFindNoLogin(t *testing.T) {
	u := newUser(t, plait.OAuth{Scopes: []string{"a", "b"}})
	u.login()
	original := u.settings
	for i, edit := range []func(*Settings){
		func(s *Settings) { s.URL += "/other" },
		func(s *Settings) { s.ClientID = "other" },
		func(s *Settings) { s.Issuer = "https://other" },
		func(s *Settings) { s.Scopes = []string{"a"} },
		func(s *Settings) { s.ClientSecretEnv, s.Grant = "OTHER", plait.GrantAuthorizationCode },
	} {
		u.settings = original
		edit(&u.settings)
		_, err := u.renew(u.process())
		assert.Equal(t, ErrLogin, err, i)
	}
	assert.Len(t, u.Now().Asked, 1)
	u.settings = original
	u.settings.Scopes = []string{"b", "a"}
	assert.NotEmpty(t, u.process().Current())
}

func TestProcessesShareOneRefresh(t *testing.T) {
	u := newUser(t, plait.OAuth{})
	u.login()
	processes := []*Account{u.process(), u.process(), u.process(), u.process()}
	for round := range 3 {
		rejected := u.process().Current()
		var calls sync.WaitGroup
		for i := range 16 {
			calls.Go(func() {
				token, err := processes[i%len(processes)].Renew(t.Context(), rejected)
				assert.NoError(t, err)
				assert.NotEqual(t, rejected, token)
			})
		}
		calls.Wait()
		require.Len(t, u.Now().Asked, round+2)
	}
}

func TestARefreshOutlivesItsCaller(t *testing.T) {
	u := newUser(t, plait.OAuth{})
	a := u.login()
	old := a.Current()
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	u.With(func(*oauthtest.State) { // the server cannot answer meanwhile
		_, err := a.Renew(ctx, old)
		assert.ErrorIs(t, err, ErrDown)
	})
	token, err := a.Renew(t.Context(), old)
	require.NoError(t, err)
	assert.Equal(t, token, u.process().Current())
	assert.Len(t, u.Now().Asked, 2)
}

func TestATokenIsDueBeforeItExpires(t *testing.T) {
	u := newUser(t, plait.OAuth{})
	stored, err := u.login().load()
	require.NoError(t, err)
	assert.WithinRange(t, stored.Due, time.Now().Add(50*time.Minute), time.Now().Add(time.Hour-30*time.Second))

	u.With(func(s *oauthtest.State) { s.Lifetime = -1 })
	a := u.login()
	assert.Empty(t, a.Current())
	assert.NoError(t, a.Check(), "it can be refreshed")
}

func TestARevokedGrantIsAskedForOnce(t *testing.T) {
	u := newUser(t, plait.OAuth{})
	a := u.login()
	u.Revoke()
	for range 2 {
		_, err := u.renew(a)
		require.ErrorIs(t, err, ErrLogin)
		assert.ErrorContains(t, err, "invalid_grant: not [redacted]")
	}
	assert.Len(t, u.Now().Asked, 2)
	assert.ErrorIs(t, u.process().Check(), ErrLogin)
	u.login()
	assert.NotEmpty(t, a.Current())
}

func TestAnOutageCostsNoLogin(t *testing.T) {
	for _, status := range []int{http.StatusServiceUnavailable, http.StatusTooManyRequests, http.StatusNotFound} {
		t.Run(fmt.Sprint(status), func(t *testing.T) {
			u := newUser(t, plait.OAuth{})
			a := u.login()
			u.down("/as/token", status)
			_, err := u.renew(a)
			require.ErrorIs(t, err, ErrDown)
			assert.NoError(t, a.Check())
			u.down("/as/token", 0)
			u.requireRenews(a)
		})
	}
}

func TestARefreshTokenFollowsNoRedirect(t *testing.T) {
	u := newUser(t, plait.OAuth{})
	a := u.login()
	moved := httptest.NewServer(http.RedirectHandler(u.Origin+"/as/token", http.StatusTemporaryRedirect))
	defer moved.Close()
	stored, err := a.load()
	require.NoError(t, err)
	stored.TokenURL = moved.URL
	require.NoError(t, a.save(stored))
	_, err = u.renew(a)
	assert.ErrorContains(t, err, "HTTP 307")
	assert.Len(t, u.Now().Asked, 1)
}

func TestAStoredLoginThatCannotBeUsed(t *testing.T) {
	u := newUser(t, plait.OAuth{})
	a := u.login()
	for content, want := range map[string]string{
		`{"version": 2, "access_token": []}`: "upgrade Plait",
		`{"version": 1, "acc`:                "damaged",
		``:                                   "damaged",
	} {
		require.NoError(t, os.WriteFile(a.path(), []byte(content), 0o600))
		_, err := u.renew(a)
		assert.ErrorContains(t, err, want)
		assert.Equal(t, content, u.stored())
	}
	u.dir = ""
	assert.ErrorContains(t, u.process().Login(t.Context(), nil), "set PLAIT_CONFIG")
}

func TestOnlyTheLatestTokensAreRedacted(t *testing.T) {
	var redacted []string
	a := NewKeyring("", func(secrets []string) { redacted = secrets }).Account(Settings{})
	for i := range 100 {
		a.remember(fmt.Sprint("access-", i), "lasting", "")
	}
	assert.Len(t, redacted, remembered)
	assert.Subset(t, redacted, []string{"lasting", "access-99", "access-80"})
}

func TestClientCredentials(t *testing.T) {
	u := newUser(t, confidential)
	u.requireRenews(u.process())
	u.settings.Scopes = []string{"read"}
	a := u.process()
	u.requireRenews(a)
	assert.Equal(t, []string{a.Current()}, a.Secrets())
	asked := u.Now().Asked
	require.Len(t, asked, 2)
	assert.Equal(t, []string{"all", "read"}, []string{asked[0].Get("scope"), asked[1].Get("scope")})
	assert.NoDirExists(t, a.ring.dir)

	u.settings.ClientSecret = "mistyped-secret"
	_, err := u.renew(u.process())
	assert.ErrorContains(t, err, "invalid_client: not [redacted]; check client_id, SECRET")
	assert.NotErrorIs(t, err, ErrDown)
}

func TestTheSecretGoesOnlyToTheIssuer(t *testing.T) {
	u := newUser(t, confidential)
	u.settings.Issuer = u.Origin + "/another"
	_, err := u.renew(u.process())
	assert.ErrorContains(t, err, "does not match")
	assert.Empty(t, u.Now().Asked)
	u.settings.Issuer = u.Origin + "/as"
	u.requireRenews(u.process())
}

func TestAnyPartThatIsDownIsAnOutage(t *testing.T) {
	for _, path := range []string{"/mcp", "/resource", "/.well-known/oauth-authorization-server/as", "/as/token"} {
		t.Run(path, func(t *testing.T) {
			u := newUser(t, confidential)
			u.down(path, http.StatusBadGateway)
			u.down("/token", http.StatusInternalServerError) // where the SDK guesses
			_, err := u.renew(u.process())
			assert.ErrorIs(t, err, ErrDown)
			assert.ErrorContains(t, err, path+" answered HTTP 502")
		})
	}
}
