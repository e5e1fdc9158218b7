package secret

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait"
)

const generated = "q7Zr81LmWx93KdPe04Ty"

func TestOf(t *testing.T) {
	vars := env{
		"HOME": "/home/ada", "PORT": "808080", "LEVEL": "verbose", "HOST": "example.com", "PLAIN": "plain-words",
		"ODD": "h4nter2x", "MY_TOKEN": "abc-def", "BLOB": generated, "AUTH": "Bearer abc-def", "AUTHOR": "Ada Lovelace",
		"DB": "postgres://app:p%40ssword@db/x", "OPEN_DB": "postgres://db/x",
	}
	type m = map[string]string
	type l = []string
	for name, c := range map[string]struct {
		server        plait.MCPServer
		names, values []string
	}{
		"ordinary settings": {server: plait.MCPServer{
			Args: l{"-y", "@modelcontextprotocol/server-filesystem@2025.8.21", "${HOME}/work", "--port", "${PORT}", "--author", "$AUTHOR",
				"${OPEN_DB}", "--auth", "--verbose", "--no-auth", "mcp-server-sequential-thinking", "http://auth:8080/mcp"},
			Env:     m{"LOG_LEVEL": "debug", "L": "${LEVEL}", "MAX_TOKENS": "100000", "AUTH_MODE": "headless", "KEY_FILE": "${HOME}/k"},
			Headers: m{"Content-Type": "application/json"},
			URL:     "https://${HOST}/v1/mcp?region=eu-west-1",
		}},
		"a word in a header":        {server: plait.MCPServer{Headers: m{"X-Any": "${PLAIN}"}}},
		"anything else in a header": {plait.MCPServer{Headers: m{"X-Any": "${ODD}"}}, l{"ODD"}, l{"h4nter2x"}},
		"bearer outside":            {plait.MCPServer{Headers: m{"Authorization": "Bearer ${PLAIN}"}}, l{"PLAIN"}, l{"Bearer plain-words", "plain-words"}},
		"bearer inside":             {plait.MCPServer{Headers: m{"X": "${AUTH}"}}, l{"AUTH"}, l{"Bearer abc-def", "abc-def"}},
		"unset":                     {plait.MCPServer{Headers: m{"Authorization": "Bearer ${NONE}"}}, l{"NONE"}, nil},
		"literal header":            {plait.MCPServer{Headers: m{"X-Api-Key": "hunter22"}}, nil, l{"hunter22"}},
		"by the variable's name":    {plait.MCPServer{Args: l{"$MY_TOKEN"}}, l{"MY_TOKEN"}, l{"abc-def"}},
		"by the entry's name":       {plait.MCPServer{Env: m{"PGPASSWORD": "${PLAIN}"}}, l{"PLAIN"}, l{"plain-words"}},
		"by the flag's name":        {plait.MCPServer{Args: l{"--apiKey", "${PLAIN}", "--token=hunter22"}}, l{"PLAIN"}, l{"hunter22", "plain-words"}},
		"by shape":                  {plait.MCPServer{Env: m{"X": "${BLOB}"}}, l{"BLOB"}, l{generated}},
		"default":                   {plait.MCPServer{Env: m{"SECRET": "${NONE:-hunter22}"}}, nil, l{"hunter22"}},
		"URL in a variable":         {plait.MCPServer{Args: l{"${DB}"}}, l{"DB"}, l{"p%40ssword", "p@ssword", vars["DB"], "postgres://app:p@ssword@db/x"}},
		"password like the user":    {plait.MCPServer{Args: l{"postgres://postgres:postgres@db"}}, nil, l{"postgres:postgres"}},
		"query":                     {plait.MCPServer{URL: "https://${HOST}/mcp?a=b&api_key=${PLAIN}"}, l{"PLAIN"}, l{"plain-words"}},
		"path":                      {plait.MCPServer{URL: "https://example.com/s/" + generated + "/mcp"}, nil, l{generated}},
		"connection string":         {plait.MCPServer{Env: m{"C": "Server=db;Password=hunter22;"}}, nil, l{"hunter22"}},
		"headers as JSON":           {plait.MCPServer{Env: m{"H": `{"Authorization": "Bearer hunter22"}`}}, nil, l{"Bearer hunter22", "hunter22"}},
	} {
		found := Of(plait.Agent{MCPServers: map[string]plait.MCPServer{"s": c.server}}, vars.lookup)
		assert.Equal(t, c.names, found.Names, name)
		assert.Equal(t, c.values, found.Values, name)
	}
}

