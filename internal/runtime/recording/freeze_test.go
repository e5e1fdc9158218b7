package recording_test

import (
	"context"
	"encoding/json"
	"errors"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	enumspb "go.temporal.io/api/enums/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/temporal"
	temporalworker "go.temporal.io/sdk/worker"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/testsuite"
)

var (
	overloaded = testsuite.Fail(&plait.ModelError{Reason: plait.ReasonRateLimit, Kind: plait.KindHTTPStatus, StatusCode: 429, Message: "too many requests"})
	refused    = testsuite.Fail(&plait.ModelError{Reason: plait.ReasonPermanent, Message: "no such model"})
	cutOff     = testsuite.Fail(&plait.ModelError{Reason: plait.ReasonTransient, Kind: plait.KindStreamCut, Message: "the stream was cut"})
	unreached  = &plait.TransportError{Err: errors.New("connection reset")}
)

func hang(ctx context.Context, _ json.RawMessage) (any, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

// requireSame compares all that a replay promises to repeat.
func requireSame(t *testing.T, was, is plait.Result) {
	t.Helper()
	repeated := func(r plait.Result) string {
		return string(jsonx.Unescape(jsonx.Must(plait.Result{
			Status: r.Status, FailureCode: r.FailureCode, Message: r.Message, FinalAnswer: r.FinalAnswer, Output: r.Output, Termination: r.Termination,
			Tasks: r.Tasks, Replans: r.Replans, RawPlanHash: r.RawPlanHash, Usage: r.Usage, SpecDigest: r.SpecDigest, Streaming: r.Streaming,
		})))
	}
	require.Equal(t, was.Message, is.Message)
	require.Equal(t, repeated(was), repeated(is))
}

// kinds of run. Each sets a run up and names a text that its recording must hold,
// to show that the run went the way it was meant to.
var kinds = map[string]func(*live) string{
	"replan": func(l *live) string {
		l.script(`echo({"a": "é<&>", "n": 12345678901234567890})`, `calculator("1+1")`)
		l.model.Planner("4. echo($1.a)").Joiner(replan)
		return `"step":"replan-2"`
	},
	"bound, with a cap that plan order would spend otherwise": func(l *live) string {
		l.tool("pay", plait.EffectRead, "customer", "n").Returns("paid")
		asked := make(chan struct{})
		l.tool("slow", plait.EffectRead).Does(func(context.Context, json.RawMessage) (any, error) { <-asked; return 60, nil })
		l.tool("release", plait.EffectRead).Does(func(context.Context, json.RawMessage) (any, error) { close(asked); return 0, nil })
		l.agent.Context, l.request.Context = map[string]json.RawMessage{"who": []byte(`{}`)}, &plait.Context{"who": "c_ada"}
		l.agent.Tools = map[string]plait.ToolSettings{"pay": {Bind: map[string]string{"customer": "who"}, AskIf: "total.n > 100"}}
		l.script("slow()", "pay($1)", "pay(70)", "release() after $3")
		return `"held":["task-2"]`
	},
	"ask_if approved and denied": func(l *live) string {
		l.tool("pay", plait.EffectWrite, "n").Returns("paid")
		l.agent.Tools = map[string]plait.ToolSettings{"pay": {AskIf: "total.n > 100"}}
		l.script("pay($item) for $item in [60, 70, 80]")
		l.decide(func(ask plait.Ask) plait.Decision { return plait.Decision{Proceed: ask.Step == "task-1.2"} })
		return `"held":["task-1.2","task-1.3"]`
	},
	"a review of bound and capped writes, amended": func(l *live) string {
		l.tool("pay", plait.EffectWrite, "customer", "n", "note").Returns(80)
		l.agent.Context, l.request.Context = map[string]json.RawMessage{"who": []byte(`{}`)}, &plait.Context{"who": "c_ada"}
		l.agent.Controls.Review = new(true)
		l.agent.Tools = map[string]plait.ToolSettings{"pay": {Bind: map[string]string{"customer": "who"}, AskIf: "total.n > 100"}}
		l.script(`pay(60, "a")`, `pay($item, "a") for $item in [70, 80]`, `pay($1, "a")`)
		l.decide(func(ask plait.Ask) plait.Decision {
			if ask.Kind != plait.AskChanges {
				return plait.Decision{Proceed: true}
			}
			edits := map[string]json.RawMessage{"task-1": []byte(`{"n":50,"note":"a"}`), "task-3": []byte(`{"n":"$1","note":"b"}`)}
			return plait.Decision{Proceed: true, Drop: []string{"task-2.1"}, Edits: edits, Reason: "less", By: "lead"}
		})
		return `"arguments":{"customer":"c_ada","n":80,"note":"b"}`
	},
	"edits of another worker's bound activity": func(l *live) string {
		queue := "other-" + l.id
		other := temporalworker.New(server, queue, temporalworker.Options{DisableWorkflowWorker: true})
		other.RegisterActivityWithOptions(func(arguments map[string]any) (any, error) { return arguments, nil }, activity.RegisterOptions{Name: "post"})
		require.NoError(l, other.Start())
		l.Cleanup(other.Stop)
		l.agent.Activities = map[string]plait.ActivityTool{"post": {TaskQueue: queue, InputSchema: []byte(`{"type":"object","properties":{"customer":{},"n":{},"note":{}}}`)}}
		l.agent.Context, l.request.Context = map[string]json.RawMessage{"who": []byte(`{}`)}, &plait.Context{"who": "c_ada"}
		l.agent.Controls.Review, l.agent.Tools = new(true), map[string]plait.ToolSettings{"post": {Bind: map[string]string{"customer": "who"}}}
		l.script("post(1)", "post($1.n)", "post(3) if $1.n > 0")
		l.decide(func(ask plait.Ask) plait.Decision {
			if ask.Kind == plait.AskApproval {
				return plait.Decision{Proceed: true, Arguments: []byte(`{"n":4}`)}
			}
			return plait.Decision{Proceed: true, Edits: map[string]json.RawMessage{"task-1": []byte(`{"n":5}`), "task-2": []byte(`{"n":"$1.n","note":"b"}`)}}
		})
		return `"arguments":{"customer":"c_ada","n":5,"note":"b"}`
	},
	"a review that is denied, and one in a sub-agent": func(l *live) string {
		l.tool("pay", plait.EffectWrite, "n").Returns("paid")
		l.subAgent(plait.Agent{Name: "helper"})
		l.agent.Controls.Review = new(true)
		l.script(`helper("go")`)
		l.script("pay(1)", "pay(2)")
		l.decide(func(ask plait.Ask) plait.Decision {
			return plait.Decision{Proceed: ask.Step == "review-1", Reason: "as agreed"}
		})
		return `{"step":"review-1","kind":"changes","proceed":false,"reason":"as agreed"`
	},
	"repairs and transport retries": func(l *live) string {
		l.model.Queue(plait.RolePlanner, overloaded, testsuite.Text("1. nonsense()"), cutOff, testsuite.Text(" ")).Joiner("no verdict")
		l.script(`llm("a number", schema={"type": "integer"})`, `llm("a word")  after $1`)
		l.model.LLM("many", "7", "word")
		return `"reason":"output_invalid"`
	},
	"a mark that was not sent": func(l *live) string {
		l.agent.Providers = map[string]plait.Provider{"unused": {BaseURL: "http://me:hunter22@unused.invalid"}}
		l.tool("leak", plait.EffectRead).Returns([]string{"hunter22"})
		l.script("leak()", "echo($item) for $item in $1")
		return `"redacted":true`
	},
	"repeated writes": func(l *live) string {
		l.subAgent(plait.Agent{Name: "helper", Approval: plait.ApprovalAuto})
		l.tool("pay", plait.EffectWrite, "to").Returns("paid", unreached, "paid")
		l.script(`pay("a")`, `pay("b")`)
		l.model.Planner("4. helper('pay')", `1. pay("a")`, "6. pay($item) for $item in ['a', 'c']\n7. pay('b') again").Joiner(replan, finish, replan)
		l.agent.Tools = map[string]plait.ToolSettings{"pay": {Parallel: new(true), MaxConcurrent: 1}}
		l.decide(func(ask plait.Ask) plait.Decision { return plait.Decision{Proceed: ask.Always} })
		return `{"step":"task-7","kind":"approval","proceed":true,`
	},
	"a sub-agent that timed out in a write": func(l *live) string {
		l.subAgent(plait.Agent{Name: "helper", Approval: plait.ApprovalAuto, Controls: plait.Controls{TimeoutSeconds: new(2)}})
		l.tool("pay", plait.EffectWrite).Does(hang)
		l.request.Interactive = true
		l.script(`helper("pay")`)
		l.script(`pay()`)
		return `"cut_off":true`
	},
	"fallback": func(l *live) string {
		l.agent.Fallback = []string{"test/spare"}
		l.model.Queue(plait.RolePlanner, refused)
		l.script(`echo(1)`)
		return `"model":"test/spare"`
	},
	"tool failures": func(l *live) string {
		l.agent.Retry.TransportRetries = new(1)
		l.agent.Tools = map[string]plait.ToolSettings{"slow": {Timeout: 10 * time.Millisecond}}
		l.tool("broken", plait.EffectRead).Returns(errors.New(strings.Repeat("no widget. ", 2000)))
		l.tool("flaky", plait.EffectRead).Returns(unreached, nil)
		l.tool("slow", plait.EffectRead).Does(hang)
		l.tool("send", plait.EffectWrite).Returns(&plait.TransportError{NotSent: true}, unreached)
		l.script("broken()", "echo($1)", "flaky()", "slow()", `calculator($3.missing)`, `llm("x")`, "send()", "send()")
		return `"code":"outcome_unknown"`
	},
	"loops and guards": func(l *live) string {
		l.script(`echo(["1", "1/", "3", null])`, `calculator($item) for $item in $1`, `llm("${item}") for $item in $2 if $item > 1`, `echo(0) if $2[0] == 5`)
		l.model.Always(plait.RoleLLM, testsuite.From(func(r plait.ModelRequest) string { return "about " + r.Step }))
		return `"response":"about task-3.3"`
	},
	"a loop past the task limit": func(l *live) string {
		l.request.Controls.MaxTasks = new(4)
		reached := make(chan struct{})
		l.tool("last", plait.EffectRead).Does(func(context.Context, json.RawMessage) (any, error) { close(reached); return 1, nil })
		l.model.Joiner(finish).Queue(plait.RolePlanner, testsuite.Sequence(
			testsuite.Text(plan("echo([1, 2, 3, 4, 5])", "echo($item) for $item in $1", "last() after $1"), "4. "), testsuite.Wait(reached), testsuite.Text("echo(1)")))
		return "task_limit_exceeded"
	},
	"answers and approvals": func(l *live) string {
		l.agent.Approval = plait.ApprovalAsk
		l.agent.Tools = map[string]plait.ToolSettings{"send": {Parallel: new(true)}}
		l.tool("send", plait.EffectWrite, "to")
		l.script(`ask_user("Who?")`, "send($1)", `send($item) for $item in ["a", "no", "c"]`, `send("no")`)
		l.decide(func(ask plait.Ask) plait.Decision {
			return plait.Decision{Answer: strings.Repeat("Ada ", 3000), Proceed: !strings.Contains(string(ask.Arguments), `"no"`)}
		})
		return `"kind":"approval","proceed":false`
	},
	"operator retries and skips": func(l *live) string {
		l.agent.Retry.TransportRetries, l.agent.Approval = new(0), plait.ApprovalAsk
		l.model.Queue(plait.RolePlanner, refused)
		l.tool("send", plait.EffectWrite, "to").Returns(unreached, "sent")
		l.tool("down", plait.EffectRead).Returns(unreached)
		l.script(`send("a")`, "down()")
		l.decide(func(ask plait.Ask) plait.Decision {
			if ask.Tool == "send" && ask.Kind == plait.AskRetry {
				return plait.Decision{Proceed: true, Arguments: json.RawMessage(`{"to":"b"}`)}
			}
			return plait.Decision{Proceed: ask.Tool != "down"}
		})
		return `"arguments":{"to":"b"},"planned":{"to":"a"},"output":"sent"`
	},
	"a changed approval mode": func(l *live) string {
		l.agent.Approval = plait.ApprovalAsk
		l.tool("send", plait.EffectWrite, "to")
		l.subAgent(plait.Agent{Name: "helper"})
		l.script(`send("a")`, `send($item) for $item in [1, 2]`, `helper("go") after $2`)
		l.script(`send("b")`, `send($item) for $item in [3, 4]`)
		l.steer = func(plait.Ask) {
			require.NoError(l, l.runs.SetApproval(l.Context(), l.id, plait.ApprovalSignal{Mode: plait.ApprovalAuto}))
		}
		return `"arguments":{"to":4}`
	},
	"headless refusals": func(l *live) string {
		l.agent.Approval = plait.ApprovalAsk
		l.tool("send", plait.EffectWrite)
		l.script("send()", `ask_user("Who?")`)
		return "approval_required"
	},
	"reads reused from a dropped plan": func(l *live) string {
		reached := make(chan struct{})
		l.tool("last", plait.EffectRead, "value").Does(func(context.Context, json.RawMessage) (any, error) { close(reached); return 1, nil })
		l.model.Queue(plait.RolePlanner, testsuite.Sequence(
			testsuite.Text(plan(`echo(["a", "b"])`, `echo($item) for $item in $1`, `llm("${2}", schema={"type": "integer"})`, "last($3)"), "5. "),
			testsuite.Wait(reached), testsuite.Text("nonsense()"))).LLM("many", "7")
		l.script(`calculator("1")`, `echo(["a", "b"])`, `echo($item) for $item in $2`, `llm("${3}", schema={"type": "integer"})`, "last($4)")
		return `"step":"task-4","channel":"llm"`
	},
	"wrappers and asides, reused and sent to another worker": func(l *live) string {
		l.agent.MCPServers = map[string]plait.MCPServer{"python": {URL: wrappingServer(l.T)}}
		queue, reached := "other-"+l.id, make(chan struct{})
		other := temporalworker.New(server, queue, temporalworker.Options{})
		other.RegisterActivityWithOptions(func(arguments map[string]any) (any, error) { return arguments, nil }, activity.RegisterOptions{Name: "post"})
		require.NoError(l, other.Start())
		l.Cleanup(other.Stop)
		l.agent.Activities = map[string]plait.ActivityTool{"post": {TaskQueue: queue, InputSchema: json.RawMessage(`{"type":"object"}`)}}
		l.tool("last", plait.EffectRead, "value").Does(func(context.Context, json.RawMessage) (any, error) { close(reached); return 1, nil })
		l.model.Queue(plait.RolePlanner, testsuite.Sequence(
			testsuite.Text(plan(`wrap(value=["a", "b"])`, "last($1)"), "3. "), testsuite.Wait(reached), testsuite.Text("nonsense()")))
		l.script(`wrap(value=["a", "b"])`, `wrap(value=$item) for $item in $1`, `post(all=$2, first=$1[0], field=$2[1].result)`, "last($1)")
		return `"arguments":{"all":["a","b"],"field":"b","first":"a"}`
	},
	"fixed plan": func(l *live) string {
		l.agent.OutputSchema = json.RawMessage(`{"type":"object"}`)
		l.request.Plan = plan(`echo($input)`, `finish({"said": $1})`)
		return `"responses":[]`
	},
	"plan mode without streaming": func(l *live) string {
		l.request.Mode, l.request.Controls.Streaming = plait.ModePlan, new(false)
		l.script("echo(1)")
		return `"tools":[]`
	},
	"session": func(l *live) string {
		l.request.Session = "s"
		l.script("echo(1)")
		l.script("echo(2)")
		l.run()
		l.id += "-2"
		return `"turns":[`
	},
	"large values": func(l *live) string {
		l.request.Input = strings.Repeat("long ", 10_000)
		l.tool("big", plait.EffectRead).Returns(map[string]string{"text": strings.Repeat("é<", 400_000)})
		l.script("big()", "echo($1.text)", `llm("`+strings.Repeat("x", 40_000)+`")`)
		l.model.LLM(strings.Repeat("y", 40_000))
		return strings.Repeat("é<", 400_000)
	},
	"out of repairs": func(l *live) string {
		l.model.Always(plait.RolePlanner, testsuite.Text("1. nonsense()"))
		return `"failure_code":"plan_invalid"`
	},
	"out of retries": func(l *live) string {
		l.agent.Retry.TransportRetries = new(1)
		l.model.Planner("1. echo(1)").Always(plait.RoleJoiner, overloaded)
		return `"failure_code":"attempts_exhausted"`
	},
	"fail_fast with nothing in flight": func(l *live) string {
		l.request.Controls.FailFast = new(true)
		l.script(`calculator("1/")`, "echo($1)")
		return `"failure_code":"task_failed"`
	},
	"token limit": func(l *live) string {
		l.request.Controls.MaxTokens, l.request.Controls.Streaming = new(10), new(false)
		l.script("echo(1)")
		return `"failure_code":"token_limit_exceeded"`
	},
	"sub-agents": func(l *live) string {
		l.subAgent(plait.Agent{Name: "helper", Builtin: []string{"ask_user"}})
		l.script(`helper($item) for $item in ["ask", "fail"]`)
		l.model.Always(plait.RolePlanner, testsuite.From(func(r plait.ModelRequest) string {
			if strings.HasSuffix(r.RequestID, "task-1.1") {
				return plan(`ask_user("Who?")`, "echo($1)")
			}
			return "no plan"
		}))
		l.decide(func(plait.Ask) plait.Decision { return plait.Decision{Answer: "Ada"} })
		return `"answer":"Ada"`
	},
	"a rejected sub-agent": func(l *live) string {
		l.subAgent(plait.Agent{Name: "helper", Model: "nowhere/x"})
		l.script(`helper("go")`)
		return `"status":"rejected"`
	},
	"another worker's activity": func(l *live) string {
		queue := "other-" + l.id
		var calls atomic.Int32
		other := temporalworker.New(server, queue, temporalworker.Options{DisableWorkflowWorker: true})
		other.RegisterActivityWithOptions(func(_ context.Context, input struct{ Lead string }) (any, error) {
			switch {
			case input.Lead == "bad":
				return nil, temporal.NewNonRetryableApplicationError("no such lead", "", nil)
			case input.Lead == "down" || input.Lead == "flaky" && calls.Add(1) == 1:
				return nil, errors.New("the model is loading")
			}
			return map[string]string{"lead": input.Lead, "token": key}, nil
		}, activity.RegisterOptions{Name: "score"})
		require.NoError(l, other.Start())
		l.Cleanup(other.Stop)
		l.agent.Retry.TransportRetries = new(1)
		l.agent.Activities = map[string]plait.ActivityTool{"score": {TaskQueue: queue, Effect: plait.EffectRead, InputSchema: json.RawMessage(`{"type":"object"}`)}}
		l.script(`score(lead="flaky")`, `score(lead="bad")`, `score(lead=$item) for $item in ["a<", "bad", "down"]`, `score(lead="down")`)
		l.decide(func(ask plait.Ask) plait.Decision {
			if ask.Step == "task-4" {
				return plait.Decision{Proceed: true, Arguments: json.RawMessage(`{"lead": "b>"}`)}
			}
			return plait.Decision{}
		})
		return `"message":"the model is loading"`
	},
}

func TestEveryKindOfRunReplaysToTheSameResult(t *testing.T) {
	for name, setUp := range kinds {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLive(t)
			mark := setUp(l)
			was := l.run()
			frozen := l.freeze()
			require.True(t, strings.Contains(string(frozen), mark), "%.100s is not in the recording of %+v", mark, was.Tasks)
			require.NotContains(t, string(frozen), key)
			calls := len(l.model.Requests())
			requireSame(t, was, replay(t, frozen, testsuite.ReplayOptions{}))
			requireSame(t, was, replay(t, frozen, testsuite.ReplayOptions{Agent: "a", Agents: []plait.Agent{l.agent}}))
			require.Len(t, l.model.Requests(), calls)
		})
	}
}

