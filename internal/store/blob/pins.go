package blob

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/plait-run/plait/internal/sys/atomicfile"
)

// Runs share agents, so each admission leaves a pin: a file that is named after
// the agent's hash and holds the run's id. It is not synced, as Temporal is asked
// about every run that has none.
const pinsFolder = "pins"

// Retained is what Temporal knows of runs.
type Retained interface {
	// Exists reports whether a run is retained. It is never out of date.
	Exists(ctx context.Context, id string) (bool, error)
	// List has the ids of the retained runs, perhaps without the very latest.
	List(ctx context.Context) (map[string]bool, error)
	// AgentOf is the key of a run's agent, or "" if it has none.
	AgentOf(ctx context.Context, id string) (string, error)
}

// Pin implements [Store].
func (d Disk) Pin(ctx context.Context, id, key string) error {
	if err := d.mounted(); err != nil {
		return err
	}
	lock, err := d.lockPins(ctx, (*flock.Flock).TryRLockContext)
	if err != nil {
		return err
	}
	defer lock.Close()
	// A name of its own, so that a prune cannot take it for that of an expired run with this id.
	pin, err := os.CreateTemp(filepath.Join(d.Dir, pinsFolder), filepath.Base(key)+"-*")
	if err != nil {
		return err
	}
	_, err = pin.WriteString(id)
	return errors.Join(err, pin.Close())
}

func (d Disk) lockPins(ctx context.Context, take func(*flock.Flock, context.Context, time.Duration) (bool, error)) (*flock.Flock, error) {
	if err := atomicfile.MkdirAll(filepath.Join(d.Dir, pinsFolder)); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(d.Dir, pinsFolder+".lock"))
	_, err := take(lock, ctx, 2*time.Millisecond)
	return lock, err
}

// PruneAgents removes the agents that no retained run was admitted with, and returns their size.
func (d Disk) PruneAgents(ctx context.Context, runs Retained, dryRun bool) (bytes int64, err error) {
	unused, err := d.names(agentsFolder)
	if err != nil || len(unused) == 0 {
		return 0, err
	}
	expired, err := d.markUsed(ctx, runs, unused)
	if err != nil {
		return 0, err
	}
	// An admission either pinned before this lock, or stores its agent after it.
	lock, err := d.lockPins(ctx, (*flock.Flock).TryLockContext)
	if err != nil {
		return 0, err
	}
	defer lock.Close()
	pins, err := d.names(pinsFolder)
	if err != nil {
		return 0, err
	}
	for pin := range pins {
		if !expired[pin] {
			delete(unused, pinned(pin))
		}
	}
	bytes, err = d.remove(agentsFolder, unused, dryRun)
	if err = errors.Join(err, lock.Close()); err == nil { // admissions need not wait for the pins
		_, err = d.remove(pinsFolder, expired, dryRun)
	}
	return bytes, err
}

// markUsed takes the agents of retained runs out of unused, and returns the other runs' pins.
func (d Disk) markUsed(ctx context.Context, runs Retained, unused map[string]bool) (expired map[string]bool, err error) {
	pins, err := d.names(pinsFolder)
	if err != nil {
		return nil, err
	}
	listed, err := runs.List(ctx)
	if err != nil {
		return nil, err
	}
	expired, hasPin := map[string]bool{}, map[string]bool{}
	for pin := range pins {
		id, err := os.ReadFile(filepath.Join(d.Dir, pinsFolder, pin))
		if err != nil || len(id) == 0 {
			continue // it is being written, and keeps its agent
		}
		kept := listed[string(id)]
		if !kept {
			if kept, err = runs.Exists(ctx, string(id)); err != nil {
				return nil, err
			}
		}
		if expired[pin], hasPin[string(id)] = true, true; kept {
			delete(expired, pin)
			delete(unused, pinned(pin))
		}
	}
	for id := range listed {
		if len(unused) > 0 && !hasPin[id] {
			key, err := runs.AgentOf(ctx, id)
			if err != nil { // as under another worker's codec: it may use any of them
				clear(unused)
			}
			delete(unused, filepath.Base(key))
		}
	}
	return expired, nil
}

// pinned is the hash of a pin's agent.
func pinned(pin string) string {
	hash, _, _ := strings.Cut(pin, "-")
	return hash
}

// names lists a folder, without the hidden files that are being written.
func (d Disk) names(folder string) (map[string]bool, error) {
	entries, err := os.ReadDir(filepath.Join(d.Dir, folder))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	names := map[string]bool{}
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), ".") {
			names[entry.Name()] = true
		}
	}
	return names, nil
}

func (d Disk) remove(folder string, names map[string]bool, dryRun bool) (bytes int64, err error) {
	for name := range names {
		path := filepath.Join(d.Dir, folder, name)
		if info, err := os.Stat(path); err == nil { // only a figure to report
			bytes += info.Size()
		}
		if !dryRun {
			if err := os.RemoveAll(path); err != nil {
				return bytes, err
			}
		}
	}
	return bytes, nil
}
