// Package object keeps named bytes where every worker can see them: in a
// directory or in a bucket. Package storetest holds both to one contract.
package object

import (
	"context"
	"errors"
	"fmt"
	"hash/maphash"
	"slices"

	"golang.org/x/sync/errgroup"
)

// Store keeps objects, which are never empty, under slash-separated keys. Its
// own errors are [ErrNotFound] and [*Failure].
type Store interface {
	Get(ctx context.Context, key string) ([]byte, error)
	// Put stores data durably. It is not for a key that Update may be changing.
	Put(ctx context.Context, key string, data []byte) error
	// List has everything below a folder, whose name ends in a slash.
	List(ctx context.Context, folder string) ([]Entry, error)
	// Delete removes an object or a folder, if it is there.
	Delete(ctx context.Context, key string) error
	// Update replaces an object with what change makes of it, atomically. Nil stands for
	// no object. change may be called again, even on its own result, and must not call Update.
	Update(ctx context.Context, key string, change func(old []byte) ([]byte, error)) error
}

// Entry is an object in a list.
type Entry struct {
	Key  string
	Size int64
}

// Stamp is the key of an object that every store has. While it is gone the store
// is not mounted, or is not itself, and so cannot say that anything is missing.
const Stamp = "state.json"

// ErrNotFound means that a store is working, and does not have a key.
var ErrNotFound = errors.New("there is no such object")

// Failure is trouble with a store, which may pass.
type Failure struct {
	// Store is its name, or "" for the state directory.
	Store string
	Err   error
}

func (f *Failure) Error() string {
	if f.Store == "" {
		return fmt.Sprintf("the state directory failed: %v; check its disk and permissions, and that every worker shares it", f.Err)
	}
	return fmt.Sprintf("the store %s failed: %v", f.Store, f.Err)
}

func (f *Failure) Unwrap() error { return f.Err }

// atOnce is how many requests one piece of work has open.
const atOnce = 16

// Each does something for each item, several at a time as a bucket is far away. It stops at the first error.
func Each[T any](ctx context.Context, items []T, do func(context.Context, T) error) error {
	group, working := errgroup.WithContext(ctx)
	group.SetLimit(atOnce)
	for _, item := range items {
		if working.Err() == nil {
			group.Go(func() error { return do(working, item) })
		}
	}
	if err := group.Wait(); err != nil {
		return err
	}
	return ctx.Err()
}

// Sweep deletes a folder, of which entries were listed, unless it is wanted. It asks that again
// for each few objects, so that a long sweep takes nothing from one who has come to want the
// folder meanwhile. The last entry goes last, and so can say whose the rest is.
func Sweep(ctx context.Context, s Store, folder string, entries []Entry, wanted func() (bool, error)) error {
	few := slices.Collect(slices.Chunk(entries[:max(len(entries)-1, 0)], atOnce))
	for _, some := range append(few, []Entry{{Key: folder}}) {
		if kept, err := wanted(); err != nil || kept {
			return err
		}
		if err := Each(ctx, some, func(ctx context.Context, entry Entry) error { return s.Delete(ctx, entry.Key) }); err != nil {
			return err
		}
	}
	return nil
}

// turns queues a process's updates of one thing, so that only one of them contends with other processes.
type turns struct {
	seed  maphash.Seed
	lines [256]chan struct{}
}

func newTurns() *turns {
	t := &turns{seed: maphash.MakeSeed()}
	for i := range t.lines {
		t.lines[i] = make(chan struct{}, 1)
	}
	return t
}

func (t *turns) take(ctx context.Context, name string) (leave func(), err error) {
	line := t.lines[uint8(maphash.String(t.seed, name))]
	select {
	case line <- struct{}{}:
		return func() { <-line }, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func unchanged(old, next []byte) bool {
	return (old == nil) == (next == nil) && string(old) == string(next)
}
