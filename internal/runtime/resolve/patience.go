package resolve

import (
	"context"
	"errors"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/store/blob"
	"github.com/plait-run/plait/internal/store/object"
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
	if _, ok := errors.AsType[*object.Failure](err); ok {
		return Trouble(err)
	}
	failure := spec.Errorf(plait.CodeStorageFailed, "the store failed: %v", err)
	if errors.Is(err, blob.ErrNotFound) || errors.Is(err, blob.ErrDamaged) {
		return failure
	}
	return &tool.Lack{Err: failure}
}

// Trouble makes a store's failure a lack, which is waited out. It leaves any other error as it is.
func Trouble(err error) error {
	failure, ok := errors.AsType[*object.Failure](err)
	if !ok {
		return err
	}
	var lack error = spec.Errorf(plait.CodeStorageFailed, "%v", err)
	if failure.Store != "" {
		lack = outage{lack}
	}
	return &tool.Lack{Err: lack}
}

type outage struct{ error }

func (o outage) Unwrap() error { return o.error }

// IsOutage reports whether err is a store's failure. Unlike the state directory's, that is likely to pass with nobody's help.
func IsOutage(err error) bool {
	_, ok := errors.AsType[outage](err)
	return ok
}

// IsDamage reports whether err is about a value that is missing or corrupt, which no wait would mend.
func IsDamage(err error) bool {
	_, passing := errors.AsType[*tool.Lack](err)
	return err != nil && !passing && spec.Coded(err, "").Code == plait.CodeStorageFailed
}
