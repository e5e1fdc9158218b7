package secret

import (
	"testing"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait"
)

const generated = "q7Zr81LmWx93KdPe04Ty"

func TestOf(t *testing.T) {
	vars := env{
		"HOME": "/home/ada", "PORT": "808080", "LEVEL": "verbose", "HOST": "example.com", "PLAIN": "plain-words",
		"MY_TOKEN": "abc-def", "BLOB": generated, "AUTH": "Bearer abc-def", "AUTHOR": "Ada Lovelace",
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
		"any variable in a header": {plait.MCPServer{Headers: m{"X-Org": "${PLAIN}"}}, l{"PLAIN"}, l{"plain-words"}},
		"bearer outside":           {plait.MCPServer{Headers: m{"Authorization": "Bearer ${PLAIN}"}}, l{"PLAIN"}, l{"Bearer plain-words", "plain-words"}},
		"bearer inside":            {plait.MCPServer{Headers: m{"X": "${AUTH}"}}, l{"AUTH"}, l{"Bearer abc-def", "abc-def"}},
		"unset":                    {plait.MCPServer{Headers: m{"Authorization": "Bearer ${NONE}"}}, l{"NONE"}, nil},
		"literal header":           {plait.MCPServer{Headers: m{"X-Api-Key": "hunter22"}}, nil, l{"hunter22"}},
		"by the variable's name":   {plait.MCPServer{Args: l{"$MY_TOKEN"}}, l{"MY_TOKEN"}, l{"abc-def"}},
		"by the entry's name":      {plait.MCPServer{Env: m{"PGPASSWORD": "${PLAIN}"}}, l{"PLAIN"}, l{"plain-words"}},
		"by the flag's name":       {plait.MCPServer{Args: l{"--apiKey", "${PLAIN}", "--token=hunter22"}}, l{"PLAIN"}, l{"hunter22", "plain-words"}},
		"by shape":                 {plait.MCPServer{Env: m{"X": "${BLOB}"}}, l{"BLOB"}, l{generated}},
		"default":                  {plait.MCPServer{Env: m{"SECRET": "${NONE:-hunter22}"}}, nil, l{"hunter22"}},
		"URL in a variable":        {plait.MCPServer{Args: l{"${DB}"}}, l{"DB"}, l{"p%40ssword", "p@ssword", vars["DB"], "postgres://app:p@ssword@db/x"}},
		"password like the user":   {plait.MCPServer{Args: l{"postgres://postgres:postgres@db"}}, nil, l{"postgres:postgres"}},
		"query":                    {plait.MCPServer{URL: "https://${HOST}/mcp?a=b&api_key=${PLAIN}"}, l{"PLAIN"}, l{"plain-words"}},
		"path":                     {plait.MCPServer{URL: "https://example.com/s/" + generated + "/mcp"}, nil, l{generated}},
		"connection string":        {plait.MCPServer{Env: m{"C": "Server=db;Password=hunter22;"}}, nil, l{"hunter22"}},
		"headers as JSON":          {plait.MCPServer{Env: m{"H": `{"Authorization": "Bearer hunter22"}`}}, nil, l{"Bearer hunter22", "hunter22"}},
	} {
		names, values := Of(plait.Agent{MCPServers: map[string]plait.MCPServer{"s": c.server}}, vars.lookup)
		assert.Equal(t, c.names, names, name)
		assert.Equal(t, c.values, values, name)
	}
}

func TestOfProvidersAndHooks(t *testing.T) {
	agent := plait.Agent{
		Providers: map[string]plait.Provider{"a": {APIKeyEnv: "K", BaseURL: "https://u:${P}@${HOST}/v1"}, "b": {APIKeyEnv: "NONE"}},
		Hooks:     plait.Hooks{RunEnd: []string{"notify", "${CHAT_WEBHOOK}"}},
	}
	names, values := Of(agent, env{"K": "the-key\n", "P": "hunter22", "HOST": "example.com", "CHAT_WEBHOOK": "https://chat/x"}.lookup)
	assert.Equal(t, []string{"CHAT_WEBHOOK", "K", "NONE", "P"}, names)
	assert.Equal(t, []string{"https://chat/x", "hunter22", "the-key"}, values)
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
