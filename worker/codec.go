package worker

import (
	"go.temporal.io/sdk/client"
	"go.temporal.io/sdk/converter"

	"github.com/plait-run/plait/internal/runtime/codec"
)

// WithCodec sets a Temporal client's converters, so that payloads and the messages
// of failures go through c, and runs wait while c is failing. Give the same
// codec as [Options.Codec].
func WithCodec(options client.Options, c converter.PayloadCodec) client.Options {
	options.DataConverter, options.FailureConverter = codec.Converters(c)
	return options
}
