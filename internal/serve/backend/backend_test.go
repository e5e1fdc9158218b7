package backend

import (
	"context"
	"errors"
	"net"
	"os"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	workflowpb "go.temporal.io/api/workflow/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/status"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
)

// fakeServer is a Server whose Temporal has no tasks, and a run on each queue, named after it.
type fakeServer struct {
	workflowservice.UnimplementedWorkflowServiceServer
	address string
	failed  chan error
	// marks holds the queues that have a worker, and activities those polled for one.
	marks, activities sync.Map
}

func (s *fakeServer) ClientOptions() client.Options {
	return client.Options{HostPort: s.address, Namespace: client.DefaultNamespace}
}
func (s *fakeServer) Address() string      { return s.address }
func (s *fakeServer) UIURL() string        { return "" }
func (s *fakeServer) Failed() <-chan error { return s.failed }
func (s *fakeServer) Close() error         { return nil }

func (s *fakeServer) Serve(queue string) (func(), error) {
	s.marks.Store(queue, true)
	return func() { s.marks.Delete(queue) }, nil
}

func (s *fakeServer) Served(queue string) bool {
	_, served := s.marks.Load(queue)
	return served
}

func (s *fakeServer) Adopt(ctx context.Context, queue string) (func(), error) {
	for ; s.Served(queue); time.Sleep(time.Millisecond) {
		if ctx.Err() != nil {
			return nil, ctx.Err()
		}
	}
	return s.Serve(queue)
}

func (s *fakeServer) polled(queue string) bool {
	_, polled := s.activities.Load(queue)
	return polled
}

func (*fakeServer) DescribeNamespace(context.Context, *workflowservice.DescribeNamespaceRequest) (*workflowservice.DescribeNamespaceResponse, error) {
	return &workflowservice.DescribeNamespaceResponse{}, nil
}

func (*fakeServer) DescribeWorkflowExecution(_ context.Context, r *workflowservice.DescribeWorkflowExecutionRequest) (*workflowservice.DescribeWorkflowExecutionResponse, error) {
	if r.GetExecution().GetWorkflowId() == "nobody" {
		return nil, status.Error(codes.NotFound, "no workflow")
	}
	return &workflowservice.DescribeWorkflowExecutionResponse{WorkflowExecutionInfo: &workflowpb.WorkflowExecutionInfo{
		TaskQueue: r.GetExecution().GetWorkflowId(), Status: enumspb.WORKFLOW_EXECUTION_STATUS_RUNNING,
	}}, nil
}

func (s *fakeServer) PollActivityTaskQueue(_ context.Context, r *workflowservice.PollActivityTaskQueueRequest) (*workflowservice.PollActivityTaskQueueResponse, error) {
	s.activities.Store(r.GetTaskQueue().GetName(), true)
	time.Sleep(20 * time.Millisecond)
	return &workflowservice.PollActivityTaskQueueResponse{}, nil
}

type fixture struct {
	*Backend
	server   *fakeServer
	failures chan error
}

func connect(t *testing.T, queue string) fixture {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(t, err)
	f := fixture{server: &fakeServer{address: listener.Addr().String(), failed: make(chan error)}, failures: make(chan error, 8)}
	rpc := grpc.NewServer()
	workflowservice.RegisterWorkflowServiceServer(rpc, f.server)
	go func() { _ = rpc.Serve(listener) }()
	t.Cleanup(rpc.Stop)
	f.Backend, err = Connect(t.Context(), Config{
		Dir: t.TempDir(), TaskQueue: queue, Local: true,
		Join:   func(context.Context, Hosting) (Server, error) { return f.server, nil },
		Notice: func(notice string) { t.Log(notice) }, Fail: func(err error) { f.failures <- err },
	})
	require.NoError(t, err)
	t.Cleanup(f.Close)
	return f
}

func (f fixture) find(t *testing.T, id string) Run {
	run, err := f.Find(t.Context(), id)
	require.NoError(t, err)
	return run
}

func (f fixture) failure(t *testing.T) error {
	select {
	case err := <-f.failures:
		return err
	case <-time.After(time.Minute):
		require.FailNow(t, "no failure was reported")
		return nil
	}
}

