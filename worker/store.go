package worker

import (
	"cmp"
	"context"
	"fmt"
	"os"
	"path/filepath"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/store/home"
	"github.com/plait-run/plait/internal/store/object"
	"github.com/plait-run/plait/internal/store/statedir"
)

func (o Options) stateDir() string { return cmp.Or(o.StateDir, filepath.Join(o.Dir, ".plait")) }

func (o Options) store() string { return cmp.Or(o.Store, os.Getenv("PLAIT_STORE")) }

// CopyState copies the options' StateDir into their Store, whose workers then carry
// its runs and sessions on. Stop the directory's workers first. It can be repeated.
func CopyState(ctx context.Context, options Options) (plait.Copied, error) {
	if _, err := os.Stat(filepath.Join(options.stateDir(), object.Stamp)); err != nil {
		return plait.Copied{}, fmt.Errorf("%s is not a state directory: %w", options.stateDir(), err)
	}
	state, err := statedir.Open(options.stateDir())
	if err != nil {
		return plait.Copied{}, err
	}
	return home.Copy(ctx, state, options.store())
}
