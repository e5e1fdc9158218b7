package host

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/sys/atomicfile"
)

// tenantsDir has an empty file, named by its id, for each Temporal namespace
// whose runs have used the state directory.
func (h *Host) tenantsDir() string { return filepath.Join(h.config.StateDir, "namespaces") }

// enrol records this worker's namespace, once. A failure only puts that off to
// the next run, as nothing but pruning depends on it.
func (h *Host) enrol(ctx context.Context) {
	if h.enrolled.Load() {
		return
	}
	id, err := h.config.Runs.Namespace(ctx)
	if err != nil {
		return
	}
	path := filepath.Join(h.tenantsDir(), filepath.Base(id))
	if _, err = os.Stat(path); err != nil {
		err = atomicfile.Write(path, nil, 0o600)
	}
	h.enrolled.Store(err == nil)
}

// checkSoleTenant refuses a state directory in which this namespace cannot tell
// an expired run from another namespace's.
func (h *Host) checkSoleTenant(ctx context.Context) error {
	id, err := h.config.Runs.Namespace(ctx)
	if err != nil {
		return err
	}
	tenants, err := os.ReadDir(h.tenantsDir())
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	for _, tenant := range tenants {
		if name := tenant.Name(); name != id && name[0] != '.' {
			return spec.Errorf(plait.CodeStorageFailed, "another Temporal server or namespace has used this state directory, and pruning would remove its runs' data; "+
				"give each its own --state-dir, or delete %s if those runs are no longer needed", filepath.Join(h.tenantsDir(), name))
		}
	}
	return nil
}
