package e2e

import (
	"io"
	"net/http"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/starter"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

func TestDemoNeedsNoSetUp(t *testing.T) {
	t.Parallel()
	p := alone(t)
	delete(p.Env, "PLAIT_TRUST")
	delete(p.Env, "RIG_KEY")

	result := succeeded(t, printed[plait.Result](p, "demo"))
	assert.NotEmpty(t, result.FinalAnswer)
	assert.Greater(t, len(result.Tasks), 1)
	assert.Equal(t, result, printed[plait.Result](p, "status", result.RequestID))
	assert.Equal(t, "*\n", p.Read(".plait/.gitignore"))
}

func TestRunIsAnsweredOnceAndListed(t *testing.T) {
	t.Parallel()
	p := alone(t)
	assert.Empty(t, printed[[]starter.Listing](p, "list"))
	assert.NoDirExists(t, p.Path(".plait"), "listing nothing makes no state")

	for range 2 {
		assert.Equal(t, rig.Answer+"\n", p.exits(0, "run", "-a", "a", "--id", "one", "a question").Stdout)
	}
	assert.Len(t, p.ModelCalls(""), 2)
	assert.Len(t, p.ToolCalls(""), 1)

	listed := printed[[]starter.Listing](p, "list")
	require.Len(t, listed, 1)
	assert.Equal(t, []any{"one", plait.StatusOK, "a", "a question"}, []any{listed[0].RequestID, listed[0].Status, listed[0].Agent, listed[0].Input})
	assert.Contains(t, p.exits(2, "run", "-a", "a", "--detach", "a question").Stderr, "plait dev")
}

func TestExitCodes(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("refused", "model: rig/unscripted")
	p.GatedTool("stuck", true)
	p.Write("stuck.plan", "1. stuck()\n2. join()")
	for _, c := range []struct {
		args string
		code int
		says string
	}{
		{"run -a refused hello", 1, "model_failed"},
		{"run -a a --plan stuck.plan --timeout 1s", 1, "run_timeout"},
		{"run -a missing hello", 2, "agent_not_found"},
		{"run -a a --plan missing.plan", 2, "missing.plan"},
		{"run", 2, "give a question"},
		{"run --interactive --headless hello", 2, "not both"},
		{"run --timeout soon hello", 2, "--timeout"},
		{"run --colour hello", 2, "--colour"},
		{"stroll", 2, "unknown command"},
		{"status nobody", 2, "no such run"},
		{"cancel nobody", 2, "no such run"},
		{"--dir missing list", 2, "not a directory"},
	} {
		exit := p.exits(c.code, strings.Fields(c.args)...)
		assert.Contains(t, exit.Stderr, c.says, c.args)
		assert.Empty(t, exit.Stdout, c.args)
	}
}

func TestAgentCommands(t *testing.T) {
	t.Parallel()
	p := alone(t)
	p.exits(0, "init", "support")
	assert.Contains(t, p.exits(2, "init", "support").Stderr, "exists")
	assert.Contains(t, p.exits(0, "agents").Stdout, "support")
	assert.Contains(t, p.exits(0, "check", "support").Stdout, "is valid")
	assert.Regexp(t, `(?m)^send .* write`, p.exits(0, "check", "a").Stdout)

	p.Write("agents/typo.yaml", "model: rig/planner\ninstrctions: Be brief.\n")
	assert.Regexp(t, `typo.yaml:2: .*did you mean "instructions"`, p.exits(2, "check", "typo").Stderr)
	assert.Empty(t, p.ModelCalls(""))
}

func TestPrintedPlanRunsAgainWithoutThePlanner(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Script("planner", rig.Plan(`search($input)`, `send($1)`))
	p.Write("saved.plan", p.exits(0, "run", "-a", "a", "--plan-only", "first").Stdout)
	assert.Empty(t, p.ToolCalls(""))

	command := p.Command("run", "-a", "a", "--plan", "saved.plan", "-")
	command.Stdin = strings.NewReader("second\n")
	assert.Equal(t, rig.Answer+"\n", p.Start(command).Wait().Stdout)
	assert.Len(t, p.ModelCalls("planner"), 1)
	require.Len(t, p.ToolCalls("send"), 1)
	assert.Equal(t, "<second>", rig.Arg[string](p.ToolCalls("send")[0], "text"))
}

func TestSteeringADetachedRun(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "{approval: ask, builtin: [ask_user], tools: {send: {parallel: true}}}")
	p.Script("planner", rig.Plan(`ask_user("Which?")`, `send($1)`, `send("never")`))
	p.Script("joiner", rig.Refusal(401, "invalid_api_key", "no"), rig.Finish("done"))
	id := strings.TrimSpace(p.exits(0, "run", "-a", "a", "--detach", "--interactive", "a question").Stdout)

	p.asked(id, "task-1")
	assert.Contains(t, p.exits(0, "status", id).Stdout, "Which?")
	p.exits(2, "approve", id, "task-2") // it does not ask yet
	p.exits(0, "answer", id, "task-1", "the", "blue", "one")
	assert.JSONEq(t, `{"text": "the blue one"}`, string(p.asked(id, "task-2").Arguments))
	assert.Empty(t, p.ToolCalls(""))
	p.exits(0, "approve", id, "task-2")
	p.asked(id, "task-3")
	p.exits(0, "deny", id, "task-3")
	assert.Equal(t, plait.AskRetry, p.asked(id, "join-1").Kind)
	p.exits(0, "retry", id, "join-1")

	result := printed[plait.Result](p, "watch", id)
	assert.Equal(t, "done", result.FinalAnswer)
	assert.Equal(t, plait.CodeDenied, result.Tasks[2].FailureCode)
	assert.Len(t, p.ToolCalls(""), 1)
	assert.Contains(t, p.exits(2, "cancel", id).Stderr, "ended")
	assert.Contains(t, p.exits(0, "report", id, "-o", "-").Stdout, "the blue one")
}

func TestDevServesCommandsAndPages(t *testing.T) {
	t.Parallel()
	p := alone(t)
	dev := p.Dev("--listen", "127.0.0.1:0")
	delete(p.Env, "RIG_KEY") // only the standing worker has it
	id := strings.TrimSpace(p.exits(0, "run", "-a", "a", "--detach", "a question").Stdout)
	assert.Equal(t, rig.Answer+"\n", p.exits(0, "watch", id).Stdout)

	_, health, _ := strings.Cut(dev.Stderr(), "Health    ")
	health, _, _ = strings.Cut(health, "/healthz")
	for url, want := range map[string]string{
		health + "/healthz": "ok",
		health + "/metrics": "plait_",
		dev.UIURL + "/api/v1/namespaces/default/workflows/" + id: plait.WorkflowType,
	} {
		response, err := http.Get(url)
		require.NoError(t, err)
		body, err := io.ReadAll(response.Body)
		response.Body.Close()
		require.NoError(t, err)
		assert.Contains(t, string(body), want, url)
	}
}

func TestAnIDMayBeAnyText(t *testing.T) {
	t.Parallel()
	p := alone(t)
	const id = "café 第7"
	assert.Equal(t, rig.Answer+"\n", p.exits(0, "run", "-a", "a", "--id", id, "a question").Stdout)
	assert.Equal(t, id, printed[[]starter.Listing](p, "list")[0].RequestID)
}
