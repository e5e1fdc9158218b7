package provider

import (
	"bytes"
	"encoding/json"

	"github.com/plait-run/plait/internal/base/jsonx"
)

// ReservedFields are those of a request body that extra_body may not set.
func ReservedFields() []string { return []string{"messages", "model", "stream", "system"} }

// overlay is a JSON merge patch (RFC 7386): objects merge, null removes a
// field, and anything else replaces it.
func overlay(base, patch json.RawMessage) json.RawMessage {
	var fields, changes map[string]json.RawMessage
	if json.Unmarshal(patch, &changes) != nil || json.Unmarshal(base, &fields) != nil || fields == nil {
		return patch
	}
	for name, change := range changes {
		if fields[name] = overlay(fields[name], change); bytes.Equal(change, []byte("null")) {
			delete(fields, name)
		}
	}
	return jsonx.Must(fields)
}
