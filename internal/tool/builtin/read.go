package builtin

import (
	"context"
	"errors"
	"fmt"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/sys/workspace"
)

// maxListed is as many files as a run has tasks to read them with.
const maxListed = plait.MaxTasks

func readFile(_ context.Context, env Env, arguments struct{ Path string }) (string, error) {
	root, err := env.Workspace.Open()
	if err != nil {
		return "", err
	}
	defer root.Close()
	name, err := root.Locate(arguments.Path)
	if err != nil {
		return "", err
	}
	file, err := root.Read(name, plait.MaxResultBytes)
	switch {
	case errors.Is(err, workspace.ErrTooLarge):
		return "", fmt.Errorf("cannot read %q: %w", name, ErrTooLarge)
	case err != nil:
		return "", err
	case !file.Exists:
		return "", errMissing(name)
	}
	content := text.Decode(file.Content)
	return content, checkText(name, content)
}

func checkText(name, content string) error {
	if line, err := text.Check(content); err != nil {
		return fmt.Errorf("this tool works only on text, and %q fails at line %d: %w", name, line, err)
	}
	return nil
}

func errMissing(name string) error {
	return fmt.Errorf("%q does not exist; check the path, which is relative to the workspace", name)
}

func listFiles(ctx context.Context, env Env, arguments struct{ Pattern string }) ([]string, error) {
	root, err := env.Workspace.Open()
	if err != nil {
		return nil, err
	}
	defer root.Close()
	return root.Glob(ctx, arguments.Pattern, maxListed)
}
