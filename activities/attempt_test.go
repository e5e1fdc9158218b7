package activities_test

import (
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/store/blob"
)

func TestANewerAgentIsLeftToAnotherWorker(t *testing.T) {
	tool := newProbe(write, gives("1", nil))
	r := newRig(t, plait.Agent{}, tool)
	input, newer := r.step("probe()"), []byte(`{"tools":"another shape","version":99}`)
	input.Run.Agent = blob.Key(blob.Agents, newer)
	require.NoError(t, r.disk.Put(t.Context(), blob.Agents, input.Run.Agent, newer))

	outcome, _ := r.task(input)
	require.True(t, outcome.Parked && !outcome.Abort)
	require.Zero(t, tool.calls.Load())

	_, err := r.env.ExecuteActivity(protocol.ActivityResolve, protocol.ResolveInput{Run: input.Run, Binding: input.Binding})
	var failure *temporal.ApplicationError
	require.ErrorAs(t, err, &failure)
	require.Equal(t, protocol.NewerType, failure.Type())
	require.False(t, failure.NonRetryable())
}
