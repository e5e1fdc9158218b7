package object

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"strings"
	"time"

	"github.com/gofrs/flock"

	"github.com/plait-run/plait/internal/sys/atomicfile"
)

// Dir is a Store in a directory, which several processes may share. A file that
// damage has emptied is read as an empty object.
type Dir struct {
	// Name is shown in its errors, unless it is the state directory.
	Name string

	root    string
	stamped bool
	turns   *turns
}

// NewDir returns the store at root. If it is stamped, it fails while its [Stamp] is
// gone: what was put in a volume's place would be hidden when that came back.
func NewDir(root string, stamped bool) *Dir {
	return &Dir{root: root, stamped: stamped, turns: newTurns()}
}

func (d *Dir) path(key string) string { return filepath.Join(d.root, key) }

func (d *Dir) mounted() error {
	if !d.stamped {
		return nil
	}
	return d.there(d.path(Stamp))
}

func (d *Dir) there(name string) error {
	_, err := os.Stat(name)
	if errors.Is(err, fs.ErrNotExist) {
		err = fmt.Errorf("%s is not there, or is not mounted", name)
	}
	return d.failed(err)
}

func (d *Dir) failed(err error) error {
	if err == nil {
		return nil
	}
	return &Failure{d.Name, err}
}

// Get implements [Store].
func (d *Dir) Get(_ context.Context, key string) ([]byte, error) {
	data, err := os.ReadFile(d.path(key))
	if !errors.Is(err, fs.ErrNotExist) {
		return data, d.failed(err)
	}
	// Values may have a volume of their own, and none is asked for before one has been stored.
	if err = d.mounted(); err == nil && strings.HasPrefix(key, "blobs/") {
		err = d.there(d.path("blobs"))
	}
	if err != nil {
		return nil, err
	}
	if data, err = os.ReadFile(d.path(key)); errors.Is(err, fs.ErrNotExist) { // or it has just come back
		return nil, ErrNotFound
	}
	return data, d.failed(err)
}

// Put implements [Store]. It does not write what is there already.
func (d *Dir) Put(_ context.Context, key string, data []byte) error {
	if err := d.mounted(); err != nil {
		return err
	}
	if stored, err := os.ReadFile(d.path(key)); err == nil && unchanged(stored, data) {
		return nil
	}
	return d.failed(atomicfile.Write(d.path(key), data, 0o600))
}

// List implements [Store]. It leaves out locks, and the hidden files that are being written.
func (d *Dir) List(_ context.Context, folder string) ([]Entry, error) {
	if err := d.mounted(); err != nil {
		return nil, err
	}
	var entries []Entry
	err := fs.WalkDir(os.DirFS(d.root), path.Clean(folder), func(key string, file fs.DirEntry, err error) error {
		if err == nil && !file.IsDir() && !strings.HasPrefix(file.Name(), ".") && path.Ext(key) != ".lock" {
			var info fs.FileInfo
			if info, err = file.Info(); err == nil {
				entries = append(entries, Entry{key, info.Size()})
			}
		}
		if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	})
	return entries, d.failed(err)
}

// Delete implements [Store].
func (d *Dir) Delete(_ context.Context, key string) error {
	if err := d.mounted(); err != nil {
		return err
	}
	return d.failed(os.RemoveAll(d.path(key)))
}

// Update implements [Store]. Keys share locks, so that deleting one leaves no lock file to race on.
func (d *Dir) Update(ctx context.Context, key string, change func([]byte) ([]byte, error)) error {
	top, _, _ := strings.Cut(key, "/")
	lock := flock.New(d.path(fmt.Sprintf("%s/%.2s.lock", top, path.Base(key))))
	leave, err := d.turns.take(ctx, lock.Path())
	if err != nil {
		return d.failed(err)
	}
	defer leave()
	if err := d.mounted(); err != nil {
		return err
	}
	if err = atomicfile.MkdirAll(d.path(top)); err == nil {
		_, err = lock.TryLockContext(ctx, 2*time.Millisecond)
	}
	if err != nil {
		return d.failed(err)
	}
	defer lock.Close()
	old, err := d.Get(ctx, key)
	if err != nil && !errors.Is(err, ErrNotFound) {
		return err
	}
	switch next, err := change(old); {
	case err != nil || unchanged(old, next):
		return err
	case next == nil:
		return d.Delete(ctx, key)
	default:
		return d.Put(ctx, key, next)
	}
}