func TestARunThatContinuedAsNewReplays(t *testing.T) {
	t.Parallel()
	l := newLive(t)
	l.script("echo(1)", `ask_user("Who?") after $1`, "echo($2)")
	l.steer = func(ask plait.Ask) {
		for range 17 { // ignored signals are the quickest way to fill a history
			require.NoError(t, server.SignalWorkflow(t.Context(), l.id, "", plait.SignalAnswer, strings.Repeat("x", 500_000)))
		}
		require.NoError(t, l.runs.Answer(t.Context(), l.id, plait.AnswerSignal{Step: ask.Step, Answer: new("Ada")}))
	}
	was := l.run()
	first, err := server.GetWorkflowHistory(t.Context(), l.id, "", false, enumspb.HISTORY_EVENT_FILTER_TYPE_ALL_EVENT).Next()
	require.NoError(t, err)
	require.NotEmpty(t, first.GetWorkflowExecutionStartedEventAttributes().GetContinuedExecutionRunId())
	requireSame(t, was, replay(t, l.freeze(), testsuite.ReplayOptions{}))
}

func TestARunStoppedWithWorkInFlightEndsTheSameWayAndSaysSo(t *testing.T) {
	for _, first := range []string{"slow()", `helper("go")`} {
		t.Run(first, func(t *testing.T) {
			t.Parallel()
			l, started := newLive(t), make(chan struct{})
			l.request.Controls.FailFast = new(true)
			l.subAgent(plait.Agent{Name: "helper"})
			l.tool("slow", plait.EffectRead).Does(func(ctx context.Context, _ json.RawMessage) (any, error) { close(started); return hang(ctx, nil) })
			l.tool("broken", plait.EffectRead).Does(func(context.Context, json.RawMessage) (any, error) { <-started; return nil, errors.New("no widget") })
			l.script(first, "broken()")
			l.script("slow()")
			was := l.run()
			is := replay(t, l.freeze(), testsuite.ReplayOptions{})
			require.Equal(t, plait.CodeTaskFailed, is.FailureCode)
			require.Equal(t, was.Message, is.Message)
			require.Len(t, is.Warnings, 1)
			require.Contains(t, is.Warnings[0], "tasks and usage can differ")
		})
	}
}

