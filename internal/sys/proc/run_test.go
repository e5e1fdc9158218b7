package proc

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

const roleVariable = "PROC_TEST_ROLE"

// roles are the programs that the test binary can be run as.
var roles = map[string]func(){
	"cat":   func() { _, _ = io.Copy(os.Stdout, os.Stdin) },
	"sleep": func() { time.Sleep(time.Minute) },
	"quit":  func() {},
	"fail": func() {
		fmt.Print("out")
		fmt.Fprint(os.Stderr, "err")
		os.Exit(3)
	},
	"describe": func() {
		dir, _ := os.Getwd()
		fmt.Printf("%s|%s|%q", filepath.Base(dir), os.Getenv("PROC_TEST_KEY"), os.Args[1:])
	},
}

func TestMain(m *testing.M) {
	if role := roles[os.Getenv(roleVariable)]; role != nil {
		role()
		os.Exit(0)
	}
	m.Run()
}

func self(role string) Command {
	path, err := os.Executable()
	if err != nil {
		panic(err)
	}
	// Without the last two, an instrumented binary lingers and warns as it exits.
	env := []string{roleVariable + "=" + role, "GORACE=atexit_sleep_ms=0", "GOCOVERDIR=" + os.Getenv("GOCOVERDIR")}
	return Command{Argv: []string{path}, Env: env}
}

func TestRun(t *testing.T) {
	large := bytes.Repeat([]byte("0123456789"), 50_000)
	for name, test := range map[string]struct {
		role  string
		stdin []byte
		limit int
		want  Output
	}{
		"a failure is not an error": {role: "fail", want: Output{Stdout: []byte("out"), Stderr: []byte("err"), ExitCode: 3}},
		"each stream has the limit": {role: "fail", limit: 2, want: Output{Stdout: []byte("ou"), Stderr: []byte("er"), ExitCode: 3, Truncated: true}},
		"no input":                  {role: "cat"},
		"more than a pipe holds":    {role: "cat", stdin: large, want: Output{Stdout: large}},
		"exactly the limit":         {role: "cat", stdin: large, limit: len(large), want: Output{Stdout: large}},
		"far past the limit":        {role: "cat", stdin: large, limit: 5, want: Output{Stdout: large[:5], Truncated: true}},
		"input that nobody reads":   {role: "quit", stdin: large},
	} {
		t.Run(name, func(t *testing.T) {
			c := self(test.role)
			c.Stdin, c.MaxOutput = test.stdin, test.limit
			got, err := Run(t.Context(), c)
			require.NoError(t, err)
			assert.Equal(t, string(test.want.Stdout), string(got.Stdout))
			assert.Equal(t, string(test.want.Stderr), string(got.Stderr))
			assert.Equal(t, test.want.ExitCode, got.ExitCode)
			assert.Equal(t, test.want.Truncated, got.Truncated)
		})
	}
}

func TestRunPassesOnlyWhatItIsGiven(t *testing.T) {
	t.Setenv("PROC_TEST_KEY", "secret")
	c := self("describe")
	c.Dir = t.TempDir()
	c.Argv = append(c.Argv, "$HOME; *", "")
	got, err := Run(t.Context(), c)
	require.NoError(t, err)
	assert.Equal(t, filepath.Base(c.Dir)+`||["$HOME; *" ""]`, string(got.Stdout))
}

func TestRunSaysWhyItCannotStart(t *testing.T) {
	dir := t.TempDir()
	for _, test := range []struct {
		command Command
		want    string
	}{
		{Command{}, "the command is empty"},
		{Command{Argv: []string{"plait-no-such-program"}}, `"plait-no-such-program": command not found`},
		{Command{Argv: []string{"./missing.sh"}, Dir: dir}, `"./missing.sh": command not found`},
		{Command{Argv: self("").Argv, Dir: filepath.Join(dir, "gone")}, "working directory"},
	} {
		_, err := Run(t.Context(), test.command)
		require.ErrorContains(t, err, test.want)
		if strings.Contains(test.want, "not found") {
			assert.ErrorIs(t, err, exec.ErrNotFound)
		}
	}
}

func TestRunEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithTimeout(t.Context(), 50*time.Millisecond)
	defer cancel()
	for range 2 { // The second time, ctx has ended already.
		_, err := Run(ctx, self("sleep"))
		assert.ErrorIs(t, err, context.DeadlineExceeded)
	}
}

func TestStopClosesInputFirst(t *testing.T) {
	child, err := Start(self("cat"))
	require.NoError(t, err)
	defer child.Stdout.Close()
	defer child.Stderr.Close()
	_, err = io.WriteString(child.Stdin, "last words")
	require.NoError(t, err)

	child.Stop(time.Minute)

	assert.Zero(t, child.ExitCode())
	said, err := io.ReadAll(child.Stdout)
	require.NoError(t, err)
	assert.Equal(t, "last words", string(said), "output can be read after the exit")
}
