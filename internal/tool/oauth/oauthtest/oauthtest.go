// Package oauthtest puts OAuth in front of a test's MCP server. It is as strict as a
// real one may be: a refresh token works once, and using it twice ends every grant.
package oauthtest

import (
	"crypto/rand"
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"net/url"
	"strings"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"golang.org/x/oauth2"
)

// The client that is registered beforehand.
const (
	ClientID     = "plait"
	ClientSecret = "hunter22-of-the-client"
)

// State is what a test may set and read, in [Server.With].
type State struct {
	// Access and Refresh are the tokens that work.
	Access, Refresh map[string]bool
	// Lifetime is that of an access token, in seconds.
	Lifetime int
	// Down gives the status with which a path answers.
	Down map[string]int
	// Rejects makes the MCP server take no token.
	Rejects bool
	// Asked has the form of each token request, and Registered the scope of each registration.
	Asked      []url.Values
	Registered []string
	// Unauthorized counts the 401s to requests that had a token.
	Unauthorized int

	spent map[string]bool
	codes map[string]url.Values
}

// Server is a protected server and its authorization server, on one origin.
type Server struct {
	// URL is the MCP server's.
	URL, Origin string

	mu    sync.Mutex
	state State
}

// Serve protects a handler until the test ends.
func Serve(t testing.TB, protected http.Handler) *Server {
	s := &Server{state: State{
		Access: map[string]bool{}, Refresh: map[string]bool{}, Down: map[string]int{}, Lifetime: 3600,
		spent: map[string]bool{}, codes: map[string]url.Values{},
	}}
	web := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if s.admits(w, r) {
			protected.ServeHTTP(w, r)
		}
	}))
	t.Cleanup(func() { web.CloseClientConnections(); web.Close() })
	s.URL, s.Origin = web.URL+"/mcp", web.URL
	return s
}

// With reads or changes the state.
func (s *Server) With(do func(*State)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	do(&s.state)
}

// Now is the state, for its counts and lists.
func (s *Server) Now() (now State) {
	s.With(func(state *State) { now = *state })
	return now
}

// Expire ends the access tokens.
func (s *Server) Expire() { s.With(func(state *State) { clear(state.Access) }) }

// Revoke ends the refresh tokens too.
func (s *Server) Revoke() { s.With(func(state *State) { clear(state.Access); clear(state.Refresh) }) }

// Browser is a person who allows whatever is asked.
func Browser(t testing.TB) func(address string) {
	var visits sync.WaitGroup
	t.Cleanup(visits.Wait)
	return func(address string) {
		visits.Go(func() {
			if response, err := http.Get(address); assert.NoError(t, err) {
				assert.Equal(t, http.StatusOK, response.StatusCode)
				_ = response.Body.Close()
			}
		})
	}
}

type object map[string]any

func send(w http.ResponseWriter, status int, body object) {
	w.Header().Set("Content-Type", "application/json")
	w.WriteHeader(status)
	_ = json.NewEncoder(w).Encode(body)
}

// admits answers all but a request that may reach the protected handler.
func (s *Server) admits(w http.ResponseWriter, r *http.Request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	state := &s.state
	switch path := r.URL.Path; {
	case state.Down[path] != 0:
		w.WriteHeader(state.Down[path])
	case path == "/resource":
		send(w, http.StatusOK, object{"resource": s.URL, "authorization_servers": []string{s.Origin + "/as"}, "scopes_supported": []string{"all"}})
	case path == "/.well-known/oauth-authorization-server/as":
		send(w, http.StatusOK, object{
			"issuer": s.Origin + "/as", "authorization_endpoint": s.Origin + "/as/authorize", "token_endpoint": s.Origin + "/as/token",
			"registration_endpoint": s.Origin + "/as/register", "code_challenge_methods_supported": []string{"S256"},
			"token_endpoint_auth_methods_supported": []string{"client_secret_post"}, "scopes_supported": []string{"all", "offline_access"},
		})
	case path == "/as/register":
		var client struct{ Scope string }
		_ = json.NewDecoder(r.Body).Decode(&client)
		state.Registered = append(state.Registered, client.Scope)
		send(w, http.StatusCreated, object{"client_id": "registered", "token_endpoint_auth_method": "none"})
	case path == "/as/authorize":
		code, query := rand.Text(), r.URL.Query()
		state.codes[code] = query
		http.Redirect(w, r, query.Get("redirect_uri")+"?code="+code+"&state="+query.Get("state"), http.StatusFound)
	case path == "/as/token":
		_ = r.ParseForm()
		state.token(w, r.PostForm, s.URL)
	case strings.HasPrefix(path, "/.well-known/"):
		http.NotFound(w, r)
	default:
		token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
		if state.Access[token] && !state.Rejects {
			return true
		} else if token != "" {
			state.Unauthorized++
		}
		w.Header().Set("WWW-Authenticate", `Bearer resource_metadata="`+s.Origin+`/resource"`)
		w.WriteHeader(http.StatusUnauthorized)
	}
	return false
}

func (s *State) token(w http.ResponseWriter, form url.Values, resource string) {
	s.Asked = append(s.Asked, form)
	var refusal string
	grant, refresh := form.Get("grant_type"), form.Get("refresh_token")
	switch {
	case form.Get("client_id") == ClientID && form.Get("client_secret") != ClientSecret:
		refusal = "invalid_client"
	case form.Get("resource") != resource:
		refusal = "invalid_target"
	case grant == "authorization_code" && s.codes[form.Get("code")].Get("code_challenge") != oauth2.S256ChallengeFromVerifier(form.Get("code_verifier")):
		refusal = "invalid_grant"
	case grant == "refresh_token" && !s.Refresh[refresh]:
		if refusal = "invalid_grant"; s.spent[refresh] {
			clear(s.Refresh)
		}
	}
	if refusal != "" {
		send(w, http.StatusBadRequest, object{"error": refusal, "error_description": "not " + refresh + " " + form.Get("client_secret")})
		return
	}
	access := "access-" + rand.Text()
	s.Access[access], s.Refresh[refresh], s.spent[refresh] = true, false, true
	granted := object{"access_token": access, "token_type": "Bearer", "expires_in": s.Lifetime}
	if grant != "client_credentials" {
		next := "refresh-" + rand.Text()
		s.Refresh[next], granted["refresh_token"] = true, next
	}
	send(w, http.StatusOK, granted)
}
