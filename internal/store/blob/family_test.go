package blob_test

import (
	"context"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/store/blob"
)

func TestAFamilyLastsAsLongAsAnyOfItsForks(t *testing.T) {
	dir, ctx := t.TempDir(), t.Context()
	shelf := newDisk(dir, nil)
	family := func(joins string) []string {
		runs, err := shelf.Family(ctx, "r", joins)
		require.NoError(t, err)
		return runs
	}
	prune := func(retained string) {
		keep := func(_ context.Context, id string) (bool, error) { return id == retained, nil }
		_, err := shelf.Prune(ctx, keep, false)
		require.NoError(t, err)
		require.NoError(t, shelf.PruneFamilies(ctx, keep))
	}
	assert.Empty(t, family(""))
	assert.Empty(t, family("a"))
	assert.Equal(t, []string{"a"}, family("b"))
	family("a")
	prune("b")
	assert.Equal(t, []string{"a", "b"}, family(""))
	prune("r")
	assert.Empty(t, family("c"))

	require.NoError(t, os.WriteFile(filepath.Join(dir, blob.Folder, "forks", jsonx.SHA256("r")), []byte(`{"version": 2}`), 0o600))
	prune("")
	_, err := shelf.Family(ctx, "r", "d")
	assert.ErrorIs(t, err, blob.ErrDamaged)
}
