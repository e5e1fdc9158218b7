package host

import (
	"cmp"
	"context"
	"path"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/store/home"
)

// enrol records this worker's namespace, once. A failure only puts that off to
// the next run, as nothing but pruning depends on it.
func (h *Host) enrol(ctx context.Context) {
	if h.enrolled.Load() {
		return
	}
	if id, err := h.config.Runs.Namespace(ctx); err == nil {
		h.enrolled.Store(h.config.Home.Put(ctx, home.Tenants+path.Base(id), []byte(id)) == nil)
	}
}

// checkSoleTenant refuses a store in which this namespace cannot tell an expired run from another namespace's.
func (h *Host) checkSoleTenant(ctx context.Context) error {
	id, err := h.config.Runs.Namespace(ctx)
	if err != nil {
		return err
	}
	tenants, err := h.config.Home.List(ctx, home.Tenants)
	for _, tenant := range tenants {
		if path.Base(tenant.Key) != id {
			return spec.Errorf(plait.CodeStorageFailed, "another Temporal server or namespace has used this state directory or store, and pruning would remove its runs' data; "+
				"give each its own --state-dir or --store, or delete %s/%s if those runs are no longer needed", cmp.Or(h.config.Home.Dir, h.config.Home.Name), tenant.Key)
		}
	}
	return err
}