// Only a real server can terminate a sub-agent.
func TestATerminatedSubAgentsWritesAreKnownAndNotRepeated(t *testing.T) {
	t.Parallel()
	l := newLive(t)
	l.subAgent(plait.Agent{Name: "helper", Approval: plait.ApprovalAuto, Builtin: []string{"ask_user"}})
	pay := l.tool("pay", plait.EffectWrite, "to").Returns("paid")
	l.script(`helper("pay")`)
	l.model.Planner(plan(`pay("a")`, `ask_user($1)`), `3. pay("a")`).Joiner(replan)
	l.steer = func(plait.Ask) {
		require.NoError(t, server.TerminateWorkflow(t.Context(), l.id+"/task-1", "", "enough"))
	}
	tasks := l.run().Tasks
	require.Equal(t, plait.CodeOutcomeUnknown, tasks[0].FailureCode)
	require.Contains(t, tasks[0].Message, `have taken effect: pay({"to":"a"})`)
	require.Equal(t, plait.CodeDuplicateWrite, tasks[1].FailureCode)
	require.Len(t, pay.Calls(), 1)
}

func TestASecretInTheQuestionIsLeftOutAndTheRunStillReplays(t *testing.T) {
	t.Parallel()
	l := newLive(t)
	l.request.Input, l.agent.Instructions = "is "+key+" valid?", "Never say "+key
	l.script("echo($input)", `llm("${input}")`)
	l.model.LLM("no")
	l.run()
	frozen := l.freeze()
	require.NotContains(t, string(frozen), key)
	require.Equal(t, "the answer", replay(t, frozen, testsuite.ReplayOptions{}).FinalAnswer)
}

