package e2e

import (
	"context"
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/proto"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/journal"
	"github.com/plait-run/plait/internal/runtime/history"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// addBulk adds bulk(text, times), which repeats text, and count(n), which lists 0 to n-1.
func (p *project) addBulk() {
	p.SetTool("bulk", rig.Tool{Params: []string{"text:string", "times:integer"}, ReadOnly: true, Run: func(_ context.Context, call rig.Call) (any, error) {
		return strings.Repeat(rig.Arg[string](call, "text"), rig.Arg[int](call, "times")), nil
	}})
	p.SetTool("count", rig.Tool{Params: []string{"n:integer"}, ReadOnly: true, Run: func(_ context.Context, call rig.Call) (any, error) {
		numbers := make([]int, rig.Arg[int](call, "n"))
		for i := range numbers {
			numbers[i] = i
		}
		return numbers, nil
	}})
}

func decoded[T any](t *testing.T, data json.RawMessage) (value T) {
	t.Helper()
	require.NoError(t, json.Unmarshal(data, &value))
	return value
}

// same compares long texts without printing them.
func same(t *testing.T, want, got, what string) {
	t.Helper()
	assert.True(t, want == got, "%s: want %d bytes, and got %d that differ", what, len(want), len(got))
}

func TestLargeValuesPassWholeAndAreReadInPages(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.addBulk()
	want := strings.Repeat("é<\"\n", 700_000)
	id := p.start(plait.Request{Agent: "a", Plan: `1. bulk("é<\"\n", 700000)` + "\n2. send($1)\n3. finish($1)"})

	var held plait.Result
	require.NoError(t, p.temporal.GetWorkflow(p.ctx(), id, "").Get(p.ctx(), &held))
	assert.True(t, held.Truncated)
	same(t, want, rig.Arg[string](p.ToolCalls("send")[0], "text"), "the argument")

	// This client has only Temporal, and none of the worker's files.
	remote := alone(t)
	remote.Use(sharedServer(t), p.queue)
	result := printed[plait.Result](remote, "status", id)
	assert.False(t, result.Truncated)
	same(t, want, result.FinalAnswer, "the answer")
	same(t, want, decoded[string](t, result.Tasks[0].Output), "the output")
}

func TestHistoryDoesNotGrowWithResults(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.addBulk()
	historyBytes := func(each int) int {
		result := succeeded(t, p.run(fixed("count(10)", fmt.Sprintf(`bulk("${item}", %d) for $item in $1`, each))))
		require.Greater(t, len(result.Tasks[1].Output), 10*each)
		return proto.Size(p.history(result.RequestID, ""))
	}
	small, large := historyBytes(40_000), historyBytes(400_000)
	assert.Less(t, large, small*3/2, "ten times the results")
	assert.Less(t, large, 200_000)
}

func TestInputOfOneMiB(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Script("planner", rig.Plan("send($input)"))
	run := func(input string) rig.Exit {
		command := p.Command("run", "-a", "a", "--json", "-")
		command.Stdin = strings.NewReader(input)
		return p.Start(command).Wait()
	}
	input := strings.Repeat("sixteen bytes ok", plait.MaxTextBytes/16)
	same(t, input, succeeded(t, run(input).Result()).Input, "the result's input")
	same(t, input, rig.Arg[string](p.ToolCalls("send")[0], "text"), "the argument")

	rejected(t, run(input+"!").Result(), plait.CodeInvalidRequest, "1 MiB")
}

func TestPlanOfOneMiBAndTenThousandSteps(t *testing.T) {
	t.Parallel()
	p := served(t)
	p.Agent("a", "controls: {max_tasks: 10000}")
	steps := make([]string, 10_000)
	for i := range steps {
		steps[i] = fmt.Sprintf(`search("%087d")`, i)
	}
	steps[0] = `search("` + strings.Repeat("0", 87+plait.MaxTextBytes-len(rig.Plan(steps...))) + `")`
	require.Len(t, rig.Plan(steps...), plait.MaxTextBytes)
	p.Write("large.plan", string(rig.Plan(steps...)))

	result := succeeded(t, printed[plait.Result](p, "run", "-a", "a", "--plan", "large.plan", "--plan-only"))
	assert.Equal(t, plait.TerminationPlannerComplete, result.Termination)
	require.Equal(t, len(steps), len(result.Tasks))
	assert.JSONEq(t, fmt.Sprintf(`{"query": "%087d"}`, 9999), string(result.Tasks[9999].Arguments))
	assert.Empty(t, p.ToolCalls(""))
}

// longLoop has enough elements to fill a history.
const longLoop = 1400

// startLongRun opens a question, and then works until its first history is behind it.
func (p *project) startLongRun() (id string, request plait.Request, question plait.Ask) {
	p.addBulk()
	p.Agent("a", "{builtin: [ask_user], controls: {max_tasks: 2000}}")
	begin := p.GatedTool("begin", true)
	request = inSession("s", fixed(`ask_user("Go on?")`, "begin()", fmt.Sprintf("count(%d) after $2", longLoop), "echo($item) for $item in $3", "send($1)"))
	id = p.start(request)
	question = p.asked(id, "task-1")
	begin.Open()
	p.Until("the loop", func() bool { return len(p.ToolCalls("echo")) >= longLoop })
	p.completed(id, 4)
	require.Greater(p.t, len(p.histories(id)), 1, "the run did not continue as new")
	return id, request, question
}

// It is not parallel, as its thousands of events would slow every test on the shared server.
func TestContinueAsNewKeepsAsksAndTheSession(t *testing.T) {
	p := served(t)
	id, request, question := p.startLongRun()
	assert.Equal(t, question, p.asked(id, "task-1"))
	rejected(t, p.run(inSession("s", ask())), plait.CodeSessionInUse, id)
	again, err := p.runs.Start(p.ctx(), id, request)
	require.NoError(t, err)
	assert.Equal(t, plait.StatusRunning, again.Status, "the request is still known")
	p.refuses(plait.CodeRequestConflict, "run", "-a", "a", "--id", id, "another question")

	p.answer(id, "task-1", "yes")
	result := succeeded(t, p.wait(id))
	assert.Equal(t, "yes", rig.Arg[string](p.ToolCalls("send")[0], "text"))
	list := decoded[[]json.Number](t, result.Tasks[3].Output)
	require.Equal(t, longLoop, len(list))
	for i, element := range list {
		require.Equal(t, fmt.Sprint(i), element.String())
	}
	assert.Equal(t, longLoop+3, len(p.ToolCalls("")))
	assert.Equal(t, longLoop+4, result.Usage.ToolCalls, "ask_user counts too")
	assert.Len(t, attemptsOf(result, "task-4.1"), 1, "the first history's calls are in the result")
	assert.Len(t, printed[plait.Session](p, "session", "show", "s").Turns, 1)
	p.replayAll("long", id)

	cursor, ended := 0, map[string]bool{}
	for last := (journal.Event{}); last.State != string(plait.StatusOK) || last.Kind != journal.Status; {
		page, err := history.NewReader(p.temporal, nil).Journal(p.ctx(), id, cursor)
		require.NoError(t, err)
		require.NotEmpty(t, page.Events)
		for _, last = range page.Events {
			cursor++
			require.Equal(t, cursor, last.N)
			if last.Kind == journal.Call && last.State != "" {
				ended[last.Step] = true
			}
		}
	}
	assert.Equal(t, len(result.Calls), len(ended), "the journal of an ended run covers all its histories")
	assert.Equal(t, result, p.events(id, 0).end(), "and so do its events")
}

func TestMarkupCountsAsItsOwnBytes(t *testing.T) {
	t.Parallel()
	p, markup := served(t), strings.Repeat("<&>", plait.MaxTextBytes/4)
	p.Agent("a", "builtin: [ask_user]")
	request := fixed(`ask_user("More?")`)
	request.Input = markup
	id := p.start(request)
	p.Until("the run asks", func() bool {
		status, err := p.runs.Status(p.ctx(), id)
		return err == nil && len(status.Waiting) > 0
	})
	require.NoError(t, p.runs.Answer(p.ctx(), id, plait.AnswerSignal{Step: "task-1", Answer: &markup}))
	result, err := p.runs.Wait(p.ctx(), id)
	require.NoError(t, err)
	assert.True(t, succeeded(t, result).Input == markup && jsonx.Text(result.Tasks[0].Output) == markup)
}
