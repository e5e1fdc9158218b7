package embedded

import (
	"context"
	"testing"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/api/serviceerror"
	"go.temporal.io/api/workflowservice/v1"
	tokenpb "go.temporal.io/server/api/token/v1"
)

func TestOnlyAFollowerOfAnIdleRunPollsForLong(t *testing.T) {
	token, err := (&tokenpb.HistoryContinuation{RunId: "r"}).Marshal()
	require.NoError(t, err)
	for filter, want := range map[enumspb.HistoryEventFilterType][]bool{
		enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT:   {true, true, false, false, true},
		enumspb.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT: {true, true, true, true, true},
	} {
		var short []bool
		request := &workflowservice.GetWorkflowExecutionHistoryRequest{WaitNewEvent: true, HistoryEventFilterType: filter, NextPageToken: token}
		for _, events := range []int{1, 0, 0, 1, 0} {
			reply, err := pacePolls(context.Background(), request, nil, func(ctx context.Context, _ any) (any, error) {
				_, bounded := ctx.Deadline()
				short = append(short, bounded)
				require.Equal(t, token, request.GetNextPageToken())
				return &workflowservice.GetWorkflowExecutionHistoryResponse{
					NextPageToken: token, History: &historypb.History{Events: make([]*historypb.HistoryEvent, events)},
				}, nil
			})
			require.NoError(t, err)
			request.NextPageToken = reply.(*workflowservice.GetWorkflowExecutionHistoryResponse).GetNextPageToken()
			require.NoError(t, new(tokenpb.HistoryContinuation).Unmarshal(request.GetNextPageToken()), "any host can read the token")
		}
		require.Equal(t, want, short)
	}
}

func TestAShortPollDoesNotFailOnASlowServer(t *testing.T) {
	request := &workflowservice.GetWorkflowExecutionHistoryRequest{WaitNewEvent: true}
	_, err := pacePolls(context.Background(), request, nil, func(ctx context.Context, _ any) (any, error) {
		if _, bounded := ctx.Deadline(); bounded {
			return nil, serviceerror.NewDeadlineExceeded("slow")
		}
		return &workflowservice.GetWorkflowExecutionHistoryResponse{}, nil
	})
	require.NoError(t, err)
}