func TestFreezeRefusesWhatAReplayCouldNotRepeat(t *testing.T) {
	for name, c := range map[string]struct {
		request plait.Request
		end     func(*live) error
		want    string
	}{
		"open":       {want: "has not ended"},
		"rejected":   {request: plait.Request{Agent: "nobody"}, want: "was rejected (agent_not_found)"},
		"deadline":   {request: plait.Request{Controls: plait.Controls{TimeoutSeconds: new(1)}}, end: func(*live) error { return nil }, want: "did not end within 1s"},
		"cancelled":  {end: func(l *live) error { return l.runs.Cancel(l.Context(), l.id, plait.CancelSignal{}) }, want: "was cancelled"},
		"terminated": {end: func(l *live) error { return server.TerminateWorkflow(l.Context(), l.id, "", "enough") }, want: "was terminated"},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := newLive(t)
			l.start()
			if c.request.Plan, c.request.Interactive = plan(`ask_user("Who?")`), true; c.request.Agent == "" {
				c.request.Agent = "a"
			}
			_, err := l.runs.Start(t.Context(), l.id, c.request)
			require.NoError(t, err)
			if c.end != nil {
				require.NoError(t, c.end(l))
				_, err = l.runs.Wait(t.Context(), l.id)
				require.NoError(t, err)
			}
			_, err = l.runs.Freeze(t.Context(), l.id)
			var refusal *plait.Error
			require.ErrorAs(t, err, &refusal)
			require.Contains(t, refusal.Message, c.want)
		})
	}
}

// Failing an attempt from outside leaves the same trace as a worker's death: none.
func TestAnAttemptThatLeftNoRecordReplays(t *testing.T) {
	t.Parallel()
	l := newLive(t)
	var once sync.Once
	l.tool("lost", plait.EffectRead).Does(func(ctx context.Context, _ json.RawMessage) (_ any, err error) {
		once.Do(func() {
			err = server.CompleteActivity(ctx, activity.GetInfo(ctx).TaskToken, nil, errors.New("gone"))
		})
		return "found", err
	})
	l.script("lost()")
	was := l.run()
	frozen := l.freeze()
	require.Contains(t, string(frozen), `"kind":"worker_lost"`)
	requireSame(t, was, replay(t, frozen, testsuite.ReplayOptions{}))
}
