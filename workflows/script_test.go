package workflows_test

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/stretchr/testify/require"
	temporaltest "go.temporal.io/sdk/testsuite"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/testsuite"
)

func (r *rig) status() (result plait.Result) {
	value, err := r.env.QueryWorkflow(plait.QueryStatus)
	require.NoError(r, err)
	require.NoError(r, value.Get(&result))
	return result
}

// asked waits for a step's ask.
func (r *rig) asked(step string) (ask plait.Ask) {
	r.Helper()
	r.until(func() bool {
		waiting := r.status().Waiting
		i := slices.IndexFunc(waiting, func(ask plait.Ask) bool { return ask.Step == step })
		if i >= 0 {
			ask = waiting[i]
		}
		return i >= 0
	})
	return ask
}

// reaches waits for the tasks to be in the given states.
func (r *rig) reaches(want string) {
	r.Helper()
	r.until(func() bool { return states(r.status()) == want })
}

// send sends a command that must apply.
func (r *rig) send(name, payload string) {
	r.Helper()
	if r.byUpdate {
		require.NoError(r, r.update(name, payload))
		return
	}
	ignored := r.status().IgnoredSignals
	r.env.SignalWorkflow(name, json.RawMessage(payload))
	r.sleep(0)
	if after := r.status(); after.Agent != "" {
		require.Equal(r, ignored, after.IgnoredSignals)
	}
}

// refused sends a command that must change nothing, for the given reason.
func (r *rig) refused(name, payload, reason string) {
	r.Helper()
	before := r.status()
	if r.byUpdate {
		require.ErrorContains(r, r.update(name, payload), reason)
	} else {
		r.env.SignalWorkflow(name, json.RawMessage(payload))
		r.until(func() bool { return len(r.status().IgnoredSignals) > len(before.IgnoredSignals) })
		ignored := r.status().IgnoredSignals[len(before.IgnoredSignals)]
		require.Equal(r, name, ignored.Signal)
		require.Contains(r, ignored.Reason, reason)
	}
	require.Equal(r, before.Decisions, r.status().Decisions)
}

func (r *rig) update(name, payload string) (refusal error) {
	r.Helper()
	done := false
	end := func(err error) { refusal, done = err, true; r.wake() }
	r.env.UpdateWorkflow(name, "", &temporaltest.TestUpdateCallback{
		OnAccept: func() {}, OnReject: end, OnComplete: func(_ any, err error) { end(err) },
	}, json.RawMessage(payload))
	r.until(func() bool { return done })
	return refusal
}

func (r *rig) answer(step, answer string) {
	r.Helper()
	r.send(plait.SignalAnswer, string(jsonx.Must(plait.AnswerSignal{Step: step, AskID: r.asked(step).AskID, Answer: &answer})))
}

func (r *rig) approve(step string, approve bool) {
	r.Helper()
	r.send(plait.SignalAnswer, string(jsonx.Must(plait.AnswerSignal{Step: step, AskID: r.asked(step).AskID, Approve: &approve})))
}

// succeeds is run, for a run that must end ok.
func (r *rig) succeeds(script func()) plait.Result {
	r.Helper()
	result := r.run(script)
	require.Equal(r, plait.StatusOK, result.Status, result.Message)
	return result
}

// fails is run, for a run that must end with a code.
func (r *rig) fails(code plait.Code, script func()) plait.Result {
	r.Helper()
	result := r.run(script)
	require.Equal(r, code, result.FailureCode, result.Message)
	return result
}

// requireConsistent checks what holds for every finished run.
func requireConsistent(t *testing.T, result plait.Result) {
	require.True(t, result.Status.Done())
	require.Empty(t, result.Waiting)
	for _, task := range result.Tasks {
		require.True(t, task.State.Done() || result.Termination == plait.TerminationPlannerComplete, "task %d is %s", task.TaskID, task.State)
	}
	for _, call := range result.Calls {
		require.NotEmpty(t, call.Status, call.Step)
		require.Equal(t, call.Status == plait.CallCancelled, call.CancellationReason != "", call.Step)
		require.Equal(t, call.TotalTime, call.QueueTime+call.ServiceTime, call.Step)
		for i, attempt := range call.Attempts {
			require.Equal(t, i+1, attempt.Number, call.Step)
		}
	}
}

// states lists the tasks' states, each with its failure code if it has one.
func states(result plait.Result) string {
	var list []string
	for _, task := range result.Tasks {
		list = append(list, strings.TrimSuffix(fmt.Sprintf("%s:%s", task.State, task.FailureCode), ":"))
	}
	return strings.Join(list, " ")
}

// call finds a step's record. Those of dropped tasks come last.
func call(t testing.TB, result plait.Result, step string) plait.Call {
	t.Helper()
	i := slices.IndexFunc(result.Calls, func(call plait.Call) bool { return call.Step == step })
	require.GreaterOrEqual(t, i, 0, "no call for %s", step)
	return result.Calls[i]
}

// sent lists the arguments that a tool was called with.
func sent(tool *testsuite.Tool) string {
	var list []string
	for _, call := range tool.Calls() {
		list = append(list, strings.TrimSuffix(strings.TrimPrefix(string(call.Arguments), `{"x":`), "}"))
	}
	return strings.Join(list, " ")
}

// turn is the prompt of a role's latest call.
func (r *rig) turn(role plait.Role) string {
	requests := r.model.Requests(role)
	messages := requests[len(requests)-1].Messages
	return messages[len(messages)-1].Content
}

func modelError(reason plait.Reason) testsuite.Reply {
	return testsuite.Fail(&plait.ModelError{Reason: reason, Message: "scripted"})
}
