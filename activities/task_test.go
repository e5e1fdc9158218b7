package activities_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/engine/protocol"
)

const read, idempotent, write = plait.EffectRead, plait.EffectIdempotent, plait.EffectWrite

func TestWhatAFailedCallMeansForEachEffect(t *testing.T) {
	cut, refused := &plait.TransportError{Err: errors.New("reset")}, &plait.TransportError{NotSent: true}
	hangs := func(ctx context.Context) (json.RawMessage, error) { <-ctx.Done(); return nil, ctx.Err() }
	for name, c := range map[string]struct {
		effect  plait.Effect
		answer  func(context.Context) (json.RawMessage, error)
		code    plait.Code
		again   bool // by Temporal or the workflow
		retried bool // by Temporal
	}{
		"a read says no":           {read, gives("", errors.New("no")), plait.CodeToolError, false, false},
		"a write says no":          {write, gives("", errors.New("no")), plait.CodeToolError, false, false},
		"a read is cut":            {read, gives("", cut), plait.CodeToolError, true, true},
		"an idempotent one is cut": {idempotent, gives("", cut), plait.CodeToolError, true, true},
		"a write is cut":           {write, gives("", cut), plait.CodeOutcomeUnknown, false, false},
		"a write is not sent":      {write, gives("", refused), plait.CodeToolError, true, false},
		"a read hangs":             {read, hangs, plait.CodeToolError, true, true},
		"a write hangs":            {write, hangs, plait.CodeOutcomeUnknown, false, false},
	} {
		t.Run(name, func(t *testing.T) {
			var agent plait.Agent
			if strings.HasSuffix(name, "hangs") {
				agent.Tools = map[string]plait.ToolSettings{"probe": {Timeout: time.Second}}
			}
			t.Parallel()
			r := newRig(t, agent, newProbe(c.effect, c.answer))
			outcome, retried := r.task(r.step("probe()"))
			assert.Equal(t, c.code, outcome.Code)
			assert.Equal(t, c.again, outcome.Attempt.Failure.Retryable)
			assert.Equal(t, c.retried, retried)
			assert.Equal(t, c.retried, len(r.signals) == 1, "the workflow hears of an attempt that Temporal retries")
		})
	}
}

func TestNeitherAResultNorAnErrorCarriesAKey(t *testing.T) {
	r := newRig(t, plait.Agent{}, newProbe(read, gives(`{"key": "`+apiKey+`", "id": 9007199254740993}`, nil)))
	outcome, _ := r.task(r.step("probe()"))
	assert.Equal(t, `{"key":"[redacted]","id":9007199254740993}`, outcome.Value.Text())

	r = newRig(t, plait.Agent{}, newProbe(read, gives("", errors.New("bad key "+apiKey))))
	outcome, _ = r.task(r.step("probe()"))
	assert.Equal(t, "bad key [redacted]", outcome.Message.Text())
}

func TestEachAttemptOfAStepHasOneIdempotencyKey(t *testing.T) {
	r := newRig(t, plait.Agent{}, newProbe(write, func(ctx context.Context) (json.RawMessage, error) {
		return json.Marshal(plait.IdempotencyKey(ctx))
	}))
	key := func(input protocol.TaskInput) string {
		outcome, _ := r.task(input)
		return outcome.Value.Text()
	}
	first, later := r.step("probe(n=1)"), r.step("probe(n=1)")
	later.Ledger.Attempts = 3
	assert.Equal(t, key(first), key(later))
	later.Step = "task-2"
	assert.NotEqual(t, key(first), key(later))
	assert.NotEqual(t, key(first), key(r.step("probe(n=2)")))
}

func TestAPanicsStackGoesToTheLogAndNotToTheModel(t *testing.T) {
	for effect, want := range map[plait.Effect]string{
		read:       "tool_error: panic: oops",
		idempotent: "tool_error: panic: oops. It may have taken effect",
		write:      "outcome_unknown: panic: oops",
	} {
		r := newRig(t, plait.Agent{}, newProbe(effect, func(context.Context) (json.RawMessage, error) { panic("oops") }))
		outcome, retried := r.task(r.step("probe()"))
		assert.False(t, retried)
		assert.Equal(t, want, string(outcome.Code)+": "+outcome.Message.Text())
		logged := r.logs.FilterFieldKey("stack").All()
		require.Len(t, logged, 1)
		assert.Contains(t, logged[0].ContextMap()["stack"], "(*probe).Call")
	}
}

