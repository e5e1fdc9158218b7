//go:build unix

package workspace

import (
	"path/filepath"
	"syscall"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestPipesAreRefusedWithoutBlocking(t *testing.T) {
	dir, root := project(t)
	require.NoError(t, syscall.Mkfifo(filepath.Join(dir, "pipe"), 0o600))
	_, err := root.Read("pipe", 100)
	assert.ErrorContains(t, err, "not a regular file")
	for _, pattern := range []string{"pip*", "pipe/*"} {
		found, err := root.Glob(t.Context(), pattern, 100)
		require.NoError(t, err)
		assert.Empty(t, found)
	}
}
