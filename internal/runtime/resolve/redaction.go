package resolve

import (
	"context"
	"errors"

	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/store/blob"
)

// redactionNote is stored for a run in which a secret has been replaced. Being in
// the store, it reaches every worker and sub-agent, and is pruned with the run.
const redactionNote = `"a secret was redacted in this run"`

// NoteRedaction must succeed before a run is given anything in which a secret was replaced.
func (s *Store) NoteRedaction(ctx context.Context, run protocol.Run) error {
	_, err := s.put(ctx, run.Root, []byte(redactionNote))
	return err
}

// Redacted reports whether a secret has been replaced in a run, or in any run under its root.
func (s *Store) Redacted(ctx context.Context, run protocol.Run) (bool, error) {
	_, err := s.blobs.Get(ctx, blob.Key(run.Root, []byte(redactionNote)))
	if err != nil && !errors.Is(err, blob.ErrNotFound) {
		return false, storageFailed(err)
	}
	return err == nil, nil
}
