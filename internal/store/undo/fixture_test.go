package undo

import (
	"context"
	"io/fs"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/sys/workspace"
)

// deleted stands for no file, where a test gives a file's content.
const deleted = "(deleted)"

type tree = map[string]string

type fixture struct {
	t    *testing.T
	dir  string
	log  *Log
	open map[string]bool
	runs int64
}

func newFixture(t *testing.T) *fixture {
	dir, err := filepath.EvalSymlinks(t.TempDir())
	require.NoError(t, err)
	return &fixture{t: t, dir: dir, log: Open(filepath.Join(t.TempDir(), "undo")), open: map[string]bool{}}
}

// run starts a run later than all before it.
func (f *fixture) run(id, session string) Run {
	f.runs++
	return Run{ID: id, Session: session, Workspace: f.dir, Started: time.Unix(f.runs, 0)}
}

func fileWith(content string) workspace.File {
	if content == deleted {
		return workspace.File{}
	}
	return workspace.File{Exists: true, Content: []byte(content)}
}

func edit(log *Log, run Run, name string, next func(string) string) error {
	root, err := workspace.Workspace{Dir: run.Workspace}.Open()
	if err != nil {
		return err
	}
	defer root.Close()
	return log.Edit(context.Background(), run, root, name, func(before workspace.File) (workspace.File, error) {
		return fileWith(next(string(before.Content))), nil
	})
}

func (f *fixture) agent(run Run, name, content string) {
	f.t.Helper()
	require.NoError(f.t, edit(f.log, run, name, func(string) string { return content }))
}

// crash records a change and does not make it.
func (f *fixture) crash(run Run, name, content string) *record {
	root, err := workspace.Workspace{Dir: run.Workspace}.Open()
	require.NoError(f.t, err)
	defer root.Close()
	before, err := root.Read(name, MaxFileBytes)
	require.NoError(f.t, err)
	rec, _, err := f.log.begin(f.t.Context(), run, root, name, before, fileWith(content))
	require.NoError(f.t, err)
	return rec
}

func (f *fixture) person(name, content string) {
	path := filepath.Join(f.dir, name)
	if content == deleted {
		require.NoError(f.t, os.RemoveAll(path))
		return
	}
	require.NoError(f.t, os.MkdirAll(filepath.Dir(path), 0o755))
	require.NoError(f.t, os.WriteFile(path, []byte(content), 0o644))
}

func (f *fixture) request(run Run, apply bool) Request {
	isOpen := func(_ context.Context, id string) (bool, error) { return f.open[id], nil }
	return Request{ID: run.ID, Session: run.Session, Started: run.Started, Apply: apply, IsOpen: isOpen}
}

// rollback also checks that the preview changes nothing and foretells the result.
func (f *fixture) rollback(run Run) plait.Rollback {
	f.t.Helper()
	before := f.tree()
	preview, err := f.log.Rollback(f.t.Context(), f.request(run, false))
	require.NoError(f.t, err)
	require.Equal(f.t, before, f.tree())
	require.False(f.t, preview.Applied)

	report, err := f.log.Rollback(f.t.Context(), f.request(run, true))
	require.NoError(f.t, err)
	preview.Applied = !preview.AlreadyApplied
	require.Equal(f.t, preview, report)
	return report.Rollback
}

// tree maps files to their content, and "dir/" to nothing.
func (f *fixture) tree() tree {
	found := tree{}
	require.NoError(f.t, fs.WalkDir(os.DirFS(f.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		content, _ := os.ReadFile(filepath.Join(f.dir, name))
		if entry.IsDir() {
			name += "/"
		}
		found[name] = string(content)
		return nil
	}))
	return found
}
