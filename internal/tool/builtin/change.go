package builtin

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/store/undo"
	"github.com/plait-run/plait/internal/sys/workspace"
)

// change is a call that changes one file. The call and its preview share it,
// so what a person approves is what happens.
type change interface {
	locate(root *workspace.Root) (name string, err error)
	apply(name string, before workspace.File) (after workspace.File, err error)
}

func parseChange[C change](arguments json.RawMessage) (change, error) { return decode[C](arguments) }

type changeResult struct {
	Path   string `json:"path"`
	Action string `json:"action"`
	Bytes  int    `json:"bytes"` // of the file afterwards
}

func (t entry) applyChange(ctx context.Context, env Env, arguments json.RawMessage) (json.RawMessage, error) {
	if env.Undo == nil {
		return nil, errors.New("files cannot be changed, because this worker has nowhere to record changes")
	}
	result := changeResult{Action: "updated"}
	err := t.withChange(env, arguments, func(c change, root *workspace.Root, name string) error {
		return env.Undo.Edit(ctx, env.Run, root, name, func(before workspace.File) (workspace.File, error) {
			after, err := c.apply(name, before)
			if len(after.Content) > undo.MaxFileBytes {
				return after, fmt.Errorf("%q would be larger than %d MiB; write several files", name, undo.MaxFileBytes>>20)
			}
			result.Path, result.Bytes = name, len(after.Content)
			if !before.Exists {
				result.Action = "created"
			} else if !after.Exists {
				result.Action = "deleted"
			}
			return after, err
		})
	})
	if err != nil {
		return nil, err
	}
	return jsonx.Marshal(result)
}

// withChange parses a call and finds its file, then runs use.
func (t entry) withChange(env Env, arguments json.RawMessage, use func(c change, root *workspace.Root, name string) error) error {
	c, err := t.change(arguments)
	if err != nil {
		return err
	}
	root, err := env.Workspace.Open()
	if err != nil {
		return err
	}
	defer root.Close()
	name, err := c.locate(root)
	if err != nil {
		return err
	}
	return use(c, root, name)
}

type target struct{ Path string }

func (t target) locate(root *workspace.Root) (string, error) {
	name, err := root.Locate(t.Path)
	if err == nil && strings.HasSuffix(t.Path, "/") {
		return "", fmt.Errorf("%q names a directory; give the path of a file", t.Path)
	}
	return name, err
}

type writeFile struct {
	target
	Content string
}

func (w writeFile) apply(string, workspace.File) (workspace.File, error) {
	return workspace.File{Exists: true, Content: []byte(w.Content)}, nil
}

type editFile struct {
	target
	Old, New string
}

func (e editFile) apply(name string, before workspace.File) (workspace.File, error) {
	if !before.Exists {
		return before, errMissing(name)
	} else if e.Old == "" {
		return before, errors.New("old is empty; give the text to replace")
	} else if err := checkText(name, string(before.Content)); err != nil {
		return before, err
	}
	content := string(before.Content)
	if crlf := strings.Count(content, "\r\n"); crlf > 0 && crlf == strings.Count(content, "\n") {
		e.Old, e.New = withCRLF(e.Old), withCRLF(e.New) // models write \n whatever they read
	}
	at := strings.Index(content, e.Old)
	switch {
	case at < 0:
		return before, fmt.Errorf("old does not occur in %q; read the file and copy the text exactly", name)
	case strings.Contains(content[at+1:], e.Old):
		return before, fmt.Errorf("old occurs %d times in %q; include more of the text around it, so that it occurs once",
			max(2, strings.Count(content, e.Old)), name) // Count passes over overlaps
	}
	return workspace.File{Exists: true, Content: []byte(content[:at] + e.New + content[at+len(e.Old):])}, nil
}

func withCRLF(s string) string {
	return strings.ReplaceAll(strings.ReplaceAll(s, "\r\n", "\n"), "\n", "\r\n")
}

type deleteFile struct{ target }

// locate refuses a link: following it would delete another file than the one named.
func (d deleteFile) locate(root *workspace.Root) (string, error) {
	name, err := d.target.locate(root)
	if err == nil && root.IsLink(d.Path) {
		return "", fmt.Errorf("%q is a symbolic link to %q, and delete_file deletes only regular files", d.Path, name)
	}
	return name, err
}

func (deleteFile) apply(name string, before workspace.File) (workspace.File, error) {
	if !before.Exists {
		return before, errMissing(name)
	}
	return workspace.File{}, nil
}
