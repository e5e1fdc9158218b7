package sample

import (
	"fmt"
	"strings"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

// Now is when the open samples are looked at.
var Now = At(6000)

// All names every sample.
func All() map[string]plait.Result {
	return map[string]plait.Result{
		"replanned": Replanned(), "open": Open(), "failed": Failed(), "cancelled": Cancelled(), "rejected": Rejected(),
		"overnight": Overnight(), "loop": Loop(5000), "wide": Wide(5000), "chain": Chain(5000), "hostile": Hostile(),
		"undone": Undone(),
	}
}

// Replanned took two rounds, with a repair, a retry, a failed task and a loop.
func Replanned() plait.Result {
	loop := Task(3, "fetch", `{"url":"$item.url"}`, 1)
	loop.Loop = &plait.Loop{Total: 3, Completed: 3}
	failed := In(plait.TaskFailed, Task(2, "price_list", `{"vendor":"Globex"}`))
	failed.FailureCode, failed.Message = plait.CodeToolError, "Globex has no public price list"
	skipped := In(plait.TaskSkipped, Task(5, "calculator", `{"expression":"${2.usd} * 40"}`, 2))
	skipped.Message = "step 2 failed"
	refused := Attempt(1500, 1700)
	refused.Status, refused.Reason = plait.AttemptTerminalFailure, plait.ReasonPermanent
	refused.Failure = &plait.Failure{Kind: plait.KindToolError, SafeMessage: "the tool reported an error"}
	dropped := Call("task-1", 300, 500)
	dropped.Dropped = true
	r := Run(plait.StatusOK,
		[]plait.Task{
			Task(1, "search", `{"query":"storage vendors","limit":3}`), failed, loop,
			Task(4, "llm", `{"prompt":"Rank these by price: ${3}"}`, 3), skipped, Task(7, "calculator", `{"expression":"${4.usd} * 40"}`, 4),
		},
		Model(Tried("plan-1", plait.CallSucceeded, 0, 2000, Malformed(10, 800), Attempt(820, 2000))),
		Call("task-1", 1200, 2300), Tried("task-2", plait.CallTerminalFailure, 1500, 1700, refused),
		Call("task-3.1", 2310, 3000), Tried("task-3.2", plait.CallSucceeded, 2310, 5000, Limited(2320, 2500), Attempt(4500, 5000)), Call("task-3.3", 2310, 3400),
		Model(Call("task-4", 5010, 6200)), Model(Call("join-1", 6210, 7000)),
		Model(Call("replan-2", 7010, 7800)), Call("task-7", 7500, 7510), Model(Call("join-2", 7810, 8600)), dropped,
	)
	r.Tasks[5].Round, r.Calls[8].Round, r.Calls[9].Round, r.Calls[10].Round = 2, 2, 2, 2
	r.Replans, r.Warnings = 1, []string{"the run_end hook failed: exit status 1"}
	r.IgnoredSignals = []plait.IgnoredSignal{{Signal: "answer", Step: "task-9", Reason: "that step is not waiting"}}
	return r
}

// Open has a retry under way, a loop half done and an ask of each kind.
func Open() plait.Result {
	loop := In(plait.TaskRunning, Task(2, "fetch", `{"url":"$item.url"}`, 1))
	loop.Loop = &plait.Loop{Total: 2, Completed: 1}
	paused := Limited(1100, 1300)
	paused.WillRetry = false
	r := Run(plait.StatusRunning,
		[]plait.Task{
			Task(1, "search", `{"query":"storage vendors"}`), loop, In(plait.TaskRunning, Task(3, "llm", `{"prompt":"Summarise ${1}"}`, 1)),
			In(plait.TaskWaiting, Task(4, "write_file", `{"path":"notes.md","content":"$1"}`, 1)),
			In(plait.TaskWaiting, Task(5, "ask_user", `{"question":"Which region?"}`)),
			In(plait.TaskWaiting, Task(6, "lookup", `{"key":"acme"}`)), In(plait.TaskPlanned, Task(7, "notify", `{}`, 2, 3, 4, 5, 6)),
		},
		Model(Call("plan-1", 0, 1000)), Call("task-1", 400, 1200), Tried("task-6", plait.CallAttemptsExhausted, 1100, 1300, paused),
		Call("task-2.1", 1210, 2000), Tried("task-2.2", "", 1210, 2000), Model(Tried("task-3", "", 1210, 2000, Limited(1220, 1400))),
	)
	r.RequestID = "Jo's run"
	r.Waiting = []plait.Ask{
		{
			Step: "task-4", AskID: "ask-1", Kind: plait.AskApproval, Prompt: "Call write_file?", Tool: "write_file",
			Arguments: []byte(`{"path":"notes.md","content":"# Vendors\n\nAcme\n"}`),
			Diff:      "--- a/notes.md\n+++ b/notes.md\n@@ -1,3 +1,3 @@\n # Vendors\n \n-Globex\n+Acme\n",
		},
		{Step: "task-5", AskID: "ask-2", Kind: plait.AskQuestion, Prompt: "Which region?", Tool: "ask_user", Choices: []string{"Europe", "Asia"}},
		{
			Step: "task-6", AskID: "ask-3", Kind: plait.AskRetry, Prompt: "attempts_exhausted: the server is limiting requests",
			Tool: "lookup", Arguments: []byte(`{"key":"acme"}`), FailedAttempt: 1,
		},
	}
	return r
}

// Failed never got a plan.
func Failed() plait.Result {
	last := Limited(4400, 4600)
	last.WillRetry, last.PolicyBackoff, last.ScheduledDelay = false, 0, 0
	r := Run(plait.StatusError, nil, Model(Tried("plan-1", plait.CallAttemptsExhausted, 0, 4600, Limited(0, 200), Limited(2200, 2400), last)))
	r.FailureCode, r.Message = plait.CodeAttemptsExhausted, "plan-1 failed: the server is limiting requests. Gave up after attempt 3"
	return r
}

// Cancelled was stopped in its first task.
func Cancelled() plait.Result {
	stopped := Attempt(500, 3000)
	stopped.Status = plait.AttemptCancelled
	call := Tried("task-1", plait.CallCancelled, 500, 3000, stopped)
	call.CancellationReason = plait.SubmitterCancelled
	r := Run(plait.StatusCancelled,
		[]plait.Task{In(plait.TaskCancelled, Task(1, "search", `{"query":"storage"}`)), In(plait.TaskCancelled, Task(2, "fetch", `{"url":"$1.url"}`, 1))},
		Model(Call("plan-1", 0, 1000)), call)
	r.FailureCode, r.Message = plait.CodeCancelled, "interrupted"
	return r
}

// Undone is atomic. Its last booking failed, and one of the others could not be taken back.
func Undone() plait.Result {
	flight, rooms := Task(1, "book_flight", `{"to":"Oslo"}`), Task(2, "book_room", `{"guest":"$item"}`)
	flight.Undone, rooms.Loop = true, &plait.Loop{Total: 2, Completed: 2, Undone: []int{0}}
	car := In(plait.TaskFailed, Task(3, "book_car", `{"city":"Oslo"}`))
	car.FailureCode, car.Message = plait.CodeToolError, "no cars are left"
	refused := func(step string, from int) plait.Call {
		attempt := Attempt(from, from+200)
		attempt.Status, attempt.Reason = plait.AttemptTerminalFailure, plait.ReasonPermanent
		attempt.Failure = &plait.Failure{Kind: plait.KindToolError, SafeMessage: "the tool reported an error"}
		return Tried(step, plait.CallTerminalFailure, from, from+200, attempt)
	}
	r := Run(plait.StatusOK, []plait.Task{flight, rooms, car},
		Model(Call("plan-1", 0, 1000)), Call("task-1", 1000, 1200), Call("task-2.1", 1200, 1400), Call("task-2.2", 1400, 1600), refused("task-3", 1600),
		refused("undo-2.2", 1800), Call("undo-2.1", 2000, 2200), Call("undo-1", 2200, 2400), Model(Call("join-1", 2400, 3000)))
	undo := func(step, what, id string) plait.Undo {
		return plait.Undo{
			Step: "undo-" + step, Write: "task-" + step, WriteTool: "book_" + what, Round: 1,
			ToolName: "cancel_" + what, Arguments: jsonx.Must(map[string]string{"id": id}), State: plait.UndoDone,
		}
	}
	r.Undos = []plait.Undo{undo("2.2", "room", "r-2"), undo("2.1", "room", "r-1"), undo("1", "flight", "f-1")}
	r.Undos[0].State, r.Undos[0].FailureCode, r.Undos[0].Message = plait.UndoFailed, plait.CodeToolError, "it is too late to cancel"
	r.Warnings = []string{"task-2.2 (book_room) was not undone, as undo-2.2 failed: it is too late to cancel"}
	return r
}

// Rejected spent nothing.
func Rejected() plait.Result {
	r := Run(plait.StatusRejected, nil)
	r.FailureCode, r.Message = plait.CodeNotConfirmed, "agents/research.yaml has changed; run plait confirm research"
	return r
}

// Overnight waited nine hours for an approval.
func Overnight() plait.Result {
	const night = 9 * 3600 * 1000
	return Run(plait.StatusOK, []plait.Task{Task(1, "search", `{"query":"storage"}`), Task(2, "order", `{"vendor":"$1"}`, 1)},
		Model(Call("plan-1", 0, 1000)), Call("task-1", 400, 1500), Call("task-2", night, night+700), Model(Call("join-1", night+710, night+1500)))
}

// crowd runs n calls, 32 at a time. Every 700th is retried.
func crowd(n int, step string) (calls []plait.Call, end int) {
	free := make([]int, 32)
	for i := range n {
		slot := 0
		for s := range free {
			if free[s] < free[slot] {
				slot = s
			}
		}
		from, name := 1005+free[slot], fmt.Sprintf(step, i+1)
		to := from + 60 + i*37%140
		call := Call(name, from, to)
		if i%700 == 699 {
			to += 2050
			call = Tried(name, plait.CallSucceeded, from, to, Limited(from, from+50), Attempt(from+2050, to))
		}
		calls, free[slot], end = append(calls, call), to-1000, max(end, to)
	}
	return calls, end
}

func planned(tasks []plait.Task, calls []plait.Call, end int) plait.Result {
	calls = append([]plait.Call{Model(Call("plan-1", 0, 1000))}, calls...)
	return Run(plait.StatusOK, tasks, append(calls, Model(Call("join-1", end+5, end+900)))...)
}

// Loop is one loop of n elements, of which every 900th fails.
func Loop(n int) plait.Result {
	calls, end := crowd(n, "task-1.%d")
	task := Task(1, "fetch", `{"url":"$item"}`)
	task.Loop, task.Output = &plait.Loop{Total: n, Completed: n}, jsonx.Must(strings.Split(strings.Repeat("a page,", n), ","))
	for i := 899; i < n; i += 900 {
		task.Loop.Completed--
		task.Loop.Failures = append(task.Loop.Failures, plait.ItemFailure{Index: i, FailureCode: plait.CodeToolError, Message: "404 Not Found"})
		calls[i].Status = plait.CallTerminalFailure
		a := &calls[i].Attempts[0]
		a.Status, a.Reason, a.Failure = plait.AttemptTerminalFailure, plait.ReasonPermanent, &plait.Failure{Kind: plait.KindToolError}
	}
	return planned([]plait.Task{task}, calls, end)
}

// Wide is n tasks that need nothing.
func Wide(n int) plait.Result {
	calls, end := crowd(n, "task-%d")
	tasks := make([]plait.Task, n)
	for i := range tasks {
		tasks[i] = Task(i+1, []string{"fetch", "lookup", "score"}[i%3], fmt.Sprintf(`{"key":"k%d"}`, i+1))
	}
	return planned(tasks, calls, end)
}

// Chain is n tasks that each need the one before.
func Chain(n int) plait.Result {
	tasks, calls := []plait.Task{Task(1, "next", `{"after":0}`)}, []plait.Call{Call("task-1", 1000, 1010)}
	for id := 2; id <= n; id++ {
		tasks = append(tasks, Task(id, "next", fmt.Sprintf(`{"after":"$%d"}`, id-1), id-1))
		calls = append(calls, Call(fmt.Sprint("task-", id), 990+10*id, 1000+10*id))
	}
	return planned(tasks, calls, 1000+10*n)
}

// Attack is text that a terminal or a browser would obey.
const Attack = "\x1b[2J\x1b]0;title\a\r\u009b\u202e\"'></title></style></svg><script>document.title='run'</script><img src=x>{{.}} 漢字"

// Hostile has Attack in every text that comes from outside.
func Hostile() plait.Result {
	r, object := Open(), jsonx.Must(map[string]string{Attack: Attack, "lines": Attack + "\n" + Attack})
	r.RequestID, r.Agent, r.Session, r.Input, r.Plan, r.FinalAnswer, r.Message = Attack, Attack, Attack, Attack, Attack, Attack, Attack
	r.Warnings, r.IgnoredSignals = []string{Attack}, []plait.IgnoredSignal{{Signal: Attack, Step: Attack, Reason: Attack}}
	r.Tasks[0].State, r.Tasks[0].FailureCode, r.Tasks[6].State = plait.TaskFailed, Attack, plait.TaskSkipped
	r.Tasks[1].Loop.Failures = []plait.ItemFailure{{Index: 1, FailureCode: Attack, Message: Attack}}
	for i := range r.Tasks {
		t := &r.Tasks[i]
		t.ToolName, t.Arguments, t.Output, t.Message = Attack, object, jsonx.Must(Attack), Attack
	}
	for _, state := range []plait.UndoState{plait.UndoDone, plait.UndoImpossible, Attack} {
		r.Undos = append(r.Undos, plait.Undo{
			Step: "undo-1/" + Attack, Write: Attack, WriteTool: Attack, Round: 1, RequestID: string(state),
			ToolName: Attack, Arguments: object, State: state, FailureCode: Attack, Message: Attack,
		})
	}
	for i := range r.Waiting {
		a := &r.Waiting[i]
		a.Step, a.Tool, a.Prompt, a.Choices, a.Arguments, a.Diff = a.Step+"/"+Attack, Attack, Attack, []string{Attack}, object, Attack
	}
	for _, call := range r.Calls {
		for i := range call.Attempts {
			call.Attempts[i].Model = Attack
			if f := call.Attempts[i].Failure; f != nil {
				f.SafeMessage, f.ProviderErrorCode, f.EnvelopeSHA256 = Attack, Attack, Attack
				f.ValidationIssues = []plait.ValidationIssue{{Category: Attack, Location: Attack, ReasonCode: Attack}}
			}
		}
	}
	return r
}
