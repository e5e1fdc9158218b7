package activities

import (
	"context"
	"time"

	"go.temporal.io/sdk/activity"
	"go.uber.org/zap"

	"github.com/plait-run/plait/internal/base/text"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/engine/spec"
	"github.com/plait-run/plait/internal/runtime/resolve"
)

// readWait is how long a read holds on to its result. After that, another worker may as well make it again.
const readWait = 30 * time.Second

// holdOn has the attempt wait for a failing store, as it now has an answer to lose.
// It stops short of the activity's deadline, to leave time to report.
func (t *attempt) holdOn(ctx context.Context, limit time.Duration) {
	left := time.Until(activity.GetInfo(ctx).Deadline) - time.Minute/2
	t.holdUntil.Store(new(time.Now().Add(min(limit, left))))
}

// patience is an attempt's with the store. It has none before its call, when another worker can take over.
func (a *activities) patience(ctx context.Context, t *attempt) resolve.Patience {
	return func(failure error, count int) bool {
		if until := t.holdUntil.Load(); until == nil || time.Now().After(*until) || ctx.Err() != nil {
			return false
		}
		if count == 0 {
			lack := text.Clip(a.Secrets.String(spec.Coded(failure, "").Message), 512)
			a.log(ctx, t.Step).Warn("a call has answered, and waits to store its result", zap.String("lack", lack))
			go func() { _ = a.Temporal.Signal(ctx, protocol.Progress{Job: t.Job, Lack: lack}) }() // the log has it anyway
		}
		select {
		case <-time.After(min(50*time.Millisecond<<min(count, 7), 5*time.Second)):
		case <-ctx.Done():
		}
		return true
	}
}
