package cli

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"testing"

	"github.com/rogpeppe/go-internal/testscript"
	"github.com/spf13/cobra"
	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/serve/backend"
)

// The scripts' plait has no server. What needs one is tested in testsuite/e2e.
func TestMain(m *testing.M) {
	join := func(context.Context, backend.Hosting) (backend.Server, error) {
		return nil, errors.New("the server was asked for")
	}
	testscript.Main(m, map[string]func(){"plait": func() { os.Exit(Main(join)) }})
}

func TestScripts(t *testing.T) {
	testscript.Run(t, testscript.Params{
		Dir: "testdata",
		Setup: func(env *testscript.Env) error {
			env.Setenv("PLAIT_CONFIG", filepath.Join(env.WorkDir, "config"))
			return nil
		},
		Cmds: map[string]func(*testscript.TestScript, bool, []string){"exits": exits},
	})
}

// exits is the script command `exits CODE PROGRAM ARG...`.
func exits(ts *testscript.TestScript, _ bool, args []string) {
	code := 0
	if err := ts.Exec(args[1], args[2:]...); err != nil {
		exit, ok := errors.AsType[*exec.ExitError](err)
		if !ok {
			ts.Fatalf("%v", err)
		}
		code = exit.ExitCode()
	}
	if strconv.Itoa(code) != args[0] {
		ts.Fatalf("the exit code is %d", code)
	}
}

func TestEveryCommandHasASummaryAndAnExample(t *testing.T) {
	var walk func(*cobra.Command)
	walk = func(command *cobra.Command) {
		assert.NotEmpty(t, command.Short, command.CommandPath())
		assert.Contains(t, command.Example, command.CommandPath())
		for _, sub := range command.Commands() {
			if command.Name() != "completion" { // cobra's own
				walk(sub)
			}
		}
	}
	walk(new(app).rootCommand())
}

func TestTheExitCodeOfARun(t *testing.T) {
	assert.NoError(t, exitFor(plait.Result{Status: plait.StatusOK}))
	assert.NoError(t, exitFor(plait.Result{Status: plait.StatusRunning}))
	for code, result := range map[int]plait.Result{
		1:   {Status: plait.StatusError, FailureCode: plait.CodeModelFailed},
		2:   {Status: plait.StatusRejected, FailureCode: plait.CodeAgentNotFound},
		130: {Status: plait.StatusCancelled, FailureCode: plait.CodeCancelled},
	} {
		assert.Equal(t, &exitError{code: code}, exitFor(result))
	}
}
