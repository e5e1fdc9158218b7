package embedded

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	persistencespb "go.temporal.io/server/api/persistence/v1"
	"go.temporal.io/server/schema/sqlite"
)

func newStore(t *testing.T, dir string) *store {
	t.Helper()
	s, err := openStore(dir, func(error) {})
	require.NoError(t, err)
	t.Cleanup(func() { assert.NoError(t, s.close()) })
	return s
}

func TestStoreVersionFollowsTemporalsSchema(t *testing.T) {
	assert.Equal(t, []any{1, "0.11", "0.1"}, []any{storeVersion, sqlite.Version, sqlite.VisibilityVersion},
		"a new schema needs a new storeVersion, and an upgrade from the old one")
}

func TestEveryCommitIsSynced(t *testing.T) {
	s := newStore(t, t.TempDir())
	for _, db := range []*database{s.main, s.visibility} {
		for pragma, want := range map[string]string{"journal_mode": "wal", "synchronous": "2"} {
			var got string
			require.NoError(t, db.pool.QueryRow("PRAGMA "+pragma).Scan(&got))
			assert.Equal(t, want, got, pragma)
		}
	}
}

func TestAnInterruptedSetUpIsDoneAgain(t *testing.T) {
	state := newState(t)
	dir := filepath.Join(state.Path, "server")
	require.NoError(t, os.Mkdir(dir, 0o700))
	require.NoError(t, os.WriteFile(filepath.Join(dir, "visibility.db"), []byte("left over"), 0o600))
	assert.Zero(t, count(t, connect(t, join(t, Options{State: state})), ""))
}

func TestABadStoreIsRefused(t *testing.T) {
	for name, test := range map[string]struct {
		file string
		edit func(data []byte) []byte
		want string
	}{
		"newer":       {"temporal.db", func(data []byte) []byte { data[63]++; return data }, "upgrade Plait"}, // user_version
		"overwritten": {"temporal.db", func([]byte) []byte { return bytes.Repeat([]byte("x"), 8192) }, "missing or damaged"},
		"empty":       {"temporal.db", func([]byte) []byte { return []byte{} }, "missing or damaged"},
		"cut short":   {"temporal.db", func(data []byte) []byte { return data[:8192] }, "missing or damaged"},
		"missing":     {"visibility.db", nil, "missing or damaged"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := t.TempDir()
			require.NoError(t, newStore(t, dir).close())
			file := filepath.Join(dir, test.file)
			data, err := os.ReadFile(file)
			require.NoError(t, err)
			require.NoError(t, os.Remove(file))
			if test.edit != nil {
				require.NoError(t, os.WriteFile(file, test.edit(data), 0o600))
			}
			_, err = openStore(dir, func(error) {})
			assert.ErrorContains(t, err, test.want)
			assert.ErrorContains(t, err, file)
		})
	}
}

func TestKeptStatements(t *testing.T) {
	db, err := openDatabase(inMemory, func(error) {})
	require.NoError(t, err)
	defer db.close()
	tx, err := db.pool.Begin()
	require.NoError(t, err)
	defer func() { assert.NoError(t, tx.Rollback()) }()
	_, err = tx.Exec("CREATE TABLE numbers (n INT PRIMARY KEY)")
	require.NoError(t, err)
	for _, n := range []int{1, 2, 2, 3} { // a failure leaves the statement usable
		_, err = tx.Exec("INSERT INTO numbers VALUES (?)", n)
	}
	require.NoError(t, err)

	// The same query runs inside itself, while the cache overflows.
	const query = "SELECT n FROM numbers WHERE n >= ? ORDER BY n LIMIT ?"
	outer, err := tx.Query(query, 1, 2)
	require.NoError(t, err)
	var got []int
	for outer.Next() {
		var a, b int
		require.NoError(t, outer.Scan(&a))
		require.NoError(t, tx.QueryRow(query, a+1, 1).Scan(&b))
		got = append(got, a, b)
		for i := range maxStatements + 1 {
			require.NoError(t, tx.QueryRow(fmt.Sprint("SELECT ", i)).Scan(&a))
			require.Equal(t, i, a)
		}
	}
	require.NoError(t, outer.Err())
	assert.Equal(t, []int{1, 2, 2, 3}, got)
}

func TestAFullDiskFailsTheLink(t *testing.T) {
	link := join(t, Options{State: newState(t)})
	c := connect(t, link)
	_, err := link.server.store.main.pool.Exec("PRAGMA max_page_count = 1") // the file may not grow
	require.NoError(t, err)

	_, err = c.ExecuteWorkflow(limit(t), client.StartWorkflowOptions{TaskQueue: testQueue}, "any", make([]byte, 500_000))
	assert.ErrorContains(t, err, "free some space")
	assert.ErrorContains(t, <-link.Failed(), "disk is full")
}

func TestSearchAttributesJoinAUsersOwnOnce(t *testing.T) {
	pool := newStore(t, t.TempDir()).main.pool
	read := func() *persistencespb.NamespaceDetail {
		var data []byte
		require.NoError(t, pool.QueryRow("SELECT data FROM namespaces WHERE name = ?", namespace).Scan(&data))
		detail := new(persistencespb.NamespaceDetail)
		require.NoError(t, detail.Unmarshal(data))
		return detail
	}
	released := read()
	released.Config.CustomSearchAttributeAliases = map[string]string{"Keyword01": "Mine", "Keyword03": "PlaitStatus"}
	data, err := released.Marshal()
	require.NoError(t, err)
	_, err = pool.Exec("UPDATE namespaces SET data = ? WHERE name = ?", data, namespace)
	require.NoError(t, err)
	for range 2 {
		require.NoError(t, addAttributes(pool))
		assert.Equal(t, map[string]string{
			"Keyword01": "Mine", "Keyword02": "PlaitAgent", "Keyword03": "PlaitStatus", "Keyword04": "PlaitSession", "Keyword05": "PlaitFailure",
		}, read().Config.CustomSearchAttributeAliases)
	}
}
