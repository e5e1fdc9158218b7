package bench

import (
	"bytes"
	"context"
	"maps"
	"net"
	"path"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/proxy"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/protobuf/proto"
)

// bill counts Actions by kind, after https://docs.temporal.io/cloud/actions.
type bill map[string]int

func (b bill) total() (n int) {
	for _, count := range b {
		n += count
	}
	return n
}

// billedCalls are the Actions that a client or a worker asks for.
var billedCalls = map[string]string{
	"StartWorkflowExecution": "starts", "RecordActivityTaskHeartbeat": "heartbeats",
	"SignalWorkflowExecution": "signals", "QueryWorkflow": "queries", "UpdateWorkflowExecution": "updates",
}

// add counts the Actions that a workflow asks for, which only its history shows.
func (b bill) add(events []*historypb.HistoryEvent) {
	locals := map[int64]bool{} // those of one workflow task are one Action
	for _, event := range events {
		switch event.GetEventType() {
		case enumspb.EVENT_TYPE_ACTIVITY_TASK_STARTED:
			b["activities"] += int(event.GetActivityTaskStartedEventAttributes().GetAttempt())
		case enumspb.EVENT_TYPE_TIMER_STARTED:
			b["timers"]++
		case enumspb.EVENT_TYPE_SIGNAL_EXTERNAL_WORKFLOW_EXECUTION_INITIATED:
			b["signals"]++
		case enumspb.EVENT_TYPE_START_CHILD_WORKFLOW_EXECUTION_INITIATED:
			b["children"] += 2
		case enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_CONTINUED_AS_NEW:
			b["starts"]++
		case enumspb.EVENT_TYPE_UPSERT_WORKFLOW_SEARCH_ATTRIBUTES:
			if event.GetUpsertWorkflowSearchAttributesEventAttributes().GetSearchAttributes().GetIndexedFields()["TemporalChangeVersion"] == nil {
				b["upserts"]++
			}
		case enumspb.EVENT_TYPE_MARKER_RECORDED:
			marker := event.GetMarkerRecordedEventAttributes()
			if task := marker.GetWorkflowTaskCompletedEventId(); marker.GetMarkerName() == "LocalActivity" && !locals[task] {
				locals[task] = true
				b["local activities"]++
			} else if marker.GetMarkerName() == "SideEffect" {
				b["side effects"]++
			}
		default:
		}
	}
}

// till is a proxy in front of a cluster, which bills one run whatever binary makes it.
type till struct {
	address, id string
	cluster     client.Client

	mu    sync.Mutex
	calls bill
}

func newTill(b *testing.B, cluster, id string) *till {
	connection, err := grpc.NewClient(cluster, grpc.WithTransportCredentials(insecure.NewCredentials()))
	require.NoError(b, err)
	b.Cleanup(func() { _ = connection.Close() })
	service, err := proxy.NewWorkflowServiceProxyServer(proxy.WorkflowServiceProxyOptions{Client: workflowservice.NewWorkflowServiceClient(connection)})
	require.NoError(b, err)
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	require.NoError(b, err)
	m := &till{address: listener.Addr().String(), id: id, calls: bill{}}
	m.cluster, err = client.Dial(client.Options{HostPort: cluster, Logger: silent{}})
	require.NoError(b, err)
	b.Cleanup(m.cluster.Close)
	server := grpc.NewServer(grpc.UnaryInterceptor(m.count))
	workflowservice.RegisterWorkflowServiceServer(server, service)
	go server.Serve(listener) //nolint:errcheck // it ends only when stopped
	b.Cleanup(server.Stop)
	return m
}

func (m *till) count(ctx context.Context, request any, call *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
	response, err := next(ctx, request)
	if kind := billedCalls[path.Base(call.FullMethod)]; kind != "" && err == nil {
		// A heartbeat names its run only inside its task token.
		if wire, _ := proto.Marshal(request.(proto.Message)); bytes.Contains(wire, []byte(m.id)) {
			m.mu.Lock()
			defer m.mu.Unlock()
			m.calls[kind]++
		}
	}
	return response, err
}

// read is the bill of the run, which has ended after one history and no sub-agent.
func (m *till) read(b *testing.B) bill {
	var events []*historypb.HistoryEvent
	for history := m.cluster.GetWorkflowHistory(b.Context(), m.id, "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); history.HasNext(); {
		event, err := history.Next()
		require.NoError(b, err)
		events = append(events, event)
	}
	require.Equal(b, enumspb.EVENT_TYPE_WORKFLOW_EXECUTION_COMPLETED, events[len(events)-1].GetEventType())
	m.mu.Lock()
	defer m.mu.Unlock()
	all := maps.Clone(m.calls)
	all.add(events)
	return all
}

func TestAHistorysActions(t *testing.T) {
	marker := func(name string, task int64) *historypb.HistoryEvent {
		return &historypb.HistoryEvent{EventType: enumspb.EVENT_TYPE_MARKER_RECORDED, Attributes: &historypb.HistoryEvent_MarkerRecordedEventAttributes{
			MarkerRecordedEventAttributes: &historypb.MarkerRecordedEventAttributes{MarkerName: name, WorkflowTaskCompletedEventId: task},
		}}
	}
	upsert := func(name string) *historypb.HistoryEvent {
		return &historypb.HistoryEvent{EventType: enumspb.EVENT_TYPE_UPSERT_WORKFLOW_SEARCH_ATTRIBUTES, Attributes: &historypb.HistoryEvent_UpsertWorkflowSearchAttributesEventAttributes{
			UpsertWorkflowSearchAttributesEventAttributes: &historypb.UpsertWorkflowSearchAttributesEventAttributes{
				SearchAttributes: &commonpb.SearchAttributes{IndexedFields: map[string]*commonpb.Payload{name: {}}},
			},
		}}
	}
	got := bill{}
	got.add([]*historypb.HistoryEvent{
		marker("Version", 4), upsert("TemporalChangeVersion"), upsert("PlaitStatus"), marker("SideEffect", 4),
		marker("LocalActivity", 4), marker("LocalActivity", 4), marker("LocalActivity", 9),
		{EventType: enumspb.EVENT_TYPE_ACTIVITY_TASK_STARTED, Attributes: &historypb.HistoryEvent_ActivityTaskStartedEventAttributes{
			ActivityTaskStartedEventAttributes: &historypb.ActivityTaskStartedEventAttributes{Attempt: 3},
		}},
	})
	assert.Equal(t, bill{"upserts": 1, "side effects": 1, "local activities": 2, "activities": 3}, got)
}
