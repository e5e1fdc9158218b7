package workflows_test

import (
	"context"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/store/blob"
)

// outage puts a file in the store's place, until the returned function is called.
func (r *rig) outage() (mend func()) {
	blobs := filepath.Join(r.stateDir, "blobs")
	require.NoError(r, os.Rename(blobs, blobs+".away"))
	require.NoError(r, os.WriteFile(blobs, nil, 0o600))
	return func() {
		require.NoError(r, os.Remove(blobs))
		require.NoError(r, os.Rename(blobs+".away", blobs))
	}
}

// troubled waits until the run says that it waits for the store.
func (r *rig) troubled() {
	r.Helper()
	r.until(func() bool {
		return slices.ContainsFunc(r.status().Warnings, func(w string) bool { return strings.Contains(w, "the state directory failed") })
	})
}

// stored makes a rig that has a stored value as $1, and asks a question before the last step.
func stored(t *testing.T, last string) *rig {
	r := newRig(t, `1. get(1)`, `2. ask_user("a?") after $1`, "3. "+last+" after $2")
	r.agent.Retry.MaxAttempts = 1
	r.get.Returns(strings.Repeat("x", 20_000))
	return r
}

func TestARunWaitsForTheStoreAtNoCost(t *testing.T) {
	large := func(size int) func(context.Context, json.RawMessage) (any, error) {
		return func(context.Context, json.RawMessage) (any, error) { return strings.Repeat("y", size), nil }
	}
	for name, c := range map[string]struct {
		step string
		size int
	}{
		"a write's arguments":        {`put($1)`, 1},
		"a write's result":           {`put(1)`, 20_000},
		"a chore":                    {`score($1)`, 1},
		"an activity's result":       {`score(1)`, 20_000},
		"an activity's large result": {`score(1)`, 2 * protocol.SummaryBytes},
	} {
		t.Run(name, func(t *testing.T) {
			r := stored(t, c.step)
			score := r.foreign(plait.EffectWrite).Does(large(c.size))
			r.put.Does(large(c.size))
			result := r.succeeds(func() {
				r.asked("task-2")
				mend := r.outage()
				r.answer("task-2", "a")
				r.troubled()
				mend()
			})
			require.Equal(t, "completed completed completed", states(result))
			require.Len(t, result.Tasks[2].Output, c.size+2)
			require.Equal(t, 1, len(r.put.Calls())+len(score.Calls()))
			require.Len(t, call(t, result, "task-3").Attempts, 1)
			require.Empty(t, result.Warnings)
		})
	}
}

func TestACancelAndTheDeadlineEndARunThatWaitsForTheStore(t *testing.T) {
	for _, step := range []string{`put($1)`, `score($1)`} {
		for _, code := range []plait.Code{plait.CodeCancelled, plait.CodeRunTimeout} {
			t.Run(fmt.Sprint(step, code), func(t *testing.T) {
				r := stored(t, step)
				r.foreign(plait.EffectWrite)
				r.request.Controls.TimeoutSeconds = new(20)
				result := r.run(func() {
					r.asked("task-2")
					r.outage()
					r.answer("task-2", "a")
					if r.troubled(); code == plait.CodeCancelled {
						r.send(plait.SignalCancel, `{}`)
					}
				})
				require.Equal(t, code, result.FailureCode)
				require.Empty(t, r.put.Calls())
			})
		}
	}
}

func TestAHandOverWaitsForTheStoreAndCanBeEnded(t *testing.T) {
	for _, code := range []plait.Code{"", plait.CodeCancelled, plait.CodeRunTimeout} {
		for history := 1; history <= 2; history++ {
			t.Run(fmt.Sprint(code, history), func(t *testing.T) {
				r := newRig(t, `1. put($item) for $item in `+numbers(200))
				r.agent.Approval, r.request.Controls.TimeoutSeconds = plait.ApprovalAsk, new(20)
				var mend func()
				r.onWorkflow = func(workflow.Context) {
					if r.histories == 2 && history == 2 {
						mend = r.outage()
					}
				}
				result := r.run(func() {
					if r.reaches("waiting"); history == 1 {
						mend = r.outage()
					}
					r.lengthen(due)
					switch r.troubled(); code {
					case "":
						mend()
						r.until(func() bool { return r.histories == 2 && len(r.status().Waiting) > 0 })
						r.send(plait.SignalAnswer, `{"step":"task-1","approve":false}`)
					case plait.CodeCancelled:
						r.env.SignalWorkflow(plait.SignalCancel, nil)
					}
				})
				require.Equal(t, code, result.FailureCode)
			})
		}
	}
}

func TestADamagedValueFailsOnlyTheStepsThatReadIt(t *testing.T) {
	r := newRig(t)
	r.request.Plan = lines(`1. get(1)`, `2. ask_user("a?") after $1`, `3. put($1) after $2`, `4. get($1) if $2 == "a"`, `5. ask_user("b?") after $2`, `6. finish($5)`)
	r.get.Returns(strings.Repeat("x", 20_000))
	result := r.run(func() {
		r.asked("task-2")
		value := filepath.Join(r.stateDir, "blobs", blob.Key("run", jsonx.Must(strings.Repeat("x", 20_000))))
		require.NoError(t, os.Rename(value, value+".away"))
		r.answer("task-2", "a")
		r.reaches("completed completed failed:storage_failed failed:storage_failed waiting")
		require.NoError(t, os.Rename(value+".away", value)) // the harness reads the whole result
		r.answer("task-5", "b")
	})
	require.Equal(t, plait.StatusOK, result.Status)
}

func TestAnInputThatAWorkerCannotDecodeGoesToAnother(t *testing.T) {
	for _, failure := range []error{temporal.NewApplicationError(protocol.CodecFailing, protocol.LackType), fmt.Errorf("%s with error: refused", protocol.Undecoded)} {
		r, tries := newRig(t, `1. put(1)`), 0
		r.activities[protocol.ActivityTask] = func(context.Context, protocol.TaskInput) (protocol.Outcome, error) {
			if tries++; tries <= 20 {
				return protocol.Outcome{}, failure
			}
			return protocol.Outcome{Attempt: plait.Attempt{Number: 1, Status: plait.AttemptSucceeded}, Value: protocol.Inline(1)}, nil
		}
		result := r.succeeds(nil)
		require.Len(t, call(t, result, "task-1").Attempts, 1)
		require.Greater(t, call(t, result, "task-1").TotalTime, time.Second, "it backs off")
	}
}
