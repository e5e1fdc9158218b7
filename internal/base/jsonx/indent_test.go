package jsonx_test

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/base/jsonx"
)

func TestIndentMatchesTheStandardLibrary(t *testing.T) {
	for _, data := range []string{
		`1`, `"a, [b]: \" \\"`, `[]`, `{ }`, ` {"a" : [1, {}, [[]], {"b":null}], "{":"\\"}`, strings.Repeat("[", 16) + "1,2" + strings.Repeat("]", 16),
	} {
		var want bytes.Buffer
		require.NoError(t, json.Indent(&want, []byte(data), "", "  "))
		assert.Equal(t, want.String(), string(jsonx.Indent([]byte(data))))
	}
}

func TestIndentDoesNotGrowWithDepth(t *testing.T) {
	deep := strings.Repeat(`{"a":[1,`, 4990) + "2" + strings.Repeat("]}", 4990)
	indented := jsonx.Indent([]byte(deep))
	assert.Less(t, len(indented), len(deep)+1000)
	normal, err := jsonx.Normal(indented)
	require.NoError(t, err)
	assert.Equal(t, deep, string(normal))
}
