package protocol_test

import (
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait/internal/engine/protocol"
)

func TestEveryHeartbeatTimeoutLeavesRoomForAStall(t *testing.T) {
	for timeout := protocol.MinHeartbeatTimeout; timeout <= protocol.MaxHeartbeatTimeout; timeout += time.Second / 2 {
		require.NoError(t, protocol.CheckHeartbeatTimeout(timeout))
		require.GreaterOrEqual(t, timeout-protocol.HeartbeatEvery(timeout), max(5*time.Second, timeout/2))
	}
	require.Equal(t, 6*time.Second, protocol.Run{}.HeartbeatTimeout(), "a run of the first release")
}
