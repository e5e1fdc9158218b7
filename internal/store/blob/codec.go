package blob

import (
	"fmt"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
)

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