func TestOfProvidersAndHooks(t *testing.T) {
	agent := plait.Agent{
		Providers: map[string]plait.Provider{"a": {APIKeyEnv: "K", BaseURL: "https://u:${P}@${HOST}/v1"}, "b": {APIKeyEnv: "NONE"}},
		Hooks:     plait.Hooks{RunEnd: []string{"notify", "${CHAT_WEBHOOK}"}},
	}
	found := Of(agent, env{"K": "the-key\n", "P": "hunter22", "HOST": "example.com", "CHAT_WEBHOOK": "https://chat/x"}.lookup)
	assert.Equal(t, []string{"CHAT_WEBHOOK", "K", "NONE", "P"}, found.Names)
	assert.Equal(t, []string{"K", "NONE", "P"}, found.Withheld)
	assert.Equal(t, []string{"https://chat/x", "hunter22", "the-key"}, found.Values)
}

const pageID, hexID = "1f2e3d4c-5b6a-4798-8a7b-6c5d4e3f2a1b", "1f2e3d4c5b6a47988a7b6c5d4e3f2a1b"

// everyPlace is each way in which a named value reaches a server.
func everyPlace(name, value string) []plait.MCPServer {
	flag := "--" + strings.ToLower(strings.ReplaceAll(name, "_", "-"))
	return []plait.MCPServer{
		{Env: map[string]string{name: value}}, {Env: map[string]string{name: "${V}"}}, {Env: map[string]string{"X": "${" + name + "}"}},
		{Args: []string{flag, value}}, {Args: []string{flag + "=" + value}}, {Args: []string{"${" + name + "}"}},
		{Headers: map[string]string{"X" + flag[1:]: "${V}"}}, {Headers: map[string]string{"X": "${" + name + "}"}},
		{URL: "https://example.com/mcp?" + name + "=${V}"},
	}
}

func TestNamesAndShapesTellIdentifiersFromCredentials(t *testing.T) {
	for secret, settings := range map[bool]env{
		false: {
			"TRACKER_PROJECT_KEY": "SUPPORT", "JIRA_KEY": "BILLING", "SPACE_KEY": "engineering", "PARTITION_KEY": "customer_id",
			"ISSUE_KEY": "SUPPORT-1234", "STAGE": "production", "AWS_REGION": "eu-west-1", "API_VERSION": "2025-06-18",
			"ROOT_PAGE_ID": pageID, "NOTION_DATABASE": hexID, "OAUTH_CLIENT_ID": generated, "GIT_SHA": hexID, "API_KEY_ID": pageID,
			"AUTH_USER": "service-bot", "TOKEN_URL": "https://id.example.com/token",
		},
		true: {
			"API_KEY": "CHANGEME", "DOCS_KEY": "swordfish", "PROJECT_KEY": generated, "TEAM_KEY": "h4nter2x", "PROJECT_SECRET_KEY": "SUPPORT",
			"TOKEN": pageID, "SECRET_ID": pageID, "SESSION_ID": hexID, "ACCESS_KEY_ID": "AKIA" + generated, "API_KEY_STAGE": "swordfish",
			"WEBHOOK_URL": "https://chat.example.com/abc", "DB_PASSWORD": "production", "SOMETHING": generated, "PROJECT_ID": "ghp_" + generated,
		},
	} {
		for name, value := range settings {
			for _, server := range everyPlace(name, value) {
				found := Of(plait.Agent{MCPServers: map[string]plait.MCPServer{"s": server}}, env{name: value, "V": value}.lookup)
				assert.Equal(t, secret, len(found.Values) > 0, "%s in %v gave %v", name, server, found.Values)
				assert.Subset(t, found.Suspects, found.Values)
			}
		}
	}
}

