package e2e

import (
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/client"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
	"github.com/plait-run/plait/worker"
)

const otherKey = "providers: {rig: {api_key_env: OTHER}}"

// warned waits until an open run has a warning that names something.
func (p *project) warned(id, name string) {
	p.t.Helper()
	p.until(id, "a warning about "+name, func(r plait.Result) bool {
		return slices.ContainsFunc(r.Warnings, func(warning string) bool { return strings.Contains(warning, name) })
	})
}

// tookOneAttemptEach checks that waiting for a worker cost a run nothing.
func tookOneAttemptEach(t *testing.T, result plait.Result) {
	t.Helper()
	for _, call := range succeeded(t, result).Calls {
		assert.LessOrEqual(t, len(call.Attempts), 1, call.Step)
	}
	for _, task := range result.Tasks {
		assert.Equal(t, plait.TaskCompleted, task.State, task.Message)
	}
	assert.NotContains(t, strings.Join(result.Warnings, "\n"), "worker")
}

func TestAWorkerThatLacksSomethingLeavesTheRunOpen(t *testing.T) {
	t.Parallel()
	const header = `mcpServers: {rig: {headers: {Authorization: "Bearer ${OTHER}"}}}`
	for name, c := range map[string]struct{ agent, sub, step, unset, warning string }{
		"a key":                  {otherKey, "", `search("x")`, "OTHER", "OTHER"},
		"a write's variable":     {header, "", `send("x")`, "OTHER", "OTHER"},
		"a sub-agent's key":      {"agents: [b]", otherKey, `b("x")`, "OTHER", "OTHER"},
		"a sub-agent's variable": {"agents: [b]", header, `b("x")`, "OTHER", "OTHER"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := attached(t)
			p.Env["OTHER"] = "sk-other-0123456789"
			p.Agent("a", c.agent+"\nbuiltin: [ask_user]\nretry: {max_attempts: 1}")
			p.Agent("b", c.sub)
			first := p.Worker()
			id := p.start(fixed(`ask_user("Go on?")`, c.step+" after $1"))
			p.asked(id, "task-1")
			first.Kill()
			value := p.Env[c.unset]
			delete(p.Env, c.unset)
			lacking := p.Worker()
			p.answer(id, "task-1", "yes")

			p.warned(id, c.warning)
			lacking.UntilSaid(c.warning)
			assert.Contains(t, p.exits(0, "status", id).Stdout, c.warning)
			p.Env[c.unset] = value
			p.Worker() // beside the one that lacks it
			tookOneAttemptEach(t, p.wait(id))
		})
	}
}

func TestAWorkerThatLacksAGoToolLeavesTheRunOpen(t *testing.T) {
	t.Parallel()
	p := attached(t)
	pay := worker.NewTool("pay", "Pays.", plait.EffectWrite, func(context.Context, struct{}) (string, error) { return "paid", nil })
	work := func(tools ...plait.Tool) *worker.Worker {
		w, err := worker.New(p.temporal, worker.Options{
			TaskQueue: p.queue, Dir: p.Dir, Tools: tools, Agents: []plait.Agent{{Name: "till", GoTools: []string{"pay"}}},
		})
		require.NoError(t, err)
		require.NoError(t, w.Start())
		return w
	}
	first := work(pay)
	id := p.start(plait.Request{Agent: "till", Plan: "1. pay()\n2. finish($1)", Approval: plait.ApprovalAsk, Interactive: true})
	p.asked(id, "task-1")
	first.Stop()
	defer work().Stop()
	require.NoError(t, p.runs.Answer(p.ctx(), id, plait.AnswerSignal{Step: "task-1", Approve: new(true)}))
	p.warned(id, "no Go tool pay")

	defer work(pay).Stop()
	tookOneAttemptEach(t, p.wait(id))
}

func TestAKeyThatWasNeverThereIsNotWaitedFor(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "agents: [b]")
	p.Agent("b", otherKey)
	assert.Contains(t, succeeded(t, p.run(fixed(`b("x")`))).Tasks[0].Message, "OTHER")
}

func TestWatchChecksTheKeysOfSubAgents(t *testing.T) {
	t.Parallel()
	p := alone(t)
	p.Env["OTHER"] = "sk-other-0123456789"
	p.Agent("a", "agents: [b]")
	p.Agent("b", otherKey)
	slow := p.GatedTool("slow", true)
	p.Script("planner", rig.Plan("slow()"))
	killed := p.Spawn(runOne...)
	p.Until("the read", slow.Reached)
	killed.Kill()

	delete(p.Env, "OTHER")
	assert.Regexp(t, "left it open: .*sub-agent b: .*OTHER", p.exits(2, "watch", "one").Stderr)
}

func TestWatchingOneRunDoesNotRejectAnother(t *testing.T) {
	t.Parallel()
	p := alone(t)
	p.Agent("a", "builtin: [ask_user]")
	p.Agent("b", otherKey)
	dev := p.Dev("--task-queue", "unused") // only its server
	p.connect(dev.Address, plait.DefaultTaskQueue)
	standing := p.Worker()
	mine := p.start(fixed(`ask_user("Go on?")`))
	p.asked(mine, "task-1")
	standing.Kill()
	theirs := p.submit(client.StartWorkflowOptions{}, plait.Request{Agent: "b", Input: "a question"})

	p.Spawn("watch", mine)
	p.warned(theirs, "OTHER")
	p.Env["OTHER"] = "sk-other-0123456789"
	p.Worker()
	tookOneAttemptEach(t, p.wait(theirs))
}
