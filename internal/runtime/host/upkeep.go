package host

import (
	"context"
	"sync"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/runtime/world"
	"github.com/plait-run/plait/internal/store/undo"
	"github.com/plait-run/plait/internal/tool"
)

// maxChanges keeps a rollback's report within one Temporal payload.
const maxChanges = 5000

// Rollback implements world.Keeper.
func (h *Host) Rollback(ctx context.Context, input protocol.RollbackInput) (protocol.RollbackOutput, error) {
	rollback, err := h.undo.Rollback(ctx, undo.Request{
		ID: input.ID, Firing: input.Run.Firing, Session: input.Run.Session, Started: input.Run.Started, Apply: input.Apply, Forbidden: h.forbidden(),
		IsOpen: func(ctx context.Context, id string) (bool, error) { return h.config.Runs.IsOpen(ctx, id, "") },
	})
	all := rollback.Changes
	rollback.Changes = []plait.FileChange{}
	for _, change := range all {
		if len(rollback.Changes) < maxChanges || change.Action == plait.FileConflict {
			rollback.Changes = append(rollback.Changes, change)
		} else {
			rollback.Omitted++
		}
	}
	return rollback, resolve.Trouble(err)
}

// Note implements world.Keeper.
func (h *Host) Note(ctx context.Context, of protocol.UndoCall, deed protocol.Deed, claimant string) (protocol.Deed, bool, error) {
	deed, noted, err := h.undo.Note(ctx, h.undoRun(world.Call{Run: of.Run, ID: of.ID, Step: of.Step}), of.Execution, deed, claimant)
	if err != nil {
		err = unrecorded(err)
	}
	return deed, noted, err
}

// unrecorded has a write wait for the undo log.
func unrecorded(err error) error {
	return &tool.Lack{Err: spec.Errorf(plait.CodeStorageFailed, "%v", err)}
}

// Prune implements world.Keeper.
func (h *Host) Prune(ctx context.Context, input protocol.PruneInput) (plait.Pruned, error) {
	if err := h.checkSoleTenant(ctx); err != nil {
		return plait.Pruned{}, resolve.Trouble(err)
	}
	var mu sync.Mutex
	gone := map[string]bool{}
	keep := func(ctx context.Context, id string) (bool, error) {
		exists, err := h.config.Runs.Exists(ctx, id)
		if !exists && err == nil {
			mu.Lock()
			defer mu.Unlock()
			gone[id] = true
		}
		return exists, err
	}
	var records, agents int64
	values, err := h.Blobs.Prune(ctx, keep, input.DryRun)
	if err == nil {
		_, records, err = h.undo.Prune(ctx, keep, input.DryRun)
	}
	if err == nil {
		agents, err = h.Blobs.PruneAgents(ctx, h.config.Runs, input.DryRun)
	}
	if err == nil && !input.DryRun {
		err = h.Blobs.PruneFamilies(ctx, h.config.Runs.Exists)
	}
	return plait.Pruned{Runs: len(gone), Bytes: values + records + agents}, resolve.Trouble(err)
}
