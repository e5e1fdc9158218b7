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

	"go.temporal.io/sdk/converter"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/store/blob"
	"github.com/plait-run/plait/internal/store/object"
)

// version 2 has seats in place of one holder, and turns with calls.
const version = 2

// Folder has an object for each session.
const Folder = "sessions/"

// Store keeps the sessions that workers share. Its own errors are *object.Failure,
// and *plait.Error for a session that cannot be used.
type Store struct {
	Objects object.Store
	// Codec, if set, encodes the turns.
	Codec converter.PayloadCodec
}

func key(name string) string { return Folder + jsonx.SHA256(name)[:32] + ".json" }

var errDamaged = errors.New("its file is damaged; restore it, or start afresh with `plait session delete`")

// Read returns a session, or nil if there is none.
func (s Store) Read(ctx context.Context, name string) (*Record, error) {
	data, err := s.Objects.Get(ctx, key(name))
	if err != nil && !errors.Is(err, object.ErrNotFound) {
		return nil, err
	}
	return s.decode(name, data)
}

func (s Store) decode(name string, data []byte) (*Record, error) {
	record, err := parse(data)
	if record != nil && record.EncodedTurns != nil {
		err = s.decodeTurns(record)
	}
	if err != nil {
		return nil, failed(name, err)
	}
	return record, nil
}

func parse(data []byte) (*Record, error) {
	if data == nil {
		return nil, nil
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

func (s Store) encode(name string, record Record) (_ []byte, err error) {
	if record.Version = version; s.Codec != nil {
		if record.EncodedTurns, err = blob.Encode(s.Codec, jsonx.Must(record.Turns)); err != nil {
			return nil, failed(name, err)
		}
		record.Turns = nil
	}
	return jsonx.Must(record), nil
}

// Update changes a session atomically. change gets nil for a session that does not exist,
// and returns nil to delete one. It may be called again, even on its own result.
func (s Store) Update(ctx context.Context, name string, change func(*Record) (*Record, error)) error {
	return s.Objects.Update(ctx, key(name), func(old []byte) ([]byte, error) {
		record, err := s.decode(name, old)
		if err != nil {
			return nil, err
		}
		if record, err = change(record); err != nil || record == nil {
			return nil, err
		}
		return s.encode(name, *record)
	})
}

// DeleteDamaged deletes a session if it is damaged, and reports whether it did.
func (s Store) DeleteDamaged(ctx context.Context, name string) (deleted bool, _ error) {
	err := s.Objects.Update(ctx, key(name), func(old []byte) ([]byte, error) {
		_, err := parse(old)
		if deleted = errors.Is(err, errDamaged); deleted {
			return nil, nil
		}
		return old, nil
	})
	return deleted && err == nil, err
}

func failed(name string, err error) error {
	return &plait.Error{Code: plait.CodeStorageFailed, Message: fmt.Sprintf("session %q cannot be used: %v", name, err)}
}
