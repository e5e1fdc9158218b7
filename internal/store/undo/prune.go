package undo

import (
	"context"
	"os"
	"path/filepath"
)

// Prune deletes the records of the runs that keep does not want, and returns
// how many runs and bytes that was. A sub-agent's record stays as long as its
// top run's. With dryRun it only counts.
func (l *Log) Prune(ctx context.Context, keep func(ctx context.Context, runID string) (bool, error), dryRun bool) (runs int, bytes int64, err error) {
	all, err := l.records(func(*record) bool { return false })
	if err != nil {
		return 0, 0, err
	}
	pruned := map[string]bool{}
	for _, rec := range all {
		wanted, err := keep(ctx, rec.ID)
		if err == nil && !wanted && rec.Root != "" {
			wanted, err = keep(ctx, rec.Root)
		}
		if err != nil {
			return len(pruned), bytes, err
		} else if wanted {
			continue
		}
		size := rec.size()
		if !dryRun {
			if err := l.discard(ctx, rec); err != nil {
				return len(pruned), bytes, err
			}
		}
		pruned[rec.ID], bytes = true, bytes+size
	}
	return len(pruned), bytes, nil
}

// discard moves a record aside first, so that a crash leaves no part of it in use.
func (l *Log) discard(ctx context.Context, rec *record) error {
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

func (r *record) size() int64 {
	var total int64
	entries, _ := os.ReadDir(r.dir)
	for _, entry := range entries {
		if info, err := entry.Info(); err == nil {
			total += info.Size()
		}
	}
	return total
}
