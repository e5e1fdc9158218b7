package e2e

import (
	"context"
	"fmt"
	"runtime"
	"slices"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// project is a scratch project. Unless it is alone, it also has clients for its server.
type project struct {
	*rig.Project
	t        *testing.T
	queue    string
	temporal client.Client
	runs     *starter.Client
	worker   *rig.Process
}

var serial atomic.Int64

// unique makes an id or queue name that no other test has.
func unique(prefix string) string { return fmt.Sprintf("%s-%d", prefix, serial.Add(1)) }

// alone is a project whose commands host their own server.
func alone(t *testing.T) *project { return &project{Project: rig.NewProject(t), t: t} }

// attached is a project on the shared server, with no worker yet.
func attached(t *testing.T) *project {
	t.Helper()
	p, address, queue := alone(t), sharedServer(t), unique("queue")
	p.Use(address, queue)
	p.connect(address, queue)
	return p
}

// served is a project on the shared server, with a `plait worker`.
func served(t *testing.T) *project {
	t.Helper()
	p := attached(t)
	p.worker = p.Worker()
	return p
}

func (p *project) connect(address, queue string) {
	p.queue, p.temporal = queue, dial(p.t, client.Options{HostPort: address})
	p.runs = starter.New(p.temporal, starter.Options{TaskQueue: queue})
}

// ctx bounds one call, so that a hang fails its own test and not the whole binary.
func (p *project) ctx() context.Context {
	ctx, cancel := context.WithTimeout(context.Background(), rig.Patience)
	p.t.Cleanup(cancel)
	return ctx
}

// ask is a plain request to agent "a".
func ask() plait.Request { return plait.Request{Agent: "a", Input: "a question"} }

// fixed is an interactive request whose plan is the given steps.
func fixed(steps ...string) plait.Request {
	request := ask()
	request.Plan, request.Interactive = string(rig.Plan(steps...)), true
	return request
}

func inSession(name string, request plait.Request) plait.Request {
	request.Session = name
	return request
}

// run takes a request to its end, under a new id.
func (p *project) run(request plait.Request) plait.Result {
	p.t.Helper()
	result, err := p.runs.Run(p.ctx(), unique("run"), request)
	require.NoError(p.t, err)
	return result
}

// start returns the id of a request that was accepted.
func (p *project) start(request plait.Request) string {
	p.t.Helper()
	result, err := p.runs.Start(p.ctx(), unique("run"), request)
	require.NoError(p.t, err)
	require.Equal(p.t, plait.StatusRunning, result.Status, result.Message)
	p.explainFailure(result.RequestID)
	return result.RequestID
}

// submit starts a workflow as any Temporal client would, and waits for nothing.
func (p *project) submit(options client.StartWorkflowOptions, request any) string {
	p.t.Helper()
	options.ID, options.TaskQueue = unique("run"), p.queue
	_, err := p.temporal.ExecuteWorkflow(p.ctx(), options, plait.WorkflowType, request)
	require.NoError(p.t, err)
	p.explainFailure(options.ID)
	return options.ID
}

func (p *project) wait(id string) plait.Result {
	p.t.Helper()
	result, err := p.runs.Wait(p.ctx(), id)
	require.NoError(p.t, err)
	return result
}

// until waits for an open run's result to meet a condition.
func (p *project) until(id, what string, condition func(plait.Result) bool) (result plait.Result) {
	p.t.Helper()
	p.Until(what, func() bool {
		var err error
		result, err = p.runs.Status(p.ctx(), id)
		require.NoError(p.t, err)
		require.False(p.t, result.Status.Done(), "the run ended before %s: %s", what, result.Message)
		return condition(result)
	})
	return result
}

// asked waits until a step waits for a person.
func (p *project) asked(id, step string) plait.Ask {
	p.t.Helper()
	isStep := func(ask plait.Ask) bool { return ask.Step == step }
	result := p.until(id, step+" to ask", func(r plait.Result) bool { return slices.ContainsFunc(r.Waiting, isStep) })
	return result.Waiting[slices.IndexFunc(result.Waiting, isStep)]
}

// completed waits until the run has recorded a task's result.
func (p *project) completed(id string, task int) {
	p.t.Helper()
	p.until(id, fmt.Sprintf("task %d to complete", task), func(r plait.Result) bool { return stateOf(r, task) == plait.TaskCompleted })
}

func (p *project) answer(id, step, text string) {
	p.t.Helper()
	require.NoError(p.t, p.runs.Answer(p.ctx(), id, plait.AnswerSignal{Step: step, AskID: p.asked(id, step).AskID, Answer: &text}))
}

// exits runs a command that must end with code.
func (p *project) exits(code int, args ...string) rig.Exit {
	p.t.Helper()
	exit := p.Plait(args...)
	require.Equal(p.t, code, exit.Code, "plait %v: %s", args, exit.Stderr)
	return exit
}

// printed runs a command that must succeed, and returns its JSON.
func printed[T any](p *project, args ...string) (value T) {
	p.t.Helper()
	p.exits(0, append(args, "--json")...).Decode(&value)
	return value
}

// refuses runs a command that must be refused with code, and returns the message.
func (p *project) refuses(code plait.Code, args ...string) string {
	p.t.Helper()
	result := p.exits(2, append(args, "--json")...).Result()
	require.Equal(p.t, code, result.FailureCode, result.Message)
	return result.Message
}

func succeeded(t *testing.T, result plait.Result) plait.Result {
	t.Helper()
	require.Equal(t, plait.StatusOK, result.Status, "%s: %s", result.FailureCode, result.Message)
	return result
}

func stateOf(result plait.Result, task int) plait.TaskState {
	for _, t := range result.Tasks {
		if t.TaskID == task {
			return t.State
		}
	}
	return ""
}

func attemptsOf(result plait.Result, step string) (attempts []plait.Attempt) {
	for _, call := range result.Calls {
		if call.Step == step {
			attempts = append(attempts, call.Attempts...)
		}
	}
	return attempts
}

func lastPrompt(p *project, model string) string {
	p.t.Helper()
	calls := p.ModelCalls(model)
	require.NotEmpty(p.t, calls, "no call to %s", model)
	return calls[len(calls)-1].Prompt
}

func needsSignals(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("Windows cannot send a process SIGINT or SIGTERM")
	}
}
