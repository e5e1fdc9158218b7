//go:build realmodel

package realmodel

import (
	"encoding/json"
	"net/http"
	"os"
	"testing"

	"github.com/stretchr/testify/require"
)

func serverURL(t *testing.T) string {
	url := os.Getenv("LLAMACPP_BASE_URL")
	require.NotEmpty(t, url, "run .ci/real-model, or set LLAMACPP_BASE_URL to a server's address, ending in /v1")
	return url
}

// modelName is that of the first model that the server lists.
func modelName(t *testing.T) string {
	response, err := http.Get(serverURL(t) + "/models")
	require.NoError(t, err)
	defer response.Body.Close()
	var listed struct{ Data []struct{ ID string } }
	require.NoError(t, json.NewDecoder(response.Body).Decode(&listed))
	require.NotEmpty(t, listed.Data)
	return listed.Data[0].ID
}
