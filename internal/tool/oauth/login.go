package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"strconv"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/auth"
	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/plait-run/plait/internal/base/text"
)

// Login has a person authorize Plait, and stores the grant. show is given the
// address that they must open. A failure leaves an earlier login as it was.
func (a *Account) Login(ctx context.Context, show func(address string)) error {
	unlock, err := a.lock(ctx) // only to fail before the person has done anything
	if err != nil {
		return err
	}
	unlock()
	listener, redirect, err := a.listen()
	if err != nil {
		return err
	}
	defer listener.Close()

	var granted login
	config := auth.AuthorizationCodeHandlerConfig{
		RedirectURL: redirect, PreregisteredClient: a.credentials(),
		AuthorizationCodeFetcher: func(ctx context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			address, err := url.Parse(args.URL)
			if err != nil || address.Scheme != "https" && address.Scheme != "http" {
				return nil, errors.New("its authorization endpoint is not a web address")
			}
			granted.Resource = address.Query().Get("resource")
			show(args.URL)
			return awaitCode(ctx, listener, address.Query().Get("state"))
		},
		NewTokenSource: func(_ context.Context, client *oauth2.Config, token *oauth2.Token) (oauth2.TokenSource, error) {
			granted.access, granted.RefreshToken = accessOf(token), token.RefreshToken
			granted.TokenURL, granted.AuthStyle, granted.ClientID = client.Endpoint.TokenURL, client.Endpoint.AuthStyle, client.ClientID
			if client.ClientSecret == "" {
				granted.AuthStyle = oauth2.AuthStyleInParams
			} else if a.ClientID == "" {
				granted.ClientSecret = client.ClientSecret
			}
			return oauth2.StaticTokenSource(token), nil
		},
	}
	if a.ClientID == "" {
		if config.DynamicClientRegistrationConfig, err = a.registration(ctx, redirect); err != nil {
			return err
		}
		config.PreregisteredClient = nil
	}
	if err := a.authorize(ctx, config); err != nil {
		if strings.Contains(err.Error(), "regist") && a.ClientID == "" { // the SDK's errors have no types
			err = fmt.Errorf("%w; register Plait with the server yourself, and set client_id and redirect_uri under oauth", err)
		}
		return err
	}
	if unlock, err = a.lock(ctx); err != nil {
		return err
	}
	defer unlock()
	return a.save(granted)
}

func (a *Account) authorize(ctx context.Context, config auth.AuthorizationCodeHandlerConfig) error {
	v := a.visit()
	config.Client, config.RequestRefreshToken, config.AcceptUnadvertisedIss = v.client, true, true
	handler, err := auth.NewAuthorizationCodeHandler(&config)
	if err != nil {
		return err
	}
	request, response, err := v.challenge(ctx) //nolint:bodyclose // It has none.
	if err != nil {
		return err
	}
	if err := handler.Authorize(ctx, request, response); err != nil {
		return v.explain(err)
	}
	return nil
}

// registration describes Plait to the server. Some grant only the scopes that a client
// registered with, and the SDK works those out later, so a login is begun to learn them.
func (a *Account) registration(ctx context.Context, redirect string) (*auth.DynamicClientRegistrationConfig, error) {
	metadata := &oauthex.ClientRegistrationMetadata{
		ClientName: "Plait", RedirectURIs: []string{redirect}, TokenEndpointAuthMethod: "none",
		GrantTypes: []string{"authorization_code", "refresh_token"}, ResponseTypes: []string{"code"},
	}
	errLearned := errors.New("the scopes are known")
	err := a.authorize(ctx, auth.AuthorizationCodeHandlerConfig{
		RedirectURL: redirect, PreregisteredClient: &oauthex.ClientCredentials{ClientID: "plait", Issuer: a.Issuer},
		AuthorizationCodeFetcher: func(_ context.Context, args *auth.AuthorizationArgs) (*auth.AuthorizationResult, error) {
			if address, err := url.Parse(args.URL); err == nil {
				metadata.Scope = address.Query().Get("scope")
			}
			return nil, errLearned
		},
	})
	if !errors.Is(err, errLearned) {
		return nil, err
	}
	return &auth.DynamicClientRegistrationConfig{Metadata: metadata}, nil
}

// listen opens the loopback port that the browser is sent back to. An agent's reader has checked RedirectURI.
func (a *Account) listen() (_ net.Listener, redirect string, _ error) {
	address := "127.0.0.1:0"
	if fixed, err := url.Parse(a.RedirectURI); err == nil && fixed.Host != "" {
		address = fixed.Host
	}
	listener, err := net.Listen("tcp", address)
	if err != nil {
		return nil, "", fmt.Errorf("cannot wait for the browser: %w; stop what uses that port, or change redirect_uri", err)
	}
	return listener, cmp.Or(a.RedirectURI, "http://"+listener.Addr().String()+"/callback"), nil
}

// awaitCode serves the redirect. A request without this login's state, as from an old tab, changes nothing.
func awaitCode(ctx context.Context, listener net.Listener, state string) (*auth.AuthorizationResult, error) {
	answers := make(chan url.Values, 1)
	server := &http.Server{ReadHeaderTimeout: 10 * time.Second, Handler: http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Query().Get("state") != state {
			http.Error(w, "This is not the login that Plait waits for. Open the address that it printed last.", http.StatusBadRequest)
			return
		}
		const page = "Plait has the server's answer. Close this tab, and see your terminal.\n"
		w.Header().Set("Content-Length", strconv.Itoa(len(page))) // so it is whole when the server closes
		_, _ = io.WriteString(w, page)
		_ = http.NewResponseController(w).Flush()
		select {
		case answers <- r.URL.Query():
		default:
		}
	})}
	go func() { _ = server.Serve(listener) }() // it ends when closed
	defer server.Close()
	select {
	case <-ctx.Done():
		return nil, context.Cause(ctx)
	case answer := <-answers:
		if answer.Get("code") == "" {
			said := strings.TrimSuffix(cmp.Or(answer.Get("error"), "no code")+": "+answer.Get("error_description"), ": ")
			return nil, fmt.Errorf("the server did not allow it: %s", text.Line(said, 300))
		}
		return &auth.AuthorizationResult{Code: answer.Get("code"), State: state, Iss: answer.Get("iss")}, nil
	}
}
