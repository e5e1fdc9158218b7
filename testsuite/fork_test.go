package testsuite

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	temporaltest "go.temporal.io/sdk/testsuite"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/runtime/history"
	"github.com/plait-run/plait/internal/runtime/recording"
	"github.com/plait-run/plait/internal/runtime/resolve"
	"github.com/plait-run/plait/internal/store/blob"
	"github.com/plait-run/plait/internal/store/statedir"
)

const done = "Action: Finish(done)"

// family is a run and its forks. get is a read, and put and unput are writes; each returns its argument, and fails on "bad".
type family struct {
	*testing.T
	Harness
	agent           *plait.Agent
	model           *Model
	get, put, unput *Tool
	// asks are those of the last run, which decide settles, and seen counts the calls before it.
	asks   []plait.Ask
	decide func(plait.Ask) plait.Decision
	seen   map[*Tool]int
}

func newFamily(t *testing.T, plan ...string) *family {
	echo := func(_ context.Context, arguments json.RawMessage) (any, error) {
		var call struct{ X json.RawMessage }
		switch _ = json.Unmarshal(arguments, &call); string(call.X) {
		case `"bad"`:
			return nil, errors.New("it is bad")
		case `"lost"`:
			return nil, &plait.TransportError{Err: errors.New("the connection broke")}
		}
		return call.X, nil
	}
	f := &family{T: t, model: new(Model).Always(plait.RoleJoiner, Text(done)), seen: map[*Tool]int{}}
	f.get, f.put = NewTool("get", plait.EffectRead, "x").Does(echo), NewTool("put", plait.EffectWrite, "x", "who?").Does(echo)
	f.unput = NewTool("unput", plait.EffectWrite, "x").Does(echo)
	f.Harness = Harness{Model: f.model, Tools: []plait.Tool{f.get, f.put, f.unput}, Dir: t.TempDir(), StateDir: t.TempDir(), Agents: []plait.Agent{
		{Name: "main", GoTools: []string{"*"}, Approval: plait.ApprovalAuto, Tools: map[string]plait.ToolSettings{}},
		{Name: "helper", GoTools: []string{"put"}, Approval: plait.ApprovalAuto},
	}}
	f.agent, f.decide = &f.Agents[0], func(plait.Ask) plait.Decision { return plait.Decision{Proceed: true} }
	f.OnAsk = func(ask plait.Ask) plait.Decision {
		f.asks = append(f.asks, ask)
		return f.decide(ask)
	}
	f.model.Planner(steps(1, plan...))
	return f
}

func steps(first int, calls ...string) (plan string) {
	for i, call := range calls {
		plan += fmt.Sprintf("%d. %s\n", first+i, call)
	}
	return plan
}

func (f *family) run(id string, request plait.Request) plait.Result {
	f.Helper()
	f.ID, f.asks = id, nil
	for _, tool := range []*Tool{f.get, f.put, f.unput} {
		f.seen[tool] = len(tool.Calls())
	}
	result, err := f.Harness.Run(f.Context(), request)
	require.NoError(f, err)
	return result
}

// source runs r.
func (f *family) source(changes ...func(*plait.Request)) plait.Result {
	f.Helper()
	request := plait.Request{Agent: "main", Input: "a question"}
	for _, change := range changes {
		change(&request)
	}
	result := f.run("r", request)
	require.NotEqual(f, plait.StatusRejected, result.Status, result.Message)
	return result
}

func interactive(r *plait.Request) { r.Interactive = true }

func with(arguments string) func(*plait.Request) {
	return func(r *plait.Request) { r.Fork.Arguments = json.RawMessage(arguments) }
}

func resending(step string) func(*plait.Request) {
	return func(r *plait.Request) { r.Fork.Resend = append(r.Fork.Resend, step) }
}

// try forks a run as its id and a prime. That takes the place of the last such fork, whose writes are forgotten.
func (f *family) try(run, from string, changes ...func(*plait.Request)) plait.Result {
	f.Helper()
	request := plait.Request{Fork: &plait.Fork{Run: run, From: from}}
	for _, change := range changes {
		change(&request)
	}
	return f.run(run+"'", request)
}

