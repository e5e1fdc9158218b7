package codec

import (
	"context"
	"errors"
	"strings"

	failurepb "go.temporal.io/api/failure/v1"
	"go.temporal.io/sdk/activity"
	"go.temporal.io/sdk/converter"
	"go.temporal.io/sdk/temporal"
	"go.temporal.io/sdk/workflow"

	"github.com/plait-run/plait/internal/engine/protocol"
)

// Converters pass payloads and the messages of failures through a codec.
func Converters(codec converter.PayloadCodec) (converter.DataConverter, converter.FailureConverter) {
	if g, ok := codec.(*guarded); ok {
		codec = g.codec
	}
	through := func(d *data) converter.FailureConverter {
		return temporal.NewDefaultFailureConverter(temporal.DefaultFailureConverterOptions{DataConverter: d, EncodeCommonAttributes: true})
	}
	d := newData(&guarded{codec, outlasting(outlastTask), outlasting(outlastTask)})
	return d, failures{through(d), through(newData(&guarded{codec, outlasting(outlastHeartbeat), d.g.decode}))}
}

// data takes its policies from where the SDK says that it is used.
type data struct {
	converter.DataConverter
	g *guarded
}

func newData(g *guarded) *data {
	return &data{converter.NewCodecDataConverter(converter.GetDefaultDataConverter(), g), g}
}

func (d *data) WithWorkflowContext(workflow.Context) converter.DataConverter {
	return newData(&guarded{d.g.codec, failTask, failTask})
}

func (d *data) WithContext(ctx context.Context) converter.DataConverter {
	if activity.IsActivity(ctx) { // an input can go to another worker, and a result cannot
		return newData(&guarded{d.g.codec, alive(ctx, persisting(ctx)), alive(ctx, briefly)})
	}
	return newData(&guarded{d.g.codec, briefly, briefly})
}

func (d *data) WithSerializationContext(ctx converter.SerializationContext) converter.DataConverter {
	return newData(d.g.WithSerializationContext(ctx).(*guarded))
}

// failures reports an activity whose input the codec failed on, without needing the codec for it.
type failures struct {
	converter.FailureConverter
	ofActivities converter.FailureConverter
}

func (f failures) ErrorToFailure(err error) *failurepb.Failure {
	if errors.Is(err, errFailing) && strings.HasPrefix(err.Error(), protocol.Undecoded) {
		return temporal.GetDefaultFailureConverter().ErrorToFailure(temporal.NewApplicationError(protocol.CodecFailing, protocol.LackType))
	}
	return f.FailureConverter.ErrorToFailure(err)
}

func (f failures) WithSerializationContext(ctx converter.SerializationContext) converter.FailureConverter {
	if _, ok := ctx.(converter.ActivitySerializationContext); ok {
		f.FailureConverter = f.ofActivities
	}
	f.FailureConverter = converter.WithFailureConverterSerializationContext(f.FailureConverter, ctx)
	return f
}
