package workflows_test

import (
	"testing"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
)

func TestNoSignalOrNewHistoryMakesASimulationSend(t *testing.T) {
	r := newRig(t, `1. put(1)`, `2. ask_user("a?")`, `3. put($item) for $item in [$2, "b"]`, `4. put($2.none)`)
	r.request.Simulate = true
	result := r.succeeds(func() {
		r.asked("task-2")
		r.continued()
		r.send(plait.SignalApproval, `{"mode":"ask"}`)
		r.refused(plait.SignalRetry, `{"step":"task-1","arguments":{"x":2}}`, "")
		r.refused(plait.SignalAnswer, `{"step":"task-3.1","approve":true,"arguments":{"x":2}}`, "")
		r.answer("task-2", "a")
	})
	require.Empty(t, r.put.Calls())
	var listed []string
	for _, write := range result.SimulatedWrites {
		listed = append(listed, write.Step+string(write.Arguments))
	}
	require.Equal(t, []string{`task-1{"x":1}`, `task-3.1{"x":"a"}`, `task-3.2{"x":"b"}`}, listed)
}
