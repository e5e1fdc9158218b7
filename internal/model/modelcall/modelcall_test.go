package modelcall

import (
	"context"
	"errors"
	"runtime"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	"github.com/plait-run/plait"
	"github.com/plait-run/plait/internal/base/jsonx"
)

type modelFunc func(ctx context.Context, emit func(plait.Delta)) error

var counted = plait.ModelReply{ID: "id", Tokens: &plait.Tokens{Input: 5, Output: 2}}

func (f modelFunc) Generate(ctx context.Context, _ plait.ModelRequest, emit func(plait.Delta)) (plait.ModelReply, error) {
	return counted, f(ctx, emit)
}

// beat is a pause and the delta after it.
type beat struct {
	after time.Duration
	delta plait.Delta
}

func say(seconds time.Duration, text string) beat {
	return beat{seconds * time.Second, plait.Delta{Text: text}}
}

func think(seconds time.Duration) beat {
	return beat{seconds * time.Second, plait.Delta{Text: "hm", Reasoning: true}}
}

func playing(beats ...beat) modelFunc {
	return func(ctx context.Context, emit func(plait.Delta)) error {
		for _, b := range beats {
			select {
			case <-time.After(b.after):
				emit(b.delta)
			case <-ctx.Done():
				return ctx.Err()
			}
		}
		return nil
	}
}

var limits = plait.Timeouts{FirstEvent: 10 * time.Second, Idle: 5 * time.Second, Absolute: 20 * time.Second}

func TestClocks(t *testing.T) {
	for _, c := range []struct {
		name        string
		limits      plait.Timeouts
		model       modelFunc
		text, phase string
	}{
		{"within every limit", limits, playing(say(9, "a"), say(4, "b"), say(4, "c")), "abc", ""},
		{"late start", limits, playing(say(11, "a")), "", "first_event"},
		{"empty deltas are not progress", limits, playing(say(4, ""), say(4, ""), say(4, "a")), "", "first_event"},
		{"silence", limits, playing(say(1, "a"), say(6, "b")), "a", "idle"},
		{"reasoning is progress", limits, playing(think(9), think(4), say(4, "a")), "a", ""},
		{"endless", limits, playing(say(9, "a"), think(4), think(4), say(4, "b")), "a", "absolute"},
		{"absolute before a first event", plait.Timeouts{Absolute: time.Second}, playing(say(2, "a")), "", "absolute"},
		{"defaults", plait.Timeouts{}, playing(say(119, "a"), say(59, "b"), say(61, "c")), "ab", "idle"},
	} {
		t.Run(c.name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				var heard string
				result := Do(t.Context(), c.model, plait.ModelRequest{}, c.limits, func(text string) { heard += text })
				assert.Equal(t, []string{c.text, c.text}, []string{result.Text, heard})
				assert.Equal(t, counted, result.Reply)
				if c.phase == "" {
					assert.Equal(t, Result{Text: c.text, Reply: counted}, result)
					return
				}
				require.Equal(t, plait.ReasonTimeout, result.Reason)
				assert.Equal(t, plait.KindStreamTimeout, result.Failure.Kind)
				assert.Equal(t, c.phase, result.Failure.StreamTimeoutPhase)
				assert.Contains(t, result.Failure.SafeMessage, "timeouts."+c.phase)
				assert.True(t, result.Failure.Retryable)
			})
		})
	}
}

func TestASlowListenerIsNotAnIdleModel(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		result := Do(t.Context(), playing(say(1, "a"), say(8, "b")), plait.ModelRequest{}, limits, func(string) { time.Sleep(7 * time.Second) })
		assert.Nil(t, result.Failure)
	})
}

func TestAModelThatIgnoresItsContextIsLeftBehind(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		resume, finished := make(chan struct{}), make(chan struct{})
		deaf := modelFunc(func(_ context.Context, emit func(plait.Delta)) error {
			defer close(finished)
			<-resume
			emit(plait.Delta{Text: "late"})
			return nil
		})
		result := Do(t.Context(), deaf, plait.ModelRequest{}, limits, func(string) { t.Error("heard after the end") })
		assert.Equal(t, plait.ReasonTimeout, result.Reason)
		close(resume)
		<-finished
	})
}

