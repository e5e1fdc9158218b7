// Package statedir opens the directory in which a project keeps its state.
package statedir

import (
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"

	"github.com/plait-run/plait/internal/sys/atomicfile"
)

const (
	formatVersion = 1
	stampName     = "state.json"
)

// Dir is a state directory.
type Dir struct {
	// Path is absolute.
	Path string
	// ID is random and lasts as long as the directory does, wherever it is
	// moved or mounted.
	ID string
}

// Stamp is the path of a file that every state directory has.
func (d *Dir) Stamp() string { return filepath.Join(d.Path, stampName) }

type stamp struct {
	Version int    `json:"version"`
	ID      string `json:"id"`
}

// Open returns the state directory at dir, creating it on first use.
// Concurrent callers, in any process, get the same ID.
func Open(dir string) (*Dir, error) {
	if dir == "" {
		return nil, errors.New("the state directory has no path")
	}
	path, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("find the state directory: %w", err)
	}
	data, err := os.ReadFile(filepath.Join(path, stampName))
	if errors.Is(err, fs.ErrNotExist) {
		data, err = create(path)
	}
	if err != nil {
		return nil, fmt.Errorf("the state directory %s must be a directory that you can read and write: %w", path, err)
	}
	return parse(path, data)
}

// create writes the stamp last, so a directory that has one is complete.
func create(path string) ([]byte, error) {
	if err := atomicfile.MkdirAll(path); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(path, "state.lock"))
	if err := lock.Lock(); err != nil {
		return nil, err
	}
	defer lock.Close()

	file := filepath.Join(path, stampName)
	if data, err := os.ReadFile(file); !errors.Is(err, fs.ErrNotExist) {
		return data, err
	}
	ignore := filepath.Join(path, ".gitignore")
	if _, err := os.Lstat(ignore); err != nil {
		if err := atomicfile.Write(ignore, []byte("*\n"), 0o600); err != nil {
			return nil, err
		}
	}
	data := fmt.Appendf(nil, "{\"version\": %d, \"id\": %q}\n", formatVersion, rand.Text())
	return data, atomicfile.Write(file, data, 0o600)
}

func parse(path string, data []byte) (*Dir, error) {
	var s stamp
	err := json.Unmarshal(data, &s)
	switch {
	case s.Version > formatVersion: // before err: a newer stamp may have another shape
		return nil, fmt.Errorf("the state directory %s has format version %d, and this Plait reads only version %d: upgrade Plait",
			path, s.Version, formatVersion)
	case err != nil || s.Version < 1 || s.ID == "":
		return nil, fmt.Errorf("%s is damaged: restore it from a backup, or move %s away to start again without its runs",
			filepath.Join(path, stampName), path)
	}
	return &Dir{Path: path, ID: s.ID}, nil
}
