package e2e

import (
	"context"
	"slices"
	"time"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/converter"

	"github.com/plait-run/plait/internal/engine/protocol"
)

// history is one execution's events so far. The execution "" is the latest.
func (p *project) history(id, execution string) *historypb.History {
	p.t.Helper()
	history := new(historypb.History)
	for events := p.temporal.GetWorkflowHistory(p.ctx(), id, execution, false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT); events.HasNext(); {
		event, err := events.Next()
		require.NoError(p.t, err)
		history.Events = append(history.Events, event)
	}
	return history
}

// histories follows a run back through continue-as-new. The oldest is first.
func (p *project) histories(id string) []*historypb.History {
	p.t.Helper()
	for chain := []*historypb.History{p.history(id, "")}; ; {
		earlier := chain[0].Events[0].GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId()
		if earlier == "" {
			return chain
		}
		chain = slices.Insert(chain, 0, p.history(id, earlier))
	}
}

// completions maps each step to the first event that records a success of its activity.
func completions(events []*historypb.HistoryEvent) map[string]*historypb.HistoryEvent {
	steps, found := map[int64]string{}, map[string]*historypb.HistoryEvent{}
	for _, event := range events {
		if input := event.GetActivityTaskScheduledEventAttributes().GetInput().GetPayloads(); len(input) > 0 {
			var try protocol.Try
			if converter.GetDefaultDataConverter().FromPayload(input[0], &try) == nil {
				steps[event.GetEventId()] = try.Step
			}
		}
		if step := steps[event.GetActivityTaskCompletedEventAttributes().GetScheduledEventId()]; step != "" && found[step] == nil {
			found[step] = event
		}
	}
	return found
}

// explainFailure has a failed test show where a run that is still open has got to.
func (p *project) explainFailure(id string) {
	p.t.Cleanup(func() {
		if !p.t.Failed() {
			return
		}
		ctx, cancel := context.WithTimeout(context.Background(), 10*time.Second)
		defer cancel()
		description, err := p.temporal.DescribeWorkflowExecution(ctx, id, "")
		if info := description.GetWorkflowExecutionInfo(); err == nil && info.GetCloseTime() == nil {
			pending := description.GetPendingActivities()
			p.t.Logf("%s is open at event %d after %d tool calls, with the workflow task {%v} and %d activities: %v", id,
				info.GetHistoryLength(), len(p.ToolCalls("")), description.GetPendingWorkflowTask(), len(pending), pending[:min(len(pending), 2)])
		}
	})
}
