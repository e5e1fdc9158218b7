package resolve

import (
	"context"
	"errors"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/store/blob"
	"github.com/plait-run/plait/internal/tool"
)

// Patience is asked after each failure of the store, counted from 0 for each use.
// It waits and reports true to have another try.
type Patience func(failure error, count int) bool

type patienceKey struct{}

// WithPatience applies to every use of a Store under the context that it returns.
func WithPatience(ctx context.Context, patience Patience) context.Context {
	return context.WithValue(ctx, patienceKey{}, patience)
}

func persist(ctx context.Context, use func() error) error {
	patience, _ := ctx.Value(patienceKey{}).(Patience)
	for count := 0; ; count++ {
		err := use()
		if err == nil {
			return nil
		}
		if err = storageFailed(err); patience == nil || IsDamage(err) || !patience(err, count) {
			return err
		}
	}
}

func storageFailed(err error) error {
	failure := spec.Errorf(plait.CodeStorageFailed, "the state directory failed: %v; check its disk and permissions, and that every worker shares it", err)
	if errors.Is(err, blob.ErrNotFound) || errors.Is(err, blob.ErrDamaged) {
		return failure
	}
	return &tool.Lack{Err: failure}
}

// IsDamage reports whether err is about a value that is missing or corrupt, which no wait would mend.
func IsDamage(err error) bool {
	_, passing := errors.AsType[*tool.Lack](err)
	return err != nil && !passing && spec.Coded(err, "").Code == plait.CodeStorageFailed
}
