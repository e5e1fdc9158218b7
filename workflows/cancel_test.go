package workflows_test

import (
	"context"
	"encoding/json"
	"errors"
	"testing"
	"time"

	"github.com/stretchr/testify/require"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/testsuite"
)

// everyCancel runs a test with the signal, the Update and Temporal's own cancel.
func everyCancel(t *testing.T, test func(r *rig, cancel func()), steps ...string) {
	bothWays(t, func(r *rig) { test(r, func() { r.send(plait.SignalCancel, `{"reason":"changed my mind"}`) }) }, steps...)
	t.Run("temporal", func(t *testing.T) {
		r := newRig(t, steps...)
		test(r, func() { r.env.CancelWorkflow(); r.sleep(0) })
	})
}

// hooks gives the agent hooks, and returns a function that lists the events heard so far.
func (r *rig) hooks(during func(context.Context, string) error) (heard func() []string) {
	events := make(chan string, 10)
	r.agent.Hooks = plait.Hooks{RunStart: []string{"notify"}, RunEnd: []string{"notify"}}
	r.activities[protocol.ActivityHook] = func(ctx context.Context, input protocol.HookInput) (string, error) {
		events <- input.Event.Event + " " + string(input.Event.Status)
		if during != nil {
			return "", during(ctx, input.Event.Event)
		}
		return "", nil
	}
	return func() (list []string) {
		for len(events) > 0 {
			list = append(list, <-events)
		}
		return list
	}
}

func (r *rig) cancelled(script func()) plait.Result {
	r.Helper()
	heard := r.hooks(nil)
	result := r.fails(plait.CodeCancelled, script)
	require.Equal(r, plait.StatusCancelled, result.Status)
	require.Equal(r, []string{"run_start ", "run_end cancelled"}, heard())
	return result
}

func TestACancelDuringAdmissionIsARejection(t *testing.T) {
	everyCancel(t, func(r *rig, cancel func()) {
		heard, admission := r.hooks(nil), r.stall()
		r.activities[protocol.ActivityAdmit] = func(ctx context.Context, _ json.RawMessage, _ protocol.AdmitInput) (protocol.AdmitOutput, error) {
			return protocol.AdmitOutput{}, admission.wait(ctx)
		}
		result := r.fails(plait.CodeCancelled, func() {
			admission.reached(1)
			require.Equal(r, plait.StatusAdmitting, r.status().Status)
			cancel()
		})
		require.Equal(r, plait.StatusRejected, result.Status)
		require.False(r, result.Consumed)
		require.Empty(r, heard())
	})
}

func TestACancelStopsThePlannerAndItsReads(t *testing.T) {
	everyCancel(t, func(r *rig, cancel func()) {
		both := r.stall()
		r.get.Does(both.tool)
		r.model.Queue(plait.RolePlanner, testsuite.Sequence(testsuite.Text("1. get(1)\n2. put(2)\n"), both.reply))
		result := r.cancelled(func() { both.reached(2); cancel() })
		require.Equal(r, "cancelled cancelled", states(result))
		for _, step := range []string{"plan-1", "task-1"} {
			require.Equal(r, plait.SubmitterCancelled, call(r, result, step).CancellationReason)
			require.Equal(r, plait.AttemptCancelled, call(r, result, step).Attempts[0].Status)
		}
		require.Equal(r, plait.Usage{ModelCalls: 1, ToolCalls: 1, Incomplete: true}, result.Usage)
		require.Empty(r, r.put.Calls())
	})
}

func TestACancelKeepsWhatALoopHasRead(t *testing.T) {
	everyCancel(t, func(r *rig, cancel func()) {
		read := r.stall()
		r.agent.Controls.Concurrency, r.agent.Controls.Streaming = new(1), new(false)
		r.get.Does(func(ctx context.Context, arguments json.RawMessage) (any, error) {
			if len(r.get.Calls()) == 1 {
				return "first", nil
			}
			return read.tool(ctx, arguments)
		})
		result := r.cancelled(func() { read.reached(1); cancel() })
		require.Equal(r, "cancelled", states(result))
		require.Equal(r, `["first",null,null]`, string(result.Tasks[0].Output))
		require.Equal(r, "1 2", sent(r.get))
	}, `1. get($item) for $item in [1, 2, 3]`)
}

func TestACancelWaitsForAStartedWrite(t *testing.T) {
	for want, outcome := range map[string]error{"completed cancelled": nil, "failed:outcome_unknown skipped": &plait.TransportError{}} {
		everyCancel(t, func(r *rig, cancel func()) {
			write := r.stall()
			r.put.Does(func(ctx context.Context, _ json.RawMessage) (any, error) {
				_ = write.wait(ctx)
				return "sent", outcome
			})
			result := r.cancelled(func() {
				write.reached(1)
				cancel()
				r.refused(plait.SignalCancel, `{"reason":"again"}`, "already ending as cancelled")
				write.release()
			})
			require.Equal(r, want, states(result))
			require.Equal(r, "1", sent(r.put))
			require.NotContains(r, result.Message, "again")
		}, `1. put(1)`, `2. put(2)`)
	}
}

