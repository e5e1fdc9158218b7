package builtin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/sys/proc"
	"github.com/plait-run/plait/internal/sys/workspace"
)

// maxShownBytes bounds each stream in the error of a failed program.
const maxShownBytes = 4 << 10

type shellArguments struct {
	Argv  []string
	Stdin string
}

func shell(ctx context.Context, env Env, arguments shellArguments) (string, error) {
	if len(arguments.Argv) == 0 || arguments.Argv[0] == "" {
		return "", errors.New(`argv names no program; give a list such as ["git", "status"]`)
	}
	if info, err := os.Stat(env.Workspace.Dir); err != nil || !info.IsDir() {
		return "", errors.New("the workspace does not exist")
	}
	program := text.Clip(arguments.Argv[0], 200)
	output, err := proc.Run(ctx, proc.Command{
		Argv: arguments.Argv, Dir: env.Workspace.Dir, Stdin: []byte(arguments.Stdin), MaxOutput: plait.MaxResultBytes,
		Env: append([]string{}, env.Environ...), // nil would mean the worker's own
	})
	stdout, stderr := string(output.Stdout), string(output.Stderr)
	switch {
	case err != nil && ctx.Err() != nil:
		return "", fmt.Errorf("%q was stopped: %w", program, ctx.Err())
	case errors.Is(err, exec.ErrNotFound) || errors.Is(err, fs.ErrNotExist):
		return "", fmt.Errorf("there is no program %q; argv is the program's name, then each argument as an item of its own", program)
	case err != nil:
		return "", fmt.Errorf("cannot run %q: %w", program, workspace.Cause(err))
	case output.ExitCode != 0:
		return "", exitError(program, output.ExitCode, joinStreams(ends(stdout), ends(stderr)))
	case output.Truncated:
		return "", ErrTooLarge
	}
	return joinStreams(stdout, stderr), nil
}

func exitError(program string, code int, output string) error {
	if strings.TrimSpace(output) == "" {
		return fmt.Errorf("%q failed with exit code %d and no output", program, code)
	}
	return fmt.Errorf("%q failed with exit code %d:\n%s", program, code, strings.TrimRight(output, "\n"))
}

func joinStreams(stdout, stderr string) string {
	if stderr == "" {
		return stdout
	}
	if stdout != "" && !strings.HasSuffix(stdout, "\n") {
		stdout += "\n"
	}
	return stdout + "[stderr]\n" + stderr
}

// ends keeps the start and the end of long output, where programs say what failed.
func ends(s string) string {
	if len(s) > maxShownBytes {
		head, cut := text.Head(s, maxShownBytes/2), len(text.Head(s, len(s)-maxShownBytes/2))
		s = fmt.Sprintf("%s\n… %d bytes are not shown …\n%s", head, cut-len(head), s[cut:])
	}
	return strings.ToValidUTF8(s, "\ufffd")
}
