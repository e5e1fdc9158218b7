package eval

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/agent/agentfile"
	"github.com/plait-run/plait/internal/eval/dataset"
	"github.com/plait-run/plait/internal/eval/score"
)

// evaluation asks the questions "1" to n, two at a time, and expects them back.
func evaluation(n int) Evaluation {
	e := Evaluation{ID: "e", Rule: score.Default, Concurrency: 2, Request: plait.Request{Agent: "a"}}
	for i := 1; i <= n; i++ {
		number := strconv.Itoa(i)
		e.Rows = append(e.Rows, dataset.Row{Number: i, ID: number, Question: number, Expected: []string{number}})
	}
	return e
}

func finish(t *testing.T, e Evaluation, runs *engine) *Report {
	t.Helper()
	report, err := e.Run(t.Context(), runs)
	require.NoError(t, err)
	return report
}

var errKilled = errors.New("killed")

// stopMidway ends an evaluation with two rows done and two open.
func stopMidway(t *testing.T, e Evaluation, runs *engine, cause error) {
	t.Helper()
	ctx, cancel := context.WithTimeoutCause(t.Context(), runTime*3/2, cause)
	defer cancel()
	_, err := e.Run(ctx, runs)
	require.ErrorIs(t, err, cause)
	require.Len(t, runs.newly(), 4)
}

func withEngine(t *testing.T, test func(t *testing.T, runs *engine)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) { test(t, newEngine()) })
}

func TestConcurrencyIsBounded(t *testing.T) {
	withEngine(t, func(t *testing.T, runs *engine) {
		e, observed := evaluation(20), 0
		e.Concurrency, e.Observe = 3, func(Outcome) { observed++ }
		report := finish(t, e, runs)
		assert.Equal(t, []int{3, 20, 20}, []int{runs.peak, observed, report.Correct})
		assert.Equal(t, "e-7", report.Rows[6].RunID)
	})
}

func TestResumeAfterAKillRepeatsNothing(t *testing.T) {
	withEngine(t, func(t *testing.T, runs *engine) {
		stopMidway(t, evaluation(5), runs, errKilled)
		report := finish(t, evaluation(5), runs)
		assert.Equal(t, []string{"e-5"}, runs.newly())
		assert.ElementsMatch(t, []string{"e-3", "e-4"}, runs.adopted)
		assert.Equal(t, []int{5, 4}, []int{report.Correct, report.Resumed})
	})
}

func TestAnInterruptCancelsOpenRunsAndTheyAreAskedAgain(t *testing.T) {
	withEngine(t, func(t *testing.T, runs *engine) {
		stopMidway(t, evaluation(5), runs, ErrInterrupted)
		assert.Zero(t, runs.open)
		assert.Equal(t, 5, finish(t, evaluation(5), runs).Correct)
		assert.ElementsMatch(t, []string{"e-3-try2", "e-4-try2", "e-5"}, runs.newly())
	})
}

func TestFreshStartsOverAndIsItselfResumed(t *testing.T) {
	withEngine(t, func(t *testing.T, runs *engine) {
		fresh := evaluation(5)
		fresh.Fresh = true
		stopMidway(t, fresh, runs, errKilled)
		stopMidway(t, fresh, runs, errKilled)
		assert.Equal(t, plait.StatusCancelled, runs.runs["e-3"].result.Status)
		assert.Equal(t, 5, finish(t, evaluation(5), runs).Correct)
		assert.Equal(t, []string{"e-take2-5"}, runs.newly())
	})
}

func TestARejectionStopsAndDoesNotStick(t *testing.T) {
	withEngine(t, func(t *testing.T, runs *engine) {
		runs.reject = func(plait.Request) plait.Code { return plait.CodeNotConfirmed }
		for _, id := range []string{"e-1", "e-1-try2"} {
			_, err := evaluation(3).Run(t.Context(), runs)
			require.EqualError(t, err, "not_confirmed: not now (run "+id+")")
			assert.Equal(t, []string{id}, runs.newly())
		}
		mended := evaluation(3)
		runs.reject, mended.Request.Pins.SpecDigest = nil, "edited"
		assert.Equal(t, 3, finish(t, mended, runs).Correct)
	})
}

func TestALateRejectionLetsOpenRunsFinish(t *testing.T) {
	withEngine(t, func(t *testing.T, runs *engine) {
		runs.reject = func(r plait.Request) plait.Code { return map[string]plait.Code{"2": plait.CodeEngineBusy}[r.Input] }
		_, err := evaluation(9).Run(t.Context(), runs)
		require.ErrorContains(t, err, "engine_busy")
		assert.Equal(t, []string{"e-1", "e-2"}, runs.newly())
		assert.Equal(t, plait.StatusOK, runs.runs["e-1"].result.Status)
	})
}

