package e2e

import (
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

func init() { scenarios["cron-firing"] = twoFirings }

func keysOf(p *project, tool string) (keys []string) {
	for _, call := range p.ToolCalls(tool) {
		keys = append(keys, call.Key)
	}
	return keys
}

func distinct(keys []string) int { return len(slices.Compact(slices.Sorted(slices.Values(keys)))) }

// twoFirings leaves the second firing of a cron schedule waiting for a person, after its writes.
func twoFirings(p *project) (id string) {
	p.Agent("a", `{builtin: [ask_user], agents: [b], tools: {send: {undo: "recall()"}}}`)
	p.Agent("b", "{description: Sends., model: rig/b}")
	p.GatedTool("recall", false).Open()
	p.Script("b", rig.Plan(`send("from below")`))
	id = p.submit(client.StartWorkflowOptions{CronSchedule: "@every 1s"}, inSession("s", fixed(`send("daily")`, `b("Send") after $1`, `ask_user("Done?") after $2`)))
	asks := func(sends int) func() bool {
		return func() bool {
			result, err := p.runs.Status(p.ctx(), id)
			return err == nil && len(result.Waiting) > 0 && len(p.ToolCalls("send")) == sends
		}
	}
	p.Until("the first firing", asks(2))
	p.answer(id, "task-3", "yes")
	p.Until("the second firing", func() bool { return len(p.ToolCalls("send")) == 4 })
	p.Until("it to ask", asks(4))
	require.Equal(p.t, 4, distinct(keysOf(p, "send")), "each firing has its own keys, and so has its sub-agent")
	require.NoError(p.t, p.temporal.CancelWorkflow(p.ctx(), id, ""))
	require.Equal(p.t, plait.StatusCancelled, p.wait(id).Status)
	return id
}

func TestEachCronFiringIsARunOfItsOwn(t *testing.T) {
	t.Parallel()
	p := served(t)
	id := twoFirings(p)
	keys := keysOf(p, "send")
	assert.Len(t, printed[plait.Session](p, "session", "show", "s").Turns, 2)

	rollback := printed[plait.Rollback](p, "rollback", id, "--yes")
	assert.Len(t, p.ToolCalls("recall"), 1, "only the last firing is undone: %v", rollback)

	for _, nth := range []int{2, 1} { // after admission, and before
		p.Forget()
		p.reset(id, nth)
		p.Until("the writes", func() bool { return len(p.ToolCalls("send")) == 2 })
		p.asked(id, "task-3")
		assert.Equal(t, keys[2:], keysOf(p, "send"), "a reset keeps the firing's keys")
		rejected(t, p.run(inSession("s", ask())), plait.CodeSessionInUse, id)
	}
	require.NoError(t, p.temporal.TerminateWorkflow(p.ctx(), id, "", "the test is over"))
}

func TestBetweenCronFiringsAnIDNamesTheLast(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", `tools: {send: {undo: "recall()"}}`)
	p.GatedTool("recall", false).Open()
	session := unique("session")
	id := p.submit(client.StartWorkflowOptions{CronSchedule: "@every 15s"}, inSession(session, fixed(`send("daily")`)))
	early, err := p.runs.Status(p.ctx(), id)
	require.NoError(t, err)
	assert.Equal(t, plait.StatusAdmitting, early.Status)
	watched, err := p.runs.Watch(p.ctx(), id, starter.WatchOptions{}, func(plait.Result) {})
	require.NoError(t, err)
	succeeded(t, watched)

	status, err := p.runs.Status(p.ctx(), id)
	require.NoError(t, err)
	assert.Equal(t, watched, status)
	var events []starter.Event
	for event, err := range p.runs.Events(p.ctx(), id, 0) {
		require.NoError(t, err)
		events = append(events, event)
	}
	assert.Equal(t, starter.EventTask, events[0].Type)
	assert.Equal(t, starter.EventResult, events[len(events)-1].Type)
	_, err = p.runs.Freeze(p.ctx(), id)
	require.NoError(t, err)
	_, err = p.runs.Rollback(p.ctx(), id, starter.RollbackOptions{Apply: true})
	require.NoError(t, err)
	assert.Len(t, p.ToolCalls("recall"), 1)
	succeeded(t, p.run(inSession(session, ask())))

	require.NoError(t, p.temporal.TerminateWorkflow(p.ctx(), id, "", "the test is over"))
	p.Until("the list to show the last firing", func() bool {
		runs, err := p.runs.FindAll(p.ctx(), starter.Filter{Session: session})
		require.NoError(t, err)
		return slices.ContainsFunc(runs, func(run starter.Listing) bool { return run.RequestID == id && run.Status == plait.StatusOK })
	})
}

func TestWaitEndsWithACronFiringThatFails(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Script("planner", rig.Refusal(401, "invalid_api_key", "no"))
	id := p.submit(client.StartWorkflowOptions{CronSchedule: "@every 2s"}, ask())
	assert.Equal(t, plait.CodeModelFailed, p.wait(id).FailureCode)
	require.NoError(t, p.temporal.TerminateWorkflow(p.ctx(), id, "", "the test is over"))
}
