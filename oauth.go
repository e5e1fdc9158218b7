package plait

// OAuth says how to get tokens for an MCP server. With no field set, a person
// runs `plait login`, which registers Plait with the server.
type OAuth struct {
	// ClientID is that of a client which was registered beforehand.
	ClientID string `json:"client_id,omitempty"`
	// ClientSecretEnv names the variable that holds that client's secret.
	ClientSecretEnv string `json:"client_secret_env,omitempty"`
	// Scopes default to those that the server asks for.
	Scopes []string `json:"scopes,omitempty"`
	// Grant defaults to client credentials if there is a secret, and else to a login.
	Grant Grant `json:"grant,omitempty"`
	// RedirectURI is the loopback address at which a login waits for the browser.
	// The default has a free port.
	RedirectURI string `json:"redirect_uri,omitempty"`
	// Issuer, if set, is the only authorization server that may be used.
	Issuer string `json:"issuer,omitempty"`
}

// Grant says whose tokens a server is sent.
type Grant string

// The grants.
const (
	GrantAuthorizationCode Grant = "authorization_code" // those of the person who ran `plait login`
	GrantClientCredentials Grant = "client_credentials" // the client's own
)
