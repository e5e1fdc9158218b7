package host_test

import (
	"encoding/json"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/model/provider"
)

func TestOnlyAModelThatNobodyNamedGivesWay(t *testing.T) {
	usual := provider.ExampleModel()
	served := provider.StandIns(usual)[1]
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		var request struct{ Model string }
		_ = json.NewDecoder(r.Body).Decode(&request)
		switch {
		case r.URL.Path == "/models":
			_, _ = io.WriteString(w, `{"data":[{"id":"`+served+`"}]}`)
		case request.Model == served && r.Header.Get("X-Token") == token:
			_, _ = io.WriteString(w, `{"choices":[{"message":{"content":"a"}}]}`)
		default:
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	wired := "providers: {openai: {base_url: '" + server.URL + "', headers: {X-Token: '${TOKEN}'}}}\n"
	p := newProject(t, trusted, map[string]string{"silent": wired, "named": wired + "model: " + usual})
	generate := func(agent string) (plait.ModelReply, error) {
		model, _, err := p.Model(p.agent(agent), usual)
		require.NoError(t, err)
		return model.Generate(t.Context(), plait.ModelRequest{Model: strings.TrimPrefix(usual, "openai/")}, func(plait.Delta) {})
	}

	reply, err := generate("silent")
	require.NoError(t, err)
	assert.Equal(t, served, reply.Model)
	_, err = generate("named")
	assert.ErrorContains(t, err, "such as "+served)
}
