package blob

import (
	"context"
	"fmt"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
)

// Encoded passes data through a payload codec, so that stored values are as
// well protected as history.
type Encoded struct {
	Store
	Codec converter.PayloadCodec
}

// Put implements [Store].
func (e Encoded) Put(ctx context.Context, owner, key string, data []byte) error {
	encoded, err := e.Codec.Encode([]*commonpb.Payload{{
		Metadata: map[string][]byte{converter.MetadataEncoding: []byte(converter.MetadataEncodingJSON)},
		Data:     data,
	}})
	if err != nil {
		return fmt.Errorf("encoding a value: %w", err)
	}
	stored, err := (&commonpb.Payloads{Payloads: encoded}).Marshal()
	if err != nil {
		return err
	}
	return e.Store.Put(ctx, owner, key, stored)
}

// Get implements [Store]. A value stored before there was a codec stays readable.
func (e Encoded) Get(ctx context.Context, key string) ([]byte, error) {
	stored, err := e.Store.Get(ctx, key)
	if err != nil || Intact(key, stored) {
		return stored, err
	}
	var payloads commonpb.Payloads
	if err := payloads.Unmarshal(stored); err != nil {
		return nil, fmt.Errorf("reading %s: %w", key, err)
	}
	decoded, err := e.Codec.Decode(payloads.Payloads)
	if err != nil {
		return nil, fmt.Errorf("decoding %s: %w", key, err)
	}
	if len(decoded) != 1 {
		return nil, fmt.Errorf("decoding %s: the codec returned %d payloads", key, len(decoded))
	}
	return decoded[0].GetData(), nil
}
