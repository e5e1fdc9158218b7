package agentfile

import (
	"strings"

	"github.com/plait-run/plait"
)

var (
	clientID = expandable(word, func(expanded string) string {
		if expanded == "" {
			return "is empty; remove it to have Plait register itself"
		}
		return ""
	})
	scopes      = set(matching(`^[!#-\[\]-~]+$`, "must be one scope, with no space or quote, not %s; list several as [read, write]"))
	grant       = enum(plait.GrantAuthorizationCode, plait.GrantClientCredentials)
	redirectURI = matching(`^http://(localhost|127\.0\.0\.1|\[::1\]):[1-9][0-9]{0,4}(/[^\s#?]*)?$`,
		"must be a port of this machine, such as http://127.0.0.1:8976/callback, not %s")
	issuer = matching(`^https?://\S+$`, "must be a URL, such as https://login.example.com, not %s")
)

func oauthKeys(o *plait.OAuth) []key {
	return []key{
		field("client_id", &o.ClientID, clientID, "A client that was registered beforehand. Default: plait login registers one."),
		field("client_secret_env", &o.ClientSecretEnv, keyVariable, "The variable that holds that client's secret."),
		field("scopes", &o.Scopes, scopes, "The scopes to ask for. Default: those that the server names."),
		field("grant", &o.Grant, grant, "Default client_credentials with a secret, and else authorization_code, which is plait login."),
		field("redirect_uri", &o.RedirectURI, redirectURI, "Where plait login waits for the browser. Default: a free port."),
		field("issuer", &o.Issuer, issuer, "The only authorization server that may be used."),

		foreign(field("clientId", &o.ClientID, clientID, "The same as client_id.")),
		foreign(field("redirectUri", &o.RedirectURI, redirectURI, "The same as redirect_uri.")),
	}
}

var oauthShape = optional(refined(block(oauthKeys), func(o plait.OAuth) string {
	switch {
	case o.ClientSecretEnv != "" && o.ClientID == "":
		return "has client_secret_env, so it needs client_id"
	case o.Grant == plait.GrantClientCredentials && o.ClientSecretEnv == "":
		return "needs client_id and client_secret_env for client_credentials"
	case o.RedirectURI != "" && o.ClientSecretEnv != "" && o.Grant != plait.GrantAuthorizationCode:
		return "has redirect_uri, which is for a login; set grant: authorization_code, or remove it"
	}
	return ""
}, nil))

// oauthConflict finds a server's keys that cannot go with oauth.
func oauthConflict(s server) string {
	if s.Command != "" {
		return "has oauth, which goes with a url; pass a command its credentials in env"
	}
	for name := range s.Headers {
		// A gateway would pass a token on to whichever host that header names.
		if strings.EqualFold(name, "Authorization") || strings.EqualFold(name, "Host") {
			return "has both oauth and the header " + name + "; keep one"
		}
	}
	return ""
}
