package session_test

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/store/object"
	"github.com/plait-run/plait/internal/store/session"
)

func TestMemoryIsBounded(t *testing.T) {
	for size, kept := range map[int]int{10: 20, 1000: 12, 1 << 20: 4} {
		var record session.Record
		for i := range 30 {
			record.Seats = []session.Seat{{Holder: session.Holder{ID: fmt.Sprint(i)}}}
			record.Remember(plait.Turn{RequestID: fmt.Sprint(i), Question: strings.Repeat("q", size), Answer: strings.Repeat("a", size)})
		}
		require.Len(t, record.Turns, kept, size)
		require.Equal(t, "29", record.Turns[kept-1].RequestID)
	}
}

// store has its sessions in Dir.
type store struct {
	session.Store
	Dir string
}

func newStore(t *testing.T) store {
	root := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(root, session.Folder), 0o700))
	return store{session.Store{Objects: object.NewDir(root, false)}, filepath.Join(root, session.Folder)}
}

func addTurn(id string) func(*session.Record) (*session.Record, error) {
	return func(record *session.Record) (*session.Record, error) {
		record = cmp.Or(record, new(session.Record))
		record.Seats = []session.Seat{{Holder: session.Holder{ID: id}}}
		record.Remember(plait.Turn{RequestID: id})
		return record, nil
	}
}

func TestUpdatesAreWholeAndInTurn(t *testing.T) {
	const name = "../any/name"
	store := newStore(t)
	var writers sync.WaitGroup
	for i := range 10 {
		writers.Go(func() { assert.NoError(t, store.Update(t.Context(), name, addTurn(fmt.Sprint(i)))) })
	}
	writers.Wait()
	refusal := errors.New("no")
	require.ErrorIs(t, store.Update(t.Context(), name, func(*session.Record) (*session.Record, error) { return nil, refusal }), refusal)
	record, err := store.Read(t.Context(), name)
	require.NoError(t, err)
	require.Len(t, record.Turns, 10)

	for range 2 {
		require.NoError(t, store.Update(t.Context(), name, func(*session.Record) (*session.Record, error) { return nil, nil }))
		record, err = store.Read(t.Context(), name)
		require.NoError(t, err)
		require.Nil(t, record)
	}
}

func TestAWaitForTheLockEndsWithItsContext(t *testing.T) {
	store := newStore(t)
	err := store.Update(t.Context(), "a", func(*session.Record) (*session.Record, error) {
		ctx, cancel := context.WithTimeout(t.Context(), 10*time.Millisecond)
		defer cancel()
		return nil, store.Update(ctx, "a", addTurn("inner"))
	})
	require.ErrorContains(t, err, "deadline exceeded")
}

func TestAnUnreadableSessionIsRefused(t *testing.T) {
	const damaged = "plait session delete"
	for content, want := range map[string]string{`{"version":3}`: "needs a newer Plait", `{"vers`: damaged, ``: damaged, `{}`: damaged} {
		store := newStore(t)
		require.NoError(t, store.Update(t.Context(), "a", addTurn("1")))
		paths, err := filepath.Glob(filepath.Join(store.Dir, "*.json"))
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(paths[0], []byte(content), 0o600))

		var failure *plait.Error
		require.ErrorAs(t, store.Update(t.Context(), "a", addTurn("2")), &failure)
		require.Equal(t, plait.CodeStorageFailed, failure.Code)
		require.Contains(t, failure.Message, want)

		deleted, err := store.DeleteDamaged(t.Context(), "a")
		require.NoError(t, err)
		require.Equal(t, want == damaged, deleted, "a newer format is no damage")
		if deleted {
			require.NoError(t, store.Update(t.Context(), "a", addTurn("3")))
			deleted, err = store.DeleteDamaged(t.Context(), "a")
			require.NoError(t, err)
			require.False(t, deleted, "a sound session stays")
		}
	}
}

func TestFormat1Opens(t *testing.T) {
	store := newStore(t)
	require.NoError(t, os.WriteFile(filepath.Join(store.Dir, "34a389d790fc2bdd8458e5f1cde6933c.json"), []byte(`{
		"version": 1, "name": "trip", "agent": "a", "workspace": "w", "model": "p/m", "source": "agents/a.yaml", "pinned": true,
		"turns": [{"request_id": "r1", "at": "2030-01-02T03:04:05Z", "question": "Where?", "answer": "Oslo"}],
		"holder": {"id": "r2", "execution": "e2"}, "founder": {"id": "r1", "execution": "e1"}}`), 0o600))
	record, err := store.Read(t.Context(), "trip")
	require.NoError(t, err)
	turn := plait.Turn{RequestID: "r1", At: time.Date(2030, 1, 2, 3, 4, 5, 0, time.UTC), Question: "Where?", Answer: "Oslo"}
	assert.Equal(t, &session.Record{
		Version: 1, Session: plait.Session{Name: "trip", Agent: "a", Workspace: "w", Model: "p/m", Turns: []plait.Turn{turn}},
		Source: "agents/a.yaml", Pinned: true, Seats: []session.Seat{{Holder: session.Holder{ID: "r2", Execution: "e2"}}}, Founder: session.Holder{ID: "r1", Execution: "e1"},
	}, record)

	require.NoError(t, store.Update(t.Context(), "trip", func(same *session.Record) (*session.Record, error) { return same, nil }))
	again, err := store.Read(t.Context(), "trip")
	require.NoError(t, err)
	record.Version = 2
	assert.Equal(t, record, again, "nothing is lost when it is written again")
}
