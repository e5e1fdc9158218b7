package undo

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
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
	key := jsonx.SHA256(jsonx.Must([]string{protocol.WithFiring(run.ID, run.Firing), run.Session, run.Workspace, run.Root}))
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
		return nil, fmt.Errorf("runs/%s in the undo log %w", filepath.Base(dir), errDamaged)
	}
	return rec, nil
}

var errDamaged = errors.New("is damaged; restore or delete that directory")

// changedSince reports whether the journal may hold a change made at or after a time.
func (r *record) changedSince(since time.Time) bool {
	writes, _, _ := r.history() // without a journal there is nothing to undo
	return slices.ContainsFunc(writes, func(w *write) bool { return w.Seq >= since.UnixMicro() })
}

// records reads the record of every run. A damaged one could be any run's, so it
// is passed over unless needed says otherwise.
func (l *Log) records(needed func(damaged *record) bool) ([]*record, error) {
	entries, err := os.ReadDir(filepath.Join(l.dir, "runs"))
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, err
	}
	var all []*record
	for _, entry := range entries {
		if !entry.IsDir() {
			continue
		}
		dir := filepath.Join(l.dir, "runs", entry.Name())
		switch rec, err := readRecord(dir); {
		case err == nil:
			all = append(all, rec)
		case errors.Is(err, fs.ErrNotExist): // it is being created or pruned
		case !errors.Is(err, errDamaged) || needed(&record{dir: dir}):
			return nil, err
		}
	}
	return all, nil
}

// keep stores content that is about to be replaced.
func (r *record) keep(hash string, content []byte) error {
	if _, intact := r.kept(hash); intact {
		return nil
	}
	return atomicfile.Write(filepath.Join(r.dir, hash), content, 0o600)
}

// kept returns what keep stored, if it is intact.
func (r *record) kept(hash string) ([]byte, bool) {
	content, err := os.ReadFile(filepath.Join(r.dir, filepath.Base(hash)))
	return content, err == nil && jsonx.SHA256(content) == hash
}
