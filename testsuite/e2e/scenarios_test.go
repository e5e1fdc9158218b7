package e2e

import (
	"context"
	"fmt"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// scenarios each drive a run down one path of the workflow, check that it went
// there, and return its id. Their histories are kept in replays/ under these names.
var scenarios = map[string]func(p *project) (id string){
	"streaming": func(p *project) string {
		rest := rig.NewGate()
		p.Script("planner", rig.Say(rig.Text("1. search(\"a\")\n2. search(\"b\")\n3. se"), rest, rig.Text("nd(\"${1} ${2}\")\n4. join()\n")))
		id := p.start(ask())
		p.completed(id, 1)
		p.completed(id, 2)
		rest.Open()
		return p.ends(id, "", "task-3", 1)
	},
	"dropped-draft": func(p *project) string {
		cut, stuck := rig.NewGate(), p.GatedTool("stuck", true)
		draft := rig.Stream{Parts: []rig.Part{rig.Text("1. search(\"a\")\n2. stuck()\n3. se"), cut}, Cut: true}
		p.Script("planner", draft, rig.Plan(`search("a")`, `search("b")`))
		id := p.start(ask())
		p.completed(id, 1)
		p.Until("the second read", stuck.Reached)
		cut.Open()
		p.ends(id, "", "plan-1", 2)
		require.Len(p.t, p.ToolCalls("search"), 2, "the finished read is reused")
		return id
	},
	"replan": func(p *project) string {
		p.Script("planner", rig.Plan(`search("a")`, "broken()", "send($2)"), rig.PlanFrom(5, "send($1)"))
		p.Script("joiner", rig.Replan("step 2 failed"), rig.Finish(rig.Answer))
		return p.ends(p.start(ask()), "", "replan-2", 1)
	},
	"repair": func(p *project) string {
		p.Script("planner", rig.Plan(`serch("a")`), rig.Plan(`search("a")`))
		p.Script("joiner", rig.Text("Perhaps."), rig.Finish(rig.Answer))
		return p.ends(p.start(ask()), "", "join-1", 2)
	},
	"transport-retry": func(p *project) string {
		p.Script("planner", rig.Refusal(429, "rate_limit_exceeded", "slow down"), rig.Raw{Status: 503}, rig.Plan(`search("a")`))
		return p.ends(p.start(ask()), "", "plan-1", 3)
	},
	"fallback": func(p *project) string {
		p.Agent("a", "{model: rig/retired, fallback: [rig/planner]}")
		return p.ends(p.start(ask()), "", "plan-1", 2)
	},
	"attempts-exhausted": func(p *project) string {
		p.Agent("a", "retry: {transport_retries: 1}")
		p.Script("joiner", rig.Raw{Status: 503})
		return p.ends(p.start(ask()), plait.CodeAttemptsExhausted, "join-1", 2)
	},
	"answer": func(p *project) string {
		p.Agent("a", "builtin: [ask_user]")
		id := p.start(fixed(`ask_user("Which?")`, "search($1)"))
		p.asked(id, "task-1")
		p.signal(id, plait.SignalAnswer, plait.AnswerSignal{Step: "task-9", Answer: new("ignored")})
		p.signal(id, plait.SignalAnswer, plait.AnswerSignal{Step: "task-1", Answer: new("blue")})
		return p.ends(id, "", "task-2", 1)
	},
	"approval": func(p *project) string {
		p.Agent("a", "{approval: ask, tools: {send: {parallel: true}}}")
		id := p.start(fixed(`send("approved")`, `send("denied")`, `send("by a change of mode")`))
		for i, approve := range []bool{true, false} {
			step := fmt.Sprintf("task-%d", i+1)
			require.NoError(p.t, p.runs.Answer(p.ctx(), id, plait.AnswerSignal{Step: step, AskID: p.asked(id, step).AskID, Approve: &approve}))
		}
		require.NoError(p.t, p.runs.SetApproval(p.ctx(), id, plait.ApprovalSignal{Mode: plait.ApprovalAuto}))
		return p.ends(id, "", "task-3", 1)
	},
	"operator-retry": func(p *project) string {
		p.Script("joiner", rig.Refusal(401, "invalid_api_key", "no"), rig.Finish(rig.Answer))
		id := p.start(fixed(`search("a")`))
		signal := plait.RetrySignal{Step: "join-1", ExpectedFailedAttempt: p.asked(id, "join-1").FailedAttempt}
		require.NoError(p.t, p.runs.Retry(p.ctx(), id, signal))
		return p.ends(id, "", "join-1", 2)
	},
	"worker-lost": func(p *project) string {
		p.Agent("a", "tools: {write: {parallel: true}}")
		read, write := p.GatedTool("read", true), p.GatedTool("write", false)
		id := p.start(fixed("read()", "write()"))
		p.Until("both calls", func() bool { return read.Reached() && write.Reached() })
		p.worker.Kill()
		read.Open()
		p.Worker()
		signal := plait.RetrySignal{Step: "task-2", ExpectedFailedAttempt: p.asked(id, "task-2").FailedAttempt, Skip: true}
		require.NoError(p.t, p.runs.Retry(p.ctx(), id, signal))
		return p.ends(id, "", "task-1", 2)
	},
	"cancel": func(p *project) string {
		id := p.startStuck()
		p.signal(id, plait.SignalCancel, plait.CancelSignal{Reason: "asked twice"})
		return p.ends(id, plait.CodeCancelled, "task-1", 1)
	},
	"cancel-by-temporal": func(p *project) string {
		id := p.startStuck()
		require.NoError(p.t, p.temporal.CancelWorkflow(p.ctx(), id, ""))
		return p.ends(id, plait.CodeCancelled, "task-1", 1)
	},
	"deadline": func(p *project) string {
		p.GatedTool("stuck", true)
		request := fixed("stuck()")
		request.Controls.TimeoutSeconds = new(2)
		return p.ends(p.start(request), plait.CodeRunTimeout, "join-1", 0)
	},
	"rejection": func(p *project) string {
		return p.ends(p.submit(client.StartWorkflowOptions{}, fixed("unknown()")), plait.CodePlanInvalid, "task-1", 0)
	},
	"plan-only": func(p *project) string {
		return p.ends(p.start(plait.Request{Agent: "a", Input: "a question", Mode: plait.ModePlan}), "", "task-1", 0)
	},
	"loop": func(p *project) string {
		p.addBulk()
		return p.ends(p.start(fixed("count(5)", "echo($item) for $item in $1 if $item > 1", `send("none") if $1[0] > 0`)), "", "task-2.5", 1)
	},
	"large-value": func(p *project) string {
		p.addBulk()
		return p.ends(p.start(plait.Request{Agent: "a", Plan: "1. bulk(\"x\", 400000)\n2. echo($1)\n3. finish($2)"}), "", "task-2", 1)
	},
	"continue-as-new": func(p *project) string {
		id, _, _ := p.startLongRun()
		p.answer(id, "task-1", "yes")
		return p.ends(id, "", "task-5", 1)
	},
	"session": func(p *project) string {
		succeeded(p.t, p.run(inSession("s", ask())))
		return p.ends(p.start(inSession("s", ask())), "", "plan-1", 1)
	},
	"hooks": func(p *project) string {
		p.Agent("a", p.allHooks("record"))
		id := p.ends(p.start(inSession("s", fixed(`search("a")`))), "", "task-1", 1)
		require.Len(p.t, p.hookEvents(), 3)
		return id
	},
	"sub-agent": func(p *project) string {
		p.Agent("a", "agents: [clerk]")
		p.Agent("clerk", "builtin: [ask_user]")
		p.Script("planner", rig.Plan(`ask_user("Which?")`, "search($1)"))
		id := p.start(fixed(`clerk("Find the colour.")`))
		p.answer(id, "task-1/task-1", "blue")
		return p.ends(id, "", "task-1", 1)
	},
	"foreign-activity": func(p *project) string {
		queue := unique("scoring")
		p.Agent("a", "activities: {score: {effect: read, task_queue: "+queue+"}}")
		w := temporalworker.New(p.temporal, queue, temporalworker.Options{DisableWorkflowWorker: true, WorkerStopTimeout: time.Second})
		w.RegisterActivityWithOptions(func(context.Context, struct{}) (int, error) { return 7, nil }, activity.RegisterOptions{Name: "score"})
		require.NoError(p.t, w.Start())
		defer w.Stop()
		return p.ends(p.start(fixed("score()", "echo($1)")), "", "task-2", 1)
	},
}

// ends checks a run's failure code, which is empty for success, and one step's attempts.
func (p *project) ends(id string, code plait.Code, step string, attempts int) string {
	p.t.Helper()
	result := p.wait(id)
	require.Equal(p.t, code, result.FailureCode, result.Message)
	require.Len(p.t, attemptsOf(result, step), attempts, step)
	return id
}

func (p *project) signal(id, name string, payload any) {
	p.t.Helper()
	require.NoError(p.t, p.temporal.SignalWorkflow(p.ctx(), id, "", name, payload))
}

// startStuck starts a run that finishes one task and hangs in the next.
func (p *project) startStuck() (id string) {
	stuck := p.GatedTool("stuck", true)
	id = p.start(fixed(`search("a")`, "stuck() after $1", "send($2)"))
	p.Until("the second task", stuck.Reached)
	return id
}
