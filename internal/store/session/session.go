// Package session stores conversations that span runs.
//
// A session's lease names the run that holds it, and counts for as long as that
// run is open. So it needs no release, and ends however the run ends.
package session

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/gofrs/flock"
	"go.temporal.io/sdk/converter"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/store/blob"
	"github.com/plait-run/plait/internal/sys/atomicfile"
)

const version = 1

// The bounds of a session's memory. The oldest turns go first.
const (
	maxTurns      = 20
	memoryBytes   = 24 << 10
	questionBytes = 2 << 10
	answerBytes   = 4 << 10
)

// Holder is the run that last claimed a session.
type Holder struct {
	ID        string `json:"id"`
	Execution string `json:"execution"`
}

// Record is a stored session.
type Record struct {
	Version int `json:"version"`
	plait.Session
	// Source is the agent as a request names it: a name or a path.
	Source string `json:"source"`
	// Pinned means that a person chose Model, so it overrides the agent's.
	Pinned bool   `json:"pinned,omitempty"`
	Holder Holder `json:"holder"`
	// Answered means that the last turn is the holder's.
	Answered bool `json:"answered,omitempty"`
	// Founder is the run that made the session.
	Founder Holder `json:"founder"`
	// Context has a digest of each context value, as it was first given.
	Context map[string]string `json:"context,omitempty"`
	// EncodedTurns takes the place of Turns on disk when the store has a codec.
	EncodedTurns []byte `json:"encoded_turns,omitempty"`
}

// Claim gives the session to a run, and returns the turns before that run's own.
// A run that Temporal has reset claims it a second time.
func (r *Record) Claim(holder Holder) []plait.Turn {
	r.Answered = r.Answered && r.Holder == holder
	r.Holder = holder
	return r.earlier()
}

// Keep notes the context values that the session meets for the first time. It
// returns the name of one that has changed, or "".
func (r *Record) Keep(values plait.Context) (changed string) {
	for _, name := range slices.Sorted(maps.Keys(values)) {
		digest := jsonx.SHA256(jsonx.Must([]any{r.Name, values[name]}))
		if first, known := r.Context[name]; known && first != digest {
			return name
		}
		if r.Context == nil {
			r.Context = map[string]string{}
		}
		r.Context[name] = digest
	}
	return ""
}

// Unused reports whether the holder made the session, and nothing has been said in it.
func (r *Record) Unused() bool { return r.Founder == r.Holder && len(r.Turns) == 0 }

func (r *Record) earlier() []plait.Turn {
	if r.Answered && len(r.Turns) > 0 {
		return r.Turns[:len(r.Turns)-1]
	}
	return r.Turns
}

// Remember sets the holder's one turn, and forgets what no longer fits.
func (r *Record) Remember(turn plait.Turn) {
	turn.Question, turn.Answer = text.Clip(turn.Question, questionBytes), text.Clip(turn.Answer, answerBytes)
	r.Turns, r.Answered = append(r.earlier(), turn), true
	first, size := len(r.Turns), 0
	for first > max(0, len(r.Turns)-maxTurns) {
		if size += len(r.Turns[first-1].Question) + len(r.Turns[first-1].Answer); size > memoryBytes {
			break
		}
		first--
	}
	r.Turns = r.Turns[first:]
}

// Store is a directory of sessions, which several workers may share.
type Store struct {
	Dir string
	// Codec, if set, encodes questions and answers.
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