func TestACancelledCallIsNeverASuccess(t *testing.T) {
	careless := modelFunc(func(_ context.Context, emit func(plait.Delta)) error {
		emit(plait.Delta{Text: "a"})
		emit(plait.Delta{Text: "b"})
		return nil
	})
	for range 100 {
		ctx, cancel := context.WithCancel(t.Context())
		result := Do(ctx, careless, plait.ModelRequest{}, limits, func(string) { cancel() })
		require.NotNil(t, result.Failure)
		require.Equal(t, counted, result.Reply)
	}
	ctx, cancel := context.WithCancel(t.Context())
	cancel()
	result := Do(ctx, modelFunc(func(context.Context, func(plait.Delta)) error { panic("called") }), plait.ModelRequest{}, limits, nil)
	assert.ErrorIs(t, result.Err, context.Canceled)
}

func TestInvalidReplies(t *testing.T) {
	full := strings.Repeat("x", plait.MaxTextBytes)
	for _, c := range []struct {
		model modelFunc
		mode  plait.OutputFailureMode
		hint  string
	}{
		{playing(), plait.OutputEmpty, "context size"},
		{playing(say(0, " \n")), plait.OutputEmpty, "context size"},
		{playing(think(0)), plait.OutputEmpty, "reasoning"},
		{playing(say(0, full), say(0, "x"), say(999, "never")), plait.OutputTooLarge, "1 MiB"},
	} {
		result := Do(t.Context(), c.model, plait.ModelRequest{}, limits, nil)
		require.Equal(t, plait.ReasonOutputInvalid, result.Reason)
		assert.Equal(t, c.mode, result.Failure.OutputFailureMode)
		assert.Contains(t, result.Failure.SafeMessage, c.hint)
		assert.LessOrEqual(t, len(result.Text), plait.MaxTextBytes)
	}
	assert.Nil(t, Do(t.Context(), playing(think(0), say(0, full)), plait.ModelRequest{}, limits, nil).Failure)
}

func TestErrors(t *testing.T) {
	limited := &plait.ModelError{Reason: plait.ReasonRateLimit, RetryAfter: time.Second, Envelope: "canary"}
	for _, c := range []struct {
		name     string
		fail     func() error
		reason   plait.Reason
		wait     time.Duration
		envelope string
	}{
		{"classified", func() error { return limited }, plait.ReasonRateLimit, time.Second, "canary"},
		{"unknown", func() error { return errors.New(strings.Repeat("canary", 9999)) }, plait.ReasonInternal, 0, "canary"},
		{"nil pointer", func() error { return (*plait.ModelError)(nil) }, plait.ReasonInternal, 0, "nil"},
		{"panic", func() error { panic("canary") }, plait.ReasonInternal, 0, "panic: canary\ngoroutine"},
		{"Goexit", func() error { runtime.Goexit(); return nil }, plait.ReasonInternal, 0, "Goexit"},
	} {
		t.Run(c.name, func(t *testing.T) {
			result := Do(t.Context(), modelFunc(func(_ context.Context, emit func(plait.Delta)) error {
				emit(plait.Delta{Text: "a"})
				return c.fail()
			}), plait.ModelRequest{}, limits, nil)
			require.Equal(t, c.reason, result.Reason)
			assert.Error(t, result.Err)
			assert.Equal(t, "a", result.Text)
			assert.Equal(t, c.wait, result.RetryAfter)
			assert.Contains(t, result.Envelope, c.envelope)
			assert.LessOrEqual(t, len(result.Envelope), maxEnvelopeBytes)
			assert.Equal(t, jsonx.SHA256(result.Envelope), result.Failure.EnvelopeSHA256)
			assert.NotContains(t, string(jsonx.Must(result.Failure)), "canary")
		})
	}
}
