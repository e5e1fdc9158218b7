package e2e

import (
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

func TestSessionRemembersUntilDeleted(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Script("joiner", rig.Finish("Lisbon"), rig.Finish("Tagus"))
	p.refuses(plait.CodeSessionNotFound, "session", "show", "s")
	p.exits(0, "run", "-a", "a", "--session", "s", "Portugal's capital?")
	p.exits(0, "run", "-a", "a", "--session", "s", "And its river?")
	assert.Regexp(t, `(?s)Portugal's capital\?.*Lisbon.*And its river\?`, lastPrompt(p, "planner"))

	turns := printed[plait.Session](p, "session", "show", "s").Turns
	require.Len(t, turns, 2)
	assert.Equal(t, []string{"And its river?", "Tagus"}, []string{turns[1].Question, turns[1].Answer})
	succeeded(t, p.run(inSession("other", ask())))
	assert.NotContains(t, lastPrompt(p, "planner"), "Lisbon")

	p.exits(0, "session", "delete", "s")
	p.refuses(plait.CodeSessionNotFound, "session", "delete", "s")
	succeeded(t, p.run(inSession("s", ask())))
	assert.NotContains(t, lastPrompt(p, "planner"), "Lisbon")
}

func TestSessionKeepsItsAgentWorkspaceAndModel(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("b", "")
	p.Write("sub/file", "")
	succeeded(t, p.run(inSession("s", ask())))
	rejected(t, p.run(plait.Request{Input: "q", Session: "s", Agent: "b"}), plait.CodeSpecChanged, "agent a")
	rejected(t, p.run(plait.Request{Input: "q", Session: "s", Agent: "a", Workspace: "sub"}), plait.CodeWorkspaceLocked, "workspace")
	rejected(t, p.run(plait.Request{Input: "q", Session: "s", Agent: "a", Model: "rig/other"}), plait.CodeSessionChanged, "plait session model")

	p.exits(2, "session", "model", "s", "nowhere/other")
	p.exits(0, "session", "model", "s", "rig/other")
	p.Script("other", rig.Plan(), rig.Finish("from the other model"))
	assert.Equal(t, "from the other model", succeeded(t, p.run(inSession("s", ask()))).FinalAnswer)
}

func TestSessionLeaseEndsHoweverTheRunEnds(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "{builtin: [ask_user], controls: {fail_fast: true}}")
	holder := p.start(inSession("s", fixed(`ask_user("Go on?")`)))
	rejected(t, p.run(inSession("s", ask())), plait.CodeSessionInUse, holder)
	p.refuses(plait.CodeSessionInUse, "session", "delete", "s")
	p.refuses(plait.CodeSessionInUse, "session", "model", "s", "rig/other")
	assert.Equal(t, holder, printed[plait.Session](p, "session", "show", "s").InUseBy)

	for _, end := range []func(){
		func() { require.NoError(t, p.temporal.TerminateWorkflow(p.ctx(), holder, "", "by an operator")) },
		func() { require.NoError(t, p.runs.Cancel(p.ctx(), holder, plait.CancelSignal{})) },
		func() { p.answer(holder, "task-1", "yes") }, // and then a task fails
	} {
		end()
		assert.NotEqual(t, plait.StatusOK, p.wait(holder).Status)
		holder = p.start(inSession("s", fixed(`ask_user("Go on?")`, `broken() after $1`)))
	}
	assert.Empty(t, printed[plait.Session](p, "session", "show", "s").Turns, "a turn that neither answers nor writes is not remembered")
}

func TestOneOfManyRunsGetsANewSession(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "builtin: [ask_user]")
	codes, ctx := make(chan plait.Code), p.ctx()
	for range 10 {
		go func() {
			result, err := p.runs.Start(ctx, unique("run"), inSession("s", fixed(`ask_user("Go on?")`)))
			assert.NoError(t, err)
			codes <- result.FailureCode
		}()
	}
	counts := map[plait.Code]int{}
	for range 10 {
		counts[<-codes]++
	}
	assert.Equal(t, map[plait.Code]int{"": 1, plait.CodeSessionInUse: 9}, counts)
}

func ifBusy(mode plait.IfBusy, input string) plait.Request {
	return plait.Request{Agent: "a", Session: "s", IfBusy: mode, Input: input}
}

func TestRunsWaitInLineThroughAKill(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "builtin: [ask_user]")
	holder := p.start(inSession("s", fixed(`send("refund 7")`, `ask_user("Go on?") after $1`)))
	p.asked(holder, "task-2")
	var line []string
	for _, input := range []string{"cancelled", "terminated", "second", "third"} {
		line = append(line, p.start(ifBusy(plait.IfBusyWait, input)))
	}
	assert.Equal(t, line, printed[plait.Session](p, "session", "show", "s").Queued)
	assert.Contains(t, printed[plait.Result](p, "status", line[2]).Warnings[0], "waits its turn")
	require.NoError(t, p.runs.Cancel(p.ctx(), line[0], plait.CancelSignal{}))
	assert.Equal(t, plait.StatusCancelled, p.wait(line[0]).Status)
	p.worker.Kill()
	for _, id := range []string{line[1], holder} {
		require.NoError(t, p.temporal.TerminateWorkflow(p.ctx(), id, "", "by an operator"))
	}
	p.Worker()
	succeeded(t, p.wait(line[3]))
	assert.Regexp(t, `(?s)send\(text="refund 7"\) took effect.*no answer.*Request: second.*<x>.*Request: third`, lastPrompt(p, "planner"))
	p.exits(0, "freeze", line[3], "-o", "third.json")
	p.exits(0, "replay", "third.json")
}

func TestARunProceedsBesideOneThatWaits(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "approval: ask")
	holder := p.start(inSession("s", fixed(`search("order 7")`, `send($1)`)))
	p.asked(holder, "task-2")
	p.exits(0, "run", "-a", "a", "--session", "s", "--if-busy", "proceed", "Any news?")
	assert.Contains(t, lastPrompt(p, "planner"), "- send(text=\"<order 7>\") is yet to be made\nThat request is still open, and waits for a person to approve send.")
	rejected(t, p.run(inSession("s", ask())), plait.CodeSessionInUse, holder)
	p.exits(0, "approve", holder, "task-2")
	succeeded(t, p.wait(holder))
	succeeded(t, p.run(inSession("s", ask())))
	assert.Regexp(t, `(?s)Any news\?.*send\(text="<order 7>"\) took effect`, lastPrompt(p, "planner"))
}