func refusedWith(status int, code string) plait.Result {
	attempt := plait.Attempt{Failure: &plait.Failure{StatusCode: status, ProviderErrorCode: code}}
	return failed(plait.CodeModelFailed, plait.Call{Status: plait.CallTerminalFailure, Attempts: []plait.Attempt{attempt}})
}

func TestWhichFailuresStand(t *testing.T) {
	timedOut := func(after time.Duration) func() plait.Result {
		return func() plait.Result {
			return failed(plait.CodeRunTimeout, plait.Call{StartedAt: time.Now().Add(-time.Hour), TotalTime: time.Hour + after})
		}
	}
	for name, c := range map[string]struct {
		result         func() plait.Result
		blocks, stands bool
	}{
		"wrong key":       {func() plait.Result { return refusedWith(401, "") }, true, false},
		"no credit":       {func() plait.Result { return refusedWith(429, "insufficient_quota") }, true, false},
		"refused prompt":  {func() plait.Result { return refusedWith(400, "") }, false, true},
		"bad plan":        {func() plait.Result { return failed(plait.CodePlanInvalid) }, false, true},
		"slow":            {timedOut(-time.Millisecond), false, true},
		"ended on resume": {timedOut(time.Second), false, false},
	} {
		t.Run(name, func(t *testing.T) {
			withEngine(t, func(t *testing.T, runs *engine) {
				runs.reply = func(plait.Request) plait.Result { return c.result() }
				_, err := evaluation(1).Run(t.Context(), runs)
				assert.Equal(t, c.blocks, err != nil)
				runs.reply = newEngine().reply
				assert.Equal(t, c.stands, finish(t, evaluation(1), runs).Failed == 1)
			})
		})
	}
}

func TestRetryFailedKeepsAnswers(t *testing.T) {
	withEngine(t, func(t *testing.T, runs *engine) {
		runs.reply = func(r plait.Request) plait.Result {
			return map[string]plait.Result{"1": said("wrong"), "2": failed(plait.CodeAttemptsExhausted)}[r.Input]
		}
		finish(t, evaluation(2), runs)
		retry := evaluation(2)
		retry.RetryFailed, runs.reply = true, newEngine().reply
		for _, e := range []Evaluation{retry, evaluation(2)} {
			report := finish(t, e, runs)
			assert.Equal(t, []int{1, 1, 0}, []int{report.Correct, report.Wrong, report.Failed})
		}
		assert.Equal(t, []string{"e-1", "e-2", "e-2-try2"}, runs.newly())
	})
}

func TestOneIDNeverMixesTwoSetups(t *testing.T) {
	withEngine(t, func(t *testing.T, runs *engine) {
		digest := "before"
		runs.reply = func(plait.Request) plait.Result { return plait.Result{Status: plait.StatusOK, SpecDigest: digest} }
		finish(t, evaluation(1), runs)
		other := evaluation(2)
		other.Request.Model = "other/model"
		_, err := other.Run(t.Context(), runs)
		require.ErrorContains(t, err, "request_conflict: e began with another")
		digest = "after"
		_, err = evaluation(2).Run(t.Context(), runs)
		require.ErrorContains(t, err, "spec_changed")
	})
}

func TestDefaultID(t *testing.T) {
	type world struct {
		Evaluation
		agents map[string]plait.Agent
		model  string
	}
	idAfter := func(change func(*world)) string {
		w := &world{evaluation(2), map[string]plait.Agent{
			"a": {Name: "a", Agents: []string{"b"}}, "b": {Name: "b", Agents: []string{"a"}},
		}, "p/default"}
		change(w)
		setup, err := Setup(func(name string) (*agentfile.File, error) { return agentfile.FromCode(w.agents[name]) }, w.Request, w.model)
		require.NoError(t, err)
		return DefaultID(w.Rows, w.Request, setup)
	}
	base := idAfter(func(*world) {})
	require.NoError(t, CheckID(base))
	assert.Equal(t, base, idAfter(func(w *world) { w.Rows[0].Expected, w.Rows[0].Line = []string{"corrected"}, 9 }))
	for name, change := range map[string]func(*world){
		"question":      func(w *world) { w.Rows[1].Question = "other" },
		"model":         func(w *world) { w.Request.Model = "p/other" },
		"default model": func(w *world) { w.model = "p/other" },
		"timeout":       func(w *world) { w.Request.Controls.TimeoutSeconds = new(5) },
		"agent":         func(w *world) { w.agents["a"] = plait.Agent{Name: "a", Agents: []string{"b"}, Instructions: "x"} },
		"sub-agent":     func(w *world) { w.agents["b"] = plait.Agent{Name: "b"} },
	} {
		assert.NotEqual(t, base, idAfter(change), name)
	}
	assert.Error(t, CheckID("two words"))
}
