package codec_test

import (
	"context"
	"errors"
	"log/slog"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/require"
	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/log"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/testsuite"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait/internal/engine/protocol"
	"github.com/plait-run/plait/internal/runtime/codec"
)

// flaky fails its next calls, and never decodes the text "bad".
type flaky struct{ failures atomic.Int32 }

func (f *flaky) Encode(payloads []*commonpb.Payload) ([]*commonpb.Payload, error) {
	if f.failures.Add(-1) >= 0 {
		return nil, errors.New("connection refused")
	}
	return payloads, nil
}

func (f *flaky) Decode(payloads []*commonpb.Payload) ([]*commonpb.Payload, error) {
	if string(payloads[0].GetData()) == `"bad"` {
		return nil, errors.New("unknown key")
	}
	return f.Encode(payloads)
}

const forGood = 1 << 30

func payload(t *testing.T, text string) *commonpb.Payload {
	p, err := converter.GetDefaultDataConverter().ToPayload(text)
	require.NoError(t, err)
	return p
}

func TestAWorkflowSeesOnlyABadPayloadsError(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := new(flaky)
		data, _ := codec.Converters(f)
		data = data.(workflow.ContextAware).WithWorkflowContext(nil)
		var text string
		for failures := range int32(5) {
			f.failures.Store(failures)
			require.NoError(t, data.FromPayload(payload(t, "good"), &text))
		}
		require.ErrorContains(t, data.FromPayload(payload(t, "bad"), &text), "unknown key")

		f.failures.Store(forGood)
		require.Panics(t, func() { _ = data.FromPayload(payload(t, "good"), &text) })
		require.Panics(t, func() { _, _ = data.ToPayload("good") })
	})
}

func TestAnErrorThatTheSDKMayIgnoreComesAfterItsTaskHasTimedOut(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := new(flaky)
		data, _ := codec.Converters(f)
		f.failures.Store(forGood)
		began := time.Now()
		_, err := data.(workflow.ContextAware).WithContext(t.Context()).ToPayload("a client's")
		require.ErrorContains(t, err, "connection refused")
		require.Less(t, time.Since(began), time.Second)

		require.Error(t, data.FromPayload(payload(t, "a version"), new(string)))
		require.Greater(t, time.Since(began), 10*time.Second)
	})
}

func TestAResultWaitsForTheCodecAndAnInputDoesNot(t *testing.T) {
	f, calls := new(flaky), 0
	data, failures := codec.Converters(f)
	var suite testsuite.WorkflowTestSuite
	suite.SetLogger(log.NewStructuredLogger(slog.New(slog.DiscardHandler)))
	env := suite.NewTestActivityEnvironment().SetDataConverter(data).SetFailureConverter(failures)
	write := func(_ context.Context, text string) (string, error) {
		calls++
		f.failures.Store(8) // more than a hiccup
		return text, nil
	}
	env.RegisterActivity(write)
	value, err := env.ExecuteActivity(write, "paid")
	require.NoError(t, err)
	var text string
	require.NoError(t, value.Get(&text))
	require.Equal(t, "paid", text)

	_, err = env.ExecuteActivity(write, "bad")
	var failure *temporal.ApplicationError
	require.ErrorAs(t, err, &failure)
	require.Equal(t, protocol.LackType, failure.Type())
	require.NotContains(t, err.Error(), "unknown key")
	require.Equal(t, 1, calls)
}

func TestAnActivitysFailureWaitsForTheCodecForAsLongAsTemporalMay(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		f := new(flaky)
		_, failures := codec.Converters(f)
		f.failures.Store(forGood)
		time.AfterFunc(protocol.MaxHeartbeatTimeout, func() { f.failures.Store(0) })
		failure := converter.WithFailureConverterSerializationContext(failures, converter.ActivitySerializationContext{}).
			ErrorToFailure(temporal.NewApplicationError("refused", "", "the outcome"))
		require.Len(t, failure.GetApplicationFailureInfo().GetDetails().GetPayloads(), 1)
	})
}
