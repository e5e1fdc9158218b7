package eval

import (
	"encoding/json"
	"os"
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/match"
	"github.com/plait-run/plait/internal/engine/spec"
)

func refunds(arguments ...string) []match.Call {
	calls := []match.Call{}
	for _, one := range arguments {
		calls = append(calls, match.Call{Tool: "refund", Arguments: json.RawMessage(one)})
	}
	return calls
}

func verdicts(r *Report) (all []Verdict) {
	for _, row := range r.Rows {
		all = append(all, row.Verdict)
	}
	return all
}

func TestARowIsRightOnlyIfItsAnswerAndWritesAre(t *testing.T) {
	withEngine(t, func(t *testing.T, runs *engine) {
		runs.reply = func(r plait.Request) plait.Result {
			result := said(r.Input)
			result.Simulated, result.SimulatedWrites = true, []plait.SimulatedWrite{
				{ToolName: "refund", Arguments: json.RawMessage(`{"id":7,"cents":100}`)}, {ToolName: "book", Undone: true},
			}
			return result
		}
		e := evaluation(6)
		e.Request.Simulate = true
		for i, writes := range [][]match.Call{nil, refunds(), refunds(`{"id": 7.0}`), refunds(`{"id": 8}`), refunds(`{}`), refunds(`{}`)} {
			e.Rows[i].Writes = writes
		}
		e.Rows[4].Expected, e.Rows[5].Expected = nil, []string{"other"}
		report := finish(t, e, runs)
		assert.Equal(t, []Verdict{Correct, Wrong, Correct, Wrong, Correct, Wrong}, verdicts(report))
		var out strings.Builder
		report.Print(&out)
		for _, want := range []string{
			"Row 2:\n  extra: refund(cents=100, id=7)", "Row 4:\n  changed: refund(cents=100, id=7): id is 7, not 8",
			"as expected in 3 of 5 checked rows; simulated, so none was sent",
		} {
			assert.Contains(t, out.String(), want)
		}

		runs.newly()
		e.Rows[3].Writes = refunds(`{"id": 7}`)
		assert.Equal(t, Correct, finish(t, e, runs).Rows[3].Verdict, "a corrected row is scored again")
		e.Request.Simulate = false
		_, err := e.Run(t.Context(), runs)
		assert.ErrorContains(t, err, "--simulate", "real runs do not join simulated ones")
		assert.Empty(t, runs.newly())
		assert.NotEqual(t, DefaultID(e.Rows, plait.Request{}, nil), DefaultID(e.Rows, plait.Request{Simulate: true}, nil))
	})
}

func TestARealRunsWritesComeFromItsRecording(t *testing.T) {
	withEngine(t, func(t *testing.T, runs *engine) {
		runs.freeze = func() ([]byte, error) { return os.ReadFile("../runtime/recording/testdata/v1.json") }
		e := evaluation(2)
		e.Rows[0].Writes, e.Rows[1].Writes = refunds(`{"amount": 42.50}`), refunds()
		assert.Equal(t, []Verdict{Correct, Wrong}, verdicts(finish(t, e, runs)))
		runs.freeze = func() ([]byte, error) { return nil, spec.Errorf(plait.CodeInvalidRequest, "too large") }
		assert.Equal(t, []Verdict{Failed, Failed}, verdicts(finish(t, e, runs)))
	})
}

func TestACallThatNobodyCouldApproveMakesItsRowWrong(t *testing.T) {
	withEngine(t, func(t *testing.T, runs *engine) {
		const code = plait.CodeApprovalRequired
		runs.runs["e-2/task-1"] = &fakeRun{ended: make(chan struct{})}
		runs.end("e-2/task-1", plait.Result{Status: plait.StatusOK, Tasks: []plait.Task{{Loop: &plait.Loop{Failures: []plait.ItemFailure{{FailureCode: code}, {FailureCode: code}}}}}})
		runs.reply = func(r plait.Request) plait.Result {
			result := said(r.Input)
			result.Tasks, result.Calls = []plait.Task{{TaskID: 1, ToolName: "clerk"}}, []plait.Call{{Step: "task-1", Attempts: []plait.Attempt{{}}}}
			if r.Input == "1" {
				result.Tasks[0].FailureCode = code
			}
			return result
		}
		report := finish(t, evaluation(3), runs)
		assert.Equal(t, []Verdict{Wrong, Wrong, Correct}, verdicts(report))
		assert.Equal(t, 3, report.Unapproved)
		assert.Contains(t, strings.Join(report.Advice(), " "), "--simulate")
	})
}

func TestTheToolboxRefusesWritesThatNoRunCouldMake(t *testing.T) {
	tool := func(name string, effect plait.Effect, approval plait.Approval) spec.Tool {
		return spec.Tool{
			Name: name, Params: []string{"order"}, InputSchema: json.RawMessage(`{"properties": {"order": {}}}`), Policy: spec.Policy{Effect: effect, Approval: approval},
		}
	}
	agent := &spec.Agent{Tools: []spec.Tool{tool("find", plait.EffectRead, ""), tool("mail", plait.EffectWrite, plait.ApprovalAsk)}}
	agent.Wiring.Team = spec.Team{{Tools: []spec.Tool{tool("refund", plait.EffectWrite, plait.ApprovalAuto)}}}
	box := ToolboxOf(agent)
	assert.Equal(t, []string{"refund"}, box.Unattended())
	require.NoError(t, box.Check(refunds(`{"order": 7}`, ``)))
	assert.ErrorContains(t, box.Check(refunds(`{"ordr": 7}`)), `did you mean "order"?`)
	assert.ErrorContains(t, box.Check([]match.Call{{Tool: "refnud"}}), `did you mean "refund"?`)
	assert.ErrorContains(t, box.Check([]match.Call{{Tool: "find"}}), "is a read")
}
