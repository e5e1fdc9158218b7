package embedded

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"sync"

	"github.com/gofrs/flock"
)

// Serve marks a worker as present on queue until release, Close or the end of
// the process. A queue may have several.
func (l *Link) Serve(queue string) (release func(), err error) {
	return l.queues.mark(queue, false)
}

// Served reports whether queue has a live worker on this machine.
func (l *Link) Served(queue string) bool {
	unlock, err := l.queues.guard()
	if err != nil {
		return false
	}
	defer unlock()
	return occupied(l.queues.file(queue))
}

// Adopt waits until queue has no worker and then marks this process as its
// worker, as Serve does. Of several that wait, one proceeds.
func (l *Link) Adopt(ctx context.Context, queue string) (release func(), err error) {
	err = poll(ctx, func() (bool, error) {
		release, err = l.queues.mark(queue, true)
		return release != nil, err
	})
	return release, err
}

// queues keeps a file for each served task queue, on which every worker holds
// a shared lock.
type queues struct {
	dir string
	// marks keeps the locks reachable: a collected file would close and unlock.
	marks sync.Map
	// awake is locked while the process sleeps, so that it never does so holding the guard.
	awake sync.RWMutex
}

func newQueues(serverDir string) *queues { return &queues{dir: filepath.Join(serverDir, "queues")} }

func (q *queues) file(queue string) string {
	return filepath.Join(q.dir, fmt.Sprintf("%x", sha256.Sum256([]byte(queue))))
}

// guard lets one caller at a time look at the files. Otherwise a probe would
// take another probe for a worker, or remove a file that is about to be locked.
func (q *queues) guard() (unlock func(), err error) {
	q.awake.RLock()
	lock := flock.New(q.dir + ".lock")
	unlock = func() {
		lock.Close()
		q.awake.RUnlock()
	}
	if err := lock.Lock(); err != nil {
		unlock()
		return nil, err
	}
	return unlock, nil
}

// without lifts this process's marks for as long as sleep takes.
func (q *queues) without(sleep func()) (err error) {
	q.awake.Lock()
	for lock := range q.marks.Range {
		err = errors.Join(err, lock.(*flock.Flock).Unlock())
	}
	sleep()
	q.awake.Unlock()
	unlock, guardErr := q.guard()
	if guardErr != nil {
		return guardErr
	}
	defer unlock()
	for lock := range q.marks.Range {
		err = errors.Join(err, lock.(*flock.Flock).RLock())
	}
	return err
}

// mark adds a worker. With alone set, it returns nil if there is one already.
func (q *queues) mark(queue string, alone bool) (release func(), err error) {
	unlock, err := q.guard()
	if err != nil {
		return nil, fmt.Errorf("mark the worker of task queue %q: %w", queue, err)
	}
	defer unlock()
	lock := flock.New(q.file(queue))
	if alone && occupied(lock.Path()) {
		return nil, nil
	}
	q.sweep()
	if err = os.MkdirAll(q.dir, 0o700); err == nil {
		err = lock.RLock()
	}
	if err != nil {
		return nil, fmt.Errorf("mark the worker of task queue %q: %w", queue, err)
	}
	q.marks.Store(lock, nil)
	return func() { q.release(lock) }, nil
}

func (q *queues) release(lock *flock.Flock) {
	unlock, err := q.guard()
	q.marks.Delete(lock)
	lock.Close()
	if err == nil {
		defer unlock()
		occupied(lock.Path())
	}
}

func (q *queues) releaseAll() {
	for lock := range q.marks.Range {
		q.release(lock.(*flock.Flock))
	}
}

// sweep removes the files of workers that were killed.
func (q *queues) sweep() {
	entries, _ := os.ReadDir(q.dir)
	for _, entry := range entries {
		occupied(filepath.Join(q.dir, entry.Name()))
	}
}

// occupied reports whether a worker holds the file, and removes it if none
// does. The caller holds the guard.
func occupied(file string) bool {
	probe := flock.New(file)
	free, err := probe.TryLock()
	if free {
		probe.Close()
		os.Remove(file)
	}
	return !free && err == nil
}