// fork is try for a fork that ends well, and that replays from its recording alone.
func (f *family) fork(run, from string, changes ...func(*plait.Request)) plait.Result {
	f.Helper()
	result := f.try(run, from, changes...)
	require.Equal(f, plait.StatusOK, result.Status, result.Message)
	require.Equal(f, run, result.ForkedFrom)
	state, err := statedir.Open(f.StateDir)
	require.NoError(f, err)
	w, err := f.world(&plait.Request{Agent: "main"}, state.Path, f.TempDir())
	require.NoError(f, err)
	defer w.Close()
	reader := history.NewReader(&past{dir: filepath.Join(state.Path, "histories")}, nil)
	frozen, err := recording.Freezer{History: reader, Store: resolve.NewStore(state.ID, w.Blobs), Secrets: w.SecretsOf}.Freeze(f.Context(), result.RequestID)
	require.NoError(f, err)
	replayed, err := Replay(f.Context(), jsonx.Indent(frozen), ReplayOptions{})
	require.NoError(f, err)
	require.Equal(f, plait.StatusOK, replayed.Status, replayed.Message)
	require.Equal(f, fates(result), fates(replayed))
	return result
}

// sent is the arguments of a tool's calls in the last run.
func (f *family) sent(tool *Tool) string {
	var all []string
	for _, call := range tool.Calls()[f.seen[tool]:] {
		var arguments struct{ X json.RawMessage }
		require.NoError(f, json.Unmarshal(call.Arguments, &arguments))
		all = append(all, jsonx.Text(arguments.X))
	}
	return strings.Join(all, " ")
}

func (f *family) lastPrompt() string {
	requests := f.model.Requests()
	return requests[len(requests)-1].Messages[0].Content
}

// fates has each task's code or state, after = if it is inherited.
func fates(result plait.Result) string {
	var all []string
	for _, t := range result.Tasks {
		fate := string(t.FailureCode)
		if fate == "" {
			fate = string(t.State)
		}
		if t.Inherited {
			fate = "=" + fate
		}
		all = append(all, fate)
	}
	return strings.Join(all, " ")
}

func TestAForkMendsAFailedAnswerWithOneModelCall(t *testing.T) {
	f := newFamily(t, `get("a")`, `put($1)`, `get("bad")`, `put($3)`, `put("x") if $1 == "b"`)
	f.model.Queue(plait.RoleJoiner, Fail(errors.New("no")))
	source := f.source()
	require.Equal(t, plait.StatusError, source.Status)
	told := f.lastPrompt()
	f.agent.Instructions = "Answer in French."
	result := f.fork("r", "join-1")
	assert.Equal(t, "=completed =completed =tool_error =skipped =skipped", fates(result))
	assert.Equal(t, [2]int{1, 0}, [2]int{result.Usage.ModelCalls, result.Usage.ToolCalls})
	assert.Equal(t, told, f.lastPrompt())
	assert.Contains(t, f.model.Requests()[2].System, "Answer in French.")
	assert.Equal(t, source.Plan, result.Plan)
	assert.Empty(t, result.Warnings)
}

func TestAWriteThatDependsOnTheStep(t *testing.T) {
	f := newFamily(t, `get("a")`, `put($1)`, `get("after")`)
	f.source()

	assert.Equal(t, "completed =completed completed", fates(f.fork("r", "task-1")), "with the same arguments it is inherited")
	assert.Empty(t, f.sent(f.put))

	f.model.Joiner(steps(5, `put("b")`))
	result := f.fork("r", "task-1", with(`{"x": "b"}`))
	assert.Equal(t, "completed approval_required completed approval_required", fates(result), "with others it needs a person, also when it is planned anew")
	assert.Empty(t, f.sent(f.put))
	assert.Contains(t, f.lastPrompt(), `- put(x="a") took effect`)
	assert.Contains(t, result.Warnings[0], `put(x="a") at r/task-2`)

	f.fork("r", "task-1", with(`{"x": "b"}`), interactive)
	require.Len(t, f.asks, 1)
	assert.Contains(t, f.asks[0].Prompt, `put(x="a") at r/task-2`)
	assert.True(t, f.asks[0].Always)
	assert.Equal(t, "b", f.sent(f.put))

	f.fork("r", "join-1", resending("task-2"))
	assert.Equal(t, "a", f.sent(f.put))
	assert.NotEqual(t, f.put.Calls()[0].IdempotencyKey, f.put.Calls()[2].IdempotencyKey)

	result = f.fork("r", "task-1", with(`{"x": "b"}`), func(r *plait.Request) { r.Simulate = true })
	assert.Len(t, result.SimulatedWrites, 1)
	assert.Empty(t, f.sent(f.put))
}

