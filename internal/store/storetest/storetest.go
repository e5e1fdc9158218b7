// Package storetest is the conformance suite that every [object.Store] passes.
package storetest

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/converter"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/store/blob"
	"github.com/plait-run/plait/internal/store/object"
	"github.com/plait-run/plait/internal/store/session"
	"github.com/plait-run/plait/internal/store/undo"
)

// pair is one store, as two workers have opened it.
type pair [2]object.Store

// Run checks a kind of store. open makes a new one that holds only its stamp, and opens it twice.
func Run(t *testing.T, open func(*testing.T) (a, b object.Store)) {
	for name, test := range map[string]func(*testing.T, pair){
		"objects":                               testObjects,
		"without its stamp nothing is missing":  testStamp,
		"concurrent updates lose nothing":       testUpdates,
		"a stale writer loses nothing":          testStaleWriter,
		"sessions keep every turn":              testSessions,
		"values are kept and pruned":            testValues,
		"prune spares an id that is used again": testPruneBesideANewRun,
		"prune is safe beside admission":        testPruneBesideAdmission,
		"an undo has one claimant, on any host": testUndos,
	} {
		t.Run(name, func(t *testing.T) {
			a, b := open(t)
			test(t, pair{a, b})
		})
	}
}

var codec = converter.NewZlibCodec(converter.ZlibCodecOptions{AlwaysEncode: true})

func together(n int, do func(i int)) {
	var group sync.WaitGroup
	for i := range n {
		group.Go(func() { do(i) })
	}
	group.Wait()
}

func holds(t *testing.T, s object.Store, key string) string {
	t.Helper()
	data, err := s.Get(t.Context(), key)
	if errors.Is(err, object.ErrNotFound) {
		return "(missing)"
	}
	require.NoError(t, err)
	return string(data)
}

func list(t *testing.T, s object.Store, folder string) []object.Entry {
	t.Helper()
	entries, err := s.List(t.Context(), folder)
	require.NoError(t, err)
	return entries
}

func set(data []byte) func([]byte) ([]byte, error) {
	return func([]byte) ([]byte, error) { return data, nil }
}

func testObjects(t *testing.T, p pair) {
	ctx, large := t.Context(), bytes.Repeat([]byte("0123456789\x00"), 2<<20) // S3 takes it in parts
	assert.Equal(t, "(missing)", holds(t, p[0], "f/a/1"))
	assert.Empty(t, list(t, p[0], "f/"))
	var all []object.Entry
	for _, key := range []string{"f/a/1", "f/a/2", "f/a/deep/3", "f/ab/1", "f/b"} {
		require.NoError(t, p[0].Put(ctx, key, []byte("first")))
		require.NoError(t, p[1].Put(ctx, key, []byte(key)))
		assert.Equal(t, key, holds(t, p[0], key))
		all = append(all, object.Entry{Key: key, Size: int64(len(key))})
	}
	require.NoError(t, p[0].Put(ctx, "fg/large", large))
	assert.True(t, string(large) == holds(t, p[1], "fg/large"))
	require.NoError(t, p[0].Update(ctx, "f/gone", set([]byte("x"))))
	require.NoError(t, p[1].Update(ctx, "f/gone", set(nil)))
	assert.Equal(t, "(missing)", holds(t, p[0], "f/gone"))
	assert.ElementsMatch(t, all, list(t, p[1], "f/"))

	for range 2 {
		require.NoError(t, p[0].Delete(ctx, "f/a/"))
		require.NoError(t, p[0].Delete(ctx, "f/b"))
	}
	assert.Equal(t, all[3:4], list(t, p[1], "f/"))
	refusal := errors.New("no")
	assert.Equal(t, refusal, p[0].Update(ctx, "f/ab/1", func([]byte) ([]byte, error) { return nil, refusal }))
	assert.Equal(t, "f/ab/1", holds(t, p[1], "f/ab/1"))
}

func testStamp(t *testing.T, p pair) {
	require.NoError(t, p[0].Delete(t.Context(), object.Stamp))
	_, get := p[1].Get(t.Context(), "f/a")
	_, list := p[1].List(t.Context(), "f/")
	for _, err := range []error{get, list, p[1].Update(t.Context(), "f/a", set([]byte("x")))} {
		assert.ErrorAs(t, err, new(*object.Failure))
		assert.NotErrorIs(t, err, object.ErrNotFound)
	}
}

