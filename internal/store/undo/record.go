package undo

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/store/object"
	"github.com/plait-run/plait/internal/sys/atomicfile"
)

const (
	formatVersion = 1
	runFile       = "run.json"
)

// record is what one side of the log holds about one run.
type record struct {
	Version int `json:"version"`
	Run
	Untracked []string `json:"untracked,omitempty"`
	// Journals has a file tool that the run used, by the id of each state directory that may have its changes.
	Journals map[string]string `json:"journals,omitempty"`
	// Clock is the last sequence number of the calls under a top run.
	Clock int64 `json:"clock,omitempty"`

	side *side
	// folder is its key on that side, and entries is what was in it when the records were listed.
	folder  string
	entries []object.Entry
	// dir is set in the state directory, and journal once one in the store has been fetched.
	dir     string
	journal []byte
}

// side is the state directory's part of the log, or the store's.
type side struct {
	object.Store
	// runs is the folder of the records, and dir is set if they are files.
	runs, dir string
}

func (s *side) at(name string) *record {
	rec := &record{side: s, folder: s.runs + name + "/"}
	if s.dir != "" {
		rec.dir = filepath.Join(s.dir, rec.folder)
	}
	return rec
}

// of is where a run's record is or would be.
func (s *side) of(run Run) *record {
	return s.at(jsonx.SHA256(jsonx.Must([]string{protocol.WithFiring(run.ID, run.Firing), run.Session, run.Workspace, run.Root}))[:32])
}

// ensure returns a run's record, creating it if needed, after a change that may be repeated.
func (s *side) ensure(ctx context.Context, run Run, change func(*record)) (rec *record, _ error) {
	err := s.Update(ctx, s.of(run).folder+runFile, func(old []byte) (_ []byte, err error) {
		if rec = s.of(run); old != nil {
			err = rec.parse(old)
		} else if rec.Version, rec.Run = formatVersion, run; rec.dir != "" {
			err = atomicfile.Write(rec.journalPath(), nil, 0o600) // first, so that every record has one
		}
		if err != nil {
			return nil, err
		}
		change(rec)
		return jsonx.Marshal(rec)
	})
	return rec, err
}

func asItIs(*record) {}

func (r *record) read(ctx context.Context) error {
	data, err := r.side.Get(ctx, r.folder+runFile)
	if err != nil {
		return err
	}
	return r.parse(data)
}

func (r *record) parse(data []byte) error {
	switch err := json.Unmarshal(data, r); {
	case r.Version > formatVersion:
		return fmt.Errorf("the undo log has format %d and this Plait reads format %d; upgrade Plait", r.Version, formatVersion)
	case err != nil || r.Version < 1:
		return r.damaged()
	}
	return nil
}

func (r *record) damaged() error {
	return fmt.Errorf("runs/%s in the undo log %w", path.Base(r.folder), errDamaged)
}

var errDamaged = errors.New("is damaged; restore or delete that directory")

// changedSince reports whether the journal may hold a change made at or after a time.
func (r *record) changedSince(since time.Time) bool {
	writes, _, _ := r.history() // without a journal there is nothing to undo
	return slices.ContainsFunc(writes, func(w *write) bool { return w.Seq >= since.UnixMicro() })
}

// records reads the record of every run. A damaged one could be any run's, so it
// is passed over unless needed says otherwise.
func (l *Log) records(ctx context.Context, needed func(damaged *record) bool) (all []*record, _ error) {
	for _, s := range slices.Compact([]*side{l.local, l.shared}) {
		entries, err := s.List(ctx, s.runs)
		if err != nil {
			return nil, err
		}
		var found []*record
		held := map[string][]object.Entry{}
		for _, entry := range entries {
			name := path.Base(path.Dir(entry.Key))
			if held[name] = append(held[name], entry); entry.Key == s.runs+name+"/"+runFile {
				found = append(found, s.at(name))
			}
		}
		var mu sync.Mutex
		if err := object.Each(ctx, found, func(ctx context.Context, rec *record) error {
			switch err := rec.read(ctx); {
			case err == nil:
				mu.Lock()
				defer mu.Unlock()
				rec.entries, all = held[path.Base(rec.folder)], append(all, rec)
			case errors.Is(err, object.ErrNotFound): // it is being pruned
			case !errors.Is(err, errDamaged) || needed(rec):
				return err
			}
			return nil
		}); err != nil {
			return nil, err
		}
	}
	slices.SortFunc(all, func(a, b *record) int { return strings.Compare(a.folder, b.folder) })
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
