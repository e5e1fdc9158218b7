package undo

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/sys/atomicfile"
)

const formatVersion = 1

// record is what the log holds about one run.
type record struct {
	Version int `json:"version"`
	Run
	Untracked []string `json:"untracked,omitempty"`

	dir string
}

func (l *Log) recordDir(run Run) string {
	key := jsonx.SHA256(jsonx.Must([]string{run.ID, run.Session, run.Workspace, run.Root}))
	return filepath.Join(l.dir, "runs", key[:32])
}

// ensure returns a run's record, creating it if needed. The caller holds the lock.
func (l *Log) ensure(run Run) (*record, error) {
	rec, err := readRecord(l.recordDir(run))
	if !errors.Is(err, fs.ErrNotExist) {
		return rec, err
	}
	rec = &record{Version: formatVersion, Run: run, dir: l.recordDir(run)}
	// The journal comes first, so that every record has one.
	if err := atomicfile.Write(rec.journalPath(), nil, 0o600); err != nil {
		return nil, err
	}
	return rec, rec.save()
}

func (r *record) save() error {
	data, err := jsonx.Marshal(r)
	if err != nil {
		return err
	}
	return atomicfile.Write(filepath.Join(r.dir, "run.json"), data, 0o600)
}

func readRecord(dir string) (*record, error) {
	data, err := os.ReadFile(filepath.Join(dir, "run.json"))
	if err != nil {
		return nil, err
	}
	rec := &record{dir: dir}
	err = json.Unmarshal(data, rec)
	switch {
	case rec.Version > formatVersion:
		return nil, fmt.Errorf("the undo log has format %d and this Plait reads format %d; upgrade Plait", rec.Version, formatVersion)
	case err != nil || rec.Version < 1:
		return nil, fmt.Errorf("runs/%s in the undo log is damaged; restore or delete that directory", filepath.Base(dir))
	}
	return rec, nil
}

// records reads the record of every run.
func (l *Log) records() ([]*record, error) {
	entries, err := os.ReadDir(filepath.Join(l.dir, "runs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var all []*record
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		rec, err := readRecord(filepath.Join(l.dir, "runs", entry.Name()))
		if err == nil {
			all = append(all, rec)
		} else if !errors.Is(err, fs.ErrNotExist) { // else it is being created or pruned
			return nil, err
		}
	}
	return all, nil
}

// keep stores content that is about to be replaced.
func (r *record) keep(hash string, content []byte) error {
	path := filepath.Join(r.dir, hash)
	if _, err := os.Stat(path); err == nil {
		return nil
	}
	return atomicfile.Write(path, content, 0o600)
}

// kept returns what keep stored, if it is intact.
func (r *record) kept(hash string) ([]byte, bool) {
	content, err := os.ReadFile(filepath.Join(r.dir, filepath.Base(hash)))
	return content, err == nil && jsonx.SHA256(content) == hash
}
