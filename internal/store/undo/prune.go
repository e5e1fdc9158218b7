package undo

import (
	"context"
	"os"
	"path/filepath"
	"sync"

	"github.com/plait-run/plait/internal/store/object"
)

// Prune deletes the records of the runs that keep does not want, and returns
// how many runs and bytes that was. A sub-agent's record stays as long as its
// top run's. With dryRun it only counts. It calls keep concurrently.
func (l *Log) Prune(ctx context.Context, keep func(ctx context.Context, runID string) (bool, error), dryRun bool) (runs int, bytes int64, err error) {
	all, err := l.records(ctx, func(*record) bool { return false })
	if err != nil {
		return 0, 0, err
	}
	var mu sync.Mutex
	pruned := map[string]bool{}
	err = object.Each(ctx, all, func(ctx context.Context, rec *record) error {
		wanted := func() (bool, error) {
			if kept, err := keep(ctx, rec.ID); err != nil || kept || rec.Root == "" {
				return kept, err
			}
			return keep(ctx, rec.Root)
		}
		kept, err := wanted()
		if err == nil && !kept && !dryRun {
			err = l.discard(ctx, rec, wanted)
		}
		if err != nil || kept {
			return err
		}
		mu.Lock()
		defer mu.Unlock()
		pruned[rec.ID] = true
		for _, entry := range rec.entries {
			bytes += entry.Size
		}
		return nil
	})
	return len(pruned), bytes, err
}

// discard moves a record aside first, so that a crash leaves no part of it in use.
func (l *Log) discard(ctx context.Context, rec *record, wanted func() (bool, error)) error {
	if rec.dir == "" {
		return object.Sweep(ctx, rec.side, rec.folder, rec.entries, wanted)
	}
	unlock, err := l.lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	trash := filepath.Join(l.dir, "trash")
	if err := os.RemoveAll(trash); err != nil {
		return err
	}
	if err := os.Rename(rec.dir, trash); err != nil && !os.IsNotExist(err) {
		return err
	}
	return os.RemoveAll(trash)
}
