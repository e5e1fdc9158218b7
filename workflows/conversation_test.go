package workflows_test

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite"
)

// stepsOf lists the calls that counted, each with its round.
func stepsOf(result plait.Result) string {
	var steps []string
	for _, call := range result.Calls {
		if !call.Dropped {
			steps = append(steps, fmt.Sprintf("%s@%d", call.Step, call.Round))
		}
	}
	return strings.Join(steps, " ")
}

func TestAPlannerMayAnswerAtOnce(t *testing.T) {
	r := newRig(t)
	r.agent.OutputSchema = json.RawMessage(`{"type":"object"}`)
	r.model.Planner("Action: Finish(Hello.)", `Action: Finish({"said": "hello"})`)
	r.onHistory = func() { r.env.SetStartTime(time.Date(2031, 3, 4, 12, 0, 0, 0, time.UTC)) }
	result := r.succeeds(nil)
	require.JSONEq(t, `{"said":"hello"}`, string(result.Output))
	require.Equal(t, "plan-1@1", stepsOf(result))
	require.Contains(t, r.model.Requests()[0].Messages[0].Content, "Tuesday 2031-03-04")

	r = newRig(t, "Action: Finish(Hello.)")
	r.request.Mode = plait.ModePlan
	r.fails(plait.CodeEmptyExecutablePlan, nil)
}

func TestEachRoundCostsOneCallAndExtendsThePrompt(t *testing.T) {
	r := newRig(t, `1. get("a")`)
	r.model.Joiner("3. nope()", `3. put($1)`, replan).Planner(`5. get($3)`)
	result := r.succeeds(nil)
	require.Equal(t, "plan-1@1 task-1@1 join-1@1 task-3@2 join-2@2 replan-3@3 task-5@3 join-3@3", stepsOf(result))
	require.Equal(t, 2, result.Replans)
	require.Equal(t, lines(`1. get("a")`, `3. put($1)`, `5. get($3)`, `6. join()`), result.Plan)
	require.Empty(t, result.Warnings)
	before := ""
	for _, request := range r.model.Requests() {
		now := request.System + request.Messages[0].Content
		require.True(t, strings.HasPrefix(now, before), request.Step)
		before = now
	}
	require.NotContains(t, before, "nope")
}

func TestAJoinersReadsStreamAndItsWritesWait(t *testing.T) {
	for name, c := range map[string]struct {
		rest          testsuite.Reply
		written, ends string
		replans       int
	}{
		"it is accepted":   {testsuite.Text("join()"), "3", "completed completed completed", 1},
		"it breaks off":    {modelError(plait.ReasonTransient), "", "completed", 0},
		"it was reasoning": {testsuite.Text("</think>", finish), "", "completed", 0},
		"it answers too":   {testsuite.Text(finish), "", "completed", 0},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t, `1. get(1)`)
			midway := r.stall()
			r.model.Queue(plait.RoleJoiner, testsuite.Sequence(testsuite.Text(lines(`3. get(2)`, `4. put(3)`)), midway.reply, c.rest))
			result := r.succeeds(func() {
				r.reaches("completed completed planned")
				require.Equal(t, 2, r.status().Tasks[1].Round)
				midway.release()
			})
			require.Equal(t, c.written, sent(r.put))
			require.Equal(t, c.ends, states(result))
			require.Equal(t, c.replans, result.Replans)
			require.False(t, call(t, result, "task-1").Dropped)
			require.Equal(t, c.replans == 0, call(t, result, "task-3").Dropped)
		})
	}
}

func TestAJoinersPlanSurvivesContinueAsNew(t *testing.T) {
	r := newRig(t, `1. get(1)`)
	r.model.Queue(plait.RoleJoiner, modelError(plait.ReasonPermanent)).Joiner(`3. put($1)`)
	r.succeeds(func() {
		r.asked("join-1")
		r.continued()
		r.send(plait.SignalRetry, `{"step":"join-1","expected_failed_attempt":1}`)
	})
	require.Equal(t, "1", sent(r.put))
	require.Equal(t, 2, strings.Count(r.turn(plait.RoleJoiner), "Results:"))
}

func TestAnAnswerThatWasForcedSaysSo(t *testing.T) {
	r := newRig(t)
	r.request.Plan, r.agent.Controls.MaxReplans = `1. get(1)`, new(1)
	r.model.Joiner(`3. get(2)`, "5. get(3)\n")
	result := r.succeeds(nil)
	require.Equal(t, "1 2", sent(r.get))
	require.Len(t, result.Warnings, 1)
	require.Contains(t, result.Warnings[0], "max_replans (1)")
}

func TestAJoinerWithAModelOfItsOwnSeesTheToolsAndWritesNoSteps(t *testing.T) {
	r := newRig(t, `1. get(1)`)
	r.agent.Joiner.Model = "openai/other"
	r.model.Joiner(`3. put(1)`, replan).Planner(`3. put(2)`)
	require.Equal(t, "plan-1@1 task-1@1 join-1@1 replan-2@2 task-3@2 join-2@2", stepsOf(r.succeeds(nil)))
	require.Equal(t, "2", sent(r.put))
	require.Contains(t, r.model.Requests(plait.RoleJoiner)[0].System, "\nask_user: ")
}

func TestASubAgentsForcedAnswerIsSaidAtTheTop(t *testing.T) {
	r, helper := delegate(t, `1. get(1)`)
	helper.Controls.MaxReplans = new(0)
	warnings := r.succeeds(nil).Warnings
	require.Len(t, warnings, 1)
	require.Contains(t, warnings[0], "sub-agent of task-1")
}

func TestAReferenceInAnAnswerIsQueriedOnce(t *testing.T) {
	for second, want := range map[string]string{"Action: Finish(It is 7.)": "It is 7.", "Action: Finish(It is ${1}.)": "It is ${1}."} {
		r := newRig(t, `1. get(7)`)
		r.model.Joiner("Action: Finish(It is ${1}.)", second)
		require.Equal(t, want, r.succeeds(nil).FinalAnswer)
	}
}

func TestADirectFinishIsNoAnswerIfAWriteWasLeftOut(t *testing.T) {
	for name, replies := range map[string][]string{
		"by an earlier round's failure": {`1. get("bad")`, lines(`3. put($1)`, `4. finish("sent")`)},
		"by a failure that it has met":  {lines(`1. get("bad")`, `2. put($1)`, `3. finish(first($1, "sent"))`)},
	} {
		r := newRig(t, replies[0])
		r.model.Joiner(replies[1:]...)
		r.agent.Controls.DirectFinish = new(true)
		slowFeed(r)
		require.Equal(t, "the answer", r.succeeds(nil).FinalAnswer, name)
		require.Contains(t, r.turn(plait.RoleJoiner), "did not run", name)
	}
}
