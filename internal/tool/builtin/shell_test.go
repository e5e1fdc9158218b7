package builtin

import (
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

// TestMain lets the test binary stand in for the programs that shell runs.
func TestMain(m *testing.M) {
	if len(os.Args) < 3 || os.Args[1] != "act" {
		os.Exit(m.Run())
	}
	switch os.Args[2] {
	case "echo":
		stdin, _ := io.ReadAll(os.Stdin)
		file, _ := os.ReadFile("f")
		fmt.Printf("%s|%s|%s|%s", os.Args[3], stdin, file, os.Getenv("GIVEN")+os.Getenv("WITHHELD"))
	case "warn":
		fmt.Print("out")
		fmt.Fprint(os.Stderr, "careful")
	case "fail":
		fmt.Print("first", strings.Repeat("é", 50_000), "last")
		fmt.Fprint(os.Stderr, "broken")
		os.Exit(3)
	case "flood":
		fmt.Print(strings.Repeat("x", plait.MaxResultBytes+1))
	case "hang":
		time.Sleep(time.Hour)
	}
}

func acting(t *testing.T, stdin string, arguments ...string) string {
	self, err := os.Executable()
	require.NoError(t, err)
	return fmt.Sprintf(`{"argv":%s,"stdin":%q}`, jsonx.Must(append([]string{self, "act"}, arguments...)), stdin)
}

func TestShell(t *testing.T) {
	t.Setenv("WITHHELD", "secret")
	env := newEnv(t, map[string]string{"f": "file"})
	// A binary built for coverage warns on stderr, hence the cut.
	stdout, _, _ := strings.Cut(call(t, env, "shell", acting(t, "in", "echo", "$GIVEN *")), "\n")
	assert.Equal(t, "$GIVEN *|in|file|", stdout)

	env.Environ = []string{"GIVEN=yes", "GOCOVERDIR=" + t.TempDir()}
	assert.Equal(t, "||file|yes", call(t, env, "shell", acting(t, "", "echo", "")))
	assert.Equal(t, "out\n[stderr]\ncareful", call(t, env, "shell", acting(t, "", "warn")))
}

func TestShellFailures(t *testing.T) {
	env := newEnv(t, nil)
	_, err := Call(t.Context(), env, "shell", []byte(acting(t, "", "fail")))
	require.Error(t, err)
	assert.Regexp(t, `exit code 3:\nfirsté+\n… \d+ bytes are not shown …\né+last\n\[stderr\]\nbroken`, err.Error())
	assert.Less(t, len(err.Error()), 2*maxShownBytes)

	_, err = Call(t.Context(), env, "shell", []byte(acting(t, "", "flood")))
	assert.ErrorIs(t, err, ErrTooLarge)

	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	_, err = Call(ctx, env, "shell", []byte(acting(t, "", "hang")))
	assert.ErrorIs(t, err, context.DeadlineExceeded)
}