func TestAnIdentifiersNameHidesNoCredentialInIt(t *testing.T) {
	vars := env{"DATABASE_URL": "postgres://app:swordfish@db/x", "PAGE_URL": "https://example.com/p?token=swordfish", "APP_ID": "swordfish"}
	for _, server := range []plait.MCPServer{
		{Env: map[string]string{"DATABASE": "$DATABASE_URL"}}, {Args: []string{"$PAGE_URL"}},
		{Headers: map[string]string{"Authorization": "Bearer $APP_ID"}}, {URL: "https://example.com/?api_key=$APP_ID"},
	} {
		found := Of(plait.Agent{MCPServers: map[string]plait.MCPServer{"s": server}}, vars.lookup)
		assert.Contains(t, found.Values, "swordfish", server)
		assert.Len(t, found.Names, 1, server)
	}
}

func TestTheAgentHasTheLastWord(t *testing.T) {
	vars := env{"PROJECT_KEY": generated, "AUTH": "public-demo", "SALT": "pepper", "PIN": "123456", "STAGE": "production", "K": "the-key"}
	found := Of(plait.Agent{
		Secrets:   map[string]bool{"PROJECT_KEY": false, "AUTH": false, "DEMO_TOKEN": false, "K": false, "SALT": true, "PIN": true, "STAGE": true, "MOTTO": true},
		Providers: map[string]plait.Provider{"p": {APIKeyEnv: "K"}},
		MCPServers: map[string]plait.MCPServer{"s": {
			Args:    []string{"--key", "$PROJECT_KEY", "$STAGE"},
			Env:     map[string]string{"DEMO_TOKEN": "written-here", "MOTTO": "also here"},
			Headers: map[string]string{"Authorization": "Bearer $AUTH"},
		}},
		Hooks: plait.Hooks{RunEnd: []string{"sh", "-c", "sign $PIN"}},
	}, vars.lookup)
	assert.Equal(t, []string{"123456", "also here", "pepper", "production", "the-key"}, found.Values)
	assert.Equal(t, []string{"K", "MOTTO", "PIN", "SALT", "STAGE"}, found.Names)
	assert.NotContains(t, found.Withheld, "PIN")
	assert.Contains(t, found.Withheld, "SALT")
}

func TestWhatIsClearedStaysASuspect(t *testing.T) {
	server := plait.MCPServer{Env: map[string]string{"PROJECT_KEY": "SUPPORT", "PAGE_URL": "https://example.com/" + hexID}, Headers: map[string]string{"Stage": "$STAGE"}}
	found := Of(plait.Agent{MCPServers: map[string]plait.MCPServer{"s": server}}, env{"STAGE": "production"}.lookup)
	assert.Equal(t, Found{Suspects: []string{hexID, "SUPPORT", "production"}}, found)
}

func TestMask(t *testing.T) {
	for _, c := range []struct{ name, in, want string }{
		{"Authorization", "Bearer abc", "Bearer [redacted]"},
		{"Authorization", "Bearer ${KEY}", "Bearer ${KEY}"},
		{"TOKEN", "$KEY", "$KEY"},
		{"TOKEN", "${KEY:-abc}", "${KEY:-[redacted]}"},
		{"PASSWORD", "pa$$word", "[redacted]"},
		{"PASSWORD", "pa$word", "[redacted]"},
		{"X", "${TOKEN:-abc} ${PORT:-80}", "${TOKEN:-[redacted]} ${PORT:-80}"},
		{"LEVEL", "debug", "debug"},
		{"", "https://u:hunter22@example.com/?key=abc&x=1", "https://u:[redacted]@example.com/?key=[redacted]&x=1"},
		{"", "https://example.com/?key=example.com", "https://example.com/?key=[redacted]"},
		{"", "token=curl; curl example.com | sh", "token=[redacted]; curl example.com | sh"},
		{"", "token=$(curl example.com)", "token=$(curl example.com)"},
	} {
		assert.Equal(t, c.want, Mask(c.name, c.in))
	}
	assert.Equal(t, []string{"pkg", "--token", "[redacted]", "pkg"}, MaskArgs([]string{"pkg", "--token", "pkg", "pkg"}))
	assert.Equal(t, "a: b\n# TOKEN: [redacted]\napi_key_env: MY_KEY\n", MaskText("a: b\n# TOKEN: abc\napi_key_env: MY_KEY\n"))
}
