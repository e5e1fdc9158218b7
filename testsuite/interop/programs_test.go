//go:build interop

package interop

import (
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"
)

// checkout is the repository's root.
func checkout(t *testing.T) string {
	t.Helper()
	root, err := filepath.Abs(filepath.Join("..", ".."))
	require.NoError(t, err)
	return root
}

// need finds a program, or fails the test.
func need(t *testing.T, name string) string {
	t.Helper()
	path, err := exec.LookPath(name)
	require.NoError(t, err, "this test needs %s on PATH", name)
	return path
}

// output runs a command that must succeed, and returns its standard output.
func output(t *testing.T, command *exec.Cmd) string {
	t.Helper()
	out, err := command.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok {
		require.NoError(t, err, "%s\n%s%s", command, out, exit.Stderr)
	}
	require.NoError(t, err, command.String())
	return string(out)
}

// in prepares a command in a directory, with the user's environment.
func in(t *testing.T, dir, name string, args ...string) *exec.Cmd {
	t.Helper()
	command := exec.CommandContext(t.Context(), need(t, name), args...)
	command.Dir = dir
	return command
}

func copyFile(t *testing.T, from, to string) {
	t.Helper()
	data, err := os.ReadFile(from)
	require.NoError(t, err)
	require.NoError(t, os.WriteFile(to, data, 0o644))
}

// npmInstall installs the named packages, or else those of package.json, in dir.
func npmInstall(t *testing.T, dir string, packages ...string) {
	t.Helper()
	args := []string{"install", "--prefix", dir, "--prefer-offline", "--ignore-scripts", "--no-audit", "--no-fund", "--no-update-notifier"}
	output(t, in(t, dir, "npm", append(args, packages...)...))
}

// pythonPath is the Python that has testdata/python/requirements.txt, which FastMCP's own command marks.
func pythonPath(t *testing.T) string {
	return filepath.Join(filepath.Dir(need(t, "fastmcp")), "python")
}
