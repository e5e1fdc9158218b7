package e2e

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	historypb "go.temporal.io/api/history/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/temporal"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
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
		id := p.startWithWaitingClerk()
		p.answer(id, "task-1/task-1", "blue")
		return p.ends(id, "", "task-1", 1)
	},
	"sub-agent-fails": func(p *project) string {
		p.Agent("a", "agents: [clerk]")
		p.Agent("clerk", "model: rig/retired")
		request := fixed(`clerk("Find the colour.")`, "search($1)")
		request.Interactive = false
		return p.holds(p.ends(p.start(request), "", "task-1", 1), enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_FAILED)
	},
	"sub-agent-cancelled": func(p *project) string {
		id := p.startWithWaitingClerk()
		require.NoError(p.t, p.temporal.CancelWorkflow(p.ctx(), protocol.ChildID(id, "task-1"), ""))
		return p.holds(p.ends(id, "", "task-1", 1), enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_CANCELED)
	},
	"sub-agent-terminated": func(p *project) string {
		id := p.startWithWaitingClerk()
		require.NoError(p.t, p.temporal.TerminateWorkflow(p.ctx(), protocol.ChildID(id, "task-1"), "", "by an operator"))
		return p.holds(p.ends(id, "", "task-1", 1), enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_TERMINATED)
	},
	"cancel-with-sub-agent": func(p *project) string {
		id := p.startWithWaitingClerk()
		p.signal(id, plait.SignalCancel, plait.CancelSignal{})
		return p.holds(p.ends(id, plait.CodeCancelled, "task-1", 1), enumspb.EVENT_TYPE_CHILD_WORKFLOW_EXECUTION_CANCELED)
	},
	"sub-agent-steered": func(p *project) string {
		p.Agent("a", "{agents: [clerk], approval: ask, tools: {clerk: {approval: auto}}}")
		p.Agent("clerk", "approval: ask")
		p.Script("planner", rig.Refusal(401, "invalid_api_key", "no"), rig.Plan(`send("by a change of mode")`))
		id := p.start(fixed(`clerk("Send it.")`))
		paused := p.asked(id, "task-1/plan-1")
		require.NoError(p.t, p.runs.Retry(p.ctx(), id, plait.RetrySignal{Step: paused.Step, ExpectedFailedAttempt: paused.FailedAttempt}))
		p.asked(id, "task-1/task-1")
		require.NoError(p.t, p.runs.SetApproval(p.ctx(), id, plait.ApprovalSignal{Mode: plait.ApprovalAuto}))
		p.ends(id, "", "task-1", 1)
		require.Len(p.t, p.ToolCalls("send"), 1)
		return id
	},
	"foreign-activity": func(p *project) string {
		p.foreignTool("effect: read", func(context.Context) error { return nil })
		return p.ends(p.start(fixed("score()", "echo($1)")), "", "task-2", 1)
	},
	"foreign-backoff": func(p *project) string {
		var calls atomic.Int64
		p.foreignTool("effect: read", func(context.Context) error {
			if calls.Add(1) == 1 {
				return errors.New("the database is starting")
			}
			return temporal.NewNonRetryableApplicationError("no such customer", "NotFound", nil)
		})
		return p.holds(p.ends(p.start(fixed("score()")), "", "task-1", 2), enumspb.EVENT_TYPE_TIMER_FIRED)
	},
	"foreign-timeouts": func(p *project) string {
		queue := p.foreignTool("effect: write", func(context.Context) error { return activity.ErrResultPending })
		p.Agent("a", fmt.Sprintf(`{activities: {score: {task_queue: %s}, rank: {task_queue: unserved}}, tools: {score: {timeout: 5s}, rank: {timeout: 1s}}}`, queue))
		request := fixed("score()", "rank()")
		request.Interactive = false
		id := p.ends(p.start(request), "", "task-1", 1)
		tasks := p.wait(id).Tasks
		require.Equal(p.t, []plait.Code{plait.CodeOutcomeUnknown, plait.CodeAttemptsExhausted}, []plait.Code{tasks[0].FailureCode, tasks[1].FailureCode})
		return id
	},
	"foreign-large-arguments": func(p *project) string {
		p.addBulk()
		p.foreignTool("effect: read, input_schema: {type: object, properties: {text: {type: string}}}", func(context.Context) error { return nil })
		id := p.ends(p.start(fixed(`bulk("x", 1100000)`, "score($1) for $item in [1, 2, 3]")), "", "task-2.3", 1)
		if *capture != "" { // a call waits only if another's arguments were read in the same workflow task
			p.holds(id, enumspb.EVENT_TYPE_TIMER_FIRED)
		}
		return id
	},
	"backoff": func(p *project) string {
		p.SetTool("send", rig.Tool{Run: func(context.Context, rig.Call) (any, error) {
			if len(p.ToolCalls("send")) == 1 {
				return rig.Raw{Status: http.StatusTooManyRequests}, nil
			}
			return "sent", nil
		}})
		p.Agent("a", "retry: {initial_backoff: 1s, max_backoff: 1s}")
		return p.holds(p.ends(p.start(fixed("send()")), "", "task-1", 2), enumspb.EVENT_TYPE_TIMER_FIRED)
	},
	"parking": func(p *project) string {
		needsSignals(p.t)
		p.Agent("a", "{builtin: [llm], providers: {rig: {max_in_flight: 1}}}")
		first := rig.NewGate()
		p.Script("planner", rig.Say(first, rig.Text("one")), rig.Text("two"))
		id := p.start(fixed(`llm("a")`, `llm("b")`))
		p.Until("a call to wait for the other", func() bool {
			queue, err := p.runs.Queue(p.ctx())
			return err == nil && queue.Pending == 1 && first.Reached()
		})
		p.worker.Signal(syscall.SIGTERM) // a worker that stops parks the calls that wait
		p.Until("the parked call", func() bool { return len(completions(p.history(id, "").Events)) > 0 })
		first.Open()
		p.Worker()
		return p.holds(p.ends(id, "", "task-2", 1), enumspb.EVENT_TYPE_TIMER_FIRED)
	},
	"burst": func(p *project) string {
		p.addBulk()
		p.Agent("a", "controls: {concurrency: 64}")
		steps := append(slices.Repeat([]string{`bulk("x", 7500)`}, 4), "count(40)", "echo($item) for $item in $5 if $1 and $2 and $3 and $4")
		return p.holds(p.ends(p.start(fixed(steps...)), "", "task-6.40", 1), enumspb.EVENT_TYPE_TIMER_FIRED)
	},
	"many-conditions": func(p *project) string {
		steps := append([]string{`search("a")`}, slices.Repeat([]string{`search("b") if $1 == "no"`}, 40)...)
		return p.ends(p.start(fixed(steps...)), "", "task-41", 0)
	},
	"loop-denied": func(p *project) string {
		p.Agent("a", "approval: ask")
		id := p.start(fixed(`send($item) for $item in ["a", "b", "c"]`))
		p.asked(id, "task-1.3")
		p.signal(id, "no-such-signal", nil)
		p.signal(id, plait.SignalAnswer, plait.AnswerSignal{Step: "task-1.2", Approve: new(false)})
		p.signal(id, plait.SignalAnswer, plait.AnswerSignal{Step: "task-1", Approve: new(true)})
		return p.ends(id, "", "task-1.1", 1)
	},
	"retry-with-arguments": func(p *project) string {
		p.SetTool("send", rig.Tool{Params: []string{"text:string"}, Run: func(_ context.Context, call rig.Call) (any, error) {
			if rig.Arg[string](call, "text") == "old" {
				return rig.Raw{Status: http.StatusBadGateway}, nil
			}
			return "sent", nil
		}})
		id := p.start(fixed(`send("old")`))
		signal := plait.RetrySignal{Step: "task-1", ExpectedFailedAttempt: p.asked(id, "task-1").FailedAttempt, Arguments: []byte(`{"text": "new"}`)}
		require.NoError(p.t, p.runs.Retry(p.ctx(), id, signal))
		return p.ends(id, "", "task-1", 2)
	},
	"fail-fast": func(p *project) string {
		p.Agent("a", "controls: {fail_fast: true}")
		p.GatedTool("stuck", true)
		return p.ends(p.start(fixed("stuck()", "broken() for $item in [1, 2]")), plait.CodeTaskFailed, "join-1", 0)
	},
	"token-limit": func(p *project) string {
		p.Agent("a", "controls: {max_tokens: 50}")
		return p.ends(p.start(ask()), plait.CodeTokenLimitExceeded, "join-1", 0)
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

// startWithWaitingClerk starts a run whose sub-agent waits for an answer.
func (p *project) startWithWaitingClerk() (id string) {
	p.Agent("a", "agents: [clerk]")
	p.Agent("clerk", "builtin: [ask_user]")
	p.Script("planner", rig.Plan(`ask_user("Which?")`, "search($1)"))
	id = p.start(fixed(`clerk("Find the colour.")`))
	p.asked(id, "task-1/task-1")
	return id
}

// foreignTool gives the agent the activity score, on a worker of its own. It returns 7 unless run fails.
func (p *project) foreignTool(settings string, run func(context.Context) error) (queue string) {
	queue = unique("scoring")
	p.Agent("a", fmt.Sprintf("activities: {score: {task_queue: %s, %s}}", queue, settings))
	w := temporalworker.New(p.temporal, queue, temporalworker.Options{DisableWorkflowWorker: true, WorkerStopTimeout: time.Second})
	w.RegisterActivityWithOptions(func(ctx context.Context, _ struct{}) (int, error) { return 7, run(ctx) }, activity.RegisterOptions{Name: "score"})
	require.NoError(p.t, w.Start())
	p.t.Cleanup(w.Stop)
	return queue
}

// holds checks that a run's first history has an event of a kind.
func (p *project) holds(id string, kind enumspb.EventType) string {
	p.t.Helper()
	isKind := func(event *historypb.HistoryEvent) bool { return event.GetEventType() == kind }
	require.True(p.t, slices.ContainsFunc(p.histories(id)[0].Events, isKind), "the history has no %s", kind)
	return id
}