func TestALoopIsComparedElementByElement(t *testing.T) {
	f := newFamily(t, `get(["a", "b", "bad", "d"])`, `put($item) for $item in $1`)
	f.source()
	f.fork("r", "task-2.3", with(`{"x": "c"}`))
	assert.Equal(t, "c d", f.sent(f.put))

	result := f.fork("r", "task-1", with(`{"x": ["z", "b", "a"]}`))
	assert.Equal(t, "z", f.sent(f.put))
	assert.Equal(t, []int{1, 2}, result.Tasks[1].Loop.Inherited)
	assert.JSONEq(t, `["z", "b", "a"]`, string(result.Tasks[1].Output))

	f.fork("r'", "task-2.2", resending("task-2.2"))
	assert.Equal(t, "b", f.sent(f.put), "a fork of a fork knows the writes by their new places")

	result = f.fork("r", "task-1", with(`{"x": ["B", "a"]}`))
	assert.Empty(t, f.sent(f.put))
	assert.Equal(t, plait.CodeApprovalRequired, result.Tasks[1].Loop.Failures[0].FailureCode)
	assert.JSONEq(t, `[null, "a"]`, string(result.Tasks[1].Output))
}

func TestOneElementOfALoopOfReads(t *testing.T) {
	f := newFamily(t, `get($item) for $item in ["a", "b", "c"]`, `get($1)`)
	f.source()
	result := f.fork("r", "task-1.2", with(`{"x": "B"}`))
	assert.Equal(t, `B ["a","B","c"]`, f.sent(f.get))
	assert.Equal(t, &plait.Loop{Total: 3, Completed: 3, Inherited: []int{0, 2}}, result.Tasks[0].Loop)
	f.fork("r'", "task-1.3")
	assert.Equal(t, `c ["a","B","c"]`, f.sent(f.get))
}

func TestAModelDecidesTheLaterRoundsAgain(t *testing.T) {
	for name, effect := range map[string]plait.Effect{"a write": plait.EffectWrite, "an idempotent one": plait.EffectIdempotent} {
		t.Run(name, func(t *testing.T) {
			f := newFamily(t, `get("a")`)
			f.put.ToolSpec.Effect = effect
			f.model.Joiner(steps(3, `put("a")`))
			f.source()
			require.Equal(t, "a", f.sent(f.put))

			assert.Equal(t, "completed", fates(f.fork("r", "task-1", with(`{"x": "b"}`))))
			assert.Contains(t, f.lastPrompt(), `- put(x="a") took effect: <result>a</result>`)

			f.model.Joiner(steps(3, `put("a")`), steps(5, `put("a") again`))
			assert.Equal(t, "=completed =completed duplicate_write", fates(f.fork("r'", "join-1", interactive)))
			assert.Empty(t, f.sent(f.put))
			assert.Empty(t, f.asks)
		})
	}
}

func TestAStandingWritesResultReadsTheSameFromARecording(t *testing.T) {
	f := newFamily(t, `get("a")`)
	f.model.Joiner(steps(3, `put({"b": ["<"]}, "ada")`))
	f.source()
	f.fork("r", "join-1")
	assert.Contains(t, f.lastPrompt(), `took effect: <result>{"b":["<"]}</result>`)
}

func TestABuiltInWriteIsRepeatedOnlyOnPurpose(t *testing.T) {
	const write = `write_file("note.txt", "a")`
	f := newFamily(t, write)
	f.agent.Builtin = []string{"write_file"}
	f.source()
	f.model.Joiner(steps(3, write), steps(5, write+" again"))
	assert.Equal(t, "=completed duplicate_write completed", fates(f.fork("r", "task-1")))
}

func TestAnUnknownWriteIsPlannedAgainOnlyWithAPerson(t *testing.T) {
	f := newFamily(t, `put("lost")`)
	f.source()
	f.put.Returns("ok")
	f.model.Joiner(steps(3, `put("lost") again`))
	assert.Equal(t, "=outcome_unknown approval_required", fates(f.fork("r", "join-1")))
	f.model.Joiner(steps(3, `put("lost") again`))
	assert.Equal(t, "=outcome_unknown completed", fates(f.fork("r", "join-1", interactive)))
	assert.Contains(t, f.asks[0].Prompt, "r/task-1 made the same call before this fork")
}

