//go:build interop

package interop

import (
	"encoding/json"
	"fmt"
	"slices"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// operator works on the run "r" with nothing but the Temporal CLI.
type operator struct {
	*rig.Project
	t       *testing.T
	address string
}

func newOperator(t *testing.T) operator {
	need(t, "temporal")
	p := rig.NewProject(t)
	p.Agent("a", "{builtin: [ask_user], approval: ask}")
	return operator{p, t, p.Dev().Address}
}

func (o operator) workflow(args ...string) rig.Exit {
	command := in(o.t, o.Dir, "temporal", slices.Concat([]string{"workflow"}, args, []string{"--workflow-id", "r", "--output", "json"})...)
	command.Env = []string{"HOME=" + o.Env["HOME"], "TEMPORAL_ADDRESS=" + o.address}
	return o.Start(command).Wait()
}

func (o operator) must(args ...string) rig.Exit {
	o.t.Helper()
	exit := o.workflow(args...)
	require.Equal(o.t, 0, exit.Code, exit.Stderr)
	return exit
}

func startWith(request string) []string {
	return []string{"start", "--type", "AgentRun", "--task-queue", "plait", "--id-reuse-policy", "RejectDuplicate", "--fail-existing", "--input", request}
}

func (o operator) start() {
	o.must(startWith(`{"agent":"a","input":"Refund order 7","interactive":true}`)...)
}

func (o operator) status() plait.Result {
	var answer struct{ QueryResult []plait.Result }
	o.must("query", "--name", "status").Decode(&answer)
	require.Len(o.t, answer.QueryResult, 1)
	return answer.QueryResult[0]
}

// end waits for the run, and returns Temporal's word for its end and the result,
// which a run that did not complete has in its details.
func (o operator) end() (string, plait.Result) {
	type detailed struct{ Details []plait.Result }
	var end struct {
		Status     string
		Result     plait.Result
		CloseEvent struct {
			Cancelled detailed `json:"workflowExecutionCanceledEventAttributes"`
			Failed    struct {
				Failure struct{ ApplicationFailureInfo detailed }
			} `json:"workflowExecutionFailedEventAttributes"`
		}
	}
	exit := o.workflow("result")
	require.NoError(o.t, json.Unmarshal([]byte(exit.Stdout), &end), exit.Stdout+exit.Stderr)
	return end.Status, slices.Concat(end.CloseEvent.Cancelled.Details, end.CloseEvent.Failed.Failure.ApplicationFailureInfo.Details, []plait.Result{end.Result})[0]
}

func TestTheTemporalCLIStartsAnswersAndRetriesARun(t *testing.T) {
	o := newOperator(t)
	o.Script("planner", rig.Plan(`ask_user("Which order?")`, `send($1)`))
	o.Script("joiner", rig.Refusal(401, "invalid_api_key", "no"), rig.Finish("refunded"))
	untilStep := func(step string) (ask plait.Ask) {
		o.Until(step+" to wait", func() bool {
			ask = untilAsk(o.Project, o.status)
			return ask.Step == step
		})
		return ask
	}

	o.start()
	assert.Equal(t, "Which order?", untilStep("task-1").Prompt)
	o.must("signal", "--name", "answer", "--input", `{"step":"task-9","answer":"early"}`)
	o.must("signal", "--name", "answer", "--input", `{"step":"task-1","answer":"order 7"}`)

	assert.JSONEq(t, `{"text":"order 7"}`, string(untilStep("task-2").Arguments))
	refused := o.workflow("update", "execute", "--name", "answer", "--input", `{"step":"task-2","aprove":true}`)
	assert.NotZero(t, refused.Code)
	assert.Contains(t, refused.Stderr, "aprove")
	o.must("update", "execute", "--name", "answer", "--input", `{"step":"task-2","approve":true}`)

	paused := untilStep("join-1")
	assert.Equal(t, plait.AskRetry, paused.Kind)
	o.must("signal", "--name", "retry", "--input", fmt.Sprintf(`{"step":"join-1","expected_failed_attempt":%d}`, paused.FailedAttempt))

	status, result := o.end()
	assert.Equal(t, "COMPLETED", status)
	assert.Equal(t, "refunded", result.FinalAnswer)
	require.Len(t, result.IgnoredSignals, 1)
	assert.Equal(t, "task-9", result.IgnoredSignals[0].Step)
	assert.Len(t, o.ToolCalls("send"), 1)
	assert.NotZero(t, o.workflow(startWith(`{"input":"again"}`)...).Code, "the id is taken")
}

func TestTheTemporalCLICancelsARun(t *testing.T) {
	for name, args := range map[string][]string{
		"cancel":     {"cancel"},
		"signal":     {"signal", "--name", "cancel"},
		"with cause": {"update", "execute", "--name", "cancel", "--input", `{"reason":"asked twice"}`},
	} {
		t.Run(name, func(t *testing.T) {
			o := newOperator(t)
			gate := o.GatedTool("slow", true)
			o.Script("planner", rig.Plan(`search("x")`, `slow() after $1`))
			o.start()
			o.Until("the tool to start", gate.Reached)

			o.must(args...)

			status, result := o.end()
			assert.Equal(t, "CANCELED", status)
			assert.Equal(t, plait.StatusCancelled, result.Status)
			require.Len(t, result.Tasks, 2)
			assert.JSONEq(t, `"<x>"`, string(result.Tasks[0].Output))
			o.Until("the call to be dropped", func() bool { return o.ToolCalls("slow")[0].HungUp })
		})
	}
}

func TestTheTemporalCLIGetsTheSameAdmission(t *testing.T) {
	o := newOperator(t)

	o.must(startWith(`{"agent":"a","inptu":"Refund order 7"}`)...)

	status, result := o.end()
	assert.Equal(t, "FAILED", status)
	assert.Equal(t, plait.CodeInvalidRequest, result.FailureCode)
	assert.Contains(t, result.Message, "inptu")
	assert.Zero(t, o.Requests())
}
