// Package resolve turns what the workflow passes around into the real thing:
// keys into values, steps into arguments, and stories into prompts.
package resolve

import (
	"bytes"
	"context"
	"encoding/json"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/memo"
	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/engine/writes"
	"github.com/plait-run/plait/internal/lang/plan"
	"github.com/plait-run/plait/internal/store/blob"
	"github.com/plait-run/plait/internal/tool"
)

const previewBytes = 120

// Store is one worker's view of the blob store. Its errors are *plait.Error,
// within a *tool.Lack if another try or another worker may do better.
type Store struct {
	// HasCopyOf, if set, reports whether the blobs include those of another id.
	HasCopyOf func(id string) (bool, error)

	id    string
	blobs blob.Store

	agents  *memo.Cache[*Agent]
	steps   *memo.Cache[*plan.Compiled]
	values  *memo.Cache[*plan.Value]
	paged   *memo.Cache[[]byte]
	written *memo.Cache[writes.Page]
}

// NewStore wraps the blobs of the store or state directory with the given id.
func NewStore(id string, blobs blob.Store) *Store {
	return &Store{
		id: id, blobs: blobs,
		agents:  memo.New[*Agent](128),
		steps:   memo.New[*plan.Compiled](4 << 20),
		values:  memo.New[*plan.Value](48 << 20),
		paged:   memo.New[[]byte](2),
		written: memo.New[writes.Page](64),
	}
}

// ID is that of the store or state directory.
func (s *Store) ID() string { return s.id }

// Check refuses work for a run whose values are in another store or state directory.
func (s *Store) Check(id string) error {
	if id == "" || id == s.id {
		return nil
	}
	if s.HasCopyOf != nil {
		if copied, err := s.HasCopyOf(id); copied || err != nil {
			return Trouble(err)
		}
	}
	return &tool.Lack{Err: spec.Errorf(plait.CodeStorageFailed, "the run's store has id %s and this worker's has %s; workers on one task queue must share "+
		"a state directory or a --store, and `plait store copy` moves a directory's runs into a store", id, s.id)}
}

// Keep makes a Value of normal JSON, which is stored if it is larger than inline.
func (s *Store) Keep(ctx context.Context, run protocol.Run, data json.RawMessage, inline int) (protocol.Value, error) {
	if len(data) <= inline && len(data)+escapeBytes(data) <= inline {
		return protocol.Value{JSON: data}, nil
	}
	key, err := s.put(ctx, run.Root, data)
	return protocol.Value{Key: key, Size: len(data), Preview: preview(data, previewBytes)}, err
}

// escapeBytes is what Temporal's converter adds to data.
func escapeBytes(data []byte) int {
	return len(`u003c`) * (bytes.Count(data, []byte("<")) + bytes.Count(data, []byte(">")) + bytes.Count(data, []byte("&")))
}

// preview is the start of a value, as text.
func preview(data json.RawMessage, limit int) string {
	head := text.Head(string(data[:min(len(data), limit+4)]), limit)
	if data[0] == '"' {
		for end := len(head); end > 0; end-- { // the cut may fall inside an escape
			if quoted := []byte(head[:end] + `"`); json.Valid(quoted) {
				return jsonx.Text(quoted) + "…"
			}
		}
	}
	return head + "…"
}

// KeepText makes a Value of a string.
func (s *Store) KeepText(ctx context.Context, run protocol.Run, text string) (protocol.Value, error) {
	return s.Keep(ctx, run, jsonx.Unescape(jsonx.Must(text)), protocol.InlineBytes)
}

func (s *Store) put(ctx context.Context, owner string, data []byte) (string, error) {
	key := blob.Key(owner, data)
	if err := persist(ctx, func() error { return s.blobs.Put(ctx, owner, key, data) }); err != nil {
		return "", err
	}
	return key, nil
}

func (s *Store) get(ctx context.Context, key string) ([]byte, error) {
	// Callers share reads, so one's cancellation must not fail another.
	var data []byte
	if err := persist(ctx, func() (err error) { data, err = s.blobs.Get(context.WithoutCancel(ctx), key); return err }); err != nil {
		return nil, err
	}
	if !blob.Intact(key, data) {
		return nil, spec.Errorf(plait.CodeStorageFailed, "the stored value %s is damaged, or was written with a payload codec that this worker lacks", key)
	}
	return data, nil
}

// Read returns a value's JSON, the same bytes whether it was inline or stored.
func (s *Store) Read(ctx context.Context, value protocol.Value) (json.RawMessage, error) {
	if value.Key == "" {
		return jsonx.Unescape(value.JSON), nil
	}
	return s.get(ctx, value.Key)
}

// Text reads a value as text. An absent value is "".
func (s *Store) Text(ctx context.Context, value protocol.Value) (string, error) {
	data, err := s.Read(ctx, value)
	return jsonx.Text(data), err
}

// Pack passes a structure whole if it is small, and else stores it.
func Pack[T any](ctx context.Context, s *Store, run protocol.Run, whole T) (protocol.Packed[T], error) {
	data := jsonx.Must(whole)
	if len(data) <= protocol.PackBytes {
		return protocol.Packed[T]{Whole: whole}, nil
	}
	key, err := s.put(ctx, run.Root, data)
	return protocol.Packed[T]{Key: key}, err
}

// Unpack returns a packed structure.
func Unpack[T any](ctx context.Context, s *Store, packed protocol.Packed[T]) (T, error) {
	if packed.Key == "" {
		return packed.Whole, nil
	}
	var whole T
	data, err := s.get(ctx, packed.Key)
	if err == nil {
		err = json.Unmarshal(data, &whole)
	}
	return whole, err
}
