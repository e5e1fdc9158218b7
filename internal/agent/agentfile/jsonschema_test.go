package agentfile

import (
	"bytes"
	"encoding/json"
	"flag"
	"os"
	"testing"

	validator "github.com/santhosh-tekuri/jsonschema/v6"
	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/base/jsonx"
)

const schemaPath = "../../../docs/agent.schema.json"

var update = flag.Bool("update", false, "rewrite "+schemaPath)

func TestPublishedSchemaIsCurrent(t *testing.T) {
	var want bytes.Buffer
	require.NoError(t, json.Indent(&want, append(jsonx.Must(fileSchema()), '\n'), "", "  "))
	if *update {
		require.NoError(t, os.WriteFile(schemaPath, want.Bytes(), 0o644))
	}
	got, err := os.ReadFile(schemaPath)
	require.NoError(t, err)
	assert.JSONEq(t, want.String(), string(got), "run: go test ./internal/agent/agentfile -update")
}

func toJSON(t *testing.T, source string) []byte {
	root, failure := readTree([]byte(source))
	require.Nil(t, failure)
	return new(reader).appendJSON(nil, root, "")
}

func TestSchemaAgreesWithLoader(t *testing.T) {
	published, err := validator.NewCompiler().Compile(schemaPath)
	require.NoError(t, err)
	validate := func(source string) error {
		value, err := jsonx.Decode(toJSON(t, source))
		require.NoError(t, err)
		return published.Validate(value)
	}
	accepted := []string{fullSource(t), string(Starter("a")), defaultAgent}
	for _, c := range spellings {
		accepted = append(accepted, c.written, c.plain)
	}
	for _, source := range accepted {
		assert.NoError(t, validate(source), source)
	}
	for source := range mistakes {
		assert.Error(t, validate(source), source)
	}
}
