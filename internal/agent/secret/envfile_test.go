package secret

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"golang.org/x/text/encoding/unicode"

	"github.com/plait-run/plait"
)

// readEnv reads content in an environment that has USER=ada and an empty EMPTY.
func readEnv(t *testing.T, content string) (*EnvFile, error) {
	path := filepath.Join(t.TempDir(), "vars.env")
	require.NoError(t, os.WriteFile(path, []byte(content), 0o600))
	return ReadEnvFile(path, func(name string) (string, bool) {
		value, set := map[string]string{"USER": "ada", "EMPTY": ""}[name]
		return value, set
	})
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
USER=$nobody
export=é`
	want := map[string]string{"A": "plain", "B": "two words\n\"x\"", "C": `$lit\n # eral`, "D": "a#b=c", "E": "", "F": "one\ntwo", "G": `C:\new`, "export": "é"}
	utf16, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	require.NoError(t, err)
	for _, content := range []string{clean, "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n"), utf16, "# caf\xe9\n" + clean} {
		got, err := readEnv(t, content)
		require.NoError(t, err)
		assert.Equal(t, want, got.Values)
		assert.Empty(t, got.Warnings)
	}
}

func TestEnvFileReferencesAreExpandedOrNamed(t *testing.T) {
	const above = "SHOP=Corner\nRAW='${SHOP}\\n'\nUSER=overruled\n"
	const expanded, kept = "vars.env:4: a $NAME in V was expanded", "vars.env:4: V was not expanded"
	for _, c := range []struct{ written, value, warning string }{
		{`${SHOP}`, "Corner", ""},
		{`"${SHOP}\t${USER}"`, "Corner\tada", ""},
		{`"${RAW}"`, `${SHOP}\n`, ""},
		{`${NONE:-a b}${EMPTY:-c}${SHOP:-$none}`, "a bcCorner", ""},
		{`${NONE-a}${EMPTY-b}${EMPTY}`, "a", ""},
		{`${NONE:-${SHOP}}`, "Corner", ""},
		{`'${SHOP} $USER'`, "${SHOP} $USER", ""},
		{`"\${SHOP} \\${SHOP}"`, `${SHOP} \Corner`, ""},
		{`$5 or 5$`, "$5 or 5$", ""},

		{`$SHOP/bin`, "Corner/bin", expanded},
		{`"hunter22$USER"`, "hunter22ada", expanded},

		{`${LATER}`, "${LATER}", kept + ", as LATER is not set"},
		{`"${SHOP}\t${NONE}"`, "${SHOP}\t${NONE}", kept + ", as NONE is not set"},
		{`${NONE:-$hunter22}`, "${NONE:-$hunter22}", kept},
		{`pa$hunter22`, "pa$hunter22", kept},
		{`pa$$USER`, "pa$$USER", kept},
		{`$2b$10$hunter22$USER`, "$2b$10$hunter22$USER", kept},
		{`pa\$USER`, `pa\$USER`, kept},
		{`$(hunter22)`, "$(hunter22)", kept},
		{`${SHOP:?hunter22}`, "${SHOP:?hunter22}", kept},
		{`a${hunter22`, "a${hunter22", kept},
	} {
		got, err := readEnv(t, above+"V="+c.written+"\nLATER=1")
		require.NoError(t, err, c.written)
		assert.Equal(t, c.value, got.Values["V"], c.written)
		if c.warning == "" {
			assert.Empty(t, got.Warnings, c.written)
		} else if assert.Len(t, got.Warnings, 1, c.written) {
			assert.Contains(t, got.Warnings[0], c.warning)
			assert.NotContains(t, got.Warnings[0], "hunter22")
		}
	}
}

func TestReadEnvFileRefuses(t *testing.T) {
	for _, c := range []struct{ content, want string }{
		{"A='1\n2'\nhunter22\n", "vars.env:3: expected NAME=value"},
		{"\nA=\"hunter22\n", "vars.env:2: A has no closing quote"},
		{"A='x'hunter22", "vars.env:1: A has text after its closing quote"},
		{"A=1\nB=hunter22\xe9", "vars.env:2: this line is not UTF-8"},
		{"A\x00=\x001\x00", "vars.env:1: this line holds a NUL byte"},
		{"A=" + strings.Repeat("x", plait.MaxTextBytes), "over the limit of 1 MiB"},
		{"A=hunter22\n" + strings.Repeat("A=${A}${A}\n", 60), "vars.env:18: A takes the file's references past the limit of 1 MiB"},
	} {
		_, err := readEnv(t, c.content)
		require.ErrorContains(t, err, c.want)
		assert.NotContains(t, err.Error(), "hunter22")
	}
	_, err := ReadEnvFile(filepath.Join(t.TempDir(), "missing"), os.LookupEnv)
	assert.ErrorIs(t, err, os.ErrNotExist)
}