func TestACancelClosesEveryKindOfAsk(t *testing.T) {
	everyCancel(t, func(r *rig, cancel func()) {
		r.agent.Tools = settings{"get": {Approval: plait.ApprovalAsk}, "put": {Parallel: new(true)}}
		r.put.Returns(&plait.TransportError{})
		r.model.Queue(plait.RoleLLM, modelError(plait.ReasonPermanent))
		result := r.cancelled(func() { r.reaches("waiting waiting waiting waiting"); cancel() })
		require.Equal(r, "cancelled cancelled cancelled failed:outcome_unknown", states(result))
		require.Len(r, call(r, result, "task-3").Attempts, 1)
	}, `1. ask_user("a?")`, `2. get(1)`, `3. llm("hi")`, `4. put(1)`)
}

func TestACancelStopsTheJoiner(t *testing.T) {
	everyCancel(t, func(r *rig, cancel func()) {
		joiner := r.stall()
		r.model.Queue(plait.RoleJoiner, joiner.reply)
		result := r.cancelled(func() { joiner.reached(1); cancel() })
		require.Equal(r, "completed", states(result))
		require.Equal(r, plait.CallCancelled, call(r, result, "join-1").Status)
		require.Empty(r, result.FinalAnswer)
	}, `1. get(1)`)
}

func TestACancelDuringABackoffSendsNothingMore(t *testing.T) {
	everyCancel(t, func(r *rig, cancel func()) {
		r.put.Returns(&plait.TransportError{NotSent: true, RetryAfter: 4 * time.Minute})
		result := r.cancelled(func() {
			r.until(func() bool { return r.status().Usage.ToolCalls == 1 })
			cancel()
		})
		require.Equal(r, "cancelled", states(result))
		require.Len(r, r.put.Calls(), 1)
	}, `1. put(1)`)
}

func TestACancelDuringAHook(t *testing.T) {
	for event, want := range map[string]plait.Status{protocol.HookRunStart: plait.StatusCancelled, protocol.HookRunEnd: plait.StatusOK} {
		everyCancel(t, func(r *rig, cancel func()) {
			hook := r.stall()
			heard := r.hooks(func(ctx context.Context, now string) error {
				if now != event {
					return nil
				}
				return hook.wait(ctx)
			})
			result := r.run(func() {
				hook.reached(1)
				if want == plait.StatusOK { // the first cause wins
					r.refused(plait.SignalCancel, `{}`, "already ending as ok")
					r.env.CancelWorkflow()
					r.sleep(0)
				} else {
					cancel()
				}
				hook.release()
			})
			require.Equal(r, want, result.Status)
			require.Equal(r, want == plait.StatusOK, result.Consumed)
			require.Equal(r, []string{"run_start ", "run_end " + string(want)}, heard())
			require.Empty(r, result.Warnings)
		}, `1. get(1)`)
	}
}

func TestAHookThatCannotRunIsOnlyAWarning(t *testing.T) {
	r := newRig(t, `1. get(1)`)
	r.agent.Hooks.RunEnd = []string{"plait-no-such-program"}
	warnings := r.succeeds(nil).Warnings
	require.Len(t, warnings, 1)
	require.Contains(t, warnings[0], "the run_end hook did not run")
}

func TestACallThatOutlastsACancelIsCountedOnce(t *testing.T) {
	for step, want := range map[string]string{`1. put(1)`: "failed:outcome_unknown", `1. llm("hi")`: "cancelled"} {
		r := newRig(t, step)
		r.agent.Controls.Streaming = new(false)
		var token []byte
		r.activities[protocol.ActivityTask] = func(ctx context.Context, _ protocol.TaskInput) (protocol.Outcome, error) {
			token = activity.GetInfo(ctx).TaskToken
			return protocol.Outcome{}, activity.ErrResultPending
		}
		hook, silent := r.stall(), false
		r.onHistory = func() {
			r.env.SetOnActivityCompletedListener(func(_ *activity.Info, _ converter.EncodedValue, err error) {
				silent = silent || errors.Is(err, activity.ErrResultPending)
				r.wake()
			})
		}
		r.agent.Hooks.RunEnd = []string{"notify"}
		r.activities[protocol.ActivityHook] = func(ctx context.Context, _ protocol.HookInput) (string, error) { return "", hook.wait(ctx) }
		result := r.fails(plait.CodeCancelled, func() {
			r.until(func() bool { return silent })
			r.send(plait.SignalCancel, `{}`)
			hook.reached(1)
			late := protocol.Outcome{Attempt: plait.Attempt{Number: 1, Status: plait.AttemptSucceeded, StartedAt: r.env.Now()}}
			require.NoError(t, r.env.CompleteActivity(token, late, nil))
			r.sleep(0)
			hook.release()
		})
		require.Equal(t, want, states(result))
		require.Equal(t, 2, result.Usage.ModelCalls+result.Usage.ToolCalls, step)
		attempts := call(t, result, "task-1").Attempts
		require.Len(t, attempts, 1, step)
		require.False(t, attempts[0].WillRetry)
	}
}
