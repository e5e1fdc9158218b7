package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/api/workflowservice/v1"
	"go.temporal.io/sdk/client"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// reset takes a run back to its nth workflow task, counting from 1.
func (p *project) reset(id string, nth int) {
	var tasks []int64
	for _, event := range p.history(id, "").Events {
		if event.GetEventType() == enumspb.EVENT_TYPE_WORKFLOW_TASK_COMPLETED {
			tasks = append(tasks, event.GetEventId())
		}
	}
	_, err := p.temporal.ResetWorkflowExecution(p.ctx(), &workflowservice.ResetWorkflowExecutionRequest{
		Namespace: client.DefaultNamespace, WorkflowExecution: &commonpb.WorkflowExecution{WorkflowId: id},
		WorkflowTaskFinishEventId: tasks[nth-1], RequestId: unique("reset"), Reason: "a test",
	})
	require.NoError(p.t, err)
}

func TestResetKeepsIdempotencyKeys(t *testing.T) {
	t.Parallel()
	p := served(t)
	keys := func() (keys []string) {
		for _, call := range p.ToolCalls("send") {
			keys = append(keys, call.Key)
		}
		p.Forget()
		return keys
	}
	request := fixed(`send("twice")`, `send("twice")`)
	id := succeeded(t, p.run(request)).RequestID
	first := keys()
	require.Len(t, first, 2)
	assert.NotEqual(t, first[0], first[1], "each step has its own key")

	for _, nth := range []int{2, 1} { // after admission, and before
		p.reset(id, nth)
		succeeded(t, p.wait(id))
		assert.Equal(t, first, keys())
	}
	succeeded(t, p.run(request))
	assert.NotContains(t, keys(), first[0], "each run has its own keys")
}

func TestResetRunStillHoldsItsSession(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "builtin: [ask_user]")
	id := p.start(inSession("s", fixed(`ask_user("Go on?")`)))
	for _, nth := range []int{2, 1} {
		p.asked(id, "task-1")
		p.reset(id, nth)
		p.asked(id, "task-1")
		rejected(t, p.run(inSession("s", ask())), plait.CodeSessionInUse, id)
	}
	p.answer(id, "task-1", "yes")
	succeeded(t, p.wait(id))
	assert.Len(t, printed[plait.Session](p, "session", "show", "s").Turns, 1)
}

func TestResetReplacesTheRunsTurn(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Script("joiner", rig.Finish("Porto"), rig.Finish("Braga"), rig.Finish("Lisbon"))
	id := succeeded(t, p.run(inSession("s", ask()))).RequestID
	for _, nth := range []int{2, 1} {
		p.reset(id, nth)
		answer := succeeded(t, p.wait(id)).FinalAnswer
		turns := printed[plait.Session](p, "session", "show", "s").Turns
		require.Len(t, turns, 1)
		assert.Equal(t, answer, turns[0].Answer)
	}
	assert.NotContains(t, lastPrompt(p, "planner"), "Braga")
}
