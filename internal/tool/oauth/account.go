// Package oauth gets, keeps and renews the tokens of servers that want OAuth.
//
// The MCP SDK finds the authorization server, registers a client and runs both
// grants. It is kept out of the transport, where it would send a call again by
// itself and could open a browser from a worker.
package oauth

import (
	"context"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"golang.org/x/oauth2"
	"golang.org/x/sync/singleflight"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

var (
	// ErrLogin marks a failure that `plait login` mends.
	ErrLogin = errors.New("it needs a login")
	// ErrDown marks a failure that may pass by itself.
	ErrDown = errors.New("no token can be had for now")
)

const (
	// remembered bounds the tokens that are redacted for one account, as a worker may renew them for months.
	remembered = 32
	// renewalLimit bounds a renewal, with its wait for another process's.
	renewalLimit = time.Minute
	// renewalTries is how often a server that is down is asked, before a call's own retries.
	renewalTries = 3
)

// Keyring has one user's tokens. It is safe for concurrent use.
type Keyring struct {
	dir      string
	redact   func(secrets []string)
	renewals singleflight.Group

	mu sync.Mutex
	// granted has the tokens from client credentials, which are never stored.
	granted map[string]access
	secrets map[string][]string
}

// NewKeyring keeps logins under configDir, and creates nothing. It calls redact
// with all of its secrets before it uses a new one.
func NewKeyring(configDir string, redact func(secrets []string)) *Keyring {
	k := &Keyring{redact: redact, granted: map[string]access{}, secrets: map[string][]string{}}
	if configDir != "" {
		k.dir = filepath.Join(configDir, "logins")
	}
	return k
}

// Settings describe a client of one server, with its variables expanded.
type Settings struct {
	plait.OAuth
	ClientSecret string
	URL          string
	// Headers go to the URL's origin alone.
	Headers map[string]string
}

// Account is the way to one server's tokens.
type Account struct {
	Settings
	ring *Keyring
	// key covers all that decides where a token or secret goes, and what it allows.
	key string
}

// Account returns the account that has these settings. It reads nothing.
func (k *Keyring) Account(s Settings) *Account {
	scopes := slices.Sorted(slices.Values(s.Scopes))
	key := jsonx.Must(append([]string{s.URL, s.Issuer, s.ClientID, s.ClientSecretEnv, string(GrantOf(s.OAuth))}, scopes...))
	return &Account{Settings: s, ring: k, key: jsonx.SHA256(key)}
}

// GrantOf applies the default grant. The settings alone decide it, and never what
// is stored, so that a run acts as the same party on every worker.
func GrantOf(settings plait.OAuth) plait.Grant {
	switch {
	case settings.Grant != "":
		return settings.Grant
	case settings.ClientSecretEnv != "":
		return plait.GrantClientCredentials
	}
	return plait.GrantAuthorizationCode
}

// Personal reports whether the account acts as a person, who must log in.
func (a *Account) Personal() bool { return GrantOf(a.OAuth) == plait.GrantAuthorizationCode }

// Same reports whether two accounts, which may be nil, share their tokens.
func (a *Account) Same(other *Account) bool {
	return a == other || a != nil && other != nil && a.key == other.key
}

// access is an access token, and the time from which it is not used, if any.
type access struct {
	Token string    `json:"access_token,omitempty"`
	Due   time.Time `json:"due,omitzero"`
}

func accessOf(token *oauth2.Token) access {
	if token.Expiry.IsZero() {
		return access{Token: token.AccessToken}
	}
	return access{token.AccessToken, token.Expiry.Add(-min(30*time.Second, time.Until(token.Expiry)/4))}
}

func (t access) usable() string {
	if !t.Due.IsZero() && time.Now().After(t.Due) {
		return ""
	}
	return t.Token
}

// Current is the token to send, or "" if [Account.Renew] must get one. It asks
// no server, and reads a login anew, since other processes change it.
func (a *Account) Current() string {
	if a.Personal() {
		stored, _ := a.load() // Renew reports it
		return stored.usable()
	}
	a.ring.mu.Lock()
	defer a.ring.mu.Unlock()
	return a.ring.granted[a.key].usable()
}

// Renew gets a token in place of one that the server rejected, or of none.
// It goes on when ctx ends, or a refresh token that has rotated would be lost.
func (a *Account) Renew(ctx context.Context, rejected string) (string, error) {
	renewal := a.ring.renewals.DoChan(a.key+rejected, func() (any, error) {
		ctx, cancel := context.WithTimeout(context.Background(), renewalLimit)
		defer cancel()
		renew := a.grant
		if a.Personal() {
			renew = a.refresh
		}
		token, err := renew(ctx, rejected)
		for try := time.Duration(1); try < renewalTries && errors.Is(err, ErrDown); try++ {
			time.Sleep(try * 200 * time.Millisecond)
			token, err = renew(ctx, rejected)
		}
		return token, err
	})
	select {
	case done := <-renewal:
		return done.Val.(string), done.Err
	case <-ctx.Done():
		return "", errors.Join(ErrDown, ctx.Err())
	}
}

// Secrets are the account's latest tokens.
func (a *Account) Secrets() []string {
	a.ring.mu.Lock()
	defer a.ring.mu.Unlock()
	return a.ring.secrets[a.key]
}

func (a *Account) remember(secrets ...string) {
	k := a.ring
	k.mu.Lock()
	defer k.mu.Unlock()
	known := k.secrets[a.key]
	secrets = slices.DeleteFunc(secrets, func(s string) bool { return s == "" })
	if !slices.ContainsFunc(secrets, func(s string) bool { return !slices.Contains(known, s) }) {
		return
	}
	// Those in use go last, so that a refresh token which never changes is never forgotten.
	known = append(slices.DeleteFunc(slices.Clone(known), func(s string) bool { return slices.Contains(secrets, s) }), secrets...)
	k.secrets[a.key] = known[max(0, len(known)-remembered):]
	k.redact(slices.Concat(slices.Collect(maps.Values(k.secrets))...))
}

// scope is the scopes as OAuth writes them.
func (a *Account) scope() string { return strings.Join(a.Scopes, " ") }
