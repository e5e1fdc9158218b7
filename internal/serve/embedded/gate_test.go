package embedded

import (
	"context"
	"testing"
	"testing/synctest"

	"github.com/stretchr/testify/assert"
	"google.golang.org/grpc"
)

func TestGateFinishesHandoversAndCutsTheRest(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		g, finish := newGate(), make(chan struct{})
		call := func(method string, until <-chan struct{}) <-chan error {
			result := make(chan error, 1)
			go func() {
				_, err := g.frontend(t.Context(), nil, &grpc.UnaryServerInfo{FullMethod: "/service/" + method},
					func(ctx context.Context, _ any) (any, error) {
						select {
						case <-until:
						case <-ctx.Done():
						}
						return nil, ctx.Err()
					})
				result <- err
			}()
			synctest.Wait()
			return result
		}
		handover, longPoll := call("RespondWorkflowTaskCompleted", finish), call("PollWorkflowTaskQueue", nil)

		go g.close()
		synctest.Wait()
		assert.Equal(t, errStopping, <-call("StartWorkflowExecution", nil))
		assert.Error(t, g.internal(t.Context(), "/service/RecordActivityTaskStarted", nil, nil, nil, nil))
		assert.Empty(t, longPoll, "a poll may be carrying a task")

		close(finish)
		assert.NoError(t, <-handover)
		assert.Equal(t, errStopping, <-longPoll)
	})
}
