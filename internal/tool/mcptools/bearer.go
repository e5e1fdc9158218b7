package mcptools

import (
	"context"
	"errors"
	"net/http"
	"strings"

	"github.com/modelcontextprotocol/go-sdk/oauthex"

	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/tool/oauth"
)

// errNoToken marks a failure to get a token that waiting alone will not mend.
var errNoToken = errors.New("there is no token")

// do sends a request with the server's token, if it takes one. A request that met
// a 401 was not run, so it goes once more, with a new token.
func (e *endpoint) do(ctx context.Context, method string, header http.Header, out *outgoing) (*http.Response, error) {
	if e.account == nil {
		return e.once(ctx, method, header, out, "")
	}
	token := e.account.Current()
	if token != "" || method == http.MethodDelete { // a farewell is not worth a refresh
		response, err := e.once(ctx, method, header, out, token)
		if err != nil || response.StatusCode != http.StatusUnauthorized || method == http.MethodDelete || !e.atHome() {
			return response, err
		}
		_ = response.Body.Close()
		if out.body != nil { // the GET that resumes a stream says nothing of its call
			out.exchange.sent.Store(false)
		}
	}
	token, err := e.account.Renew(ctx, token)
	if errors.Is(err, oauth.ErrDown) {
		return nil, transient(err)
	} else if err != nil {
		return nil, transient(&marked{err.Error(), errors.Join(err, errNoToken)})
	}
	if check := out.exchange.maySend; check != nil && out.body != nil { // that may have taken long
		if err := check(); err != nil {
			return nil, err
		}
	}
	return e.once(ctx, method, header, out, token)
}

// denied says what to do about a 401 or a 403.
func (e *endpoint) denied(response *http.Response, summary string) error {
	switch {
	case e.account == nil && response.StatusCode == http.StatusUnauthorized:
		return errors.New(summary + "; check the credentials in its headers, or if it uses OAuth, add `oauth: {}` beside its url")
	case e.account == nil:
		return errors.New(summary + "; check the credentials in its headers")
	case !e.atHome():
		return errors.New(summary + "; it redirects to " + e.target.Load().Host + ", which is not sent its token; use that host in its url")
	}
	challenges, _ := oauthex.ParseWWWAuthenticate(response.Header.Values("WWW-Authenticate")) // it is only for advice
	for _, challenge := range challenges {
		if challenge.Params["error"] == "insufficient_scope" {
			wanted := strings.TrimSpace("the scopes " + text.Line(challenge.Params["scope"], 200))
			return e.needsLogin(summary + "; add " + wanted + " that it wants to oauth.scopes")
		}
	}
	if response.StatusCode == http.StatusForbidden {
		return errors.New(summary + "; its token does not allow this")
	}
	return e.needsLogin(summary + "; it refused a new token too, so check its url and oauth.scopes")
}

func (e *endpoint) needsLogin(message string) error {
	if e.account.Personal() {
		return &marked{message, oauth.ErrLogin}
	}
	return errors.New(message)
}
