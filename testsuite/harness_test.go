package testsuite_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	temporaltest "go.temporal.io/sdk/testsuite"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
)

const finish = "Thought: done.\nAction: Finish(the answer)"

var question = plait.Request{Input: "a question"}

func script(steps ...string) *testsuite.Model {
	return new(testsuite.Model).Planner(strings.Join(steps, "\n")).Joiner(finish)
}

func run(t *testing.T, h testsuite.Harness, request plait.Request) plait.Result {
	t.Helper()
	result, err := h.Run(t.Context(), request)
	require.NoError(t, err)
	return result
}

func succeed(t *testing.T, h testsuite.Harness, request plait.Request) plait.Result {
	t.Helper()
	result := run(t, h, request)
	require.Equal(t, plait.StatusOK, result.Status, result.Message)
	return result
}

func project(t *testing.T, agents map[string]string) string {
	dir := t.TempDir()
	require.NoError(t, os.Mkdir(filepath.Join(dir, "agents"), 0o700))
	for name, source := range agents {
		require.NoError(t, os.WriteFile(filepath.Join(dir, "agents", name+".yaml"), []byte(source), 0o600))
	}
	return dir
}

func TestAToolIsNamedInAnyScript(t *testing.T) {
	for _, name := range []string{"查询订单", "заказ", "prüfe_größe"} {
		tool := testsuite.NewTool(name, plait.EffectRead, "id").Returns("found")
		result := succeed(t, testsuite.Harness{Model: script("1. " + name + "(7)"), Fakes: []plait.Tool{tool}}, question)
		require.Equal(t, name, result.Tasks[0].ToolName)
		require.Len(t, tool.Calls(), 1)
	}
}

func TestAReadStartsWhileThePlanStreams(t *testing.T) {
	called := make(chan struct{})
	search := testsuite.NewTool("search", plait.EffectRead, "query").Does(func(context.Context, json.RawMessage) (any, error) {
		close(called)
		return "found", nil
	})
	model := new(testsuite.Model).Joiner(finish).Queue(plait.RolePlanner, testsuite.Sequence(
		testsuite.Text("1. search(", "\"a\")\n2. "), testsuite.Wait(called), testsuite.Text("join()"), testsuite.Tokens(1000, 7)))
	result := succeed(t, testsuite.Harness{Model: model, Fakes: []plait.Tool{search}}, question)
	require.Equal(t, &plait.Tokens{Input: 1000, Output: 7}, result.Calls[0].Attempts[0].Tokens)
	require.JSONEq(t, `{"query":"a"}`, string(search.Calls()[0].Arguments))
	require.NotEmpty(t, search.Calls()[0].IdempotencyKey)
	require.Len(t, model.Requests(), 2)
	require.Contains(t, model.Requests(plait.RoleJoiner)[0].Messages[0].Content, "found")
}

func TestBackoffIsSkippedAndEveryAttemptKept(t *testing.T) {
	model := new(testsuite.Model).Joiner(finish).
		Queue(plait.RolePlanner, testsuite.Fail(&plait.ModelError{Reason: plait.ReasonRateLimit, RetryAfter: 4 * time.Minute})).
		Planner("no plan", `1. flaky()`)
	flaky := testsuite.NewTool("flaky", plait.EffectRead).Returns(&plait.TransportError{}, 7)
	result := succeed(t, testsuite.Harness{Model: model, Fakes: []plait.Tool{flaky}}, question)
	var reasons []plait.Reason
	for _, attempt := range result.Calls[0].Attempts {
		reasons = append(reasons, attempt.Reason)
	}
	require.Equal(t, []plait.Reason{plait.ReasonRateLimit, plait.ReasonOutputInvalid, ""}, reasons)
	require.Equal(t, "7", string(result.Tasks[0].Output))
	require.Len(t, flaky.Calls(), 2)
}