// Some updates add a byte, and others take all that there are and delete the object.
func testUpdates(t *testing.T, p pair) {
	const writers, rounds = 8, 10
	var taken atomic.Int64
	together(writers, func(i int) {
		for range rounds {
			var took int
			assert.NoError(t, p[i%2].Update(t.Context(), "f/bytes", func(old []byte) ([]byte, error) {
				if i < 2 {
					took = len(old)
					return nil, nil
				}
				return append(old, byte('a'+i)), nil
			}))
			taken.Add(int64(took))
		}
	})
	left, _ := p[0].Get(t.Context(), "f/bytes")
	assert.Equal(t, (writers-2)*rounds, int(taken.Load())+len(left))
}

// While one worker stalls in an update, the other deletes the object and makes it anew.
func testStaleWriter(t *testing.T, p pair) {
	ctx, done := t.Context(), make(chan struct{})
	require.NoError(t, p[0].Update(ctx, "f/a", set([]byte("old"))))
	overtaken, calls := false, 0
	require.NoError(t, p[0].Update(ctx, "f/a", func(old []byte) ([]byte, error) {
		if calls++; calls == 1 {
			go func() {
				defer close(done)
				assert.NoError(t, errors.Join(p[1].Update(ctx, "f/a", set(nil)), p[1].Update(ctx, "f/a", set([]byte("new")))))
			}()
			select {
			case <-done:
			case <-time.After(300 * time.Millisecond): // a lock holds it up, or it is slow
			}
		}
		overtaken = string(old) == "new"
		return append(old, '+'), nil
	}))
	<-done
	assert.Equal(t, map[bool]string{true: "new+", false: "new"}[overtaken], holds(t, p[0], "f/a"))
}

func testSessions(t *testing.T, p pair) {
	const name, turns = "../any name", 16
	together(turns, func(i int) {
		id := fmt.Sprint(i)
		assert.NoError(t, session.Store{Objects: p[i%2], Codec: codec}.Update(t.Context(), name, func(r *session.Record) (*session.Record, error) {
			r = cmp.Or(r, new(session.Record))
			r.Seats = []session.Seat{{Holder: session.Holder{ID: id}}}
			r.Remember(plait.Turn{RequestID: id, Answer: "in clear"})
			return r, nil
		}))
	})
	record, err := session.Store{Objects: p[0], Codec: codec}.Read(t.Context(), name)
	require.NoError(t, err)
	assert.Len(t, record.Turns, turns)
	assert.NotContains(t, holds(t, p[0], list(t, p[0], session.Folder)[0].Key), "in clear")
}

func testValues(t *testing.T, p pair) {
	ctx, value := t.Context(), bytes.Repeat([]byte("in clear "), 50)
	a, b := blob.NewShelf(p[0], codec), blob.NewShelf(p[1], codec)
	for _, owner := range []string{"kept", "../gone", blob.Agents} {
		require.NoError(t, a.Put(ctx, owner, blob.Key(owner, value), value))
		assert.NotContains(t, holds(t, p[1], blob.Folder+blob.Key(owner, value)), "in clear in clear")
	}
	size, err := b.Prune(ctx, func(_ context.Context, id string) (bool, error) { return id == "kept", nil }, false)
	require.NoError(t, err)
	assert.Positive(t, size)
	for _, owner := range []string{"kept", blob.Agents} {
		data, err := b.Get(ctx, blob.Key(owner, value))
		require.NoError(t, err)
		assert.Equal(t, value, data)
	}
	_, err = a.Get(ctx, blob.Key("../gone", value))
	assert.ErrorIs(t, err, blob.ErrNotFound)
	assert.Len(t, list(t, p[0], blob.Folder), 3)
}

// The id is taken again, and its values stored again, before each of a prune's questions in turn.
func testPruneBesideANewRun(t *testing.T, p pair) {
	ctx, values := t.Context(), make([][]byte, 20)
	for i := range values {
		values[i] = fmt.Append(nil, i)
	}
	store := func() {
		shelf := blob.NewShelf(p[0], nil)
		require.NoError(t, object.Each(ctx, values, func(ctx context.Context, value []byte) error { return shelf.Put(ctx, "r", blob.Key("r", value), value) }))
	}
	store()
	for at := 2; at <= 4; at++ {
		asked := 0
		_, err := blob.NewShelf(p[1], nil).Prune(ctx, func(context.Context, string) (bool, error) {
			if asked++; asked == at {
				store()
			}
			return asked >= at, nil
		}, false)
		require.NoError(t, err)
		assert.Len(t, list(t, p[0], blob.Folder), len(values)+1, at)
	}
}

