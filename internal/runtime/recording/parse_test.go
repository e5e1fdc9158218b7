package recording_test

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/runtime/recording"
)

func TestAHugeFileIsRefused(t *testing.T) {
	path := filepath.Join(t.TempDir(), "run.json")
	_, err := recording.ReadFile(path)
	require.ErrorContains(t, err, "cannot be read")

	require.NoError(t, os.WriteFile(path, []byte("{}"), 0o600))
	data, err := recording.ReadFile(path)
	require.NoError(t, err)
	require.Equal(t, "{}", string(data))

	require.NoError(t, os.Truncate(path, recording.MaxBytes+1))
	_, err = recording.ReadFile(path)
	require.ErrorContains(t, err, "over the limit of 512 MiB")
}
