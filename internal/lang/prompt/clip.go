package prompt

import (
	"bytes"
	"encoding/json"
	"fmt"
	"strings"

	"github.com/plait-run/plait/internal/base/jsonx"
	"github.com/plait-run/plait/internal/base/text"
)

// leastShare is the smallest part of an element that is still worth showing.
const leastShare = 120

// ClipText keeps the start of a text and says how much is missing.
func ClipText(s string, limit int) string {
	head := text.Head(s, limit)
	if len(head) == len(s) {
		return s
	}
	return fmt.Sprintf("%s… [clipped: %d more bytes]", head, len(s)-len(head))
}

// ClipValue shows a value in about limit bytes. The elements of a list or
// object share them fairly, so that one long page cannot hide the others.
func ClipValue(value json.RawMessage, limit int) string {
	if len(value) > 0 && value[0] == '"' {
		inner := jsonx.Text(value)
		if len(inner) <= limit || !json.Valid([]byte(inner)) {
			return ClipText(inner, limit)
		}
		value = bytes.TrimSpace([]byte(inner))
	}
	return clipJSON(value, limit, 4)
}

func clipJSON(value json.RawMessage, limit, depth int) string {
	if len(value) <= limit || depth == 0 || value[0] != '[' && value[0] != '{' {
		return ClipText(string(value), limit)
	}
	labels, elements := split(value)
	// Show as many elements as can each have a useful share.
	var sizes []int
	for used := 0; len(sizes) < len(elements); {
		i := len(sizes)
		if used += min(len(elements[i]), leastShare) + len(labels[i]) + 1; used > limit && i > 0 {
			break
		}
		sizes = append(sizes, len(elements[i])+len(labels[i])+1)
	}
	share := fairShare(sizes, limit)
	parts := make([]string, len(sizes))
	for i := range parts {
		parts[i] = labels[i] + clipJSON(elements[i], max(share-len(labels[i]), leastShare), depth-1)
	}
	if missing := len(elements) - len(parts); missing > 0 {
		parts = append(parts, fmt.Sprintf("… [clipped: %d more of %d]", missing, len(elements)))
	}
	return string(value[:1]) + strings.Join(parts, ",") + string(value[len(value)-1:])
}

// split lists a valid container's elements in order, with an object's keys.
func split(value json.RawMessage) (labels []string, elements []json.RawMessage) {
	decoder := json.NewDecoder(bytes.NewReader(value))
	_, err := decoder.Token()
	for err == nil && decoder.More() {
		var label string
		if value[0] == '{' {
			var key json.Token
			key, err = decoder.Token()
			label = text.Clip(string(jsonx.Must(key)), leastShare) + ":"
		}
		var element json.RawMessage
		if err == nil {
			err = decoder.Decode(&element)
		}
		labels, elements = append(labels, label), append(elements, element)
	}
	return labels, elements
}
