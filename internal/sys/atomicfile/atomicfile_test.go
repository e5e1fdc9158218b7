package atomicfile_test

import (
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/sys/atomicfile"
)

func requireOnly(t *testing.T, path string) {
	entries, err := os.ReadDir(filepath.Dir(path))
	require.NoError(t, err)
	require.Len(t, entries, 1, "a temporary file was left")
	require.Equal(t, filepath.Base(path), entries[0].Name())
}

func TestWriteCreatesAndReplaces(t *testing.T) {
	path := filepath.Join(t.TempDir(), "a", "b", "file")
	require.NoError(t, atomicfile.Write(path, []byte("the old content"), 0o600))
	require.NoError(t, atomicfile.Write(path, []byte("new"), 0o664))
	data, err := os.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "new", string(data))
	requireOnly(t, path)
	if runtime.GOOS == "windows" {
		return
	}
	for name, want := range map[string]fs.FileMode{path: 0o664, filepath.Dir(path): 0o700} {
		info, err := os.Stat(name)
		require.NoError(t, err)
		require.Equal(t, want, info.Mode().Perm(), name)
	}
}

func TestAFailedWriteLeavesNothing(t *testing.T) {
	dir := filepath.Join(t.TempDir(), "dir")
	file := filepath.Join(dir, "file")
	require.NoError(t, atomicfile.Write(file, nil, 0o600))
	require.Error(t, atomicfile.Write(dir, []byte("over a directory"), 0o600))
	require.Error(t, atomicfile.Write(filepath.Join(file, "below"), []byte("under a file"), 0o600))
	requireOnly(t, dir)
	requireOnly(t, file)
}
