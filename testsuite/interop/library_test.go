package interop

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite"
	"github.com/plait-run/plait/testsuite/internal/rig"
	"github.com/plait-run/plait/worker"
)

func TestAGoToolGetsOneKeyForAllAttemptsOfACall(t *testing.T) {
	p := newProgram(t, client.Options{})
	keys := make(chan string, 10)
	var calls atomic.Int32
	p.serve(worker.Options{Agents: clerk(), Tools: []plait.Tool{
		textTool("charge", plait.EffectIdempotent, func(ctx context.Context, _ string) (string, error) {
			if keys <- plait.IdempotencyKey(ctx); calls.Add(1) == 1 {
				return "", &plait.TransportError{Err: errors.New("connection reset")}
			}
			return "charged", nil
		}),
	}})
	request := plait.Request{Agent: "clerk", Input: "q", Plan: "1. charge(\"a\")\n2. charge(\"a\")\n3. finish($2)"}

	first := p.run("first", request)
	requireOK(t, first)
	requireOK(t, p.run("second", request))

	assert.Equal(t, []plait.Reason{plait.ReasonTransient, ""}, reasons(first, "task-1"))
	require.Len(t, keys, 5)
	failed, retried := <-keys, <-keys
	assert.NotEmpty(t, failed)
	assert.Equal(t, failed, retried)
	assert.Len(t, map[string]bool{retried: true, <-keys: true, <-keys: true, <-keys: true}, 4, "other steps and runs have other keys")
}

func TestAGoToolsErrorsAndPanicsFailOnlyItsTask(t *testing.T) {
	p := newProgram(t, client.Options{})
	var sent atomic.Int32
	p.serve(worker.Options{
		Agents: clerk(), Models: map[string]plait.Model{"mine": new(testsuite.Model).Joiner("Action: Finish(sorry)")},
		Tools: []plait.Tool{
			textTool("fails", plait.EffectRead, func(context.Context, string) (string, error) { return "", errors.New("no such order") }),
			textTool("panics", plait.EffectRead, func(context.Context, string) (string, error) { panic("oops") }),
			textTool("loses", plait.EffectWrite, func(context.Context, string) (string, error) {
				sent.Add(1)
				return "", &plait.TransportError{Err: errors.New("connection reset")}
			}),
		},
	})

	result := p.run("r", plait.Request{Agent: "clerk", Input: "q", Plan: string(rig.Plan(`fails("a")`, `panics("a")`, `loses("a")`))})

	requireOK(t, result)
	assert.Equal(t, "no such order", result.Tasks[0].Message)
	assert.Equal(t, plait.CodeToolError, result.Tasks[1].FailureCode)
	assert.Contains(t, result.Tasks[1].Message, "oops")
	assert.Equal(t, plait.CodeOutcomeUnknown, result.Tasks[2].FailureCode)
	assert.EqualValues(t, 1, sent.Load())
}

// ownModel is rate limited once, and ends its plan only when the first task has started.
type ownModel struct {
	calls   atomic.Int32
	started <-chan struct{}
}

func (m *ownModel) Generate(ctx context.Context, request plait.ModelRequest, emit func(plait.Delta)) (plait.ModelReply, error) {
	reply := plait.ModelReply{ID: request.RequestID + " " + request.Step, Tokens: &plait.Tokens{Input: 10, Output: 3}}
	switch {
	case m.calls.Add(1) == 1:
		return plait.ModelReply{}, &plait.ModelError{Reason: plait.ReasonRateLimit, Kind: plait.KindHTTPStatus, StatusCode: 429, Message: "slow down"}
	case request.Role == plait.RoleJoiner:
		emit(plait.Delta{Text: "Action: Finish(from " + request.Model + ")"})
		return reply, nil
	}
	emit(plait.Delta{Text: "1. look(\"a\")\n2. look("})
	select {
	case <-m.started:
	case <-ctx.Done():
		return reply, ctx.Err()
	}
	emit(plait.Delta{Text: "\"b\")\n3. join()\n"})
	return reply, nil
}

func TestAProgramsOwnModelIsStreamedRetriedAndCounted(t *testing.T) {
	p := newProgram(t, client.Options{})
	started := make(chan struct{}, 2)
	look := textTool("look", plait.EffectRead, func(_ context.Context, text string) (string, error) {
		started <- struct{}{}
		return text, nil
	})
	p.serve(worker.Options{Agents: clerk(), Tools: []plait.Tool{look}, Models: map[string]plait.Model{"mine": &ownModel{started: started}}})

	result := p.run("r", plait.Request{Agent: "clerk", Input: "q"})

	requireOK(t, result)
	assert.Equal(t, "from large", result.FinalAnswer)
	assert.Equal(t, []plait.Reason{plait.ReasonRateLimit, ""}, reasons(result, "plan-1"))
	assert.Equal(t, "r plan-1", result.Calls[0].Attempts[1].ProviderAttemptID)
	assert.Equal(t, plait.Usage{ModelCalls: 3, ToolCalls: 2, InputTokens: 20, OutputTokens: 6}, result.Usage)
}

