package oauth

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/url"

	"github.com/modelcontextprotocol/go-sdk/auth/extauth"
	"golang.org/x/oauth2"
	"golang.org/x/oauth2/clientcredentials"

	"github.com/plait-run/plait/internal/base/text"
)

// grant gets a token with the client's own credentials.
func (a *Account) grant(ctx context.Context, rejected string) (string, error) {
	if current := a.Current(); current != "" && current != rejected {
		return current, nil
	}
	a.hold(access{})
	v := a.visit()
	token, err := v.clientCredentials(ctx)
	if err != nil {
		if err = v.explain(err); !errors.Is(err, ErrDown) {
			err = fmt.Errorf("its client credentials got no token: %w; check client_id, %s and scopes, or to log in as a person set grant: authorization_code",
				err, a.ClientSecretEnv)
		}
		return "", err
	}
	a.remember(token.AccessToken)
	a.hold(accessOf(token))
	return token.AccessToken, nil
}

func (a *Account) hold(token access) {
	a.ring.mu.Lock()
	defer a.ring.mu.Unlock()
	a.ring.granted[a.key] = token
}

func (v *visit) clientCredentials(ctx context.Context) (*oauth2.Token, error) {
	handler, err := extauth.NewClientCredentialsHandler(&extauth.ClientCredentialsHandlerConfig{Credentials: v.credentials(), HTTPClient: v.client})
	if err != nil {
		return nil, err
	}
	request, response, err := v.challenge(ctx) //nolint:bodyclose // It has none.
	if err == nil {
		err = handler.Authorize(ctx, request, response)
	}
	if err != nil {
		return nil, err
	}
	source, _ := handler.TokenSource(ctx) // it cannot fail
	return source.Token()
}

// refresh renews a person's login. One process does so at a time, since a server
// that rotates refresh tokens ends the login when it sees one twice.
func (a *Account) refresh(ctx context.Context, rejected string) (string, error) {
	if _, err := a.load(); err != nil { // with no login, leave no lock file
		return "", err
	}
	unlock, err := a.lock(ctx)
	if err != nil {
		return "", err
	}
	defer unlock()
	stored, err := a.load()
	if current := stored.usable(); err != nil || current != "" && current != rejected {
		return current, err
	}
	// This also shows that the next token can be saved, before the last is spent.
	stored.access = access{}
	if err := a.save(stored); err != nil || stored.RefreshToken == "" {
		return "", cmp.Or(err, stored.ended())
	}
	// Unlike oauth2.Config, this can name the resource, as MCP demands.
	request := clientcredentials.Config{
		ClientID: stored.ClientID, ClientSecret: cmp.Or(stored.ClientSecret, a.ClientSecret), TokenURL: stored.TokenURL, AuthStyle: stored.AuthStyle,
		EndpointParams: url.Values{"grant_type": {"refresh_token"}, "refresh_token": {stored.RefreshToken}, "resource": {stored.Resource}},
	}
	v := a.visit()
	token, err := request.Token(context.WithValue(ctx, oauth2.HTTPClient, v.direct()))
	if err == nil {
		stored.access, stored.RefreshToken, stored.Refusal = accessOf(token), token.RefreshToken, ""
		return token.AccessToken, a.save(stored)
	}
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	if err = v.explain(err); errors.Is(err, ErrDown) {
		return "", err
	} else if !refused || refusal.ErrorCode == "" { // a proxy's page, say
		return "", fmt.Errorf("%w: %s", ErrDown, text.Line(err.Error(), 200))
	}
	// Any other refusal may be of the client's secret, and the login good once that is mended.
	if stored.Refusal = err.Error(); refusal.ErrorCode == "invalid_grant" {
		stored.RefreshToken = ""
	}
	return "", cmp.Or(a.save(stored), stored.ended())
}
