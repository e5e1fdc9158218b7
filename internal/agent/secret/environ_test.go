package secret

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"
)

func TestWithout(t *testing.T) {
	assert.Equal(t, []string{"KEY2=b", "X=KEY"}, Without([]string{"KEY=a=b", "KEY2=b", "X=KEY"}, []string{"KEY"}))
	assert.NotNil(t, Without([]string{"KEY=a"}, []string{"KEY"}))
}

func envFile(t *testing.T, content string) string {
	path := filepath.Join(t.TempDir(), "vars.env")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return path
}

func TestReadEnvFile(t *testing.T) {
	const clean = `# comment

A=plain # comment
export B = "two words\n\"x\"" # comment
  C='$lit\n # eral'
D=a#b=c
E= # nothing
F="one
two"
G=C:\new
export=é`
	want := map[string]string{"A": "plain", "B": "two words\n\"x\"", "C": `$lit\n # eral`, "D": "a#b=c", "E": "", "F": "one\ntwo", "G": `C:\new`, "export": "é"}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, content := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), utf16} {
		got, err := ReadEnvFile(envFile(t, content))
		require.NoError(t, err)
		assert.Equal(t, want, got)
	}
}

func TestReadEnvFileRefuses(t *testing.T) {
	for content, want := range map[string]string{
		"A='1\n2'\nhunter22\n": "vars.env:3: expected NAME=value",
		"\nA=\"hunter22\n":     "vars.env:2: A has no closing quote",
		"A='x'hunter22":        "vars.env:1: A has text after its closing quote",
	} {
		_, err := ReadEnvFile(envFile(t, content))
		require.ErrorContains(t, err, want)
		assert.NotContains(t, err.Error(), "hunter22")
	}
	_, err := ReadEnvFile(filepath.Join(t.TempDir(), "missing"))
	assert.ErrorIs(t, err, os.ErrNotExist)
}
