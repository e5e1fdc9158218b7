package mcpserve

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/modelcontextprotocol/go-sdk/mcp"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/text"
)

// repeatAfter is when the same news is sent again, as clients give up on a silent call.
const repeatAfter = 10 * time.Second

// notifier sends one call's progress. Its figure counts notifications and has
// no total: it must only rise, and a run's tasks come and go with its plans.
type notifier struct {
	session *mcp.ServerSession
	token   any
	count   int
	last    string
	sentAt  time.Time
}

// newNotifier is nil for a call that asks for no progress.
func newNotifier(call *mcp.CallToolRequest) *notifier {
	if token := call.Params.GetProgressToken(); token != nil {
		return &notifier{session: call.Session, token: token}
	}
	return nil
}

func (n *notifier) send(ctx context.Context, message string) {
	if ctx.Err() != nil || message == n.last && time.Since(n.sentAt) < repeatAfter {
		return
	}
	n.count, n.last, n.sentAt = n.count+1, message, time.Now()
	// A client that has gone ends ctx, which is what stops the run.
	_ = n.session.NotifyProgress(ctx, &mcp.ProgressNotificationParams{ProgressToken: n.token, Progress: float64(n.count), Message: message})
}

// describe says where an open run is, such as "2 of 5 tasks done; running search, fetch".
func describe(r plait.Result) string {
	var doing, tools []string
	done := 0
	for _, task := range r.Tasks {
		if task.State.Done() {
			done++
		} else if task.State == plait.TaskRunning && !slices.Contains(tools, task.ToolName) {
			tools = append(tools, task.ToolName)
		}
	}
	if len(r.Tasks) > 0 {
		doing = append(doing, fmt.Sprintf("%d of %d tasks done", done, len(r.Tasks)))
	}
	for _, call := range r.Calls {
		role, _, _ := strings.Cut(call.Step, "-")
		if word := modelSteps[role]; word != "" && call.Status == "" {
			doing = append(doing, word)
		}
	}
	if len(tools) > 0 {
		doing = append(doing, "running "+strings.Join(tools, ", "))
	}
	if len(doing) == 0 {
		return "running"
	}
	return text.Line(strings.Join(doing, "; "), 200)
}

var modelSteps = map[string]string{"plan": "planning", "replan": "replanning", "join": "answering"}
