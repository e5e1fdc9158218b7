package provider

import (
	"os"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.yaml.in/yaml/v3"
)

func TestTheComposeFilePassesOnEveryProviderVariable(t *testing.T) {
	data, err := os.ReadFile("../../../docker-compose.yml")
	require.NoError(t, err)
	var file struct {
		Services map[string]struct{ Environment map[string]*string }
	}
	require.NoError(t, yaml.Unmarshal(data, &file))
	names := append(KeyVariables(), "PLAIT_MODEL")
	for _, b := range builtins {
		names = append(names, b.urlVariable)
	}
	for _, name := range names {
		value, listed := file.Services["worker"].Environment[name]
		assert.True(t, listed && value == nil, name)
	}
}
