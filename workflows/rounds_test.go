package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/testsuite"
)

const replan = "Thought: not yet.\nAction: Replan(look further)"

func TestAReplanGoesOnFromEarlierResults(t *testing.T) {
	r := newRig(t, `1. get("a")`, `2. join("see ${1}")`)
	r.model.Planner(`3. put($1)`).Joiner(replan)
	result := r.succeeds(nil)
	require.Equal(t, 1, result.Replans)
	require.Equal(t, "the answer", result.FinalAnswer)
	require.Equal(t, lines(`1. get("a")`, `3. put($1)`, `4. join()`), result.Plan)
	require.Equal(t, `"a"`, sent(r.put))
	require.Contains(t, r.model.Requests(plait.RoleJoiner)[0].Messages[0].Content, "note: see a")
	require.Contains(t, r.turn(plait.RolePlanner), "look further")
	require.Equal(t, 1, strings.Count(r.turn(plait.RoleJoiner), "note:"))
	var steps []string
	for _, call := range result.Calls {
		steps = append(steps, call.Step)
	}
	require.Equal(t, []string{"plan-1", "task-1", "join-1", "replan-2", "task-3", "join-2"}, steps)
}

func TestTheLastRoundMustFinish(t *testing.T) {
	r := newRig(t, `1. join()`)
	r.request.Interactive, r.agent.Controls.MaxReplans = false, new(0)
	r.model.Always(plait.RoleJoiner, testsuite.Text(replan))
	require.Len(t, call(t, r.fails(plait.CodeReplanLimitExceeded, nil), "join-1").Attempts, 3)
}

func TestPlanModeRunsNothing(t *testing.T) {
	for plan, code := range map[string]plait.Code{`1. get(1)`: "", `1. join()`: plait.CodeEmptyExecutablePlan} {
		r := newRig(t, plan)
		r.request.Mode = plait.ModePlan
		require.Equal(t, code == "", r.fails(code, nil).Termination == plait.TerminationPlannerComplete)
		require.Empty(t, r.get.Calls())
		require.Len(t, r.model.Requests(), 1)
	}
}

func TestFinishAnswersWithNoJoinerWhenItCan(t *testing.T) {
	const object = `{"type":"object","required":["n"]}`
	for name, c := range map[string]struct{ plan, schema, answer string }{
		"text":                   {`1. get(7)|2. finish("${input}: ${1}")`, "", "a question: 7"},
		"JSON":                   {`1. get({"x":{"n":7}})|2. finish($1)`, object, `{"n":7}`},
		"JSON in text":           {`1. get("{\"n\": 7}")|2. finish($1)`, object, `{"n":7}`},
		"text under a schema":    {`1. get("seven")|2. finish($1)`, `{"type":"string"}`, `"seven"`},
		"a number taken as text": {`1. get(7)|2. finish($1)`, `{"type":"string"}`, `"7"`},
		"a value that misfits":   {`1. get(7)|2. finish($1)`, object, `{"n":"joined"}`},
		"a path that is missing": {`1. get(7)|2. finish($1.n)`, object, `{"n":"joined"}`},
		"a skipped input":        {`1. get(7)|2. get(8) if $1 > 9|3. finish($2)`, object, `{"n":"joined"}`},
		"any failed task":        {`1. put(7)|2. finish({"n":1})`, object, `{"n":"joined"}`},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.request.Plan, r.agent.OutputSchema = strings.ReplaceAll(c.plan, "|", "\n"), json.RawMessage(c.schema)
			r.put.Returns(errors.New("no"))
			r.model.Joiner("Action: Finish(not JSON)", `Action: Finish({"n": "joined"})`)
			result := r.succeeds(nil)
			require.Equal(t, c.answer, result.FinalAnswer)
			require.Equal(t, c.schema != "", string(result.Output) == c.answer)
			require.Equal(t, strings.Contains(c.answer, "joined"), len(r.model.Requests()) > 0)
		})
	}
}

func TestThePromptDoesNotDependOnCompletionOrder(t *testing.T) {
	prompt := func(order []string) string {
		r := newRig(t, `1. get("a")`, `2. get("b")`, `3. get($item) for $item in ["c", "bad", "d", "worse"]`)
		stalls := map[string]*stall{}
		for _, name := range order {
			stalls[`{"x":"`+name+`"}`] = r.stall()
		}
		r.get.Does(func(ctx context.Context, arguments json.RawMessage) (any, error) {
			if err := stalls[string(arguments)].wait(ctx); err != nil || len(arguments) > len(`{"x":"a"}`) {
				return nil, errors.New(string(arguments))
			}
			return echo(ctx, arguments)
		})
		r.succeeds(func() {
			for i, name := range order {
				stalls[`{"x":"`+name+`"}`].release()
				r.until(func() bool { return r.status().Usage.ToolCalls > i })
			}
		})
		return r.turn(plait.RoleJoiner)
	}
	order := []string{"a", "b", "c", "bad", "d", "worse"}
	forwards := prompt(order)
	slices.Reverse(order)
	require.Equal(t, forwards, prompt(order))
	require.Contains(t, forwards, `["c",null,"d",null]`)
}

func TestASessionRemembersOnlyAnswers(t *testing.T) {
	model := new(testsuite.Model).Planner("1. join()").Queue(plait.RolePlanner, modelError(plait.ReasonPermanent)).Planner("1. join()").Joiner(finish, finish)
	h := testsuite.Harness{Model: model, Dir: t.TempDir(), StateDir: t.TempDir()}
	for _, input := range []string{"first", "failed", "third"} {
		_, err := h.Run(t.Context(), plait.Request{Input: input, Session: "chat"})
		require.NoError(t, err)
	}
	turn := model.Requests(plait.RolePlanner)[2].Messages[0].Content
	require.Contains(t, turn, "Request: first\nAnswer: the answer\n\nRequest: third")
}

// A worker that stops cancels its local activities, and history may record that.
func TestAChoreThatItsWorkerCancelsRunsAgain(t *testing.T) {
	r := newRig(t)
	r.request.Plan = `1. finish("a")`
	var stopped atomic.Bool
	r.activities[protocol.ActivityFinish] = func(context.Context, protocol.FinishInput) (protocol.Finished, error) {
		if stopped.CompareAndSwap(false, true) {
			return protocol.Finished{}, temporal.NewCanceledError()
		}
		return protocol.Finished{Value: protocol.Inline("a")}, nil
	}
	require.Equal(t, "a", r.succeeds(nil).FinalAnswer)
}
