package agentfile

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

func TestAFileThatDefinesToolsIsReadOnlyAsItWasDigested(t *testing.T) {
	f := newFinder(t)
	write(t, f.Dir, "agents/a.yaml", "openapi: {shop: {spec: ./api/shop.yaml}}")
	write(t, f.Dir, "api/shop.yaml", "first")
	file, err := f.Load("a", "")
	require.NoError(t, err)
	data, _, err := f.Read(file, "./api/shop.yaml")
	require.NoError(t, err)
	assert.Equal(t, "first", string(data))

	write(t, f.Dir, "api/shop.yaml", "second")
	_, _, err = f.Read(file, "./api/shop.yaml")
	refusal(t, err, plait.CodeNotConfirmed)

	write(t, f.Dir, "agents/a.yaml", "openapi: {shop: {spec: api}}")
	_, err = f.Load("a", "")
	assert.Contains(t, refusal(t, err, plait.CodeAgentInvalid), "API shop: api must be a file")
}
