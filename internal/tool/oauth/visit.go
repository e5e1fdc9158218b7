package oauth

import (
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/oauthex"
	"golang.org/x/oauth2"

	"github.com/plait-run/plait/internal/base/text"
)

// transport has a dialer of its own, which tells the SDK that a name may lead to
// a private address, as that of a company's authorization server does.
var transport = &http.Transport{Proxy: http.ProxyFromEnvironment, DialContext: new(net.Dialer).DialContext, DisableKeepAlives: true}

// visit is the HTTP client of one try at a token. It notes an outage, which the
// SDK would take for a server that has no metadata.
type visit struct {
	*Account
	client *http.Client
	outage error
}

func (a *Account) visit() *visit {
	v := &visit{Account: a}
	v.client = &http.Client{Transport: v, Timeout: 15 * time.Second}
	return v
}

func (v *visit) RoundTrip(request *http.Request) (*http.Response, error) {
	if v.outage != nil && request.Method == http.MethodPost { // its address is the SDK's guess
		_ = request.Body.Close()
		return nil, v.outage
	}
	if home, err := url.Parse(v.URL); err == nil && home.Scheme == request.URL.Scheme && home.Host == request.URL.Host {
		request = request.Clone(request.Context())
		for name, value := range v.Headers {
			if request.Header.Get(name) == "" {
				request.Header.Set(name, strings.TrimSpace(value))
			}
		}
	}
	response, err := transport.RoundTrip(request)
	switch {
	case err != nil:
		v.outage = fmt.Errorf("%w: cannot reach %s: %w", ErrDown, request.URL.Host, err)
	case response.StatusCode >= 500, response.StatusCode == http.StatusTooManyRequests, response.StatusCode == http.StatusRequestTimeout:
		v.outage = fmt.Errorf("%w: %s%s answered HTTP %d", ErrDown, request.URL.Host, request.URL.Path, response.StatusCode)
	case response.StatusCode == http.StatusOK:
		v.outage = nil
	}
	return response, err
}

// direct is the client for a request that must not go anywhere else.
func (v *visit) direct() *http.Client {
	client := *v.client
	client.CheckRedirect = func(next *http.Request, via []*http.Request) error {
		if first := via[0]; len(via) > 3 || next.URL.Scheme != first.URL.Scheme || next.URL.Host != first.URL.Host || next.Method != first.Method {
			return http.ErrUseLastResponse
		}
		return nil
	}
	return &client
}

// challenge pings the server with no token, to be told where tokens come from.
// It returns what the SDK's handlers take, with the account's scopes before the server's.
func (v *visit) challenge(ctx context.Context) (*http.Request, *http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, v.URL, strings.NewReader(`{"jsonrpc":"2.0","id":1,"method":"ping"}`))
	if err != nil {
		return nil, nil, errors.New("its url is not valid; write it as https://host/path")
	}
	request.URL.User = nil
	request.Header = http.Header{"Content-Type": {"application/json"}, "Accept": {"application/json, text/event-stream"}}
	response, err := v.direct().Do(request)
	if err != nil {
		return nil, nil, v.explain(err)
	}
	_ = response.Body.Close()
	const header = "Www-Authenticate"
	challenges := response.Header[header]
	if len(v.Scopes) > 0 {
		challenges = append([]string{fmt.Sprintf("Bearer scope=%q", v.scope())}, challenges...)
	}
	return request, &http.Response{StatusCode: http.StatusUnauthorized, Header: http.Header{header: challenges}, Body: http.NoBody}, v.outage
}

// credentials are those of a client that was registered beforehand.
func (a *Account) credentials() *oauthex.ClientCredentials {
	client := &oauthex.ClientCredentials{ClientID: a.ClientID, Issuer: a.Issuer}
	if a.ClientSecret != "" {
		client.ClientSecretAuth = &oauthex.ClientSecretAuth{ClientSecret: a.ClientSecret}
	}
	return client
}

// explain words a failure. It leaves out a token endpoint's body, which may hold anything.
func (v *visit) explain(err error) error {
	refusal, refused := errors.AsType[*oauth2.RetrieveError](err)
	switch {
	case v.outage != nil:
		return v.outage
	case errors.Is(err, context.DeadlineExceeded):
		return fmt.Errorf("%w: the authorization server is too slow", ErrDown)
	case !refused:
		return err
	case refusal.ErrorCode == "temporarily_unavailable", refusal.ErrorCode == "server_error":
		return fmt.Errorf("%w: the token endpoint said %s", ErrDown, refusal.ErrorCode)
	case refusal.ErrorCode == "":
		return fmt.Errorf("the token endpoint answered HTTP %d", refusal.Response.StatusCode)
	}
	said := strings.TrimSuffix(refusal.ErrorCode+": "+refusal.ErrorDescription, ": ")
	for _, secret := range append([]string{v.ClientSecret}, v.Secrets()...) { // before one can be cut in two
		if secret != "" {
			said = strings.ReplaceAll(said, secret, "[redacted]")
		}
	}
	return fmt.Errorf("the token endpoint said %s", text.Line(said, 160))
}
