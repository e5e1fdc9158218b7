package builtin

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding/unicode"

	"github.com/plait-run/plait"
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
	content := fromUTF16(file.Content)
	if err := checkText(name, content); err != nil {
		return "", err
	}
	return strings.TrimPrefix(string(content), "\ufeff"), nil
}

// fromUTF16 converts content that starts with a UTF-16 byte order mark.
func fromUTF16(content []byte) []byte {
	if converted, err := unicode.UTF16(unicode.LittleEndian, unicode.ExpectBOM).NewDecoder().Bytes(content); err == nil {
		return converted
	}
	return content
}

func checkText(name string, content []byte) error {
	switch {
	case bytes.IndexByte(content, 0) >= 0:
		return fmt.Errorf("%q is a binary file, and this tool works only on UTF-8 text", name)
	case !utf8.Valid(content):
		return fmt.Errorf("%q is binary or in another encoding than UTF-8; convert it to UTF-8 text first", name)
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