func TestEarlierRoundsAreToldAsTheyWere(t *testing.T) {
	for _, joiner := range []string{"", "test/other"} {
		f := newFamily(t, `put("a")`)
		f.agent.Joiner.Model = joiner
		f.model.Joiner("Action: Replan(look again)").Planner(steps(3, `get($1)`))
		f.source()
		told := f.lastPrompt()
		assert.Equal(t, "=completed completed", fates(f.fork("r", "task-3")))
		assert.Equal(t, told, f.lastPrompt())

		f.model.Planner(steps(3, `get("else")`))
		result := f.fork("r'", "replan-2")
		assert.Equal(t, "else", f.sent(f.get))
		assert.Equal(t, 1, result.Replans)

		f.model.Planner(steps(1, `get("a")`, `put($1)`))
		assert.Equal(t, "completed =completed", fates(f.fork("r''", "plan-1")))
	}
}

func TestAnUnknownOutcomeIsNeitherDoneNorSafe(t *testing.T) {
	f := newFamily(t, `put("lost")`, `put("next")`)
	f.source()
	assert.Equal(t, "=outcome_unknown =skipped", fates(f.fork("r", "join-1")))
	assert.Equal(t, "duplicate_write skipped", fates(f.fork("r", "task-1")))
	assert.Contains(t, f.lastPrompt(), `put(x="lost") may or may not have taken effect`)
	assert.Equal(t, "approval_required skipped", fates(f.fork("r", "task-1", with(`{"x": "other"}`))))
	assert.Empty(t, f.sent(f.put))
	f.put.Returns("ok")
	assert.Equal(t, "completed completed", fates(f.fork("r", "task-1", resending("task-1"))))
}

func TestAPersonsWordOutlastsALaxerFork(t *testing.T) {
	asking := func(r *plait.Request) { r.Interactive, r.Approval = true, plait.ApprovalAsk }
	auto := func(r *plait.Request) { r.Approval = plait.ApprovalAuto }
	t.Run("a denial", func(t *testing.T) {
		f := newFamily(t, `get("a")`, `put($1)`)
		f.agent.Agents = []string{"helper"}
		f.decide = func(plait.Ask) plait.Decision { return plait.Decision{} }
		f.source(asking)
		assert.Equal(t, "=completed =denied", fates(f.fork("r", "join-1", auto)))
		f.model.Joiner(steps(4, `helper("put it")`)).Planner(steps(1, `put("a")`))
		assert.Equal(t, "completed approval_required completed", fates(f.fork("r'", "task-1", auto)))
		assert.Empty(t, f.put.Calls())
	})
	for _, review := range []bool{false, true} {
		t.Run(fmt.Sprint("an edit, with review ", review), func(t *testing.T) {
			f := newFamily(t, `get("much")`, `put($1)`)
			f.agent.Controls.Review = &review
			f.decide = func(ask plait.Ask) plait.Decision {
				if edit := json.RawMessage(`{"x":"less"}`); ask.Kind == plait.AskChanges {
					return plait.Decision{Kind: ask.Kind, Proceed: true, Edits: map[string]json.RawMessage{"task-2": edit}}
				}
				return plait.Decision{Kind: ask.Kind, Proceed: true, Arguments: json.RawMessage(`{"x":"less"}`)}
			}
			f.source(asking)
			result := f.fork("r", "task-1", auto)
			assert.Equal(t, "completed =completed", fates(result))
			assert.Equal(t, []plait.ForkEdit{{Step: "task-2", Arguments: []byte(`{"x":"less"}`)}}, result.ForkEdits)
			assert.Contains(t, f.lastPrompt(), `in place of the planned ones: <result>{"x":"less"}`)
			f.decide = func(plait.Ask) plait.Decision { return plait.Decision{Proceed: true} }
			f.fork("r", "join-1", resending("task-2"), interactive)
			assert.Equal(t, "less", f.sent(f.put))
			require.Len(t, f.asks, 1)
			assert.JSONEq(t, `{"x":"less"}`, string(f.asks[0].Arguments))
		})
	}
}

func TestUndoneWritesRunAgainAndAForkUndoesOnlyItsOwn(t *testing.T) {
	f := newFamily(t, `put("a")`, `put("bad")`)
	f.agent.Tools["put"] = plait.ToolSettings{Undo: "unput($result)"}
	f.source(func(r *plait.Request) { r.Controls.Atomic = new(true) })
	require.Equal(t, "a", f.sent(f.unput))
	assert.Equal(t, "completed completed", fates(f.fork("r", "task-2", with(`{"x": "b"}`))))
	assert.Equal(t, "a b", f.sent(f.put))

	result := f.fork("r'", "task-2", with(`{"x": "bad"}`), resending("task-2"))
	assert.Equal(t, "=completed tool_error", fates(result))
	assert.Empty(t, f.sent(f.unput))
	assert.Contains(t, strings.Join(result.Warnings, "\n"), "undoes only its own writes")
}

