// Package session stores conversations that span runs.
//
// A run's seat in a session counts for as long as that
// run is open. So it needs no release, and ends however the run ends.
package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"go.temporal.io/sdk/converter"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/store/blob"
	"github.com/plait-run/plait/internal/sys/atomicfile"
)

// version 2 has seats in place of one holder, and turns with calls.
const version = 2

// Store is a directory of sessions, which several workers may share.
type Store struct {
	Dir string
	// Codec, if set, encodes the turns.
	Codec converter.PayloadCodec
}

func (s Store) path(name string) string { return filepath.Join(s.Dir, jsonx.SHA256(name)[:32]+".json") }

var errDamaged = errors.New("its file is damaged; restore it, or start afresh with `plait session delete`")

// Read returns a session, or nil if there is none.
func (s Store) Read(name string) (*Record, error) {
	record, err := s.load(name)
	if record != nil && record.EncodedTurns != nil {
		err = s.decodeTurns(record)
	}
	if err != nil {
		return nil, failed(name, err)
	}
	return record, nil
}

func (s Store) load(name string) (*Record, error) {
	data, err := os.ReadFile(s.path(name))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	var record Record
	switch err := json.Unmarshal(data, &record); {
	case record.Version > version: // also when its fields no longer decode
		return nil, fmt.Errorf("it has format %d, which needs a newer Plait", record.Version)
	case err != nil || record.Version < 1:
		return nil, errDamaged
	case record.Version == 1:
		var first struct {
			Holder   Holder `json:"holder"`
			Answered bool   `json:"answered"`
		}
		if json.Unmarshal(data, &first) != nil {
			return nil, errDamaged
		}
		record.Seats = []Seat{{Holder: first.Holder, Told: first.Answered, Settled: first.Answered}}
	}
	return &record, nil
}

func (s Store) decodeTurns(record *Record) error {
	if s.Codec == nil {
		return errors.New("it was stored through a payload codec, and this worker needs the same")
	}
	turns, err := blob.Decode(s.Codec, record.EncodedTurns)
	if err != nil {
		return err
	}
	record.EncodedTurns = nil
	return json.Unmarshal(turns, &record.Turns)
}

func (s Store) write(name string, record Record) (err error) {
	if s.Codec != nil {
		if record.EncodedTurns, err = blob.Encode(s.Codec, jsonx.Must(record.Turns)); err != nil {
			return err
		}
		record.Turns = nil
	}
	return atomicfile.Write(s.path(name), jsonx.Must(record), 0o600)
}

// Update changes a session under its lock. change gets nil for a session that
// does not exist, and returns nil to delete one.
func (s Store) Update(ctx context.Context, name string, change func(*Record) (*Record, error)) error {
	lock, err := s.lock(ctx, name)
	if err != nil {
		return failed(name, err)
	}
	defer lock.Close()
	record, err := s.Read(name)
	if err != nil {
		return err
	}
	if record, err = change(record); err != nil {
		return err
	}
	if record != nil {
		record.Version = version
		err = s.write(name, *record)
	} else if err = os.Remove(s.path(name)); errors.Is(err, fs.ErrNotExist) {
		err = nil
	}
	if err != nil {
		return failed(name, err)
	}
	return nil
}

// DeleteDamaged deletes a session if its file is damaged, and reports whether it did.
func (s Store) DeleteDamaged(ctx context.Context, name string) (bool, error) {
	lock, err := s.lock(ctx, name)
	if err != nil {
		return false, failed(name, err)
	}
	defer lock.Close()
	if _, err := s.load(name); !errors.Is(err, errDamaged) {
		return false, nil
	}
	if err := os.Remove(s.path(name)); err != nil {
		return false, failed(name, err)
	}
	return true, nil
}

// lock takes one of 256 locks. Sessions share them, so that deleting one leaves no lock file to race on.
func (s Store) lock(ctx context.Context, name string) (*flock.Flock, error) {
	if err := atomicfile.MkdirAll(s.Dir); err != nil {
		return nil, err
	}
	lock := flock.New(filepath.Join(s.Dir, jsonx.SHA256(name)[:2]+".lock"))
	_, err := lock.TryLockContext(ctx, 2*time.Millisecond)
	return lock, err
}

func failed(name string, err error) error {
	return &plait.Error{Code: plait.CodeStorageFailed, Message: fmt.Sprintf("session %q cannot be used: %v", name, err)}
}
