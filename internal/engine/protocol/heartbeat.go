package protocol

import (
	"cmp"
	"fmt"
	"time"
)

// A heartbeat timeout is how soon a dead worker is noticed.
const (
	// MinHeartbeatTimeout is that of the embedded server's runs, of the runs of
	// earlier versions, and of chores, which seldom last until a heartbeat is due.
	MinHeartbeatTimeout = 6 * time.Second
	// DefaultHeartbeatTimeout suits a cluster, which may bill for each heartbeat.
	DefaultHeartbeatTimeout = 20 * time.Second
	MaxHeartbeatTimeout     = 5 * time.Minute
)

// CheckHeartbeatTimeout refuses a timeout that is out of bounds.
func CheckHeartbeatTimeout(timeout time.Duration) error {
	if timeout < MinHeartbeatTimeout || timeout > MaxHeartbeatTimeout {
		return fmt.Errorf("the heartbeat timeout must be from %s to %s, and is %s", MinHeartbeatTimeout, MaxHeartbeatTimeout, timeout)
	}
	return nil
}

// HeartbeatEvery is the time between an activity's heartbeats, and so how soon a
// cancellation arrives on a server that cannot push one. It leaves half of the
// timeout, and at least 5 seconds, for a server or a worker that stalls.
func HeartbeatEvery(timeout time.Duration) time.Duration {
	return max(time.Second, min(timeout/2, timeout-5*time.Second))
}

// HeartbeatTimeout is that of the run's calls.
func (r Run) HeartbeatTimeout() time.Duration { return cmp.Or(r.Heartbeat, MinHeartbeatTimeout) }