// retained is a Temporal that has one run, which no list shows yet.
type retained struct {
	blob.Retained
	id string
}

func (r retained) Exists(_ context.Context, id string) (bool, error) { return id == r.id, nil }
func (retained) List(context.Context) (map[string]bool, error)       { return nil, nil }

// interrupted calls a function before each update and list.
type interrupted struct {
	object.Store
	before func()
}

func (s interrupted) Update(ctx context.Context, key string, change func([]byte) ([]byte, error)) error {
	s.before()
	return s.Store.Update(ctx, key, change)
}

func (s interrupted) List(ctx context.Context, folder string) ([]object.Entry, error) {
	s.before()
	return s.Store.List(ctx, folder)
}

// An admission's two steps are put at every pair of places among those of a prune.
func testPruneBesideAdmission(t *testing.T, p pair) {
	const steps = 5
	ctx, agent, admitter := t.Context(), []byte(`{"name":"a"}`), blob.NewShelf(p[0], codec)
	key := blob.Key(blob.Agents, agent)
	require.NoError(t, admitter.Put(ctx, blob.Agents, key, agent))
	for pinAt := range steps + 1 {
		for putAt := pinAt; putAt <= steps; putAt++ {
			id, step := fmt.Sprint(pinAt, putAt), 0
			next := func() {
				if step == pinAt {
					require.NoError(t, admitter.Pin(ctx, id, key))
				}
				if step == putAt {
					require.NoError(t, admitter.Put(ctx, blob.Agents, key, agent))
				}
				if step++; step > putAt {
					data, err := admitter.Get(ctx, key)
					require.NoError(t, err, id)
					require.Equal(t, agent, data)
				}
			}
			_, err := blob.NewShelf(interrupted{p[1], next}, nil).PruneAgents(ctx, retained{id: id}, false)
			require.NoError(t, err)
			require.LessOrEqual(t, step, steps, "a prune has more steps than are tried")
			for step <= steps {
				next()
			}
		}
	}
	_, err := admitter.PruneAgents(ctx, retained{}, false)
	require.NoError(t, err)
	assert.Empty(t, list(t, p[1], blob.Folder))
}

func testUndos(t *testing.T, p pair) {
	ctx := t.Context()
	var logs [2]*undo.Log
	for i := range logs {
		logs[i] = undo.Open(t.TempDir())
		logs[i].Share(p[i], fmt.Sprint(i))
	}
	run := undo.Run{ID: "r", Workspace: t.TempDir(), Started: time.Unix(1, 0)}
	note := func(host int, step string, state plait.UndoState, claimant string) bool {
		at := run
		at.Step = step
		_, noted, err := logs[host].Note(ctx, at, "e", protocol.Deed{Tool: "book", State: state, Call: "key"}, claimant)
		assert.NoError(t, err)
		return noted
	}
	require.True(t, note(0, "task-2", plait.UndoPending, "") && note(1, "task-1", plait.UndoPending, ""))
	require.NoError(t, errors.Join(logs[0].Untracked(ctx, run, "send"), logs[0].Tracked(ctx, run, "write_file")))
	request := undo.Request{ID: "r", Apply: true, IsOpen: func(context.Context, string) (bool, error) { return false, nil }}
	report, err := logs[1].Rollback(ctx, request)
	require.NoError(t, err)
	require.Len(t, report.Deeds, 2)
	assert.Equal(t, "task-2", report.Deeds[0].Step)
	assert.Equal(t, []string{"send", "write_file (on a worker with another state directory)"}, report.Untracked)

	for _, step := range []string{"task-1", "task-2"} {
		var winners atomic.Int32
		together(8, func(i int) {
			if note(i%2, step, plait.UndoRunning, fmt.Sprint(i)) {
				winners.Add(1)
			}
		})
		assert.EqualValues(t, 1, winners.Load())
	}
	report, err = logs[0].Rollback(ctx, request)
	require.NoError(t, err)
	assert.True(t, report.AlreadyApplied)

	runs, _, err := logs[1].Prune(ctx, func(context.Context, string) (bool, error) { return false, nil }, false)
	require.NoError(t, err)
	assert.Equal(t, 1, runs)
	assert.Empty(t, list(t, p[0], undo.Folder))
}
