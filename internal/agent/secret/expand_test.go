package secret

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

type env map[string]string

func (e env) lookup(name string) (string, bool) {
	value, ok := e[name]
	return value, ok
}

func unset(string) (string, bool) { return "", false }

func TestExpand(t *testing.T) {
	vars := env{"A": "one", "EMPTY": "", "TRICKY": "${A} $$"}
	for in, want := range map[string]string{
		"${A}/$A/${env:A}":     "one/one/one",
		"$A_B $A-B":            "$A_B one-B",
		"${B:-x y} ${A:-x}":    "x y one",
		"${EMPTY:-x}|${EMPTY}": "x|",
		"${B:-}":               "",
		"${B:-${C:-$A}}":       "one",
		"${A:-${B}}":           "one",
		`${B:-{"a":1}}`:        `{"a":1}`,
		"$$A $${A} $$$A":       "$A ${A} $one",
		"$5 $(date) é$é $":     "$5 $(date) é$é $",
		"${TRICKY}":            "${A} $$",
	} {
		got, err := Expand(in, vars.lookup)
		require.NoError(t, err, in)
		assert.Equal(t, want, got, in)
	}
}

func TestExpandRefuses(t *testing.T) {
	for in, want := range map[string]string{
		"${B}":               "variable B is not set",
		"${env:B}":           "variable B is not set",
		"${C:-${B}}":         "variable B is not set",
		"${input:token}":     "${input:…} asks an editor",
		"${workspaceFolder}": "editor's variable",
		"hunter${2":          "no closing brace",
		"${hunter 2}":        "write $$",
		"${}":                "write $$",
		strings.Repeat("${B:-", 50) + strings.Repeat("}", 50): "write $$",
	} {
		_, err := Expand(in, unset)
		require.ErrorContains(t, err, want, in)
		assert.NotContains(t, err.Error(), "hunter")
	}
}

func TestVariables(t *testing.T) {
	assert.Equal(t, []string{"A", "B", "C", "D"}, Variables("${A} $B ${env:C:-${D}} $A $$E ${input:f} $1"))
	assert.Empty(t, Variables("plain"))
}

func FuzzExpand(f *testing.F) {
	f.Add("${A:-${B}} $$ $C ${")
	f.Fuzz(func(t *testing.T, s string) {
		_, _ = Expand(s, unset)
		Mask("token", s)
		got, err := Expand(strings.ReplaceAll(s, "$", "$$"), unset)
		require.NoError(t, err)
		require.Equal(t, s, got)
	})
}
