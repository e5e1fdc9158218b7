package embedded

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
)

func TestLogIsBounded(t *testing.T) {
	dir := t.TempDir()
	for range 4 {
		log, err := openLog(dir, nil)
		require.NoError(t, err)
		for range 6 {
			log.temporal().Error(strings.Repeat("x", maxLogSize/8))
		}
		require.NoError(t, log.close())
	}
	entries, err := os.ReadDir(dir)
	require.NoError(t, err)
	require.Len(t, entries, 2)
	for _, entry := range entries {
		info, err := os.Stat(filepath.Join(dir, entry.Name()))
		require.NoError(t, err)
		assert.LessOrEqual(t, info.Size(), int64(maxLogSize))
	}
}

func TestAFatalEntryBecomesAnError(t *testing.T) {
	var reported error
	log, err := openLog(t.TempDir(), func(err error) { reported = err })
	require.NoError(t, err)
	defer log.close()
	err = log.guard(func() error {
		log.temporal().Fatal("no room")
		return nil
	})
	assert.ErrorContains(t, err, "no room")
	assert.ErrorContains(t, err, log.path)
	assert.Equal(t, err, reported)
}
