package blob

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"regexp"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/sys/atomicfile"
)

// Disk is a Store in a directory, which several workers may share.
type Disk struct {
	Dir string
	// Stamp, if set, is a file on the same volume. Without it the volume is not mounted: it has
	// lost nothing, and what was put in its place would be hidden when it came back.
	Stamp string
}

func (d Disk) mounted() (err error) {
	if d.Stamp != "" {
		_, err = os.Stat(d.Stamp)
	}
	return err
}

const ownerFile = "owner"

var keyShape = regexp.MustCompile(`^(agents|[0-9a-f]{16})/[0-9a-f]{64}$`)

// Put implements [Store].
func (d Disk) Put(_ context.Context, owner, key string, data []byte) error {
	if err := d.mounted(); err != nil {
		return err
	}
	path := filepath.Join(d.Dir, key)
	if owner != Agents {
		if err := ensure(filepath.Join(filepath.Dir(path), ownerFile), []byte(owner)); err != nil {
			return err
		}
	}
	return ensure(path, data)
}

// ensure writes a file, unless it holds data already.
func ensure(path string, data []byte) error {
	if stored, err := os.ReadFile(path); err == nil && bytes.Equal(stored, data) {
		return nil
	}
	return atomicfile.Write(path, data, 0o600)
}

// Get implements [Store].
func (d Disk) Get(_ context.Context, key string) ([]byte, error) {
	if !keyShape.MatchString(key) {
		return nil, fmt.Errorf("%w: %.100q is not a key", ErrNotFound, key)
	}
	data, err := os.ReadFile(filepath.Join(d.Dir, key))
	if !errors.Is(err, fs.ErrNotExist) {
		return data, err
	}
	if _, err := os.Stat(d.Dir); cmp.Or(err, d.mounted()) != nil {
		return nil, fmt.Errorf("%s is not there, or is not mounted", d.Dir)
	}
	if data, err = os.ReadFile(filepath.Join(d.Dir, key)); errors.Is(err, fs.ErrNotExist) { // or it has just come back
		return nil, fmt.Errorf("%w: %s", ErrNotFound, key)
	}
	return data, err
}

// Prune removes the values of every run that keep declines.
func (d Disk) Prune(ctx context.Context, keep func(context.Context, string) (bool, error), dryRun bool) (plait.Pruned, error) {
	var pruned plait.Pruned
	folders, err := os.ReadDir(d.Dir)
	if errors.Is(err, fs.ErrNotExist) {
		return pruned, nil
	} else if err != nil {
		return pruned, err
	}
	for _, entry := range folders {
		dir := filepath.Join(d.Dir, entry.Name())
		owner, err := os.ReadFile(filepath.Join(dir, ownerFile))
		if err != nil || folder(string(owner)) != entry.Name() {
			continue // the agents or their pins, a folder that is being made, or one whose run cannot be told
		}
		if kept, err := keep(ctx, string(owner)); err != nil {
			return pruned, err
		} else if kept {
			continue
		}
		pruned.Runs++
		pruned.Bytes += size(dir)
		if !dryRun {
			if err := os.RemoveAll(dir); err != nil {
				return pruned, err
			}
		}
	}
	return pruned, nil
}

func size(dir string) (total int64) {
	files, _ := os.ReadDir(dir) // only a figure to report
	for _, file := range files {
		if info, err := file.Info(); err == nil {
			total += info.Size()
		}
	}
	return total
}
