package activities

import (
	"context"
	"errors"
	"fmt"
	"time"

	"go.temporal.io/sdk/activity"

	"github.com/plait-run/plait/internal/engine/protocol"
)

const (
	// fresh is the age up to which an activity is taken to be alive without asking.
	// It is well short of any heartbeat timeout, as the age compares two hosts' clocks.
	fresh = 2 * time.Second
	// renewed is how long a heartbeat vouches for an activity, from when it was sent.
	renewed = protocol.MinHeartbeatTimeout - time.Second
)

// lease returns the check that comes just before a write is sent. Once Temporal
// has given an activity up, a person may have retried its write, so a worker that
// was paused must not send it on waking. The check is not for concurrent use.
func (a *activities) lease(ctx context.Context) func(context.Context) error {
	info := activity.GetInfo(ctx)
	from, span := info.StartedTime, fresh
	return func(calling context.Context) error {
		for {
			now := time.Now().Round(0) // the monotonic clock stands still while a machine sleeps
			switch {
			case ctx.Err() != nil || calling.Err() != nil || !now.Before(info.Deadline):
				return errors.New("the call was not sent, as its activity had ended")
			case now.Sub(from).Abs() < span:
				return nil
			}
			if err := a.Temporal.Heartbeat(calling); err != nil {
				return fmt.Errorf("the call was not sent, as Temporal did not confirm its activity: %w", err)
			}
			from, span = now, renewed
		}
	}
}