func TestPlaitSharesAWorkerWithOtherWorkflowsAndActivities(t *testing.T) {
	p := newProgram(t, client.Options{})
	type words struct {
		Text string `json:"text"`
	}
	p.own.RegisterActivityWithOptions(func(_ context.Context, in words) (string, error) { return strings.ToUpper(in.Text), nil },
		activity.RegisterOptions{Name: "shout"})
	p.own.RegisterWorkflowWithOptions(func(ctx workflow.Context) (loud string, err error) {
		ctx = workflow.WithActivityOptions(ctx, workflow.ActivityOptions{StartToCloseTimeout: time.Minute})
		err = workflow.ExecuteActivity(ctx, "shout", words{"own"}).Get(ctx, &loud)
		return loud, err
	}, workflow.RegisterOptions{Name: "Greet"})
	p.serve(worker.Options{Agents: []plait.Agent{{
		Name: "crier", Activities: map[string]plait.ActivityTool{"shout": {TaskQueue: libraryQueue, Effect: plait.EffectRead}},
	}}})

	greeting, err := p.client.ExecuteWorkflow(p.ctx, client.StartWorkflowOptions{ID: "greet", TaskQueue: libraryQueue}, "Greet")
	require.NoError(t, err)
	var loud string
	require.NoError(t, greeting.Get(p.ctx, &loud))
	assert.Equal(t, "OWN", loud)

	request := plait.Request{Agent: "crier", Input: "agent", Plan: "1. shout(text=$input)\n2. finish($1)"}
	assert.Equal(t, "AGENT", p.run("r", request).FinalAnswer)

	// The program's other workflows are never taken for runs.
	assert.Equal(t, plait.CodeRequestConflict, p.run("greet", request).FailureCode)
	_, err = p.runs.Status(p.ctx, "greet")
	require.ErrorContains(t, err, "not a Plait run")
	var listed []starter.Listing
	p.Until("the run to be listed", func() bool {
		listed, err = p.runs.List(p.ctx, starter.ListOptions{})
		return err != nil || len(listed) > 0
	})
	require.NoError(t, err)
	require.Len(t, listed, 1)
	assert.Equal(t, "r", listed[0].RequestID)
}

func TestAProgramWatchesAndAnswersARun(t *testing.T) {
	p := newProgram(t, client.Options{})
	p.serve(worker.Options{Agents: clerk(), Tools: []plait.Tool{echoTool()}})
	request := plait.Request{Agent: "clerk", Input: "q", Interactive: true, Plan: "1. ask_user(\"Which?\")\n2. echo($1)\n3. finish($2)"}

	accepted, err := p.runs.Start(p.ctx, "r", request)
	require.NoError(t, err)
	require.Equal(t, plait.StatusRunning, accepted.Status, accepted.Message)
	require.ErrorIs(t, p.runs.Answer(p.ctx, "r", plait.AnswerSignal{Step: "task-9", Answer: new("red")}), starter.ErrRefused)
	answered := false
	result, err := p.runs.Watch(p.ctx, "r", starter.WatchOptions{Interval: 10 * time.Millisecond}, func(now plait.Result) {
		if len(now.Waiting) > 0 && !answered {
			answered = true
			assert.NoError(t, p.runs.Answer(p.ctx, "r", plait.AnswerSignal{Step: "task-1", AskID: now.Waiting[0].AskID, Answer: new("blue")}))
		}
	})

	require.NoError(t, err)
	assert.Equal(t, "blue", result.FinalAnswer)
	assert.ErrorIs(t, p.runs.Cancel(p.ctx, "r", plait.CancelSignal{}), starter.ErrRefused)
	assert.ErrorIs(t, p.runs.Cancel(p.ctx, "other", plait.CancelSignal{}), starter.ErrNotFound)
}

func TestRunLetsAStartedWriteFinishAndAnotherWorkerGoOn(t *testing.T) {
	p := newProgram(t, client.Options{})
	gate := rig.NewGate()
	options := worker.Options{TaskQueue: libraryQueue, Dir: t.TempDir(), Agents: clerk(), Tools: []plait.Tool{heldTool(plait.EffectWrite, gate)}}
	start := func() (stop func(), stopped <-chan error) {
		w, err := worker.New(p.client, options)
		require.NoError(t, err)
		ctx, cancel := context.WithCancel(p.ctx)
		done := make(chan error, 1)
		go func() { done <- w.Run(ctx) }()
		return cancel, done
	}
	p.runs = starter.New(p.client, starter.Options{TaskQueue: libraryQueue})
	request := plait.Request{Agent: "clerk", Input: "q", Plan: "1. hold(\"sent\")\n2. finish($1)"}

	stop, stopped := start()
	_, err := p.runs.Start(p.ctx, "r", request)
	require.NoError(t, err)
	p.Until("the write to start", gate.Reached)
	stop()
	time.AfterFunc(200*time.Millisecond, gate.Open)
	require.NoError(t, <-stopped)

	stop, stopped = start()
	assert.Equal(t, "sent", p.run("r", request).FinalAnswer)
	assert.Equal(t, 1, gate.Arrivals())
	stop()
	require.NoError(t, <-stopped)
}
