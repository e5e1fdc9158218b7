package e2e

import (
	"encoding/json"
	"fmt"
	"sync"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
	"github.com/plait-run/plait/workflows"
)

// rejected checks that a result is a rejection, which says why and spent nothing.
func rejected(t *testing.T, result plait.Result, code plait.Code, says string) {
	t.Helper()
	require.Equal(t, code, result.FailureCode, result.Message)
	assert.Equal(t, plait.StatusRejected, result.Status)
	assert.Contains(t, result.Message, says)
	assert.False(t, result.Consumed)
	assert.Zero(t, result.Usage)
	assert.Empty(t, result.Tasks)
}

// The requests are raw JSON, as from the Temporal CLI, so only the workflow checks them.
func TestRequestsAreRejectedInsideTheWorkflow(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("typo", "instrctions: Be brief.")
	p.Agent("keyless", "providers: {rig: {api_key_env: UNSET_KEY}}")
	p.Agent("unplugged", fmt.Sprintf(`mcpServers: {rig: {url: "%s/nowhere"}}`, p.URL))
	for _, c := range []struct {
		fields string
		code   plait.Code
		says   string
	}{
		{`"agent": "a", "sesion": "s"`, plait.CodeInvalidRequest, `did you mean "session"`},
		{`"agent": "a", "controls": {"max_tasks": 0}`, plait.CodeInvalidRequest, "max_tasks"},
		{`"agent": {"model": "rig/planner"}`, plait.CodeInvalidRequest, "agent"},
		{`"agent": "nobody"`, plait.CodeAgentNotFound, "nobody"},
		{`"agent": "typo"`, plait.CodeAgentInvalid, `did you mean "instructions"`},
		{`"agent": "a", "plan": "1. serch(\"x\")"`, plait.CodePlanInvalid, "serch"},
		{`"agent": "a", "pins": {"spec_digest": "stale"}`, plait.CodeSpecChanged, "spec_digest"},
		{`"agent": "a", "pins": {"environment_fingerprint": "stale"}`, plait.CodeEnvironmentChanged, "environment_fingerprint"},
		{`"agent": "a", "controls": {"read_only": true}`, plait.CodeToolPolicyDenied, "send"},
		{`"agent": "keyless"`, plait.CodeEngineNotReady, "UNSET_KEY"},
		{`"agent": "unplugged"`, plait.CodeEngineNotReady, "rig"},
		{`"agent": "a", "workspace": "missing"`, plait.CodeWorkingDirMissing, "missing"},
	} {
		result := p.wait(p.submit(client.StartWorkflowOptions{}, json.RawMessage(`{"input": "q", `+c.fields+`}`)))
		t.Run(string(c.code), func(t *testing.T) { rejected(t, result, c.code, c.says) })
	}
	retried := p.submit(client.StartWorkflowOptions{RetryPolicy: &temporal.RetryPolicy{MaximumAttempts: 3}}, ask())
	rejected(t, p.wait(retried), plait.CodeInvalidRequest, "retry policy")
	assert.Len(t, p.histories(retried), 1, "Temporal does not retry the rejection")
	assert.Empty(t, p.ModelCalls(""))
	assert.Empty(t, p.ToolCalls(""))
}

func TestPinsHoldUntilTheAgentOrItsToolsChange(t *testing.T) {
	t.Parallel()
	p := served(t)
	first, pinned := succeeded(t, p.run(ask())), ask()
	pinned.Pins = plait.Pins{SpecDigest: first.SpecDigest, EnvironmentFingerprint: first.EnvironmentFingerprint}
	succeeded(t, p.run(pinned))

	p.RemoveTool("nap")
	rejected(t, p.run(pinned), plait.CodeEnvironmentChanged, "update the pin")
	p.Agent("a", "instructions: Be brief.")
	rejected(t, p.run(pinned), plait.CodeSpecChanged, "update the pin")
}

func TestAnIDIsAnsweredOnce(t *testing.T) {
	t.Parallel()
	p := served(t)
	late := ask()
	late.Agent = "late"
	first := p.run(late)
	rejected(t, first, plait.CodeAgentNotFound, "late")

	p.Agent("late", "")
	again, err := p.runs.Start(p.ctx(), first.RequestID, late)
	require.NoError(t, err)
	assert.Equal(t, first, again)

	id := succeeded(t, p.run(late)).RequestID
	assert.Contains(t, p.refuses(plait.CodeRequestConflict, "run", "-a", "late", "--id", id, "another question"), id)
	assert.Len(t, p.ModelCalls("planner"), 1)
}

