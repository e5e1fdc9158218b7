package protocol

import (
	"encoding/json"

	commonpb "go.temporal.io/api/common/v1"
	"go.temporal.io/sdk/converter"
)

// Verbatim sends JSON as it is. Temporal's converter would write each <, > and &
// as six bytes, which takes a text that is within our limits past Temporal's.
func Verbatim(data json.RawMessage) converter.RawValue {
	return converter.NewRawValue(&commonpb.Payload{
		Metadata: map[string][]byte{converter.MetadataEncoding: []byte(converter.MetadataEncodingJSON)}, Data: data,
	})
}
