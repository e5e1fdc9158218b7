package agentfile

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait"
)

func TestOAuthSpellings(t *testing.T) {
	for written, want := range map[string]*plait.OAuth{
		"null":             nil,
		"{}":               {},
		"{client_id: 007}": {ClientID: "007"},
		`{"clientId": "a", "redirectUri": "http://[::1]:80", "scopes": ["b", "b"]}`: {ClientID: "a", RedirectURI: "http://[::1]:80", Scopes: []string{"b"}},
	} {
		assert.Equal(t, want, agentOf(t, "mcpServers: {s: {url: 'https://h', oauth: "+written+"}}").MCPServers["s"].OAuth, written)
	}
}

func TestOAuthMistakes(t *testing.T) {
	const web = "url: 'https://h', oauth: "
	for written, want := range map[string]string{
		"command: c, oauth: {}":                                                          "goes with a url",
		web + "{}, headers: {authorization: hunter22}":                                   "both oauth and the header authorization",
		web + "{}, headers: {Host: elsewhere}":                                           "both oauth and the header Host",
		web + "true":                                                                     "oauth must be a block",
		web + "{client_id: a, client_secret: hunter22}":                                  "name that in oauth.client_secret_env",
		web + "{client_id: a, client_secret_env: '${hunter22}'}":                         "must be the name of the variable",
		web + "{client_secret_env: S}":                                                   "needs client_id",
		web + "{client_id: ''}":                                                          "is empty",
		web + "{client_id: '${UNSET}'}":                                                  "variable UNSET is not set",
		web + "{client_id: a, grant: client_credentials}":                                "needs client_id and client_secret_env",
		web + "{scopes: [read write]}":                                                   "list several as [read, write]",
		web + "{redirect_uri: 'http://example.com:80/cb'}":                               "a port of this machine",
		web + "{redirect_uri: 'http://localhost/cb'}":                                    "a port of this machine",
		web + "{client_id: a, client_secret_env: S, redirect_uri: 'http://localhost:1'}": "set grant: authorization_code",
	} {
		_, err := load(t, "mcpServers: {s: {"+written+"}}")
		message := refusal(t, err, plait.CodeAgentInvalid)
		assert.Contains(t, message, want)
		assert.NotContains(t, message, "hunter22")
	}
}
