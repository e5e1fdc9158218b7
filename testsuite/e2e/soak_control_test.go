package e2e

import (
	"encoding/json"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/testsuite/internal/rig"
)

// soundJob has four reads and then an approved write, one at a time. Task n is entry n of its ledger.
func soundJob() *job {
	j := &job{id: "job-0", retried: map[string]time.Time{}, approved: map[string]approval{"job-0/4": {}}}
	result := plait.Result{Status: plait.StatusOK, FinalAnswer: rig.Answer}
	for n, tool := range []string{"look", "look", "look", "look", "pay"} {
		call := rig.Call{Name: tool, Body: fmt.Appendf(nil, `{"id":"job-0/%d"}`, n), Start: time.Unix(int64(n), 0), End: time.Unix(int64(n), 1)}
		j.ledger = append(j.ledger, entry{call, labelOf(call)})
		result.Tasks = append(result.Tasks, plait.Task{TaskID: n, ToolName: tool, Arguments: call.Body, Output: json.RawMessage(receipt(call))})
		result.Calls = append(result.Calls, plait.Call{Step: protocol.TaskStep(n, 0), Status: plait.CallSucceeded})
	}
	j.results = []plait.Result{result}
	return j
}

// undone makes a sound job's write a booking that is taken back, as the write after it is refused.
func undone(j *job) {
	result := &j.results[0]
	j.atomic, j.ledger[4].Name, result.Tasks[4].ToolName, result.Tasks[4].Undone = true, "book", "book", true
	result.Tasks = append(result.Tasks, plait.Task{TaskID: 5, ToolName: "refuse", FailureCode: plait.CodeToolError})
	result.Undos = []plait.Undo{{Write: "task-4", State: plait.UndoDone}}
	call := rig.Call{Name: "unbook", Body: fmt.Appendf(nil, `{"id":"job-0/4","memo":%q}`, receipt(j.ledger[4].Call)), Start: time.Unix(6, 0)}
	j.ledger = append(j.ledger, entry{call, labelOf(call)})
}

func TestEachSoakCheckCanFail(t *testing.T) {
	fail := func(j *job, n int, code plait.Code) {
		j.results[0].Tasks[n].FailureCode, j.results[0].Calls[n].Status = code, plait.CallTerminalFailure
	}
	// The write began at second 4, and a person retried it at second 11.
	retry := func(j *job, paused int64) {
		j.retried["job-0/4"], j.ledger, j.faults = time.Unix(11, 0), append(j.ledger, j.ledger[4]), []struck{{longPause, time.Unix(paused, 0)}}
		j.results[0].Calls[4].StartedAt, j.results[0].Calls[4].Attempts = time.Unix(4, 0), make([]plait.Attempt, 2)
	}
	const wrongly, left = "writes wrongly undone", "writes left standing, or undos misreported"
	undoneBut := func(spoil func(*job, *plait.Result)) func(*job) {
		return func(j *job) {
			undone(j)
			spoil(j, &j.results[0])
		}
	}
	for name, test := range map[string]struct {
		spoil func(*job)
		want  string
	}{
		"nothing":                {func(*job) {}, ""},
		"an unknown outcome":     {func(j *job) { fail(j, 4, plait.CodeOutcomeUnknown) }, ""},
		"a run never ends":       {func(j *job) { j.err = errors.New("no answer") }, "runs lost or failed"},
		"a run fails":            {func(j *job) { j.results[0].FinalAnswer = "" }, "runs lost or failed"},
		"a read fails":           {func(j *job) { fail(j, 0, plait.CodeStorageFailed) }, "runs lost or failed"},
		"a read is dropped":      {func(j *job) { fail(j, 0, "") }, "runs lost or failed"},
		"a read comes again":     {func(j *job) { j.ledger = append(j.ledger, j.ledger[0]) }, "finished reads made again"},
		"a write comes again":    {func(j *job) { j.ledger = append(j.ledger, j.ledger[4]) }, "writes sent twice"},
		"no approval":            {func(j *job) { clear(j.approved) }, "writes not as approved"},
		"a late approval":        {func(j *job) { j.approved["job-0/4"] = approval{at: time.Unix(9, 0)} }, "writes not as approved"},
		"another write approved": {func(j *job) { j.approved["job-0/4"] = approval{arguments: []byte(`{"memo":"x"}`)} }, "writes not as approved"},
		"a write never arrives":  {func(j *job) { j.ledger = j.ledger[:4] }, "writes misreported"},
		"a write goes untold":    {func(j *job) { fail(j, 4, plait.CodeDenied) }, "writes misreported"},
		"a parent is not told": {func(j *job) {
			fail(j, 4, plait.CodeOutcomeUnknown)
			j.results[0].Tasks[0].Arguments = []byte(`{"input":"job-0"}`)
		}, "writes misreported"},
		"a pause catches a write on its way":            {func(j *job) { retry(j, 5) }, ""},
		"a worker sends what it was given while paused": {func(j *job) { retry(j, 3) }, "writes sent twice"},
		"a retry has a new key": {func(j *job) {
			retry(j, 5)
			j.ledger[5].Key = "another"
		}, "writes sent twice"},
		"an undo":                      {undone, ""},
		"an undo comes again":          {undoneBut(func(j *job, _ *plait.Result) { j.ledger = append(j.ledger, j.ledger[5]) }), wrongly},
		"an undo of another answer":    {undoneBut(func(j *job, _ *plait.Result) { j.ledger[5].Body = []byte(`{"memo":"x"}`) }), wrongly},
		"an undo of an unknown write":  {undoneBut(func(j *job, _ *plait.Result) { fail(j, 4, plait.CodeOutcomeUnknown) }), wrongly},
		"an undo in a round that held": {undoneBut(func(_ *job, r *plait.Result) { r.Tasks = r.Tasks[:5] }), wrongly},
		"an undo never arrives":        {undoneBut(func(j *job, _ *plait.Result) { j.ledger = j.ledger[:5] }), left},
		"an undo goes untold":          {undoneBut(func(_ *job, r *plait.Result) { r.Undos = nil }), left},
		"a doubt with no warning":      {undoneBut(func(_ *job, r *plait.Result) { r.Undos[0].State = plait.UndoUnknown }), left},
		"too many tasks":               {func(j *job) { j.maxTasks = 3 }, "limits passed"},
		"too many at once": {func(j *job) {
			for n := range j.ledger {
				j.ledger[n].End = time.Unix(9, 0)
			}
		}, "limits passed"},
		"too many tokens": {func(j *job) {
			j.maxTokens = 1
			for n := range 1 + soakConcurrency {
				j.ledger = append(j.ledger, entry{rig.Call{Name: "joiner", Prompt: j.id}, fmt.Sprint(n)})
			}
		}, "limits passed"},
	} {
		j := soundJob()
		test.spoil(j)
		for _, check := range soakChecks {
			assert.Equal(t, check.name == test.want, len(check.find(j)) > 0, "%s: %s: %v", name, check.name, check.find(j))
		}
	}
}
