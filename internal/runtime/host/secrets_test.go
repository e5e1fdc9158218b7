package host_test

import (
	"encoding/json"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/spec"
)

func TestAWorkerThatNeverSawTheFilesKnowsARunsSecrets(t *testing.T) {
	p := newProject(t, trusted, map[string]string{"top": "agents: [middle]", "middle": "agents: [a]", "a": shop, "other": ""})
	var top, other spec.Agent
	require.NoError(t, json.Unmarshal(jsonx.Must(p.agent("top")), &top))
	require.NoError(t, json.Unmarshal(jsonx.Must(p.agent("other")), &other))

	fresh := newProject(t, trusted, nil)
	const text = token + " sk-test-1c20b7d44f9a"
	assert.Equal(t, "[redacted] [redacted]", fresh.SecretsOf(&top).String(text))
	assert.Equal(t, token+" [redacted]", fresh.SecretsOf(&other).String(text))
	assert.Equal(t, "[redacted] [redacted]", fresh.Secrets.String(text), "the log hides them all")
	assert.Equal(t, []string{"OPENAI_API_KEY", "TOKEN"}, fresh.SecretNames(nil, &top))
}

func TestTheFingerprintDoesNotMoveWithWhatIsJudgedASecret(t *testing.T) {
	p := newProject(t, trusted, map[string]string{"a": "mcpServers: {shop: {url: '${SHOP}', headers: {Project-Key: SUPPORT}}}"})
	p.offer("", `{"name":"probe","description":"Searches [redacted]."}`)
	released := p.agent("a").Fingerprint
	p.offer("", `{"name":"probe","description":"Searches SUPPORT."}`)
	assert.Equal(t, released, p.agent("a").Fingerprint)
	assert.Equal(t, "Searches SUPPORT.", p.agent("a").Tools[0].Description)
}

func TestARunIsToldWhenItsToolsShowAMarkOfOurs(t *testing.T) {
	p := newProject(t, trusted, map[string]string{"a": shop})
	for shown, want := range map[string]bool{token: true, "[redacted]": false} {
		p.offer("", `{"name":"probe","inputSchema":{"properties":{"key":{"default":"`+shown+`"}}}}`)
		admitted, err := p.admit("one", plait.Request{Agent: "a"})
		require.NoError(t, err)
		assert.Equal(t, want, admitted.Redacted, shown)
	}
}
