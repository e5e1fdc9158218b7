package tool

import (
	"context"
	"errors"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/spec"
)

type guardKey struct{}

// WithGuard sets what [MaySend] asks.
func WithGuard(ctx context.Context, guard func(context.Context) error) context.Context {
	return context.WithValue(ctx, guardKey{}, guard)
}

// MaySend says whether the call that ctx belongs to is still wanted. The worker
// asks before it hands a call to a [Caller], and one that then has to connect or
// wait asks again. Its error is the call's.
func MaySend(ctx context.Context) error {
	if guard, ok := ctx.Value(guardKey{}).(func(context.Context) error); ok {
		if err := guard(ctx); err != nil {
			return &plait.TransportError{Reason: plait.ReasonTransient, NotSent: true, Err: err}
		}
	}
	return nil
}

// ErrUnreadable marks the error of a call that ran, but whose answer makes no sense.
var ErrUnreadable = errors.New("the tool's result cannot be read")

// TooLarge is the error of a call that ran, but whose result is over [plait.MaxResultBytes].
func TooLarge() error {
	return spec.Errorf(plait.CodeResultTooLarge, "the result is larger than %d MiB; ask for less at a time", plait.MaxResultBytes>>20)
}