func TestAWriteThatRanIsSaidToHaveRun(t *testing.T) {
	text := func(size int) string { return `"` + strings.Repeat("x", size) + `"` }
	for name, c := range map[string]struct {
		result string
		code   plait.Code
	}{
		"too large": {text(plait.MaxResultBytes + 1), plait.CodeResultTooLarge},
		"not JSON":  {"<html>", plait.CodeToolError},
	} {
		t.Run(name, func(t *testing.T) {
			for _, effect := range []plait.Effect{read, write} {
				r := newRig(t, plait.Agent{}, newProbe(effect, gives(c.result, nil)))
				input := r.step("probe()")
				outcome, retried := r.task(input)
				assert.Equal(t, c.code, outcome.Code)
				if effect == read {
					assert.NotContains(t, outcome.Message.Text(), "the call ran")
					continue
				}
				assert.Contains(t, outcome.Message.Text(), "the call ran, so do not send it again")
				assert.NotContains(t, outcome.Message.Text(), "ask for less")
				assert.Equal(t, protocol.RanUnread, outcome.Attempt.Failure.SafeMessage)
				assert.False(t, retried || outcome.Attempt.Failure.Retryable || outcome.Abort)
			}
		})
	}
}

func TestAWorkerThatWakesSendsOnlyWhatTemporalStillWants(t *testing.T) {
	gone, away := errors.New("activity not found"), errors.New("connection refused")
	for i, c := range []struct {
		effect  plait.Effect
		age     time.Duration
		verdict error
		sent    bool
	}{
		{write, 0, gone, true}, // nobody is asked about an activity that has just begun
		{write, 9 * time.Second, nil, true},
		{write, 9 * time.Second, gone, false},
		{write, 9 * time.Second, away, false},
		{write, -9 * time.Second, gone, false}, // the clocks disagree
		{write, 2 * time.Hour, nil, false},     // past its deadline
		{idempotent, 9 * time.Second, gone, false},
		{read, 9 * time.Second, gone, true},
	} {
		t.Run(strconv.Itoa(i), func(t *testing.T) {
			tool := newProbe(c.effect, gives(`"done"`, nil))
			r := newRig(t, plait.Agent{}, tool)
			input := r.step("probe()")
			r.task(input) // a run's first write also waits for the disk, which would age it
			tool.calls.Store(0)
			r.age, r.verdict = c.age, c.verdict
			outcome, _ := r.task(input)
			assert.Equal(t, c.sent, tool.calls.Load() == 1)
			assert.Equal(t, c.sent, outcome.Attempt.Status == plait.AttemptSucceeded)
			assert.Equal(t, !c.sent, outcome.NotSent, "an unsent write may go again")
			assert.NotEqual(t, plait.CodeOutcomeUnknown, outcome.Code)
		})
	}
}

func TestATaskForAnotherStateDirectoryIsNotSent(t *testing.T) {
	tool := newProbe(write, gives("1", nil))
	r := newRig(t, plait.Agent{}, tool)
	input := r.step("probe()")
	input.Run.Store = "elsewhere"
	outcome, _ := r.task(input)
	assert.True(t, outcome.Parked)
	assert.Contains(t, outcome.Lack, "must share a state directory")
	assert.Zero(t, tool.calls.Load())
}

func TestAWriteWaitsForItsUndoRecordAtNoCost(t *testing.T) {
	tool := newProbe(write, gives("1", nil))
	r := newRig(t, plait.Agent{}, tool)
	input := r.step("probe()")
	require.NoError(t, os.WriteFile(filepath.Join(r.stateDir, "undo"), nil, 0o600))
	outcome, _ := r.task(input)
	assert.True(t, outcome.Parked)
	assert.Contains(t, outcome.Lack, "the state directory failed")
	assert.Zero(t, tool.calls.Load())
}

func TestWhenTheWaitForTheStoreIsOverOnlyAReadGoesAgain(t *testing.T) {
	for _, effect := range []plait.Effect{read, idempotent, write} {
		r := newRig(t, plait.Agent{}, newProbe(effect, gives(`"`+strings.Repeat("x", protocol.InlineBytes)+`"`, nil)))
		input := r.step("probe()")
		r.disk.full, r.age = true, time.Hour-20*time.Second
		outcome, retried := r.task(input)
		assert.False(t, retried || outcome.Abort)
		assert.Equal(t, effect == read, outcome.Parked)
		assert.Equal(t, effect != read, strings.Contains(outcome.Message.Text(), "the call ran, so do not send it again"))
	}
}
