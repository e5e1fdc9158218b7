package statedir_test

import (
	"os"
	"path/filepath"
	"runtime"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/store/statedir"
)

func TestFirstUse(t *testing.T) {
	t.Chdir(t.TempDir())
	dir, err := statedir.Open("project/.plait")
	require.NoError(t, err)
	assert.True(t, filepath.IsAbs(dir.Path))
	ignore, err := os.ReadFile(filepath.Join(dir.Path, ".gitignore"))
	require.NoError(t, err)
	assert.Equal(t, "*\n", string(ignore))
	if runtime.GOOS != "windows" {
		info, err := os.Stat(dir.Path)
		require.NoError(t, err)
		assert.Equal(t, os.FileMode(0o700), info.Mode().Perm())
	}

	require.NoError(t, os.Rename("project", "moved"))
	moved, err := statedir.Open("moved/.plait")
	require.NoError(t, err)
	assert.Equal(t, dir.ID, moved.ID)
	other, err := statedir.Open("project/.plait")
	require.NoError(t, err)
	assert.NotEqual(t, dir.ID, other.ID)
}

func TestConcurrentCallersAgree(t *testing.T) {
	path := filepath.Join(t.TempDir(), ".plait")
	dirs := make([]*statedir.Dir, 16)
	var group sync.WaitGroup
	for i := range dirs {
		group.Go(func() {
			var err error
			dirs[i], err = statedir.Open(path)
			assert.NoError(t, err)
		})
	}
	group.Wait()
	for _, dir := range dirs {
		assert.Equal(t, dirs[0], dir)
	}
}

func TestKeepsAnExistingIgnoreFile(t *testing.T) {
	ignore := filepath.Join(t.TempDir(), ".gitignore")
	require.NoError(t, os.WriteFile(ignore, []byte("mine\n"), 0o600))
	_, err := statedir.Open(filepath.Dir(ignore))
	require.NoError(t, err)
	data, err := os.ReadFile(ignore)
	require.NoError(t, err)
	assert.Equal(t, "mine\n", string(data))
}

func TestRefusesABadStamp(t *testing.T) {
	for stamp, want := range map[string]string{
		`{"version": 2, "id": "a"}`: "upgrade Plait",
		`{"id": [], "version": 2}`:  "upgrade Plait",
		`{"version": 1}`:            "is damaged",
		`{"id": "a"}`:               "is damaged",
		`{"version": 1, "id`:        "is damaged",
		``:                          "is damaged",
	} {
		path := t.TempDir()
		require.NoError(t, os.WriteFile(filepath.Join(path, "state.json"), []byte(stamp), 0o600))
		_, err := statedir.Open(path)
		assert.ErrorContains(t, err, want, stamp)
	}
}

func TestRefusesABadPath(t *testing.T) {
	file := filepath.Join(t.TempDir(), "file")
	require.NoError(t, os.WriteFile(file, nil, 0o600))
	_, err := statedir.Open(file)
	assert.ErrorContains(t, err, "must be a directory")
	_, err = statedir.Open("")
	assert.ErrorContains(t, err, "no path")
}

func TestFormat1Opens(t *testing.T) {
	path := t.TempDir()
	require.NoError(t, os.WriteFile(filepath.Join(path, "state.json"), []byte(`{"version": 1, "id": "KEPT"}`), 0o600))
	dir, err := statedir.Open(path)
	require.NoError(t, err)
	assert.Equal(t, "KEPT", dir.ID)
}
