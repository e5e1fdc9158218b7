package embedded

import (
	"bytes"
	"context"
	"slices"
	"time"

	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/server/common"
	"google.golang.org/grpc"
)

// shortPoll bounds the delay when a wait on a busy history misses its wake-up.
const shortPoll = time.Second

// idleMark ends the page token of a poll that found nothing. To a server that does
// not look for it, it is field 1000 of the token, which is unknown and so ignored.
var idleMark = []byte("\xc2\x3e\x04idle")

// pacePolls keeps long polls of history short, since Temporal drops a wake-up that
// comes close behind another. Once a run is idle its first event is sure to wake a
// follower, whose polls can then be long and cost next to nothing. Its last event is not.
func pacePolls(ctx context.Context, request any, _ *grpc.UnaryServerInfo, handle grpc.UnaryHandler) (any, error) {
	poll, ok := request.(*workflowservice.GetWorkflowExecutionHistoryRequest)
	if !ok || !poll.GetWaitNewEvent() {
		return handle(ctx, request)
	}
	var idle bool
	waiting := ctx
	if poll.NextPageToken, idle = bytes.CutSuffix(poll.NextPageToken, idleMark); !idle {
		var cancel context.CancelFunc
		waiting, cancel = context.WithTimeout(ctx, shortPoll+common.DefaultLongPollBuffer)
		defer cancel()
	}
	reply, err := handle(waiting, poll)
	if common.IsContextDeadlineExceededErr(err) && ctx.Err() == nil { // a loaded server needs all of the caller's time
		reply, err = handle(ctx, poll)
	}
	page, _ := reply.(*workflowservice.GetWorkflowExecutionHistoryResponse)
	empty := len(page.GetHistory().GetEvents())+len(page.GetRawHistory()) == 0
	if empty && len(page.GetNextPageToken()) > 0 && poll.GetHistoryEventFilterType() != enumspb.HISTORY_EVENT_FILTER_TYPE_CLOSE_EVENT {
		page.NextPageToken = slices.Concat(page.NextPageToken, idleMark)
	}
	return reply, err
}