func TestFailuresAreResults(t *testing.T) {
	result := run(t, testsuite.Harness{}, question)
	require.Equal(t, plait.CodeModelFailed, result.FailureCode)
	require.Contains(t, result.Message, "the script has no planner reply left")
	result = run(t, testsuite.Harness{}, plait.Request{Input: "x", Agent: "nobody"})
	require.Equal(t, plait.StatusRejected, result.Status)
	require.Equal(t, plait.CodeAgentNotFound, result.FailureCode)
}

func TestAnAgentFileRunsOnFakesAndStartsNothing(t *testing.T) {
	dir := project(t, map[string]string{"support": `
instructions: Be brief.
model: local/big
providers: {local: {base_url: "${UNSET_URL}", api_key_env: UNSET_KEY}}
builtin: [fetch, write_file]
approval: auto
mcpServers: {billing: {command: no-such-program, env: {TOKEN: "${UNSET_TOKEN}"}}}
hooks: {run_start: [no-such-program]}
`})
	for _, name := range []string{"support", "agents/support.yaml"} {
		model := script(`1. lookup(7)`, `2. fetch("https://example.com")`, `3. write_file("out.txt", $2)`)
		lookup, fetch := testsuite.NewTool("lookup", plait.EffectRead, "id", "region?"), testsuite.NewTool("fetch", "").Returns("a page")
		result := succeed(t, testsuite.Harness{AgentDir: dir, Model: model, Fakes: []plait.Tool{lookup, fetch}}, plait.Request{Agent: name, Input: "x"})
		require.Empty(t, result.Warnings)
		require.Equal(t, `"a page"`, string(result.Tasks[1].Output))
		require.Equal(t, plait.TaskCompleted, result.Tasks[2].State)
		require.Equal(t, "big", model.Requests()[0].Model)
		require.Contains(t, model.Requests()[0].System, "Be brief.")
		require.NoFileExists(t, filepath.Join(dir, "out.txt"))
	}
}

func TestOnAskSettlesEveryKindInSubAgentsToo(t *testing.T) {
	send := testsuite.NewTool("send", plait.EffectWrite, "to").Returns(&plait.TransportError{Err: errors.New("cut")}, "sent")
	model := new(testsuite.Model).Planner(`1. helper("do it")`, "1. ask_user(\"Who?\")\n2. send($1)").Joiner(finish, finish)
	var asked []string
	succeed(t, testsuite.Harness{
		Model: model, Tools: []plait.Tool{send},
		Agents: []plait.Agent{
			{Name: "default", Agents: []string{"helper"}, Tools: map[string]plait.ToolSettings{"helper": {Approval: plait.ApprovalAuto}}},
			{Name: "helper", Builtin: []string{"ask_user"}, GoTools: []string{"send"}},
		},
		OnAsk: func(ask plait.Ask) plait.Decision {
			asked = append(asked, ask.Step+" "+string(ask.Kind))
			return plait.Decision{Proceed: true, Answer: "Ada", Arguments: json.RawMessage(`{"to":"Bo"}`)}
		},
	}, plait.Request{Input: "x", Interactive: true})
	require.Equal(t, []string{"task-1/task-1 question", "task-1/task-2 approval", "task-1/task-2 retry", "task-1/task-2 approval"}, asked)
	require.JSONEq(t, `{"to":"Ada"}`, string(send.Calls()[0].Arguments))
	require.JSONEq(t, `{"to":"Bo"}`, string(send.Calls()[1].Arguments))
}

func TestAnUnansweredRunIsAnError(t *testing.T) {
	h := testsuite.Harness{Model: script(`1. ask_user("Which?", ["a", "b"])`)}
	result, err := h.Run(t.Context(), plait.Request{Input: "x", Interactive: true})
	require.ErrorContains(t, err, "waits for the question of task-1 (Which?); settle it with Harness.OnAsk")
	require.Equal(t, plait.StatusRunning, result.Status)

	h.Model, h.OnAsk = script(`1. ask_user("Which?", ["a", "b"])`), func(plait.Ask) plait.Decision { return plait.Decision{Answer: "c"} }
	_, err = h.Run(t.Context(), plait.Request{Input: "x", Interactive: true})
	require.ErrorContains(t, err, "must be one of: a, b")
}

