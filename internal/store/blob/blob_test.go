package blob_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/converter"

	"github.com/plait-run/plait/internal/store/blob"
	"github.com/plait-run/plait/internal/store/object"
)

var (
	value = []byte(`"` + strings.Repeat("in clear ", 50) + `"`)
	codec = converter.NewZlibCodec(converter.ZlibCodecOptions{AlwaysEncode: true})
)

// disk is a shelf in a directory. Dir is its folder.
type disk struct {
	*blob.Shelf
	Dir string
}

func newDisk(root string, codec converter.PayloadCodec) disk {
	return disk{blob.NewShelf(object.NewDir(root, false), codec), filepath.Join(root, blob.Folder)}
}

func (d disk) encoded() disk { return newDisk(filepath.Dir(d.Dir), codec) }

func put(t *testing.T, store blob.Store, owner string) string {
	key := blob.Key(owner, value)
	require.NoError(t, store.Put(t.Context(), owner, key, value))
	return key
}

func requireHolds(t *testing.T, store blob.Store, key string) {
	data, err := store.Get(t.Context(), key)
	require.NoError(t, err)
	require.Equal(t, value, data)
}

func TestEveryStore(t *testing.T) {
	for name, store := range map[string]blob.Store{
		"memory": new(blob.Memory), "disk": newDisk(t.TempDir(), nil), "encoded": newDisk(t.TempDir(), codec),
	} {
		t.Run(name, func(t *testing.T) {
			key := put(t, store, "../a run")
			require.Equal(t, key, put(t, store, "../a run"))
			requireHolds(t, store, key)
			for _, absent := range []string{blob.Key("another run", value), filepath.Dir(key) + "/owner", "x/../" + key, ""} {
				_, err := store.Get(t.Context(), absent)
				require.ErrorIs(t, err, blob.ErrNotFound, absent)
			}
		})
	}
}

func TestStoringAValueAgainMendsIt(t *testing.T) {
	for name, damage := range map[string]string{"emptied": "", "cut short": string(value[:9]), "altered": strings.ToUpper(string(value))} {
		disk := newDisk(t.TempDir(), nil)
		for _, store := range []blob.Store{disk, disk.encoded()} {
			t.Run(name, func(t *testing.T) {
				key := put(t, store, blob.Agents)
				require.NoError(t, os.WriteFile(filepath.Join(disk.Dir, key), []byte(damage), 0o600))
				requireHolds(t, store, put(t, store, blob.Agents))
			})
		}
	}
}

func TestPruneSparesAFolderWhoseOwnerIsDamaged(t *testing.T) {
	disk := newDisk(t.TempDir(), nil)
	key := put(t, disk, "a live run")
	for _, damage := range []string{"", "a li"} {
		require.NoError(t, os.WriteFile(filepath.Join(disk.Dir, filepath.Dir(key), "owner"), []byte(damage), 0o600))
		_, err := disk.Prune(t.Context(), func(_ context.Context, owner string) (bool, error) { return owner == "a live run", nil }, false)
		require.NoError(t, err)
		requireHolds(t, disk, key)
	}
}

func TestAVolumeThatIsAwayTakesNothingAndHasLostNothing(t *testing.T) {
	mount := filepath.Join(t.TempDir(), "state")
	disk := disk{blob.NewShelf(object.NewDir(mount, true), nil), filepath.Join(mount, blob.Folder)}
	require.NoError(t, os.MkdirAll(filepath.Join(mount, object.Stamp), 0o700))
	key := put(t, disk, "a run")
	require.NoError(t, os.Rename(mount, mount+".away"))
	require.NoError(t, os.MkdirAll(disk.Dir, 0o700))

	_, err := disk.Get(t.Context(), key)
	require.Error(t, err)
	require.NotErrorIs(t, err, blob.ErrNotFound)
	require.Error(t, disk.Put(t.Context(), "a run", key, value))
	require.Error(t, disk.Pin(t.Context(), "a run", key))

	require.NoError(t, os.Remove(disk.Dir), "it is still empty")
	require.NoError(t, os.Remove(mount))
	require.NoError(t, os.Rename(mount+".away", mount))
	requireHolds(t, disk, key)
}

func TestKeys(t *testing.T) {
	require.True(t, blob.IsAgent(blob.Key(blob.Agents, value)))
	require.False(t, blob.IsAgent(blob.Key("agents", value)))
	require.True(t, blob.Intact(blob.Key("a", value), value))
	require.False(t, blob.Intact(blob.Key("a", value), value[1:]))
}

func TestACodecHidesNewValuesAndKeepsOldOnesReadable(t *testing.T) {
	disk := newDisk(t.TempDir(), nil)
	encoded := disk.encoded()
	requireHolds(t, encoded, put(t, disk, "before"))

	key := put(t, encoded, "after")
	stored, err := disk.Get(t.Context(), key)
	require.NoError(t, err)
	require.NotContains(t, string(stored), "in clear in clear")

	require.NoError(t, os.WriteFile(filepath.Join(disk.Dir, key), stored[:len(stored)/2], 0o600))
	_, err = encoded.Get(t.Context(), key)
	require.ErrorContains(t, err, key)
}

func TestPrune(t *testing.T) {
	disk := newDisk(t.TempDir(), nil)
	keep := func(_ context.Context, owner string) (bool, error) { return owner == "kept", nil }
	prune := func(dryRun bool) int64 {
		pruned, err := disk.Prune(t.Context(), keep, dryRun)
		require.NoError(t, err)
		return pruned
	}
	require.Zero(t, prune(false))

	agent, kept, gone := put(t, disk, blob.Agents), put(t, disk, "kept"), put(t, disk, "gone")
	unsure := errors.New("the server is down")
	_, err := disk.Prune(t.Context(), func(context.Context, string) (bool, error) { return false, unsure }, false)
	require.ErrorIs(t, err, unsure)
	preview := prune(true)
	require.Equal(t, int64(len(value)+len("gone")), preview)
	requireHolds(t, disk, gone)

	require.Equal(t, preview, prune(false))
	requireHolds(t, disk, agent)
	requireHolds(t, disk, kept)
	_, err = disk.Get(t.Context(), gone)
	require.ErrorIs(t, err, blob.ErrNotFound)
}
