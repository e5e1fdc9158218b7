package blob

import (
	"bytes"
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
	// A codec may encode the same data differently each time, so the store cannot compare.
	if held, err := e.Get(ctx, key); err == nil && bytes.Equal(held, data) {
		return nil
	}
	stored, err := Encode(e.Codec, data)
	if err != nil {
		return err
	}
	return e.Store.Put(ctx, owner, key, stored)
}

// Encode passes JSON through a codec.
func Encode(codec converter.PayloadCodec, data []byte) ([]byte, error) {
	encoded, err := codec.Encode([]*commonpb.Payload{{
		Metadata: map[string][]byte{converter.MetadataEncoding: []byte(converter.MetadataEncodingJSON)},
		Data:     data,
	}})
	if err != nil {
		return nil, fmt.Errorf("encoding a value: %w", err)
	}
	return (&commonpb.Payloads{Payloads: encoded}).Marshal()
}

// Get implements [Store]. A value stored before there was a codec stays readable.
func (e Encoded) Get(ctx context.Context, key string) ([]byte, error) {
	stored, err := e.Store.Get(ctx, key)
	if err != nil || Intact(key, stored) {
		return stored, err
	}
	data, err := Decode(e.Codec, stored)
	if err != nil {
		return nil, fmt.Errorf("decoding %s: %w", key, err)
	}
	return data, nil
}

// Decode undoes [Encode].
func Decode(codec converter.PayloadCodec, stored []byte) ([]byte, error) {
	var payloads commonpb.Payloads
	if payloads.Unmarshal(stored) != nil || len(payloads.Payloads) == 0 {
		return nil, ErrDamaged
	}
	decoded, err := codec.Decode(payloads.Payloads)
	if err != nil {
		return nil, err
	}
	if len(decoded) != 1 {
		return nil, fmt.Errorf("the codec returned %d payloads", len(decoded))
	}
	return decoded[0].GetData(), nil
}