func TestASubAgentsWritesAreTheSources(t *testing.T) {
	f := newFamily(t, `get("a")`, `helper($1)`)
	f.agent.Agents = []string{"helper"}
	f.model.Planner(steps(1, `put("inner")`))
	f.source()
	assert.Equal(t, "completed =completed", fates(f.fork("r", "task-1")))
	assert.Equal(t, "completed approval_required", fates(f.fork("r'", "task-1", with(`{"x": "b"}`))))

	f.model.Planner(steps(1, `put("inner")`))
	f.fork("r", "task-1", with(`{"x": "b"}`), interactive)
	assert.Contains(t, f.asks[0].Prompt, `put(x="inner") at r/task-2/task-1`)
	assert.Empty(t, f.sent(f.put), "the sub-agent ran, and was kept from repeating its write")

	f.model.Planner(steps(1, `put("inner")`))
	f.fork("r", "task-2", resending("task-2"))
	assert.Equal(t, "inner", f.sent(f.put))
}

func TestAnotherWorkersActivityIsNotRepeated(t *testing.T) {
	f := newFamily(t, `get("a")`, `pay(x=$1)`)
	var paid []string
	f.agent.Activities = map[string]plait.ActivityTool{"pay": {TaskQueue: "other", InputSchema: f.put.ToolSpec.InputSchema}}
	f.Before = func(env *temporaltest.TestWorkflowEnvironment) {
		env.RegisterActivityWithOptions(func(call struct{ X string }) (string, error) {
			paid = append(paid, call.X)
			return "paid", nil
		}, activity.RegisterOptions{Name: "pay"})
	}
	f.source()
	f.fork("r", "task-1")
	f.fork("r'", "task-2", with(`{"x": "b"}`), interactive)
	assert.Equal(t, "=completed =completed", fates(f.fork("r''", "task-2")))
	assert.Equal(t, []string{"a", "b"}, paid)
}

func TestTotalsCountTheWritesThatStand(t *testing.T) {
	f := newFamily(t, `put(60)`, `put("bad")`)
	f.source()
	f.agent.Tools["put"] = plait.ToolSettings{AskIf: "total.x > 100"}
	assert.Equal(t, "=completed approval_required", fates(f.fork("r", "task-2", with(`{"x": 50}`))))
	assert.Equal(t, "=completed completed", fates(f.fork("r", "task-2", with(`{"x": 40}`))))
}

func TestASimulatedWriteNeverRan(t *testing.T) {
	f := newFamily(t, `get("a")`, `put($1)`)
	f.source(func(r *plait.Request) { r.Simulate = true })
	assert.Equal(t, "=completed completed", fates(f.fork("r", "join-1")))
	assert.Equal(t, "a", f.sent(f.put))
}

func TestAForkKeepsItsSourcesIdentityAndConversation(t *testing.T) {
	f := newFamily(t, `get("a")`, `put($1)`)
	f.agent.Context = map[string]json.RawMessage{"user": json.RawMessage(`{"type":"string"}`)}
	f.agent.Tools["put"] = plait.ToolSettings{Bind: map[string]string{"who": "user"}}
	f.source(func(r *plait.Request) {
		r.Context, r.Messages = &plait.Context{"user": "ada-17"}, &plait.Messages{{Role: "user", Content: "said earlier"}}
	})
	f.fork("r", "task-1", with(`{"x": "b"}`), interactive)
	assert.JSONEq(t, `{"x":"b","who":"ada-17"}`, string(f.put.Calls()[1].Arguments))
	assert.Contains(t, f.lastPrompt(), "said earlier")
	assert.NotContains(t, f.lastPrompt(), "ada-17")

	for want, change := range map[string]func(*plait.Request){
		"has the context of its source": func(r *plait.Request) { r.Context = &plait.Context{"user": "bob"} },
		"do not fit task-2":             with(`{"x": "a", "who": "bob"}`),
		"no turn of a session":          func(r *plait.Request) { r.Session = "s" },
	} {
		result := f.try("r", "task-2", change)
		assert.Equal(t, plait.StatusRejected, result.Status)
		assert.Contains(t, result.Message, want)
	}
}