func (f fixture) breakWorkers(t *testing.T) {
	require.NoError(t, os.WriteFile(filepath.Join(StateDir(f.config.Dir), "state.json"), nil, 0o600))
}

func (f fixture) untilPolled(t *testing.T, queue string) {
	require.Eventually(t, func() bool { return f.server.polled(queue) }, time.Minute, time.Millisecond)
}

func TestWithoutAStandingWorkerRunsGetAPrivateOne(t *testing.T) {
	f := connect(t, plait.DefaultTaskQueue)
	require.False(t, f.Standing())
	_, err := f.Runner("an id")
	require.NoError(t, err)
	f.untilPolled(t, privateQueue("an id"))
	assert.False(t, f.server.Served(plait.DefaultTaskQueue))

	f.Close()
	assert.False(t, f.server.Served(privateQueue("an id")))
}

func TestAStandingWorkerTakesNewRuns(t *testing.T) {
	f := connect(t, plait.DefaultTaskQueue)
	require.NoError(t, f.Stand())
	require.True(t, f.Standing())
	_, err := f.Runner("an id")
	require.NoError(t, err)
	f.untilPolled(t, plait.DefaultTaskQueue)
	assert.False(t, f.server.Served(privateQueue("an id")))
}

func TestAQueueThatTheUserChoseIsNeverAdopted(t *testing.T) {
	f := connect(t, "theirs")
	run := f.find(t, "theirs")
	assert.False(t, run.Orphaned())
	_, err := run.Follower(t.Context())
	require.NoError(t, err)
	_, err = f.Runner("an id")
	require.NoError(t, err)
	for queue := range f.server.marks.Range {
		assert.Fail(t, "a queue was adopted", queue)
	}
}

func TestAFollowerCarriesAnOrphanOnAndAnObserverDoesNot(t *testing.T) {
	f := connect(t, plait.DefaultTaskQueue)
	run := f.find(t, plait.DefaultTaskQueue)
	_, err := run.Observer()
	require.NoError(t, err)
	f.untilPolled(t, f.ownQueue)
	assert.True(t, run.Orphaned())
	assert.False(t, f.server.polled(plait.DefaultTaskQueue))

	_, err = run.Follower(t.Context())
	require.NoError(t, err)
	assert.False(t, run.Orphaned())
	f.untilPolled(t, plait.DefaultTaskQueue)
}

func TestAWorkerThatCannotStartIsReported(t *testing.T) {
	t.Run("at once", func(t *testing.T) {
		f := connect(t, plait.DefaultTaskQueue)
		f.breakWorkers(t)
		_, _ = f.Runner("an id") // on a slow machine, only the failure tells
		assert.ErrorContains(t, f.failure(t), "state.json is damaged")
	})
	t.Run("on a takeover", func(t *testing.T) {
		f := connect(t, plait.DefaultTaskQueue)
		leave, err := f.server.Serve(plait.DefaultTaskQueue)
		require.NoError(t, err)
		_, err = f.find(t, plait.DefaultTaskQueue).Follower(t.Context())
		require.NoError(t, err)
		f.breakWorkers(t)
		leave()
		assert.ErrorContains(t, f.failure(t), "state.json is damaged")
	})
}

func TestClosingWhileWaitingToTakeOverIsNoFailure(t *testing.T) {
	f := connect(t, plait.DefaultTaskQueue)
	_, err := f.server.Serve(privateQueue("an id"))
	require.NoError(t, err)
	_, err = f.Runner("an id")
	require.NoError(t, err)
	f.Close()
	assert.Empty(t, f.failures)
}

func TestAServerThatBreaksDownIsReported(t *testing.T) {
	f, cause := connect(t, plait.DefaultTaskQueue), errors.New("the disk is full")
	f.server.failed <- cause
	assert.Equal(t, cause, f.failure(t))
}

func TestFindingNoRun(t *testing.T) {
	_, err := connect(t, plait.DefaultTaskQueue).Find(t.Context(), "nobody")
	assert.ErrorIs(t, err, starter.ErrNotFound)
}