func TestFiftyStartsOfOneIDMakeOneRun(t *testing.T) {
	t.Parallel()
	p := served(t)
	id, ctx := unique("run"), p.ctx()
	var accepted, ended [50]plait.Result
	var starts sync.WaitGroup
	for i := range accepted {
		starts.Go(func() {
			var err error
			accepted[i], err = p.runs.Start(ctx, id, fixed(`send("once")`))
			assert.NoError(t, err)
			ended[i], err = p.runs.Wait(ctx, id)
			assert.NoError(t, err)
		})
	}
	starts.Wait()

	assert.Equal(t, plait.StatusRunning, accepted[0].Status)
	succeeded(t, ended[0])
	for i := range accepted {
		require.Equal(t, accepted[0], accepted[i])
		require.Equal(t, ended[0], ended[i])
	}
	assert.Len(t, p.ToolCalls(""), 1)
	assert.Len(t, p.ModelCalls(""), 1)
}

func TestCancelDuringAdmissionIsAnswered(t *testing.T) {
	t.Parallel()
	for name, cancel := range map[string]func(*project, string) error{
		"signal":   func(p *project, id string) error { return p.runs.Cancel(p.ctx(), id, plait.CancelSignal{}) },
		"Temporal": func(p *project, id string) error { return p.temporal.CancelWorkflow(p.ctx(), id, "") },
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p, id, listing := served(t), unique("run"), rig.NewGate()
			p.HoldListing(listing)
			command := p.Spawn("run", "-a", "a", "--id", id, "--session", "s", "--detach", "--json", "a question")
			p.Until("admission", listing.Reached)
			assert.Equal(t, plait.StatusAdmitting, printed[plait.Result](p, "status", id).Status)
			require.NoError(t, cancel(p, id))

			exit := command.Wait()
			assert.Equal(t, 130, exit.Code)
			rejected(t, exit.Result(), plait.CodeCancelled, "cancelled")
			listing.Open()
			p.refuses(plait.CodeSessionNotFound, "session", "show", "s")
			assert.Empty(t, p.ModelCalls(""))
		})
	}
}

func TestFullQueueRejectsNewRuns(t *testing.T) {
	t.Parallel()
	p, provider := served(t), rig.NewGate()
	p.Agent("a", "providers: {rig: {max_in_flight: 1, max_pending: 2}}")
	p.Script("planner", rig.Say(provider, rig.Plan()))
	ids := []string{p.start(ask()), p.start(ask()), p.start(ask())}
	p.Until("the queue to fill", func() bool {
		queue, err := p.runs.Queue(p.ctx())
		require.NoError(t, err)
		return queue.Pending == 2 && provider.Reached()
	})

	queue := printed[plait.Queue](p, "queue")
	queue.Providers = nil
	assert.Equal(t, plait.Queue{MaxInFlight: 1, MaxPending: 2, InFlight: 1, Pending: 2}, queue)
	rejected(t, p.run(ask()), plait.CodeEngineBusy, "max_pending")
	succeeded(t, p.run(plait.Request{Agent: "a", Plan: "1. search(\"x\")\n2. finish($1)"})) // it needs no model
	assert.Equal(t, 1, provider.Arrivals())

	provider.Open()
	for _, id := range ids {
		assert.Len(t, attemptsOf(succeeded(t, p.wait(id)), "plan-1"), 1, "waiting costs no attempt")
	}
	succeeded(t, p.run(ask()))
}

func TestBrokenStateDirectoryRejectsRuns(t *testing.T) {
	t.Parallel()
	for _, name := range []string{"blobs", "sessions"} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := served(t)
			p.Write(".plait/"+name, "a file where a directory should be")
			rejected(t, p.run(inSession("s", ask())), plait.CodeStorageFailed, name)
			assert.Empty(t, p.ModelCalls(""))
		})
	}
}

func TestWorkerWithAnotherStateDirectoryLeavesTheRunOpen(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "approval: ask")
	id := p.start(fixed(`send("hello")`))
	p.asked(id, "task-1")
	p.worker.Kill()
	elsewhere := p.Worker("--state-dir", p.Path("elsewhere"))
	p.exits(0, "approve", id, "task-1")

	p.warned(id, "must share a state directory")
	assert.Empty(t, p.ToolCalls(""))
	elsewhere.Kill()
	p.Worker()
	succeeded(t, p.wait(id))
}

func TestWorkerWithoutActivitiesIsAnInternalError(t *testing.T) {
	t.Parallel()
	p := attached(t)
	w := temporalworker.New(p.temporal, p.queue, temporalworker.Options{})
	workflows.Register(w)

	require.NoError(t, w.Start())
	defer w.Stop()
	rejected(t, p.run(ask()), plait.CodeInternalError, "Admit")
}

func TestASecondInputIsRefused(t *testing.T) {
	t.Parallel()
	p, id := served(t), unique("run")
	_, err := p.temporal.ExecuteWorkflow(p.ctx(), client.StartWorkflowOptions{ID: id, TaskQueue: p.queue}, plait.WorkflowType, ask(), "more")
	require.NoError(t, err)
	result, err := p.runs.Wait(p.ctx(), id)
	require.NoError(t, err)
	assert.Equal(t, plait.CodeInvalidRequest, result.FailureCode)
}