func TestARedactedSecretIsNotSentOnAsItsMark(t *testing.T) {
	const key = "sk-test-0123456789abcdefghij"
	f := newFamily(t, `get("a")`, `put("bad")`, `put($1)`)
	f.Env = []string{"OPENAI_API_KEY=" + key}
	f.get.Returns(key)
	f.source()
	assert.Equal(t, "=completed completed invalid_arguments", fates(f.fork("r", "task-2", with(`{"x": "good"}`))))
}

func TestAForkOutlivesItsSourcesLargeValues(t *testing.T) {
	f := newFamily(t, `get("a")`, `get("b")`, `put($1)`)
	large := strings.Repeat("<é>", 100_000)
	f.get.Returns(large)
	f.source()
	f.fork("r", "task-2")
	folder, _, _ := strings.Cut(blob.Key("r", nil), "/")
	require.DirExists(t, filepath.Join(f.StateDir, "blobs", folder))
	require.NoError(t, os.RemoveAll(filepath.Join(f.StateDir, "blobs", folder)))

	result := f.fork("r'", "task-3")
	assert.Equal(t, "=completed =completed =completed", fates(result))
	assert.Equal(t, large, jsonx.Text(result.Tasks[2].Output))
	assert.Contains(t, f.try("r", "task-2").Message, "pruned or damaged")
}

func TestForksOfOneRunKnowEachOthersWrites(t *testing.T) {
	f := newFamily(t, `get("bad")`, `put($1)`)
	f.source()
	fork := func(id, run, from string, changes ...func(*plait.Request)) string {
		request := plait.Request{Fork: &plait.Fork{Run: run, From: from}}
		for _, change := range changes {
			change(&request)
		}
		result := f.run(id, request)
		return fates(result) + result.Message + " | " + f.sent(f.put)
	}
	a, b := with(`{"x": "a"}`), with(`{"x": "b"}`)
	fork("rejected", "r", "task-9")
	assert.Equal(t, "=tool_error =skipped | ", fork("idle", "r", "join-1"))
	assert.Equal(t, "completed completed | ", fork("simulated", "r", "task-1", a, func(r *plait.Request) { r.Simulate = true }))
	assert.Equal(t, "completed completed | a", fork("first", "r", "task-1", a))
	assert.Equal(t, "completed =completed | ", fork("the same again", "r", "task-1", a))
	assert.Equal(t, "completed =completed | ", fork("a cousin", "idle", "task-1", a))
	assert.Equal(t, "completed approval_required | ", fork("changed", "r", "task-1", b))

	f.model.Planner(steps(1, `put("a")`))
	assert.Equal(t, "=completed | ", fork("planned anew", "r", "plan-1"))
	assert.Equal(t, "completed completed | a", fork("resent", "r", "task-1", a, resending("task-2")))
}

func TestArgumentsThatHaveChangedPlacesAreNotSent(t *testing.T) {
	f := newFamily(t, `get("bad")`, `put($1, "ada")`)
	f.source()
	f.agent.Tools["put"] = plait.ToolSettings{ArgumentOrder: []string{"who", "x"}}
	assert.Contains(t, f.try("r", "task-1", with(`{"x": "a"}`)).Message, `task-2 had the arguments {"`)
	assert.Empty(t, f.put.Calls())
}

func TestSourcesThatAreRefused(t *testing.T) {
	for want, change := range map[string]func(*family){
		"does not retain run r": func(f *family) { f.StateDir = f.TempDir() },
		"was rejected":          func(f *family) { f.run("r", plait.Request{Agent: "main"}) },
		"no longer has":         func(f *family) { f.Tools = slices.Delete(f.Tools, 0, 1) },
		"effect has since":      func(f *family) { f.put.ToolSpec.Effect = plait.EffectRead },
		"no longer fits":        func(f *family) { f.get.ToolSpec.InputSchema = NewTool("", "", "y").ToolSpec.InputSchema },
		"would go unseen":       func(f *family) { f.put.ToolSpec.InputSchema = NewTool("", "", "y").ToolSpec.InputSchema },
	} {
		f := newFamily(t, `get("a")`)
		f.model.Joiner(steps(3, `put("a")`))
		f.source()
		change(f)
		result := f.try("r", "join-1")
		assert.Equal(t, plait.StatusRejected, result.Status, want)
		assert.Contains(t, result.Message, want)
	}
}
