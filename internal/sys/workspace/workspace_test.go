package workspace

import (
	"io/fs"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

// project builds a workspace with protected files, and links of every kind.
func project(t *testing.T) (string, *Root) {
	dir := filepath.Join(realPath(t.TempDir()), "project")
	for _, name := range []string{
		"../outside", "a.txt", ".gitignore", "docs/b.md", "docs/deep/c.md", "docs/.env.local", "docs/.git/config",
		".plait/db", "state/blob", "stateless/d.txt", "[x]/e.txt",
	} {
		path := filepath.Join(dir, name)
		require.NoError(t, os.MkdirAll(filepath.Dir(path), 0o755))
		require.NoError(t, os.WriteFile(path, []byte(name), 0o644))
	}
	for link, target := range map[string]string{
		"up": "..", "up-absolute": filepath.Dir(dir), "to-a": "a.txt", "to-deep": filepath.Join(dir, "docs", "deep"),
		"to-env": "docs/.env.local", "to-plait": ".plait", "to-state": "state", "loop": "loop",
		"to-new": "docs/new", "to-new-git": ".git/hook", "to-new-outside": "../new", "../alias": "project",
	} {
		if err := os.Symlink(target, filepath.Join(dir, link)); err != nil {
			t.Skip("symbolic links are not available:", err)
		}
	}
	alias := filepath.Join(filepath.Dir(dir), "alias")
	root, err := Workspace{Dir: alias, Forbidden: []string{filepath.Join(alias, "state"), filepath.Join(dir, "later", "config")}}.Open()
	require.NoError(t, err)
	t.Cleanup(func() { _ = root.Close() })
	return dir, root
}

func TestResolve(t *testing.T) {
	dir, _ := project(t)
	alias := filepath.Join(dir, "..", "alias")
	for asked, want := range map[string]string{"": "", "docs/": "docs", "to-deep": "docs/deep", filepath.Join(alias, "docs"): "docs"} {
		got, err := Resolve(alias, asked)
		require.NoError(t, err)
		assert.Equal(t, filepath.Join(dir, want), got)
	}
	for code, paths := range map[plait.Code][]string{
		plait.CodeWorkingDirMissing: {"nothing", "a.txt", "a.txt/b", "loop"},
		plait.CodeInvalidRequest:    {"..", "../nothing", "up", "up/nothing", filepath.Dir(dir), "docs/.git", ".PLAIT/x", "to-plait"},
	} {
		for _, asked := range paths {
			_, err := Resolve(dir, asked)
			var refused *plait.Error
			require.ErrorAs(t, err, &refused, asked)
			assert.Equal(t, code, refused.Code, asked)
		}
	}
}

func TestLocate(t *testing.T) {
	dir, root := project(t)
	for asked, want := range map[string]string{
		"./docs//b.md": "docs/b.md", "to-a": "a.txt", "to-deep/../b.md": "docs/b.md", "to-new": "docs/new", "new/dir/f": "new/dir/f",
		".gitignore": ".gitignore", ".github/x": ".github/x", "stateless/d.txt": "stateless/d.txt", "later/x": "later/x",
		filepath.Join(dir, "a.txt"): "a.txt", filepath.Join(dir, "../alias/a.txt"): "a.txt",
	} {
		got, err := root.Locate(asked)
		require.NoError(t, err, asked)
		assert.Equal(t, want, got)
	}
	for want, paths := range map[string][]string{
		"outside": {"../outside", "docs/../../outside", "up/outside", "up-absolute/outside", "to-new-outside", "new/../up/outside"},
		"protected": {
			".plait/db", ".env", ".ENVRC", "docs/.env.local", "docs/.Git/config", "new/.git", ".git./x", ".g\u200cit/x", ".git::$INDEX/x",
			"to-env", "to-plait/db", "to-new-git", "state/blob", "STATE/new", "to-state/blob", "later/config/x", "new/../to-env",
		},
		"too many symbolic links": {"loop"}, "empty": {""}, "not a valid path": {"a\x00"},
	} {
		for _, asked := range paths {
			_, err := root.Locate(asked)
			require.ErrorContains(t, err, want, asked)
			assert.NotContains(t, err.Error(), filepath.Dir(dir))
		}
	}
	_, err := root.Locate(filepath.Join(dir, "..", "outside"))
	assert.ErrorIs(t, err, errOutside)
}

func TestWorkspaceInsideForbiddenDirectory(t *testing.T) {
	dir, _ := project(t)
	_, err := Workspace{Dir: filepath.Join(dir, "docs"), Forbidden: []string{dir}}.Open()
	assert.ErrorContains(t, err, "state or config directory")
}

func TestForbiddenFileIsClosedByEveryName(t *testing.T) {
	dir, _ := project(t)
	require.NoError(t, os.Link(filepath.Join(dir, "a.txt"), filepath.Join(dir, "docs", "hard.txt")))
	t.Chdir(dir)
	for _, given := range []string{"a.txt", "to-a", filepath.Join(dir, "..", "alias", "a.txt")} {
		root, err := Workspace{Dir: dir, Forbidden: []string{given}}.Open()
		require.NoError(t, err)
		for _, asked := range []string{"a.txt", "A.TXT", "to-a", "docs/../a.txt", "docs/hard.txt"} {
			_, err := root.Locate(asked)
			assert.ErrorIs(t, err, errProtected, "%s, given as %s", asked, given)
		}
		found, err := root.Glob(t.Context(), "{*,docs/*}", 10)
		require.NoError(t, err)
		assert.Equal(t, []string{".gitignore", "docs/b.md"}, found)
		require.NoError(t, root.Close())
	}
}

func TestLinkSwappedInAfterLocate(t *testing.T) {
	dir, root := project(t)
	name, err := root.Locate("new/outside")
	require.NoError(t, err)
	require.NoError(t, os.Symlink("..", filepath.Join(dir, "new")))
	_, err = root.Read(name, 100)
	assert.Error(t, err)
	_, err = root.Write(name, []byte("x"), nil)
	assert.Error(t, err)
	assert.Error(t, root.Remove(name))
	content, _ := os.ReadFile(filepath.Join(dir, "..", "outside"))
	assert.Equal(t, "../outside", string(content))
}

func TestGlob(t *testing.T) {
	_, root := project(t)
	all := []string{".gitignore", "[x]/e.txt", "a.txt", "docs/b.md", "docs/deep/c.md", "stateless/d.txt", "to-a"}
	docs := []string{"docs/b.md", "docs/deep/c.md"}
	for pattern, want := range map[string][]string{
		"**": all, "**/*": all, ".": all, "": all, "*": {".gitignore", "a.txt", "to-a"}, "**/*.md": docs, "docs/": docs,
		"./docs/*": docs[:1], "*/*.{md,rst}": docs[:1], "to-deep/*": docs[1:], "[x]": {"[x]/e.txt"}, "a.txt": {"a.txt"},
		"nothing/*": {}, ".env*": {}, "*/outside": {}, "*/../../*": {}, "{..,state}/*": {},
	} {
		got, err := root.Glob(t.Context(), pattern, 100)
		require.NoError(t, err, pattern)
		assert.Equal(t, want, got, pattern)
	}
	for pattern, want := range map[string]string{
		"../*": "outside", "up/*": "outside", ".plait/**": "protected", "state/*": "protected", "[": "not a valid pattern",
		"{a,b,c,d}{a,b,c,d}{a,b,c,d}{a,b,c,d}{a,b,c,d}{a,b}": "too many", "**": "more than 3 files",
	} {
		_, err := root.Glob(t.Context(), pattern, 3)
		assert.ErrorContains(t, err, want, pattern)
	}
}

func TestReadAndWrite(t *testing.T) {
	_, root := project(t)
	assert.Equal(t, []string{"docs/x/y", "docs/x"}, root.MissingDirs("docs/x/y/f"))
	mode, err := root.Write("docs/x/y/f", []byte("four"), new(fs.FileMode(0o666)))
	require.NoError(t, err)
	assert.EqualValues(t, 0o666, mode)

	file, err := root.Read("docs/x/y/f", 4)
	require.NoError(t, err)
	assert.Equal(t, File{Exists: true, Content: []byte("four"), Mode: mode}, file)
	_, err = root.Read("docs/x/y/f", 3)
	assert.ErrorIs(t, err, ErrTooLarge)
	_, err = root.Read("docs", 4)
	assert.ErrorIs(t, err, ErrDirectory)

	_, err = root.Write("docs/x/y", nil, nil)
	require.Error(t, err)
	entries, err := root.readDir("docs/x")
	require.NoError(t, err)
	assert.Len(t, entries, 1, "a failed write leaves no temporary file")
}

func TestOverlap(t *testing.T) {
	dir, _ := project(t)
	assert.True(t, Overlap(dir, filepath.Join(dir, "docs")))
	assert.True(t, Overlap(filepath.Join(dir, "to-deep"), filepath.Join(dir, "docs")))
	assert.False(t, Overlap(filepath.Join(dir, "state"), filepath.Join(dir, "stateless")))
}