func TestBeforeReachesTheEnvironment(t *testing.T) {
	var waiting plait.Result
	result := succeed(t, testsuite.Harness{Model: script(`1. ask_user("Year?")`), Before: func(env *temporaltest.TestWorkflowEnvironment) {
		env.RegisterDelayedCallback(func() {
			status, err := env.QueryWorkflow(plait.QueryStatus)
			require.NoError(t, err)
			require.NoError(t, status.Get(&waiting))
			env.UpdateWorkflowNoRejection(plait.SignalAnswer, "", t, plait.AnswerSignal{Step: "task-1", Answer: new("1999")})
		}, 72*time.Hour)
	}}, plait.Request{Input: "x", Interactive: true})
	require.Len(t, waiting.Waiting, 1)
	require.Equal(t, `"1999"`, string(result.Tasks[0].Output))
}

func TestCancellingStopsAReadAndWaitsForAWrite(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	reading, stopped := make(chan struct{}), make(chan struct{})
	read := testsuite.NewTool("read", plait.EffectRead).Does(func(ctx context.Context, _ json.RawMessage) (any, error) {
		close(reading)
		<-ctx.Done()
		close(stopped)
		return nil, ctx.Err()
	})
	write := testsuite.NewTool("write", plait.EffectWrite).Does(func(context.Context, json.RawMessage) (any, error) {
		<-reading
		cancel()
		<-stopped
		return "written", nil
	})
	result, err := testsuite.Harness{
		Model: script("1. read()", "2. write()"), Fakes: []plait.Tool{read, write},
		Agents: []plait.Agent{{Name: "default", Approval: plait.ApprovalAuto, Tools: map[string]plait.ToolSettings{"write": {Parallel: new(true)}}}},
	}.Run(ctx, question)
	require.NoError(t, err)
	require.Equal(t, plait.StatusCancelled, result.Status)
	require.Equal(t, plait.TaskCancelled, result.Tasks[0].State)
	require.Equal(t, plait.TaskCompleted, result.Tasks[1].State)
	require.Equal(t, 2, result.Usage.ToolCalls)
}

func TestALargeResultComesBackWhole(t *testing.T) {
	big := strings.Repeat("é", 1<<20)
	fakes := []plait.Tool{testsuite.NewTool("big", plait.EffectRead).Returns(big)}
	result := succeed(t, testsuite.Harness{Fakes: fakes}, plait.Request{Plan: "1. big()\n2. finish($1)"})
	require.False(t, result.Truncated)
	require.True(t, result.FinalAnswer == big)
}

func TestAStateDirCarriesASession(t *testing.T) {
	model := new(testsuite.Model).Always(plait.RolePlanner, testsuite.Text("1. join()")).
		Always(plait.RoleJoiner, testsuite.From(func(r plait.ModelRequest) string { return "Action: Finish(from " + r.Step + ")" }))
	h := testsuite.Harness{Model: model, StateDir: t.TempDir()}
	succeed(t, h, plait.Request{Input: "first", Session: "s"})
	succeed(t, h, plait.Request{Input: "second", Session: "s"})
	require.Contains(t, model.Requests(plait.RolePlanner)[1].Messages[0].Content, "from join-1")
}

// understudy answers under another name than the one asked for.
type understudy struct{ *testsuite.Model }

func (u understudy) Generate(ctx context.Context, request plait.ModelRequest, emit func(plait.Delta)) (plait.ModelReply, error) {
	reply, err := u.Model.Generate(ctx, request, emit)
	reply.Model = "understudy"
	return reply, err
}

func TestAResultNamesTheModelThatAnswered(t *testing.T) {
	result := succeed(t, testsuite.Harness{Model: understudy{script(`1. calculator("1+1")`)}}, question)
	require.Equal(t, "test/understudy", result.Calls[0].Attempts[0].Model)
}
